// Two servers that share storage. Every tab's clock is paused, so updates arrive by push.
import { Board } from "../support/board";
import { createTextFile, downloadFile, expect, test } from "../support/fixtures";
import { createSharedStorage, TcpProxy } from "../support/services";

test("an agent on one server and a browser on another share a task, its files and a model's streamed text", async ({
  anonymousTab: tab,
  startServer,
  mockModel,
}) => {
  const env = createSharedStorage();
  const [first, second] = await Promise.all([startServer("serve", { env }), startServer("serve", { env })]);
  const board = await Board.create(first.origin);
  const task = await board.createTask();
  await tab.signIn(board.withOrigin(second.origin));
  await tab.open(task.url.replace(first.origin, second.origin));

  await task.askQuestion({ kind: "yes_no" });
  const pendingClaim = board.agent.post("/agent/claim", { wait_seconds: 25 });
  await tab.page.getByRole("radio", { name: "Yes" }).check();
  await tab.getButton("Send answer").click();
  expect((await pendingClaim).resume.answers[0].value.value).toBe(true);

  await tab.page.getByLabel("Attach files").setInputFiles(createTextFile("rates.txt", "EUR 1.08"));
  await tab.getTextbox("Comment").fill("Use these.");
  await tab.getButton("Send to agent").click();
  await expect(tab.getRegion("Comments").getByRole("listitem").first()).toContainText("Use these.");
  const run = await task.claim();
  const { path } = run.claim.comments[0].metadata.attachments[0];
  expect((await run.callTool("read_file", { path })).content).toBe("EUR 1.08");
  const longText = "0123456789".repeat(1_200_000);
  await run.complete({ "long.txt": longText });
  await tab.expectStatus("completed");
  expect(
    (await downloadFile(tab.page.getByRole("link", { name: /Download long\.txt/ }).first())).text === longText,
  ).toBe(true);

  // Only the first server is up when the run is claimed, so the streamed text must propagate to the second.
  await first.postAsAdmin("/ai/providers", { name: "own", kind: "openai_compatible", base_url: mockModel.url });
  await tab.page.goto("about:blank");
  await second.kill();
  await board.backend.send("PATCH", `/ai/agents/${board.agentId}`, { model: "own/scripted" });
  await task.post("update", { status: "pending" });
  const request = await mockModel.waitForRequest();
  await second.start();
  await tab.open(task.url.replace(first.origin, second.origin));
  await tab.page.getByRole("tab", { name: "Activity" }).click();
  request.streamText(`${"Ünïcödé ".repeat(2000)}**still writing**`);
  await expect(tab.getList("Messages").locator("[aria-busy] strong").last()).toHaveText("still writing");
});

test("a server that loses its database reports it, and resyncs after reconnecting", async ({
  anonymousTab: tab,
  startServer,
}) => {
  const env = createSharedStorage();
  const proxy = await TcpProxy.start(env.TASKWATCH_DATABASE_URL);
  const first = await startServer("serve", { env });
  const second = await startServer("serve", { env: { ...env, TASKWATCH_DATABASE_URL: proxy.url } });
  const board = await Board.create(first.origin);
  const task = await board.createTask();
  await tab.signIn(board.withOrigin(second.origin));
  await tab.open(task.url.replace(first.origin, second.origin));
  await task.post("comments", { body: "Before the gap." });
  await expect(tab.getRegion("Comments")).toContainText("Before the gap.");

  proxy.disconnect();
  await task.post("comments", { body: "In the gap." });
  const health = await fetch(`${second.origin}/healthz`);
  expect([health.status, (await health.json()).message]).toEqual([503, expect.stringContaining("database")]);
  proxy.reconnect();
  // Its socket may have closed meanwhile, and reconnects on a timer.
  await expect(async () => {
    await tab.page.evaluate(() => dispatchEvent(new Event("online")));
    await expect(tab.getRegion("Comments")).toContainText("In the gap.", { timeout: 500 });
  }).toPass();
  expect((await fetch(`${second.origin}/healthz`)).status).toBe(200);
});
