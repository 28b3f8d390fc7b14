// Every tab's clock is paused, so updates in these tests arrive by push and not by polling.
import type { WebSocketRoute } from "@playwright/test";
import { Board } from "../support/board";
import { expect, test } from "../support/fixtures";
import { Tab } from "../support/tab";

const getConnectionStatus = (tab: Tab) => tab.page.getByRole("status", { name: "Connection" });

test("changes propagate to other users' task page, board, inbox and notifications", async ({
  tab,
  board,
  openUserTab,
}) => {
  const task = await board.createTask();
  const [{ tab: taskTab }, { tab: boardTab }] = [await openUserTab("On the task"), await openUserTab("On the board")];
  await Promise.all([tab.open(board.backend.origin), taskTab.open(task.url), boardTab.open(board.url)]);

  await task.askQuestion({ kind: "yes_no" }, "Include credit notes?");
  await expect(taskTab.getRegion("Question")).toContainText("Include credit notes?");
  await expect(boardTab.getList("Needs you")).toContainText("Include credit notes?");
  await expect(boardTab.page).toHaveTitle("(1) Ledger · Taskwatch");

  await tab.page.getByRole("radio", { name: "Yes" }).check();
  await tab.getButton("Send answer").click();
  await expect(tab.page.getByText("Nothing needs you")).toBeVisible();
  await expect(taskTab.getRegion("Question")).toBeHidden();
  await expect(boardTab.getList("Queued")).toContainText("Reconcile December");
  await expect(boardTab.page).toHaveTitle("Ledger · Taskwatch");
});

test("a completed task that is commented on or reopened elsewhere updates and resumes polling", async ({
  tab,
  board,
  openUserTab,
}) => {
  const task = await board.createTask();
  await (await task.claim()).complete();
  const { tab: otherTab } = await openUserTab("Second member");
  await Promise.all([tab.open(task.url), otherTab.open(task.url)]);
  await otherTab.getTextbox("Comment").fill("Add January.");
  await otherTab.getButton("Request changes").click();
  await tab.expectStatus("pending");
  await expect(tab.getRegion("Comments")).toContainText("Add January.");

  await tab.waitForIdle();
  const callsBefore = await tab.getServerCalls();
  await tab.advanceClock();
  expect(await tab.getServerCalls()).toEqual([...callsBefore, "task"]);
});

test("connecting refetches only what changed since the page was rendered", async ({ tab, board }) => {
  const task = await board.createTask();
  const frames: string[] = [];
  tab.page.on("websocket", (socket) => socket.on("framereceived", ({ payload }) => frames.push(String(payload))));
  await tab.open(task.url);
  await expect.poll(() => frames.join()).toMatch(/(?=.*"task")(?=.*"notifications")/);
  expect(await tab.page.evaluate(() => window.calls.started)).toEqual([]);

  await tab.page.route("**/*.wasm", async (route) => {
    await expect(tab.badge).toBeVisible();
    await task.claim();
    await route.continue();
  });
  await tab.page.reload();
  await tab.expectStatus("claimed");
});

test("a removed member's open page and socket get nothing more", async ({ tab, board, openUserTab }) => {
  const task = await board.createTask();
  const { tab: removedTab, actorId } = await openUserTab("Leaver");
  const frames: string[] = [];
  removedTab.page.on("websocket", (socket) =>
    socket.on("framereceived", ({ payload }) => frames.push(String(payload))),
  );
  await Promise.all([tab.open(task.url), removedTab.open(task.url)]);

  removedTab.expectFailedRequests(/404/);
  await board.backend.send("DELETE", `${board.path}/members/${actorId}`);
  await expect(removedTab.page.getByRole("alert")).toContainText("No such project.");
  frames.length = 0;
  await task.post("comments", { body: "After they left" });
  await expect(tab.getRegion("Comments")).toContainText("After they left");

  // The notification uses the same socket, so any message about the task would arrive before it.
  await board.backend.post("/notifications", { user_id: actorId, title: "Goodbye", body: "" });
  await expect(removedTab.page).toHaveTitle(/^\(1\)/);
  await removedTab.advanceClock();
  expect(frames.join()).not.toContain(task.id);
  await expect(removedTab.page.getByText("After they left")).toHaveCount(0);
});

