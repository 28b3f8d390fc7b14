// The workloads that the `targets` and `growth` sections share.
import { measureRequestRate } from "./load.mjs";
import { buildListRequest } from "./project.mjs";
import { memoize } from "./report.mjs";
import { makeEntryText } from "./seed.mjs";
import { runInParallel } from "./timing.mjs";

/** @typedef {import("./seed.mjs").Board} Board */
/** @typedef {{ name: string, load: (board: Board) => Promise<import("./load.mjs").Load> }} Workload */

/** @type {Workload} */
export const POLL = {
  name: "poll of an unchanged task",
  async load({ project: { owner }, busy }) {
    const versions = await runInParallel(busy.length, async (n) => (await owner.get(busy[n].api)).state_version);
    const paths = busy.map((task, n) => `${task.refresh}&held=${versions[n]}`);
    return { client: owner, paths, expected: /^\{"role":"owner"\}$/ };
  },
};

/** @type {Workload} */
export const REFRESH = {
  name: "whole task refresh",
  load: async ({ project, busy }) => ({
    client: project.owner,
    paths: busy.map((task) => task.refresh),
    expected: /<p>Entry 19:/,
  }),
};

/** @type {Workload} */
export const PAGE = {
  name: "task page rendered on the server",
  load: async (board) => ({ ...(await REFRESH.load(board)), paths: board.busy.map((task) => task.page) }),
};

/** @type {Workload} */
export const LIST = {
  name: "first 50 rows of the board",
  load: async ({ project }) => ({
    client: project.owner,
    paths: ["/_taskwatch/tasks"],
    body: buildListRequest(project),
    expected: (response) => JSON.parse(response).data.tasks.length === 50,
  }),
};

/** @type {Workload} */
export const COMMENT = {
  name: "durable comments",
  load: async ({ project, busy }) => ({
    client: project.owner,
    paths: skipFirstTask(busy).map((task) => `${task.api}/comments`),
    body: { body: makeEntryText(0) },
    expected: /<p>Entry 0:/,
  }),
};

export const READS = [POLL, REFRESH, PAGE, LIST];

/**
 * Returns `tasks` without the first, which the browser timings open later at its standard size.
 * @template T
 * @param {T[]} tasks
 */
export const skipFirstTask = (tasks) => (tasks.length > 1 ? tasks.slice(1) : tasks);

/** Measures each rate once. Ask for comments last, as they change the tasks. @param {Board} board */
export function createRateCache(board) {
  /** @type {Record<string, () => Promise<number>>} */
  const rates = {};
  return (/** @type {Workload} */ work) => {
    rates[work.name] ??= memoize(async () => measureRequestRate(await work.load(board)));
    return rates[work.name]();
  };
}
