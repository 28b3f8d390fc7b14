// The standard board, built through the public API.
import { selectSize } from "./options.mjs";
import { createProject } from "./project.mjs";
import { runInParallel } from "./timing.mjs";

export const TASKS = selectSize(10_000, 60);
export const BUSY_TASKS = selectSize(200, 4);
export const COMMENTS = 20;

/** @typedef {import("./project.mjs").Project} Project */
/** @typedef {{ project: Project, busy: import("./project.mjs").Task[] }} Board */

/** @param {number} n */
export const makeEntryText = (n) =>
  `Entry ${n}: ${"each invoice was matched to its payment. ".repeat(5)}`.slice(0, 200);

/** @param {Project} project @param {number} n */
export const addReport = (project, n) => project.addTask(`Report ${n}`, makeEntryText(n));

/** Adds a task with 3 deliverables, 20 comments, 5 assignments and 5 files. @param {Project} project @param {number} n */
export async function addBusyTask(project, n) {
  const task = await addReport(project, n);
  for (let round = 0; round < 3; round++) {
    const { call } = await task.claim();
    const path = `artifacts/report-${round}.md`;
    await call("write_file", { path, content: makeEntryText(round) });
    await call("update_project_task", {
      status: "completed",
      result_summary: makeEntryText(round),
      artifacts: [{ path }],
    });
    await project.backend.post(`${task.api}/update`, { status: "pending" });
  }
  // The first comment preempts a fourth assignment, and the fifth is left in progress.
  await task.claim();
  for (let c = 0; c < COMMENTS; c++) await task.comment(makeEntryText(c));
  const run = await task.claim();
  for (const path of ["notes/a.md", "notes/b.md"]) await run.call("write_file", { path, content: makeEntryText(n) });
  return { ...task, run };
}

/**
 * Grows a project from `from` tasks to `to`, of which 200 new ones are busy.
 * @param {Project} project @param {number} from @param {number} to
 * @returns {Promise<Board>}
 */
export async function fillProject(project, from, to) {
  const busy = await runInParallel(BUSY_TASKS, (n) => addBusyTask(project, from + n));
  await runInParallel(to - from - BUSY_TASKS, async (n) => void (await addReport(project, from + BUSY_TASKS + n)));
  return { project, busy };
}

/** @param {import("./server.mjs").Server} server */
export const seedBoard = async (server) => fillProject(await createProject(server, "Reports"), 0, TASKS);
