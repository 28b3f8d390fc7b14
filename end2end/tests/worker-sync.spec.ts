// Files in a command's working directory are synced to the board, or the command receives an error.
import { once } from "node:events";
import { createServer, request } from "node:http";
import type { AddressInfo } from "node:net";
import { Board, SUMMARY, type Task } from "../support/board";
import { expect, test } from "../support/fixtures";
import { BINARY } from "../support/server";
import { buildScriptArgs, waitForTask } from "../support/worker";

const COMPLETE_SOURCE = `const complete = (path) => callTool("update_project_task", { status: "completed", result_summary: "${SUMMARY}", artifacts: [{ path }] });`;

async function listPaths(task: Task): Promise<string[]> {
  const { files } = await task.get("/filesystem?recursive=true");
  return files.slice(2).map(({ path }: { path: string }) => path.replace("/task/", ""));
}

test("hidden files are kept, and a deleted file stays deleted", async ({ board, spawnProcess }) => {
  const source = `${COMPLETE_SOURCE}
    if (fs.existsSync("old.txt")) {
      fs.rmSync("old.txt");
      await callTool("abort_task", { reason: fs.readdirSync(".", { recursive: true }).sort().join(" ") });
    } else {
      fs.mkdirSync(".github");
      for (const path of [".github/ci.yml", ".env", "debug.log", "old.txt"]) fs.writeFileSync(path, "text");
      fs.writeFileSync(".gitignore", "*.log");
      await callTool("write_file", { path: ".claude/settings.json", content: "{}" });
      await complete("old.txt");
    }`;
  spawnProcess(BINARY, ...buildScriptArgs(board, source));
  const task = await board.createTask();
  await waitForTask(task, { status: "completed" });
  expect(await listPaths(task)).toEqual([".claude/settings.json", ".github/ci.yml", ".gitignore", "old.txt"]);

  await task.post("update", { status: "pending" });
  expect((await waitForTask(task, { status: "blocked" })).status_reason).toBe(
    ".github .github/ci.yml .gitignore JOURNAL.md TASK.md",
  );
  expect(await listPaths(task)).toEqual([".claude/settings.json", ".github/ci.yml", ".gitignore"]);
});

