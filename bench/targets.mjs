// Taskwatch against its peers, on the standard board.

import { createScreen, measurePushLatency, measureScriptKB } from "./browser_timings.mjs";
import { options } from "./options.mjs";
import { createBaselineMetrics, createPaperclipMetrics, createScreenMetrics } from "./peers.mjs";
import { QUESTION } from "./project.mjs";
import { COMMENT, LIST, PAGE, POLL, REFRESH } from "./rates.mjs";
import { formatNumber, formatRatio, formatVerdict, printHeader, printRow, runAndReport } from "./report.mjs";
import { addBusyTask } from "./seed.mjs";

const SCRIPT_KB = 400;

/**
 * `min` and `max` bound the ratio to the peer `against`, or without one the figure itself.
 * @typedef {{ against?: "baseline" | "Paperclip", min?: number, max?: number }} Goal
 * @type {[figure: string, label: string, goal: Goal][]}
 */
const ROWS = [
  ["poll", `${POLL.name}, per s`, { against: "baseline", min: 100 }],
  ["refresh", `${REFRESH.name}, per s`, { against: "baseline", min: 25 }],
  ["page", `${PAGE.name}, per s`, { against: "baseline", min: 10 }],
  ["list", `${LIST.name}, per s`, { against: "Paperclip", min: 10 }],
  ["comment", `${COMMENT.name}, per s`, { against: "baseline", min: 3 }],
  ["memory", "memory after the load, MiB", { against: "baseline", max: 0.2 }],
  ["push", "comment posted → on another screen, median ms", { against: "Paperclip", max: 0.5 }],
  ["cold", "cold load until the task's text shows, median ms", { against: "baseline", max: 0.5 }],
  ["script", "script and wasm sent for the task page, KB", { max: SCRIPT_KB }],
  ["questionScript", "the same with an open question, KB", { max: SCRIPT_KB }],
  ["approvalScript", "the same with a call to approve, KB", { max: SCRIPT_KB }],
  ["boardScript", "the same for the board, KB", {}],
];

/** @param {import("./main.mjs").Standard} standard */
function createTaskwatchMetrics({ board: { project, busy }, rate }) {
  const screen = createScreen(project, busy[0].page, ["h1", "Report"]);
  return {
    ...createScreenMetrics(screen),
    poll: () => rate(POLL),
    refresh: () => rate(REFRESH),
    page: () => rate(PAGE),
    list: () => rate(LIST),
    comment: () => rate(COMMENT),
    async push() {
      const task = await addBusyTask(project, 0);
      return measurePushLatency({ ...screen, path: task.page }, ".tw-comment", task.comment);
    },
    async questionScript() {
      const task = await addBusyTask(project, 0);
      await task.run.call("ask_user", QUESTION);
      return measureScriptKB(createScreen(project, task.page, [".tw-question", "Go on?"]));
    },
    async approvalScript() {
      const task = await addBusyTask(project, 0);
      await task.run.call("request_approval", { description: "Send it?", tools: [{ tool_name: "send_email" }] });
      return measureScriptKB(createScreen(project, task.page, [".tw-request", "Send it?"]));
    },
    boardScript: () => measureScriptKB(createScreen(project, project.page, [".tw-column", "Report"])),
  };
}

/**
 * The cells for the ratio, the goal and whether it is met.
 * @param {Goal} goal
 * @param {Record<string, number>} figures
 */
function formatGoalCells({ against, min, max }, figures) {
  if (!min && !max) return ["", "", ""];
  const value = figures.Taskwatch / (against ? figures[against] : 1);
  const goal = `${min ? `≥ ${min}` : `≤ ${max}`}${against ? `× ${against}` : ""}`;
  if (Number.isNaN(value)) return ["", goal, ""];
  return [against ? formatRatio(value) : "", goal, formatVerdict(value >= (min ?? 0) && value <= (max ?? Infinity))];
}

/** @param {import("./main.mjs").Bench} bench */
export async function measureTargets({ standard }) {
  const { baseline: baselineUrl, paperclip: paperclipUrl } = options;
  /** @type {Record<string, Record<string, () => Promise<number>> | undefined>} */
  const products = {
    Taskwatch: createTaskwatchMetrics(await standard()),
    baseline: baselineUrl ? createBaselineMetrics(baselineUrl) : undefined,
    Paperclip: paperclipUrl
      ? await runAndReport("seeding Paperclip", () => createPaperclipMetrics(paperclipUrl))
      : undefined,
  };
  printHeader(["Work", "Taskwatch", "Baseline", "Paperclip", "Ratio", "Goal", "Met"]);
  for (const [figure, label, goal] of ROWS) {
    /** @type {Record<string, number>} */
    const figures = {};
    const cells = [label];
    for (const [name, product] of Object.entries(products)) {
      const measure = product?.[figure];
      figures[name] = (measure && (await runAndReport(`${label}, ${name}`, measure))) ?? NaN;
      if (measure) cells.push(Number.isNaN(figures[name]) ? "failed" : formatNumber(figures[name]));
      else cells.push(product && name === "baseline" && figure === "push" ? "7,500 by design" : "");
    }
    printRow([...cells, ...formatGoalCells(goal, figures)]);
  }
  if (products.Paperclip) console.log("\nPaperclip's refresh is the issue alone, and it holds a tenth of the tasks.");
}
