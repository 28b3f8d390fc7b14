import { SUMMARY } from "../support/board";
import { downloadFile, expect, test } from "../support/fixtures";

test.use({ push: false });

test("a pending task says when no agent has connected, and then that it is starting", async ({ tab, board }) => {
  await tab.open((await board.createTask()).url);
  await expect(tab.getRegion("Current state")).toContainText("No agent has connected");
  await expect(tab.getRegion("Current state")).toContainText("gives it a model, or a key");
  await board.agent.post("/agent/claim", { task_key: "TASK-99" });
  await tab.advanceClock();
  await expect(tab.getRegion("Current state")).toContainText("Starting…");
});

test("a working task shows its lane, progress, elapsed time and handoffs", async ({ tab, board }) => {
  const createLaneAssignment = async (title: string) => ({
    thread_id: (await board.backend.post(`${board.path}/threads`, { title })).id,
    instructions: `Do the ${title}`,
  });
  const task = await board.createTask();
  await (await task.claim()).callTool("assign_project_task", {
    assignments: [await createLaneAssignment("Matching"), await createLaneAssignment("Audit")],
  });
  await (await task.claim()).callTool("finish_assignment", { result_summary: SUMMARY, cautions: "Old rate." });
  await (await task.claim()).callTool("heartbeat", { progress: "Checking 4 of 9" });
  await tab.open(task.url);
  await expect(tab.getRegion("Current state")).toContainText("Checking 4 of 9");
  await expect(tab.getRegion("Current state")).toContainText("Audit · lead");
  await tab.page.clock.fastForward(150_000);
  await expect(tab.page.getByRole("timer")).toHaveText(/^2 min \d+ s$/);
  await expect(tab.page.getByRole("list", { name: "Assignments" })).toContainText(`${SUMMARY}CautionsOld rate.`);
});

test("requesting changes reopens the task, and each deliverable keeps its own bytes", async ({ tab, board }) => {
  const task = await board.createTask();
  await (await task.claim()).complete({ "artifacts/result.md": "first" });
  await tab.open(task.url);
  await tab.getTextbox("Comment").fill("Add January.");
  await tab.getButton("Request changes").click();
  await tab.expectStatus("pending");
  await (await task.claim()).complete({ "artifacts/result.md": "second" });
  await tab.advanceClock();

  const links = tab.getList("Deliverables").getByRole("link", { name: "Download result.md" });
  await expect(links).toHaveCount(2);
  expect((await downloadFile(links.first())).text).toBe("second");
  expect((await downloadFile(links.last())).text).toBe("first");
  await tab.getList("Deliverables").getByRole("button").last().click();
  await expect(tab.getRegion("Contents of result.md")).toHaveText("first");
  await tab.page.getByRole("tab", { name: "Files" }).click();
  const files = tab.page.getByRole("list", { name: "Workspace files" });
  await expect(files.getByRole("button")).toContainText(["TASK.md", "JOURNAL.md", "artifacts/result.md"]);
});

test("edit, cancel, archive and unarchive", async ({ tab, board }) => {
  await tab.open((await board.createTask()).url);
  await tab.chooseMenuItem("Edit");
  await tab.getTextbox("Description").fill("Use the **closing** rate.");
  await tab.getButton("Save").click();
  await expect(tab.getRegion("Request").getByRole("strong")).toHaveText("closing");
  await tab.chooseMenuItem("Cancel task");
  await expect(tab.getRegion("Current state")).toContainText("Cancelled by Owner.");
  await tab.chooseMenuItem("Archive");
  await expect(tab.page.getByRole("status", { name: "Status" })).toContainText("Archived");
  await tab.chooseMenuItem("Unarchive");
  await expect(tab.page.getByRole("status", { name: "Status" })).not.toContainText("Archived");
});

test("HTML in user text is escaped, in both server and client rendering", async ({ tab, board }) => {
  const payload = `</title></textarea></script><img src=x onerror=alert(1)><script>alert(2)</script> &amp; "'`;
  const markdown = `${payload}\n\n[link](javascript:alert(3)) ![image](https://example.com/pixel.png)`;
  const task = await board.createTask({ title: payload, description: markdown });
  await task.post("comments", { body: markdown });
  await task.requestApproval({ tool_name: payload, tool_description: payload, arguments: { [payload]: payload } });

  const expectEscapedText = async () => {
    await expect(tab.page.getByRole("heading", { level: 1 })).toHaveText(payload);
    await expect(tab.page).toHaveTitle(`(1) ${payload} · Taskwatch`);
    await expect(tab.page.locator("main img, main script, main [href^=javascript]")).toHaveCount(0);
    const edited = await tab.page.getByLabel("Edited arguments").inputValue();
    expect(JSON.parse(edited)).toEqual({ [payload]: payload });
  };
  await tab.open(task.url);
  await expectEscapedText();
  await tab.open(board.url);
  await tab.getList("Needs you").getByRole("link").click();
  await expectEscapedText();
});

test("without WebMCP the page has nothing for browser agents", async ({ tab, board }) => {
  await tab.open((await board.createTask()).url);
  await tab.advanceClock();
  expect(await tab.page.evaluate(() => "modelContext" in document)).toBe(false);
  await expect(tab.page.locator(".app-agent, dialog")).toHaveCount(0);
});
