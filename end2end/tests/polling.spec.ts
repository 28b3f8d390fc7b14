import { Board, SUMMARY, type Task } from "../support/board";
import { expect, test } from "../support/fixtures";
import { POLL_INTERVAL_MS, type Tab } from "../support/tab";

test.use({ push: false });

const HOUR_MS = 3_600_000;

async function expectOnePollAfterInterval(tab: Tab, name = "task") {
  const callsBefore = await tab.getServerCalls();
  await tab.advanceClock(POLL_INTERVAL_MS - 1);
  expect(await tab.getServerCalls()).toEqual(callsBefore);
  await tab.advanceClock(1);
  expect(await tab.getServerCalls()).toEqual([...callsBefore, name]);
}

async function expectNoPolls(tab: Tab) {
  const callsBefore = await tab.getServerCalls();
  await tab.page.clock.fastForward(HOUR_MS);
  expect(await tab.getServerCalls()).toEqual(callsBefore);
}

test("the page's two hooks make no request before 15 s and one at 15 s", async ({ tab, board }) => {
  const task = await board.createTask();
  await task.claim();
  expect(await (await tab.page.request.get(task.url)).text()).toMatch(/<h1[^>]*>Reconcile December</);
  await tab.open(task.url);
  expect(await tab.getServerCalls()).toEqual([]);

  const pollResponse = tab.page.waitForResponse(/_taskwatch\/task\?/);
  await expectOnePollAfterInterval(tab);
  expect(await (await pollResponse).text()).toBe('{"role":"owner"}');

  await task.post("comments", { body: "Use the closing rate." });
  await expectOnePollAfterInterval(tab);
  await tab.expectStatus("available");
  await expect(tab.getRegion("Comments")).toContainText("Use the closing rate.");
});

test("focus and a brief switch to another tab refetch nothing", async ({ tab, board }) => {
  await tab.open((await board.createTask()).url);
  await tab.setHidden(true);
  await tab.setHidden(false);
  await tab.page.evaluate(() => window.dispatchEvent(new Event("focus")));
  expect(await tab.getServerCalls()).toEqual([]);
});

test("a tick missed while hidden runs on return", async ({ tab, board }) => {
  await tab.open((await board.createTask()).url);
  await tab.setHidden(true);
  await expectNoPolls(tab);
  await tab.setHidden(false);
  await tab.waitForIdle();
  expect(await tab.getServerCalls()).toEqual(["task"]);
  await expectOnePollAfterInterval(tab);
});

test("a tick missed while offline runs on return", async ({ tab, board, context }) => {
  const task = await board.createTask();
  await tab.open(task.url);
  tab.expectFailedRequests(/ERR_INTERNET_DISCONNECTED/);
  await context.setOffline(true);
  await tab.advanceClock();
  await task.claim();
  await context.setOffline(false);
  await tab.expectStatus("claimed");
});

const createStatusReporter = (status: string) => async (task: Task) =>
  (await task.claim()).callTool("update_project_task", { status, result_summary: SUMMARY });

const terminalStates = [
  { status: "completed", color: "green", endTask: async (task: Task) => (await task.claim()).complete() },
  { status: "blocked", color: "red", endTask: createStatusReporter("blocked") },
  { status: "rejected", color: "red", endTask: createStatusReporter("rejected") },
  { status: "failed", color: "red", endTask: createStatusReporter("failed") },
  { status: "cancelled", color: "gray", endTask: (task: Task) => task.post("cancel") },
];

for (const { status, color, endTask } of terminalStates) {
  test(`polling stops at ${status}, and resumes after a reopen`, async ({ tab, board }) => {
    const task = await board.createTask();
    await tab.open(task.url);
    await endTask(task);
    await expectOnePollAfterInterval(tab);
    await tab.expectStatus(status);
    await expect(tab.badge).toContainClass(`badge badge-${color}`);
    await expect(tab.page.getByRole("main")).toContainText(status === "cancelled" ? "Cancelled by" : SUMMARY);
    await expectNoPolls(tab);

    await tab.chooseMenuItem("Reopen");
    await tab.expectStatus("pending");
    await expectOnePollAfterInterval(tab);
  });
}

test("a page that loads a finished task never polls", async ({ tab, board }) => {
  const task = await board.createTask();
  await task.post("cancel");
  await tab.open(task.url);
  await expectNoPolls(tab);
});

