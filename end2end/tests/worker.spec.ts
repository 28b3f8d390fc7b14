import { once } from "node:events";
import { mkdtempSync, readdirSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { text } from "node:stream/consumers";
import { gunzipSync } from "node:zlib";
import { SUMMARY, type Task } from "../support/board";
import { expect, test } from "../support/fixtures";
import { BINARY } from "../support/server";
import { buildScriptArgs, buildWorkerArgs, downloadTaskFile, isRunning, waitForTask } from "../support/worker";

for (const [program, ...args] of [
  ["python3", "examples/worker.py"],
  ["node", "examples/worker.mts"],
]) {
  test(`${args.at(-1)} asks a question and delivers`, async ({ board, spawnProcess }) => {
    spawnProcess(program, ...args, board.agent.origin);
    const task = await board.createTask({ description: "Straße 한글" });
    await waitForTask(task, { status: "needs_clarification" });
    await task.post("answer", { answers: [{ question_id: "upper", value: { kind: "yes_no", value: true } }] });
    await waitForTask(task, { status: "completed" });
    expect(String(await downloadTaskFile(board, task, "artifacts/text.txt"))).toBe("STRASSE 한글");
  });
}

test("a command works past its lease, asks, is preempted and delivers a binary file", async ({
  board,
  spawnProcess,
}) => {
  await board.backend.send("PATCH", `/ai/agents/${board.agentId}`, { lease_seconds: 3 });
  const [title, data] = ["$(exit 1) `id` {mcp_url} \"; '", Buffer.from([0, 255, 254, 10, 13])];
  const form = new FormData();
  form.set("title", title);
  form.set("attachments", new Blob([data]), "data.bin");
  const created = await board.backend.post(`${board.path}/board/items`, form);
  const task = board.wrapTask(created.id, created.task_key);
  spawnProcess(BINARY, ...buildWorkerArgs(board, "node", "end2end/support/programs/agent.mts", "{mcp_config}"));

  await waitForTask(task, { status: "needs_clarification" });
  await task.post("answer", { freeform_text: "Yes, please" });
  const pids = (await waitForTask(task, { progress: expect.stringMatching(/^\d+ \d+$/) })).progress.split(" ");
  expect(pids.map(isRunning)).toEqual([true, true]);
  await task.post("comments", { body: "Use gzip." });

  const completedTask = await waitForTask(task, { status: "completed" });
  expect(pids.map(isRunning)).toEqual([false, false]);
  expect(completedTask.deliverables[0].artifacts).toMatchObject([{ path: "/task/artifacts/data.gz" }]);
  expect(gunzipSync(await downloadTaskFile(board, task, "artifacts/data.gz"))).toEqual(data);
  const { prompt, ...observed } = JSON.parse(String(await downloadTaskFile(board, task, "seen.json")));
  expect(observed).toEqual({ scratch: "kept", note: "from the board" });
  for (const expectedText of [title, "Yes, please", "Use gzip."]) expect(prompt).toContain(expectedText);
  expect(JSON.stringify(await task.get("/filesystem?recursive=true"))).not.toContain(".cache");
});

test("a command that exits without a handoff is reported with its last output and its files", async ({
  board,
  spawnProcess,
}) => {
  spawnProcess(
    BINARY,
    ...buildScriptArgs(board, `fs.writeFileSync("half.txt", "half"); console.error("Not logged in"); process.exit(3)`),
  );
  const task = await board.createTask();
  expect((await waitForTask(task, { status: "blocked" })).status_reason).toMatch(/exit status: 3.*Not logged in$/s);
  expect(String(await downloadTaskFile(board, task, "half.txt"))).toBe("half");
});

test("a command that ignores SIGTERM is killed on a cancel and on worker shutdown", async ({ board, spawnProcess }) => {
  const source = `process.on("SIGTERM", () => {}); await callTool("heartbeat", { progress: String(process.pid) }); setInterval(() => {}, 1000)`;
  const worker = spawnProcess(BINARY, ...buildScriptArgs(board, source));
  for (const stop of [(task: Task) => task.post("cancel"), () => worker.kill()]) {
    const task = await board.createTask();
    const { progress: pid } = await waitForTask(task, { progress: expect.any(String) });
    await stop(task);
    await expect.poll(() => isRunning(pid)).toBe(false);
  }
});

test("a worker that is stopped uploads its files and releases its run", async ({ board, spawnProcess }) => {
  const worker = spawnProcess(
    BINARY,
    ...buildWorkerArgs(board, "sh", "-c", "echo half > half.txt; echo ready; sleep 600"),
  );
  const task = await board.createTask();
  await once(worker.stdout ?? process.stdin, "data");
  worker.kill("SIGINT");
  expect(await once(worker, "exit")).toEqual([0, null]);
  expect((await task.claim()).claim.reason).toBe("retry");
  expect(String(await downloadTaskFile(board, task, "half.txt"))).toBe("half\n");
});

test("a file that another lane also changed is saved as a conflict copy", async ({ board, spawnProcess }) => {
  const lanes = [];
  for (const title of ["a", "b"])
    lanes.push({ thread_id: (await board.backend.post(`${board.path}/threads`, { title })).id, instructions: title });
  const task = await board.createTask();
  await (await task.claim()).callTool("assign_project_task", { assignments: lanes, parallel: true });
  const otherRun = await task.claim();
  await otherRun.uploadFile("shared.txt", "base ");
  const source = `await callTool("heartbeat", { progress: "ready" });
    while ((await callTool("read_file", { path: "shared.txt" })).content === "base ") await timers.promises.setTimeout(50);
    fs.appendFileSync("shared.txt", "mine");
    console.log((await callTool("finish_assignment", { result_summary: "${SUMMARY}" })).code, fs.readFileSync("shared.txt", "utf8"))`;
  const { stdout } = spawnProcess(BINARY, ...buildScriptArgs(board, source));
  await waitForTask(task, { progress: "ready" });
  await otherRun.uploadFile("shared.txt", "base theirs");
  expect(String((await once(stdout ?? process.stdin, "data"))[0])).toBe("conflict base theirs\n");
  const copy = (await task.get("/filesystem")).files.find(({ name }: { name: string }) => name.includes("conflict"));
  expect(String(await downloadTaskFile(board, task, copy.path))).toBe("base mine");
});

test("the sync follows no symlink out of the working directory", async ({ board, spawnProcess }) => {
  const externalDirectory = mkdtempSync(join(tmpdir(), "taskwatch-outside-"));
  const source = `fs.symlinkSync(process.argv[1], "out"); fs.symlinkSync(process.execPath, "stolen");
    await callTool("write_file", { path: "out/planted", content: "x" });
    console.log((await callTool("update_project_task", { status: "completed", result_summary: "${SUMMARY}", artifacts: [{ path: "stolen" }] })).message)`;
  spawnProcess(BINARY, ...buildScriptArgs(board, source, externalDirectory));
  expect((await waitForTask(await board.createTask(), { status: "blocked" })).status_reason).toContain(
    "leads out of the working folder",
  );
  expect(readdirSync(externalDirectory)).toEqual([]);
  rmSync(externalDirectory, { recursive: true });
});

test("a permission prompt becomes an approval, which covers one call", async ({ board, spawnProcess }) => {
  const source = `const ask = (description) => callTool("permission_prompt", { tool_name: "Bash", input: { command: "make", description } }).then(JSON.parse);
    const first = await ask("Build " + process.pid);
    console.log(JSON.stringify(first));
    if (first.behavior === "allow") await callTool("post_comment", { body: first.updatedInput.command }).then(() => ask("Again"))`;
  const { stdout } = spawnProcess(BINARY, ...buildScriptArgs(board, source));
  const task = await board.createTask();
  expect(JSON.parse((await once(stdout ?? process.stdin, "data"))[0])).toMatchObject({
    behavior: "deny",
    interrupt: true,
  });
  const { pending_approval } = await waitForTask(task, {
    pending_approval: { tools: [{ tool_name: "Bash", arguments: { command: "make" } }] },
  });
  const { request_message_id } = pending_approval;
  await task.post("approval", { request_message_id, approvals: [{ tool_name: "Bash", mode: "allow_once" }] });
  await waitForTask(task, { pending_approval: { description: "Again" } });
  expect((await task.get("/comments")).data).toMatchObject([{ body: "make" }]);
});

test("the worker reports configuration errors", async ({ board, spawnProcess }) => {
  const runExpectingFailure = async (...args: string[]) => {
    const child = spawnProcess(BINARY, ...args);
    const [stderr, [code]] = await Promise.all([text(child.stderr ?? process.stdin), once(child, "exit")]);
    expect(code).toBe(1);
    return stderr;
  };
  expect(await runExpectingFailure(...buildWorkerArgs(board, "no-such-program"))).toContain(
    "cannot run `no-such-program`",
  );
  expect(await runExpectingFailure("worker", "--project", "123", ...buildWorkerArgs(board, "node").slice(1))).toContain(
    "No project 123",
  );
  await board.backend.send("DELETE", `/ai/agents/${board.agentId}`);
  expect(await runExpectingFailure(...buildWorkerArgs(board, "node"))).toContain("check --url and TASKWATCH_AGENT_KEY");
});

test("a command inherits only the usual variables and those that --env names", async ({ board, spawnProcess }) => {
  const task = await board.createTask();
  const variables = [
    "AWS_SECRET_ACCESS_KEY=withheld",
    "GITHUB_TOKEN=withheld",
    "ANTHROPIC_API_KEY=vendor",
    "EXTRA=named",
  ];
  const [subcommand, ...rest] = buildScriptArgs(
    board,
    `await callTool("abort_task", { reason: JSON.stringify(process.env) });`,
  );
  spawnProcess("env", ...variables, BINARY, subcommand, "--env", "EXTRA", ...rest);
  const { status_reason } = await waitForTask(task, { status: "blocked" });
  expect(JSON.parse(status_reason)).toMatchObject({
    ANTHROPIC_API_KEY: "vendor",
    EXTRA: "named",
    PATH: process.env.PATH,
  });
  expect(status_reason).not.toMatch(/withheld|TASKWATCH_AGENT_KEY/);
});