test("an unresponsive connection is detected, shown and resynced", async ({ tab, board }) => {
  const task = await board.createTask();
  await task.post("cancel");
  const sockets: WebSocketRoute[] = [];
  await tab.page.routeWebSocket(/socket/, (socket) => {
    // The first socket opens in the page, but is never connected to the server.
    if (sockets.push(socket) > 1) socket.connectToServer();
  });
  await tab.page.clock.resume();
  await tab.open(task.url);
  await expect.poll(() => sockets.length).toBe(1);
  await tab.page.clock.pauseAt(await tab.page.evaluate(() => Date.now() + 5000));
  await task.post("update", { status: "pending" });
  await expect(getConnectionStatus(tab)).toBeEmpty();

  await tab.page.clock.fastForward(25_000);
  await expect(getConnectionStatus(tab)).toHaveText("Live updates lost. Reconnecting…");
  await tab.expectStatus("cancelled");
  await tab.page.clock.resume();
  await tab.expectStatus("pending");
  await expect(getConnectionStatus(tab)).toBeEmpty();
});

test("push reconnects after a server restart", async ({ anonymousTab: tab, startServer }) => {
  const server = await startServer("serve");
  const board = await Board.create(server.origin);
  await tab.signIn(board);
  await tab.open(`${board.url}?view=list`);
  await board.createTask({ title: "Before" });
  await expect(tab.getList("Tasks")).toContainText("Before");

  tab.expectFailedRequests(/WebSocket/);
  await server.kill();
  await expect(getConnectionStatus(tab)).toContainText("Reconnecting");
  await server.start();
  await board.createTask({ title: "While away" });
  await tab.advanceClock(1000);
  await expect(tab.getList("Tasks")).toContainText("While away");
  await expect(getConnectionStatus(tab)).toBeEmpty();
});

test("twelve tabs in one browser all receive updates", async ({ tab, board, context }) => {
  const task = await board.createTask();
  const tabs = [tab];
  while (tabs.length < 12) tabs.push(await Tab.attach(await context.newPage()));
  for (const openTab of tabs) await openTab.open(task.url);
  await tabs[11].getTextbox("Comment").fill("Seen everywhere");
  await tabs[11].getButton("Add note").click();
  for (const openTab of tabs) {
    await expect(openTab.getRegion("Comments").getByRole("listitem")).toContainText("Seen everywhere");
    openTab.assertNoConsoleErrors();
  }
});

test("a new member shows in open settings, and a new role on an open task, with the clock stopped", async ({
  tab,
  board,
  openUserTab,
}) => {
  await tab.open(`${board.url}/settings`);
  const { tab: otherTab, actorId } = await openUserTab("Newcomer");
  await expect(tab.getList("Members")).toContainText("Newcomer");
  await otherTab.open((await board.createTask()).url);
  for (const role of ["viewer", "member"]) {
    await board.backend.post(`${board.path}/members`, { actor_id: actorId, role });
    await expect(otherTab.getTextbox("Comment")).toBeVisible({ visible: role === "member" });
  }
});

test("a role that changes before the socket connects shows once it does", async ({ board, openUserTab }) => {
  const { tab, actorId } = await openUserTab("Newcomer");
  const { promise: demoted, resolve: release } = Promise.withResolvers<void>();
  await tab.page.routeWebSocket(/socket/, async (socket) => {
    await demoted;
    socket.connectToServer();
  });
  await tab.open((await board.createTask()).url);
  await expect(tab.getTextbox("Comment")).toBeVisible();
  await board.backend.post(`${board.path}/members`, { actor_id: actorId, role: "viewer" });
  release();
  await expect(tab.getTextbox("Comment")).toBeHidden();
});