test("leaving a page stops its timer, and the list polls at the same interval", async ({ tab, board }) => {
  await tab.open((await board.createTask()).url);
  await tab.page.getByRole("navigation", { name: "Breadcrumb" }).getByRole("link").click();
  const rows = tab.page.getByRole("list", { name: "Queued" }).getByRole("link");
  await expect(rows).toHaveCount(1);
  await board.createTask({ title: "Reconcile January" });
  await expectOnePollAfterInterval(tab, "board");
  await expect(rows).toContainText(["Reconcile January", "Reconcile December"]);

  await tab.page.getByRole("link", { name: "Owner" }).click();
  await expect(tab.page.getByRole("heading", { name: "Account" })).toBeVisible();
  await expectNoPolls(tab);
  expect(await tab.getServerCalls()).toEqual(["board", "board", "viewer"]);
});

test("a late response does not undo a mutation", async ({ tab, board }) => {
  const task = await board.createTask();
  await task.askQuestion({ kind: "yes_no" });
  await tab.open(task.url);
  await task.post("comments", { body: "So that the poll carries the whole task.", interrupt: false });

  let releaseResponse: (() => Promise<void>) | undefined;
  await tab.page.route(/_taskwatch\/task\?/, async (route) => {
    const response = await route.fetch();
    expect((await response.json()).snapshot.item.status).toBe("needs_clarification");
    releaseResponse = () => route.fulfill({ response });
  });
  await tab.page.clock.runFor(POLL_INTERVAL_MS);
  await expect.poll(() => releaseResponse).toBeDefined();
  await tab.page.getByRole("radio", { name: "Yes" }).check();
  await tab.getButton("Send answer").click();
  await tab.expectStatus("available");

  await releaseResponse?.();
  await tab.waitForIdle();
  await tab.expectStatus("available");
  await expect(tab.getRegion("Question")).toBeHidden();
});

test("a comment whose response was lost is posted once when sent again", async ({ tab, board }) => {
  const task = await board.createTask();
  await tab.open(task.url);
  tab.expectFailedRequests(/ERR_FAILED/);
  await tab.page.route("**/_taskwatch/comment", (route) => route.fetch().then(() => route.abort()), { times: 1 });
  await tab.getTextbox("Comment").fill("Only once.");
  await tab.getButton("Send to agent").click();
  await expect(tab.page.getByRole("alert")).toHaveText("The server cannot be reached.");
  await tab.getButton("Send to agent").click();
  await expect(tab.getTextbox("Comment")).toBeEmpty();
  expect((await task.get("/comments")).total).toBe(1);
});

test("polling backs off while the server is down, and recovers after a restart", async ({
  anonymousTab: tab,
  startServer,
}) => {
  const server = await startServer("serve", "--no-push");
  const board = await Board.create(server.origin);
  const task = await board.createTask();
  const run = await task.claim();
  await tab.signIn(board);
  await tab.open(task.url);
  await tab.getTextbox("Comment").fill("Still here");

  tab.expectFailedRequests(/ERR_CONNECTION_REFUSED/);
  await server.kill();
  await tab.advanceClock();
  await expect(tab.page.getByRole("alert")).toContainText(
    "The server cannot be reached. This is the last known state.",
  );
  await tab.expectStatus("claimed");
  for (const [retryIndex, backoffMs] of [2000, 4000, 8000].entries()) {
    await tab.advanceClock(backoffMs - 1);
    expect(await tab.getServerCalls()).toHaveLength(retryIndex + 1);
    await tab.advanceClock(1);
    expect(await tab.getServerCalls()).toHaveLength(retryIndex + 2);
  }

  await server.start();
  await run.callTool("heartbeat", { progress: "Matching invoices" });
  await tab.advanceClock(16_000);
  await expect(tab.page.getByRole("alert")).toBeHidden();
  await expect(tab.getRegion("Current state")).toContainText("Matching invoices");
  await expect(tab.getTextbox("Comment")).toHaveValue("Still here");
  await expectOnePollAfterInterval(tab);
});

test("the notification menu polls at the same interval, even while the tab is hidden", async ({ tab, board }) => {
  await tab.open(board.url);
  await tab.setHidden(true);
  await (await board.createTask()).askQuestion({ kind: "yes_no" });
  await tab.advanceClock(POLL_INTERVAL_MS - 1);
  expect(await tab.page.evaluate(() => window.calls.started)).toEqual([]);
  await tab.advanceClock(1);
  await expect(tab.page).toHaveTitle("(1) Ledger · Taskwatch");
});
