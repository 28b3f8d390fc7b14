// User input is never lost or applied twice, and an accidental action can be undone.
import { createTextFile, expect, test } from "../support/fixtures";

for (const [name, button] of [
  ["Comment", "Add note"],
  ["Which one?", "Send answer"],
]) {
  test(`“${button}” on a hung server times out, and its text survives going back`, async ({ tab, board }) => {
    const { page } = tab;
    const task = await board.createTask();
    await task.askQuestion({ kind: "free_text" });
    await tab.open(board.url);
    await page.getByRole("link", { name: /Reconcile December/ }).click();
    await page.route(/_taskwatch\/(act|comment)/, () => {});
    await tab.getTextbox(name).fill("Worth keeping");
    await tab.getButton(button).click();
    await page.goBack();
    await expect(tab.getList("Needs you")).toBeVisible();
    await tab.advanceClock(31_000);
    await page.goForward();
    await expect(tab.getTextbox(name)).toHaveValue("Worth keeping");
    await expect(page.getByRole("alert")).toHaveText("The server cannot be reached.");

    await page.unrouteAll();
    await tab.getButton(button).click();
    await expect.poll(async () => (await task.get("/history")).data[0].kind).toMatch(/commented|answered/);
  });
}

test("a task whose response was lost is not created again after a reload", async ({ tab, board }) => {
  await tab.open(`${board.url}/new`);
  await tab.page.route("**/_taskwatch/create-task", (route) => route.fetch().then(() => route.abort()), { times: 1 });
  tab.expectFailedRequests(/ERR_FAILED/);
  await tab.getTextbox("Title").fill("Only once");
  await tab.getButton("Create task").click();
  await expect(tab.page.getByRole("alert")).toBeVisible();
  await tab.open(`${board.url}/new`);
  await tab.getButton("Create task").click();
  await expect(tab.page.getByRole("heading", { level: 1 })).toHaveText("Only once");
  expect((await board.backend.get(`${board.path}/board/items`)).total).toBe(1);
});

test("a draft's file survives leaving the page, and is listed as missing after a reload", async ({ tab, board }) => {
  const { page } = tab;
  const task = await board.createTask();
  await tab.open(task.url);
  await page.getByLabel("Attach files").setInputFiles(createTextFile("rates.csv", "eur,1.1"));
  await page.getByRole("navigation", { name: "Breadcrumb" }).getByRole("link").click();
  await expect(tab.getList("Queued")).toBeVisible();
  await page.goBack();
  await expect(tab.getList("Files to attach")).toContainText("rates.csv");
  await tab.open(task.url);
  await expect(page.getByRole("alert")).toHaveText("The page was reloaded, so attach these files again: rates.csv");
});

test("an edit survives a reload until it is discarded", async ({ tab, board }) => {
  const task = await board.createTask();
  await tab.open(task.url);
  await tab.chooseMenuItem("Edit");
  await tab.getTextbox("Description").fill("Half an edit");
  await tab.open(task.url);
  await expect(tab.getTextbox("Description")).toHaveValue("Half an edit");
  await tab.getButton("Discard").click();
  await tab.open(task.url);
  await tab.chooseMenuItem("Edit");
  await expect(tab.getTextbox("Description")).toBeEmpty();
});

for (const action of ["Cancel task", "Cancel and archive"]) {
  test(`“${action}” on the board can be undone`, async ({ tab, board }) => {
    const task = await board.createTask();
    await tab.open(board.url);
    await tab.chooseMenuItem(action, "Actions for TASK-1");
    await expect(tab.getList("Queued").getByRole("listitem")).toHaveCount(0);
    await tab.getButton("Undo").click();
    await expect(tab.getList("Queued")).toContainText("Reconcile December");
    await expect(tab.getRegion("Notice")).toBeHidden();
    expect(await task.get()).toMatchObject({ status: "pending", archived_at: null });
  });
}

test("undoing Archive in Needs you does not restart the task", async ({ tab, board }) => {
  const task = await board.createTask();
  await (await task.claim()).callTool("abort_task", { reason: "No access." });
  await tab.open(board.backend.origin);
  await tab.getButton("Archive").click();
  await tab.getButton("Undo").click();
  await expect(tab.getList("Needs you")).toContainText("No access.");
  expect(await task.get()).toMatchObject({ status: "blocked", archived_at: null });
});

test("a chat says that a message withdraws its approval, before and after", async ({ tab, board }) => {
  await tab.open(`${board.url}/chats`);
  await tab.getTextbox("Message").fill("Send the reminder.");
  await tab.getButton("Send").click();
  const { run_id } = await board.agent.post("/agent/claim", { wait_seconds: 10 });
  await board.agent.post(`/agent/runs/${run_id}/tools/request_approval`, {
    description: "Send?",
    tools: [{ tool_name: "send" }],
  });
  await expect(tab.page.getByText("A message withdraws the approval")).toBeVisible();
  await tab.getTextbox("Message").fill("yes go ahead");
  await tab.getButton("Send").click();
  await expect(tab.getList("Messages")).toContainText("The approval was withdrawn, and nothing was run");
});

test("a number that would be rounded is rejected where it is typed", async ({ tab, board }) => {
  await (await board.createTask()).askQuestion({ kind: "number" });
  await (await board.createTask()).requestApproval({ tool_name: "pay" });
  await tab.open(board.backend.origin);
  await tab.getTextbox("Which one?").fill("9007199254740993");
  await tab.getButton("Send answer").click();
  await tab.page.getByLabel("Edit arguments").check();
  await tab.getTextbox("Edited arguments").fill('{"wei": 25000000000000000001}');
  await tab.page.getByRole("radio", { name: "Allow once" }).check();
  await tab.getButton("Send decision").click();
  await expect(tab.page.getByRole("alert")).toContainText([
    "more digits than can be kept",
    "25000000000000000001 has more digits",
  ]);
});

test("large arguments are marked as truncated, and shown in full on request", async ({ tab, board }) => {
  const task = await board.createTask();
  await task.requestApproval({ tool_name: "load", arguments: { rows: "x".repeat(200_000), last: "the end" } });
  await tab.open(task.url);
  await expect(tab.getRegion("Approval")).toContainText("more are not shown, and an approval covers them too");
  await tab.getButton("Show all").click();
  await expect(tab.getRegion("Arguments of call 1")).toContainText("the end");
  await tab.page.getByRole("radio", { name: "Allow once" }).check();
  await tab.getButton("Send decision").click();
  await expect(tab.getRegion("Approval")).toBeHidden();
  expect((await task.claim()).claim.resume.approvals[0].arguments.last).toBe("the end");
});

test("an unsaved description in settings survives a reload, and still detects a conflict", async ({ tab, board }) => {
  await tab.open(`${board.url}/settings`);
  await tab.getTextbox("Description").fill("Mine");
  await expect(tab.getRegion("General")).toContainText("Unsaved changes");
  await board.backend.post(`${board.path}/update`, { description: "Theirs" });
  await tab.open(`${board.url}/settings`);
  await expect(tab.getTextbox("Description")).toHaveValue("Mine");
  tab.expectFailedRequests(/409/);
  await tab.clickIn("General", "Save");
  await expect(tab.page.getByRole("alert")).toContainText("Theirs");
  await tab.clickIn("General", "Save");
  await expect(tab.getRegion("General")).toContainText("Saved.");

  await board.backend.post(`${board.path}/update`, { description: "Later" });
  await tab.open(`${board.url}/settings`);
  await expect(tab.getTextbox("Description")).toHaveValue("Later");
});
