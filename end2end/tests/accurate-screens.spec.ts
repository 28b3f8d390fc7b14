// Each page shows the server's actual state.
import { DatabaseSync } from "node:sqlite";
import { Board } from "../support/board";
import { expect, test } from "../support/fixtures";

test.use({ timezoneId: "America/New_York" });

const createSvg = (width: number) => `<svg xmlns="http://www.w3.org/2000/svg" width="${width}" height="10"/>`;

test("editing a schedule previews its actual next runs", async ({ tab, board }) => {
  const next_run_at = new Date(Date.now() + 58 * 60_000).toISOString();
  const task = await board.createTask({ schedule_kind: "interval", interval_seconds: 3600, next_run_at });
  await tab.open(task.url);
  await tab.getButton("Edit schedule").click();
  await expect(tab.getList("Next runs").locator("time").first()).toHaveAttribute("datetime", next_run_at);
});

test("a one-off time is in the reader's zone on its card, in History and while paused", async ({ tab, board }) => {
  const task = await board.createTask({ schedule_kind: "once", next_run_at: "2090-01-10T02:30:00Z" });
  const localTimePattern = /Starts at .*Jan 9, 2090, 9:30.PM EST/;
  await tab.open(board.url);
  await expect(tab.getList("Queued")).toContainText(localTimePattern);
  await tab.open(task.url);
  await tab.getButton("Pause").click();
  await expect(tab.getRegion("Current state")).toContainText(localTimePattern);
  await tab.page.getByRole("tab", { name: "History" }).click();
  await expect(tab.getList("History")).toContainText(localTimePattern);
});

test("a duplicate keeps the schedule, and a past time is rejected", async ({ tab, board }) => {
  const schedule = { cron: "0 7 * * 1", time_zone: "Europe/Berlin" };
  await tab.open((await board.createTask({ schedule_kind: "cron", ...schedule })).url);
  await tab.chooseMenuItem("Duplicate");
  await tab.page.getByRole("radio", { name: "Later" }).check();
  await tab.page.getByLabel("Start at").fill("2020-01-01T09:00");
  await tab.getButton("Create task").click();
  await expect(tab.page.getByRole("alert")).toHaveText("The time has already passed.");
  await tab.page.getByRole("radio", { name: "By cron" }).check();
  await tab.getButton("Create task").click();
  await expect(tab.page.getByText("TASK-2", { exact: true })).toBeVisible();
  expect((await board.backend.get(`${board.path}/board/items`)).data).toMatchObject([{ schedule }, { schedule }]);
});

test("an open preview updates when its image is overwritten", async ({ tab, board }) => {
  const task = await board.createTask();
  const run = await task.claim();
  await run.uploadFile("chart.svg", createSvg(10));
  await tab.open(task.url);
  await tab.page.getByRole("tab", { name: "Files" }).click();
  await tab.page.getByRole("button", { name: /^chart.svg/ }).click();
  const image = tab.page.getByRole("img", { name: "chart.svg" });
  await expect(image).toHaveJSProperty("naturalWidth", 10);
  await run.uploadFile("chart.svg", createSvg(200));
  await expect(image).toHaveJSProperty("naturalWidth", 200);
});

test("an offline agent is one row in Needs you", async ({ anonymousTab: tab, startServer }) => {
  const server = await startServer("serve");
  const board = await Board.create(server.origin);
  for (let count = 0; count < 3; count++) await board.createTask();
  using database = new DatabaseSync(`${server.dataDirectory}/taskwatch.db`, { timeout: 5000 });
  database.exec(
    "UPDATE assignments SET created_at = created_at - 300000; UPDATE tasks SET waiting_since = waiting_since - 300000",
  );
  await tab.signIn(board);
  await tab.open(server.origin);
  await expect(tab.getList("Absent agents").getByRole("listitem")).toHaveText([
    /lead is not running.*never connected.*3 tasks wait in Ledger/,
  ]);
  await expect(tab.getList("Needs you").getByRole("listitem")).toHaveCount(0);
  await expect(tab.page.getByText("Nothing needs you")).toBeHidden();
});

test("the home page's title does not count a result as needing you", async ({ tab, board }) => {
  await (await (await board.createTask()).claim()).complete();
  await tab.open(board.backend.origin);
  await expect(tab.page.getByText("Nothing needs you")).toBeVisible();
  await expect(tab.page).toHaveTitle("(1) Home · Taskwatch");
});

test("a rejected search shows no retry message", async ({ tab, board }) => {
  await board.createTask();
  await tab.open(board.url);
  tab.expectFailedRequests(/400/);
  await tab.page.getByRole("searchbox").fill("word ".repeat(21));
  await expect(tab.page.getByRole("alert")).toHaveText("Search is over the limit of 20 words: it has 21.", {
    useInnerText: true,
  });
});

test("an ended session is not shown as reconnecting", async ({ tab, board }) => {
  await tab.open(board.url);
  tab.expectFailedRequests(/401|WebSocket/);
  const { origin } = board.backend;
  await tab.page.request.post(`${origin}/_taskwatch/sign-out`, { data: {}, headers: { origin } });
  await tab.advanceClock(30_000);
  await expect(tab.page.getByRole("alert")).toContainText("You are signed out.");
  await expect(tab.page.getByRole("status", { name: "Connection" })).toBeEmpty();
});

test("a search is decoded once", async ({ tab, board }) => {
  for (const title of ["Fix a%20b", "Fix a b"]) await board.createTask({ title });
  await tab.open(board.url);
  await tab.page.getByRole("searchbox").fill("a%20b");
  await expect(tab.getList("Queued").getByRole("listitem")).toHaveText([/Fix a%20b/]);
  await tab.open(tab.page.url());
  await expect(tab.page.getByRole("searchbox")).toHaveValue("a%20b");
  await expect(tab.getList("Queued").getByRole("listitem")).toHaveText([/Fix a%20b/]);
});

test("members, artifacts and notifications with the same name are distinguishable", async ({
  tab,
  board,
  otherBoard,
}) => {
  for (let count = 0; count < 2; count++) await board.addMember("Member", "member");
  await tab.open(`${board.url}/settings`);
  expect(new Set(await tab.getList("Members").locator("strong").allTextContents()).size).toBe(3);

  await otherBoard.backend.post(`${otherBoard.path}/update`, { name: "Payroll" });
  await otherBoard.backend.post(`${otherBoard.path}/members`, { actor_id: board.ownerId, role: "member" });
  const task = await board.createTask();
  for (const completedTask of [task, await otherBoard.createTask()])
    await (await completedTask.claim()).complete({ "en/index.md": "a", "fr/index.md": "b" });
  await tab.open(task.url);
  await expect(tab.getList("Artifacts").getByRole("listitem")).toContainText(["en/index.md", "fr/index.md"]);
  await tab.page.getByLabel("Notifications, 2 unread").click();
  await expect(tab.getList("Notifications").getByRole("listitem")).toContainText(["Payroll", "Ledger"]);
});
