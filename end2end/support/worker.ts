// Helpers for the tests of `taskwatch worker`.
import { existsSync, readFileSync } from "node:fs";
import { expect } from "@playwright/test";
import type { Board, Task } from "./board";

/** Source for `node -e` that defines `callTool`, which calls a tool through the worker's HTTP endpoint. */
const CALL_TOOL_SOURCE = `const callTool = (tool, input) => fetch(process.env.TASKWATCH_TOOLS_URL + "/" + tool, { method: "POST",
  headers: { authorization: "Bearer " + process.env.TASKWATCH_RUN_TOKEN }, body: JSON.stringify(input) }).then((response) => response.json());`;

/** Builds the `taskwatch` arguments for a worker that runs `command`. */
export const buildWorkerArgs = (board: Board, ...command: string[]) => [
  "worker",
  "--url",
  board.agent.origin,
  "--",
  ...command,
];
/** Builds the `taskwatch` arguments for a worker that runs `source` in Node.js, with `callTool` defined. */
export const buildScriptArgs = (board: Board, source: string, ...args: string[]) =>
  buildWorkerArgs(board, "node", "--input-type=module", "-e", CALL_TOOL_SOURCE + source, ...args);

/** Polls `task` until it matches `expected`, and returns its current state. */
export async function waitForTask(task: Task, expected: Record<string, unknown>) {
  await expect.poll(() => task.get(), { timeout: 30_000, intervals: [50] }).toMatchObject(expected);
  return task.get();
}

export async function downloadTaskFile(board: Board, task: Task, path: string) {
  const headers = { authorization: `Bearer ${board.backend.key}` };
  return Buffer.from(
    await (
      await fetch(`${board.backend.origin}${task.path}/filesystem/download?path=${path}`, { headers })
    ).arrayBuffer(),
  );
}

/** Returns `true` if the process `pid` exists and is not a zombie. */
export function isRunning(pid: string): boolean {
  try {
    // Without an init process that reaps orphans, a killed orphan remains as a zombie.
    return (
      process.kill(Number(pid), 0) && !(existsSync("/proc") && / Z /.test(readFileSync(`/proc/${pid}/stat`, "utf8")))
    );
  } catch {
    return false;
  }
}