test("a file that cannot be saved is reported before the handoff", async ({ startServer, spawnProcess }) => {
  const board = await Board.create((await startServer("serve", "--max-file-bytes", "1000")).origin);
  const source = `${COMPLETE_SOURCE}
    fs.writeFileSync("large.bin", "x".repeat(2000));
    fs.writeFileSync("response.txt", "");
    fs.writeFileSync("response.txt", (await complete("response.txt")).message + fs.readFileSync(0, "utf8").match(/These stay behind.{99}/s));
    await complete("response.txt");`;
  spawnProcess("env", `TASKWATCH_AGENT_KEY=${board.agent.key}`, BINARY, ...buildScriptArgs(board, source));
  const task = await board.createTask();
  await waitForTask(task, { status: "completed" });
  const { content } = await task.get("/filesystem/file?path=response.txt");
  expect(content).toMatch(/did not reach the board.*large.bin` is over the limit.*These stay behind.*gitignore/s);
});

test("an upload continues when the call that started it disconnects", async ({ board, spawnProcess }) => {
  const [hasDisconnected, uploadStarted] = [Promise.withResolvers<void>(), Promise.withResolvers<void>()];
  let uploadCount = 0;
  // The proxy delays uploads, and responds to `/upload-started` once one has started.
  const proxy = createServer(async (incoming, response) => {
    if (incoming.url === "/upload-started") return void uploadStarted.promise.then(() => response.end());
    if (incoming.method === "PUT") {
      uploadCount++;
      uploadStarted.resolve();
      await hasDisconnected.promise;
    }
    const { method, headers } = incoming;
    const outgoing = request(board.agent.origin + incoming.url, { method, headers }, (upstreamResponse) =>
      upstreamResponse.pipe(response.writeHead(upstreamResponse.statusCode ?? 502, upstreamResponse.headers)),
    );
    incoming.pipe(outgoing.on("error", () => response.destroy()));
  });
  await once(proxy.listen(0, "127.0.0.1"), "listening");
  const origin = `http://127.0.0.1:${(proxy.address() as AddressInfo).port}`;
  const source = `${COMPLETE_SOURCE}
    fs.writeFileSync("video.bin", "large");
    const first = http.request(process.env.TASKWATCH_TOOLS_URL + "/post_comment", { method: "POST", headers: { authorization: "Bearer " + process.env.TASKWATCH_RUN_TOKEN } });
    first.on("error", () => {}).end('{"body": "Abandoned"}');
    await fetch("${origin}/upload-started");
    await new Promise((closed) => first.destroy().on("close", closed));
    await callTool("no_such_tool", {});
    console.log("disconnected");
    await complete("video.bin");`;
  const { stdout } = spawnProcess(BINARY, ...buildScriptArgs(board.withOrigin(origin), source));
  const task = await board.createTask();
  await once(stdout ?? process.stdin, "data");
  hasDisconnected.resolve();
  await waitForTask(task, { status: "completed" });
  expect([uploadCount, (await task.get("/comments")).total]).toEqual([1, 0]);
  proxy.close().closeAllConnections();
});

test("an input is downloaded read-only, and changes to it are never uploaded", async ({ board, spawnProcess }) => {
  const template = await board.createTask({ schedule_kind: "interval", interval_seconds: 86_400 });
  const createOccurrence = async () => {
    await template.post("run-now");
    const { id, task_key } = (await template.get("/occurrences")).data[0].task;
    return board.wrapTask(id, task_key);
  };
  await (await (await createOccurrence()).claim()).complete({ "a.md": "week 1", "b.md": "notes" });
  const source = `${COMPLETE_SOURCE}
    const path = "inputs/TASK-2/a.md";
    const observed = [fs.readFileSync(path, "utf8"), fs.statSync(path).mode & 0o222];
    fs.rmSync(path);
    fs.writeFileSync(path, "changed");
    fs.rmSync("inputs/TASK-2/b.md");
    fs.writeFileSync("inputs/own.txt", "own");
    fs.writeFileSync("result.txt", "");
    fs.writeFileSync("result.txt", [...observed, (await complete("result.txt")).message].join("|"));
    await complete("result.txt");`;
  spawnProcess(BINARY, ...buildScriptArgs(board, source));
  const task = await createOccurrence();
  await waitForTask(task, { status: "completed" });
  expect((await task.get("/filesystem/file?path=result.txt")).content).toMatch(
    /^week 1\|0\|1 of your changes.*a.md` is in a read-only input/,
  );
  expect(await listPaths(task)).toEqual(["inputs/own.txt", "result.txt", "inputs/TASK-2/a.md", "inputs/TASK-2/b.md"]);
  expect((await task.get("/filesystem/file?path=inputs/TASK-2/a.md")).content).toBe("week 1");
});

test("query_tables takes local paths, and its output appears in the directory", async ({ board, spawnProcess }) => {
  const source = `${COMPLETE_SOURCE}
    fs.writeFileSync("ledger.csv", "amount\\n40\\n2\\n");
    const [tables, output_path] = [{ ledger: process.cwd() + "/ledger.csv" }, process.cwd() + "/total.csv"];
    await callTool("query_tables", { tables, sql: "SELECT SUM(amount) AS total FROM ledger", output_path });
    fs.copyFileSync("total.csv", "copy.csv");
    await complete("copy.csv");`;
  spawnProcess(BINARY, ...buildScriptArgs(board, source));
  const task = await board.createTask();
  await waitForTask(task, { status: "completed" });
  expect((await task.get("/filesystem/file?path=copy.csv")).content).toMatch(/total\s+42/);
});
