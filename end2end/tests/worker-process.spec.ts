// How the worker handles a command's process, its output and its failure.
import { once } from "node:events";
import { writeFileSync } from "node:fs";
import { SUMMARY } from "../support/board";
import { expect, test } from "../support/fixtures";
import { BINARY } from "../support/server";
import { buildScriptArgs, buildWorkerArgs, isRunning, waitForTask } from "../support/worker";

/** Source that spawns a process in a new session, reports both process ids as progress, and keeps running. */
const START_DAEMON_SOURCE = `const daemon = child_process.spawn("sleep", ["600"], { detached: true, stdio: "ignore" });
  await callTool("heartbeat", { progress: process.pid + " " + daemon.pid });`;

for (const trigger of ["SIGHUP", "SIGKILL", "a cancel", "the command's exit"]) {
  test(`no descendant outlives ${trigger}`, async ({ board, spawnProcess }) => {
    const worker = spawnProcess(BINARY, ...buildScriptArgs(board, START_DAEMON_SOURCE));
    const task = await board.createTask();
    const pids = (await waitForTask(task, { progress: expect.any(String) })).progress.split(" ");
    expect(pids.map(isRunning)).toEqual([true, true]);
    if (trigger === "SIGHUP" || trigger === "SIGKILL") worker.kill(trigger);
    else if (trigger === "a cancel") await task.post("cancel");
    else process.kill(Number(pids[0]));
    await expect.poll(() => pids.map(isRunning)).toEqual([false, false]);
  });
}

test("closing the worker's terminal releases its run", async ({ board, spawnProcess }) => {
  const ptySource =
    "import os, pty, sys; pid, fd = pty.fork()\nif not pid: os.execv(sys.argv[1], sys.argv[1:])\nsys.stdin.read(); os.close(fd); sys.exit(os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]))";
  const terminal = spawnProcess("python3", "-c", ptySource, BINARY, ...buildScriptArgs(board, START_DAEMON_SOURCE));
  const task = await board.createTask();
  await waitForTask(task, { progress: expect.any(String) });
  terminal.stdin?.end();
  expect(await once(terminal, "exit")).toEqual([0, null]);
  expect((await task.claim()).claim.reason).toBe("retry");
});

test("a command that fails immediately blocks no task, and its agent's page shows the cause", async ({
  board,
  spawnProcess,
  server,
  anonymousTab: tab,
}, info) => {
  const creditPath = info.outputPath("credit");
  const source = `if (!fs.existsSync(${JSON.stringify(creditPath)})) { console.error("\\x1b[31mCredit balance is too low\\x1b[0m"); process.exit(1) }
    await callTool("update_project_task", { status: "completed", result_summary: "${SUMMARY}", artifacts: [{ path: "TASK.md" }] })`;
  const tasks = [await board.createTask(), await board.createTask(), await board.createTask()];
  spawnProcess(BINARY, ...buildScriptArgs(board, source));
  await tab.page.goto(`${server.createLoginLink()}?next=/settings/agents/${board.agentId}`);
  await expect(tab.getRegion("Failure")).toContainText(/exit status: 1.*last output:\s+Credit balance is too low$/s);
  for (const task of tasks) expect((await task.get()).status).not.toBe("blocked");

  writeFileSync(creditPath, "");
  for (const task of tasks) await waitForTask(task, { status: "completed" });
  await expect(tab.getRegion("Failure")).toBeHidden();
});

test("a task is blocked if the command fails immediately on that task only", async ({ board, spawnProcess }) => {
  const source = `if (fs.readFileSync(0, "utf8").includes("Unlucky")) process.exit(2);
    await callTool("update_project_task", { status: "completed", result_summary: "${SUMMARY}", artifacts: [{ path: "TASK.md" }] })`;
  const [failingTask, succeedingTask] = [await board.createTask({ title: "Unlucky" }), await board.createTask()];
  const [subcommand, ...rest] = buildScriptArgs(board, source);
  spawnProcess(BINARY, subcommand, "--jobs", "1", ...rest);
  await waitForTask(succeedingTask, { status: "completed" });
  expect((await waitForTask(failingTask, { status: "blocked" })).status_reason).toContain("exit status: 2");
});

for (const [size, expected] of [
  [30_000, /^Start x{30000} end$/],
  [300_000, /^\(The start of this output is left out\.\)\n\n…x+ end$/],
] as const) {
  test(`a chat reply of ${size} bytes is complete, or marked as truncated`, async ({ board, spawnProcess }) => {
    spawnProcess(
      BINARY,
      ...buildWorkerArgs(
        board,
        "node",
        "-e",
        `process.stdout.write("\\x1b[1mStart\\x1b[0m " + "x".repeat(${size}) + " end")`,
      ),
    );
    const chat = await board.backend.post(`${board.path}/threads`, { title: "Chat", thread_purpose: "conversation" });
    const path = `/ai/actor-project-threads/${chat.id}`;
    await board.backend.post(`${path}/run`, { execution_type: { new_message: { message: "Report." } } });
    await expect.poll(async () => (await board.backend.get(path)).turn_status).toBe("completed");
    expect((await board.backend.get(`${path}/messages`)).data.at(-1).content.text).toMatch(expected);
  });
}

test("secrets in a failing command's output do not reach the board", async ({ board, spawnProcess }) => {
  const task = await board.createTask();
  const variables = ["OPENAI_API_KEY=sk-0123456789", "DATABASE_URL=postgres://app:hunter2@db/app"];
  const source = "touch work; echo $OPENAI_API_KEY $DATABASE_URL $TASKWATCH_RUN_TOKEN >&2; exit 3";
  const [subcommand, ...rest] = buildWorkerArgs(board, "sh", "-c", source);
  spawnProcess("env", ...variables, BINARY, subcommand, "--env", "DATABASE_URL", ...rest);
  const { status_reason } = await waitForTask(task, { status: "blocked" });
  expect(status_reason.split("\n").at(-1)).toBe("[redacted] postgres://app[redacted]db/app [redacted]");
});
