// When two users edit the same data, neither silently overwrites the other.
import { expect, test } from "../support/fixtures";

test("a settings field that both changed is a conflict, and the draft stays", async ({ tab, board }) => {
  await tab.open(`${board.url}/settings`);
  const name = tab.getRegion("General").getByLabel("Name");
  await name.fill("Mine");
  await board.backend.post(`${board.path}/update`, { name: "Theirs" });
  await expect(tab.getList("Projects")).toContainText("Theirs");
  tab.expectFailedRequests(/409/);
  await tab.clickIn("General", "Save");
  await expect(tab.page.getByRole("alert")).toContainText(/Name was changed by someone else.*Theirs/);
  await expect(name).toHaveValue("Mine");
  await tab.clickIn("General", "Save");
  await expect(tab.getRegion("General")).toContainText("Saved.");
  expect((await board.backend.get(board.path)).name).toBe("Mine");
});

test("an open settings page shows changes to roles, lanes and project fields", async ({ tab, board, openUserTab }) => {
  const { tab: memberTab, actorId: actor_id } = await openUserTab("Member");
  for (const userTab of [tab, memberTab]) await userTab.open(`${board.url}/settings`);
  await expect(memberTab.getRegion("General")).toBeHidden();
  await board.backend.post(`${board.path}/members`, { actor_id, role: "owner" });
  await expect(tab.page.getByLabel("Role of Member")).toHaveValue("owner");
  await expect(memberTab.getRegion("General")).toBeVisible();
  await board.backend.post(`${board.path}/threads`, { title: "Audit" });
  await expect(tab.getList("Threads")).toContainText("Audit");
  await board.backend.post(`${board.path}/update`, { description: "From elsewhere" });
  await expect(tab.getTextbox("Description")).toHaveValue("From elsewhere");
});

test("an open chat list shows another user's new chat", async ({ tab, board, openUserTab }) => {
  const { tab: otherTab } = await openUserTab("Member");
  for (const userTab of [tab, otherTab]) await userTab.open(`${board.url}/chats`);
  await otherTab.getTextbox("Message").fill("What is overdue?");
  await otherTab.getButton("Send").click();
  await expect(tab.page.getByRole("navigation", { name: "Chats" })).toContainText("What is overdue?");
});

for (const screen of ["task page", "inbox"]) {
  test(`on the ${screen}, a draft answer is kept when another user answers first`, async ({
    tab,
    board,
    openUserTab,
  }) => {
    const [task, { tab: otherTab }] = [await board.createTask(), await openUserTab("Member")];
    await task.askQuestion({ kind: "free_text" });
    await tab.open(screen === "inbox" ? board.backend.origin : task.url);
    await tab.getTextbox("Which one?").fill("My long reasoning");
    await otherTab.open(task.url);
    await otherTab.getTextbox("Which one?").fill("Theirs");
    await otherTab.getButton("Send answer").click();
    await expect(tab.getRegion("Notice")).toContainText(/Member replied first.*My long reasoning/);
    await expect(otherTab.getRegion("Question").or(otherTab.getRegion("Notice"))).toBeHidden();
    await tab.getButton("Dismiss").click();
    await expect(tab.getRegion("Notice")).toBeHidden();
  });
}
