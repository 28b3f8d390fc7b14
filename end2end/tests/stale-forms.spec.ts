// Without push, a form can be submitted after the server's state has changed.
import { expect, test } from "../support/fixtures";

test.use({ push: false });

test("saving one project field preserves another owner's changes", async ({ tab, board, openUserTab }) => {
  const { tab: otherTab } = await openUserTab("Second owner", "owner");
  for (const ownerTab of [tab, otherTab]) await ownerTab.open(`${board.url}/settings`);
  await tab.getRegion("General").getByLabel("Name").fill("Renamed");
  await tab.getTextbox("Description").fill("Described");
  await tab.clickIn("General", "Save");
  await expect(tab.getRegion("General")).toContainText("Saved.");

  await otherTab.page.getByLabel("Minutes until").fill("30");
  await otherTab.clickIn("General", "Save");
  await expect(otherTab.getRegion("General")).toContainText("Saved.");
  expect(await board.backend.get(board.path)).toMatchObject({
    name: "Renamed",
    description: "Described",
    remind_after_minutes: 30,
  });
  await expect(otherTab.getRegion("General").getByLabel("Name")).toHaveValue("Renamed");
});

test("saving the coordinator's name preserves newer instructions", async ({ tab, board }) => {
  const path = `/ai/actor-project-threads/${(await board.backend.get(board.path)).coordinator_thread_id}`;
  await tab.open(`${board.url}/settings`);
  await board.backend.post(`${path}/update`, { system_instructions: "Be brief." });
  const thread = tab.getList("Threads");
  await thread.getByText("Coordinator").click();
  await thread.getByLabel("Name").fill("Lead");
  await thread.getByRole("button", { name: "Save" }).click();
  await expect(thread).toContainText("Saved.");
  expect(await board.backend.get(path)).toMatchObject({ title: "Lead", system_instructions: "Be brief." });
});

test("a second edit of a task's description shows the first, even after a reload", async ({
  tab,
  board,
  openUserTab,
}) => {
  const [task, { tab: otherTab }] = [await board.createTask({ description: "Start." }), await openUserTab("Member")];
  for (const [userTab, sentence] of [
    [tab, "First."],
    [otherTab, "Second."],
  ] as const) {
    await userTab.open(task.url);
    await userTab.chooseMenuItem("Edit");
    await userTab.getTextbox("Description").fill(`Start. ${sentence}`);
  }
  await tab.getButton("Save").click();
  await expect(tab.getRegion("Request")).toContainText("First.");
  await otherTab.open(task.url);
  await expect(otherTab.getTextbox("Description")).toHaveValue("Start. Second.");
  otherTab.expectFailedRequests(/409/);
  await otherTab.getButton("Save").click();
  await expect(otherTab.page.getByRole("alert")).toContainText(/changed by someone else.*Start. First./);
  expect((await task.get()).description).toBe("Start. First.");

  await otherTab.getTextbox("Description").fill("Start. First. Second.");
  await otherTab.getButton("Save").click();
  await expect(otherTab.getTextbox("Description")).toBeHidden();
  expect((await task.get()).description).toBe("Start. First. Second.");
});

test("Send to agent on a task that has just ended keeps the text", async ({ tab, board }) => {
  const task = await board.createTask();
  await tab.open(task.url);
  await (await task.claim()).complete();
  await tab.getTextbox("Comment").fill("Use euros.");
  tab.expectFailedRequests(/409/);
  await tab.getButton("Send to agent").click();
  await expect(tab.page.getByRole("alert")).toContainText("no agent would read this");
  await tab.getButton("Request changes").click();
  await tab.expectStatus("pending");
  expect((await task.claim()).claim.comments).toMatchObject([{ body: "Use euros." }]);
});
