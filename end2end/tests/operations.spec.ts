import { randomBytes } from "node:crypto";
import { once } from "node:events";
import { readdirSync, readlinkSync } from "node:fs";
import { request } from "node:http";
import { connect } from "node:net";
import { DatabaseSync } from "node:sqlite";
import { Board } from "../support/board";
import { expect, test } from "../support/fixtures";
import { BACKEND_KEY } from "../support/server";
import { createSharedStorage, requireEnv } from "../support/services";

test("on SIGTERM, waiting claims return and an upload in progress completes", async ({ startServer }) => {
  const server = await startServer("serve", "--metrics-listen", "127.0.0.1:0");
  const fetchMetrics = async () => (await fetch(server.output.match(/Metrics are at (\S+)/)?.[1] ?? "")).text();
  const board = await Board.create(server.origin);
  const task = await board.createTask();
  const { run_id } = (await task.claim()).claim;
  const headers = { authorization: `Bearer ${board.agent.key}`, "content-length": 10 };
  const upload = request(`${server.origin}/agent/runs/${run_id}/files?path=a.txt`, { method: "PUT", headers });
  upload.write("Hello");
  const pendingClaim = board.agent.post("/agent/claim", { wait_seconds: 25 });
  await expect.poll(fetchMetrics).toMatch(/(?=.*"uploads"\} 1)(?=.*waiting claims"\} 1)/s);

  const exitCode = server.kill("SIGTERM");
  expect(await pendingClaim).toBeNull();
  // The signal wakes the claim and the listener together, so either may end first.
  await expect.poll(() => fetch(`${server.origin}/healthz`).catch(() => "rejected")).toBe("rejected");
  const [response] = await once(upload.end("World"), "response");
  expect([response.statusCode, await exitCode]).toEqual([200, 0]);
  await server.start();
  expect((await task.get("/filesystem/file?path=a.txt")).content).toBe("HelloWorld");
});

test("a client that never ends its headers, or never reads its response, is disconnected", async ({ startServer }) => {
  const server = await startServer("serve", "--client-timeout-seconds", "2");
  const openSocket = () => connect(Number(new URL(server.origin).port), "127.0.0.1").on("error", () => {});
  const board = await Board.create(server.origin);
  const task = await board.createTask();
  await (await task.claim()).uploadFile("big.bin", randomBytes(64 << 20));

  const [stalledWriter, stalledReader] = [openSocket(), openSocket()];
  stalledWriter.write("GET /healthz HTTP/1.1\r\nHost: a\r\n");
  stalledReader.write(
    `GET ${task.path}/filesystem/download?path=big.bin HTTP/1.1\r\nHost: a\r\nAuthorization: Bearer ${BACKEND_KEY}\r\n\r\n`,
  );
  const isSending = () =>
    readdirSync(`/proc/${server.pid}/fd`).some((fd) =>
      readLinkTarget(`/proc/${server.pid}/fd/${fd}`).includes("/blobs/"),
    );
  await expect.poll(isSending).toBe(true);
  await once(stalledWriter.resume(), "close");
  await expect.poll(isSending).toBe(false);
  await once(stalledReader.resume(), "close");
  expect(stalledReader.bytesRead).toBeLessThan(64 << 20);
});

function readLinkTarget(link: string): string {
  try {
    return readlinkSync(link);
  } catch {
    return "closed meanwhile";
  }
}

test("the log is JSON with a line for each request, and contains no secret even at trace level", async ({
  anonymousTab: tab,
  startServer,
}) => {
  const env = { ...createSharedStorage(), TASKWATCH_LOG: "trace" };
  const server = await startServer("serve", "--log-format", "json", { env });
  const board = await Board.create(server.origin);
  const task = await board.createTask({ title: "Private title" });
  await (await task.claim()).complete();
  const { ticket, url } = await board.createTicket();
  await tab.page.goto(url);
  await tab.getList("Projects").waitFor();
  await tab.open(task.url);
  const [session] = await tab.page.context().cookies();
  await tab.page.goto("about:blank");
  await server.kill("SIGTERM");

  const logLines = server.output.split("\n").filter((line) => line && !/^(To sign in|Taskwatch is ready)/.test(line));
  expect(logLines.map((line) => JSON.parse(line))).toContainEqual(
    expect.objectContaining({ level: "INFO", method: "POST", route: "/agent/claim", status: 200 }),
  );
  const { password } = new URL(env.TASKWATCH_DATABASE_URL);
  for (const secret of [
    BACKEND_KEY,
    board.agent.key,
    ticket,
    session.value,
    password,
    requireEnv("AWS_SECRET_ACCESS_KEY"),
    "Private title",
  ]) {
    expect(logLines.join()).not.toContain(secret);
  }
});

test("an error's id leads to its request, task, statement and source line in the default log", async ({
  startServer,
}) => {
  const server = await startServer("serve", "--log-format", "json", { env: { TASKWATCH_LOG: "warn" } });
  const board = await Board.create(server.origin);
  const task = await board.createTask();
  using database = new DatabaseSync(`${server.dataDirectory}/taskwatch.db`, { timeout: 5000 });
  database.exec("ALTER TABLE comments RENAME TO missing_comments");

  const failure = await task.post("comments", { body: "Private text" }).catch(String);
  expect(failure).toMatch(/: 500 .*error_id \w{8}/);
  const errorId = failure.match(/error_id (\w+)/)[1];
  await expect.poll(() => server.output).toContain(errorId);
  expect(JSON.parse(server.output.split("\n").find((line) => line.includes(errorId)) ?? "")).toMatchObject({
    statement: expect.stringContaining("comments"),
    location: expect.stringMatching(/^src\/server\/store\/.*\.rs:\d+/),
    span: { request_id: expect.any(Number), route: expect.stringMatching(/comments$/), task_id: task.id },
  });
  expect(server.output).not.toContain("Private text");
});

test("an owner deletes an archived task, and then the project", async ({ tab, board }) => {
  const task = await board.createTask();
  tab.expectFailedRequests(/404/);
  await tab.open(task.url);
  await expect(tab.getButton("Delete task")).toBeHidden();
  await tab.chooseMenuItem("Cancel and archive");
  await tab.clickAndConfirm("Delete task");
  await expect(tab.page).toHaveURL(board.url);
  await expect(task.get()).rejects.toThrow("404");

  await tab.open(`${board.url}/settings`);
  await expect(tab.getButton("Delete project")).toBeHidden();
  await tab.clickAndConfirm("Archive project");
  await tab.clickAndConfirm("Delete project");
  await expect(tab.page).toHaveURL(/\/projects$/);
  await expect(board.backend.get(board.path)).rejects.toThrow("404");
});
