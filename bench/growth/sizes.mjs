import { createScreen, measureColdLoad, measurePushLatency } from "../browser_timings.mjs";
import { sampleResponse } from "../load.mjs";
import { selectSize } from "../options.mjs";
import { COMMENT, createRateCache, PAGE, POLL, READS, REFRESH } from "../rates.mjs";
import { formatNumber, printMeasuredRow } from "../report.mjs";
import { addReport, COMMENTS, fillProject, makeEntryText, TASKS } from "../seed.mjs";
import { assertResponse, runInParallel } from "../timing.mjs";
import { formatLimitCells, formatPlainCells, formatRateCells } from "./limits.mjs";
import { measureReadsUnderWrites } from "./writers.mjs";

const MANY_TASKS = selectSize(100_000, 120);
const MANY = { comments: selectSize(5000, 60), messages: selectSize(50_000, 120), files: selectSize(5000, 20) };
const PAGE_ROWS = 1000;

/** @typedef {import("../main.mjs").Standard} Standard */

/** @param {number} bytes */
const formatKilobytes = (bytes) => `${formatNumber(bytes / 1000, bytes < 1000 ? 2 : 0)} KB`;

/** @param {Standard} standard @param {import("../seed.mjs").Board} board @param {string} label */
function createComparison(standard, board, label) {
  const rate = createRateCache(board);
  /** @param {import("../rates.mjs").Workload} work */
  const compare = (work) =>
    printMeasuredRow(`${label}: ${work.name}`, async () => {
      const size = formatKilobytes(await sampleResponse(await work.load(board)));
      return formatRateCells(await rate(work), await standard.rate(work), `; ${size} a response`);
    });
  return { rate, compare };
}

/** @param {Standard} standard */
export async function measureLargeBoard(standard) {
  // With new busy tasks, as the load of comments has enlarged the first ones.
  const board = await fillProject(standard.board.project, TASKS, MANY_TASKS);
  const { rate, compare } = createComparison(standard, board, `${formatNumber(MANY_TASKS)} tasks`);
  for (const work of READS) await compare(work);
  await measureReadsUnderWrites({ board, rate });
  await compare(COMMENT);
}

/** @param {Standard} standard */
export async function measureLargeTask(standard) {
  const { project } = standard.board;
  const { owner, agent } = project;
  const task = await addReport(project, 0);
  await runInParallel(MANY.comments, (n) => task.comment(makeEntryText(n % COMMENTS)));
  const run = await task.claim();
  await runInParallel(MANY.files, (n) => run.call("write_file", { path: `notes/${n}.md`, content: makeEntryText(n) }));
  await runInParallel(MANY.messages, (n) => run.call("log_message", { text: makeEntryText(n) }));

  const label = `task with ${Object.entries(MANY)
    .map(([label, count]) => `${formatNumber(count)} ${label}`)
    .join(", ")}`;
  await createComparison(standard, { project, busy: [task] }, label).compare(POLL);
  const { compare } = createComparison(standard, { project, busy: [task] }, "that task");
  for (const work of [REFRESH, PAGE]) await compare(work);

  /** @param {string} label @param {() => Promise<any>} call @param {(reply: any) => unknown[][]} lists */
  const printPageSizeRow = (label, call, lists) =>
    printMeasuredRow(`that task: longest list in ${label}`, async () => {
      const response = await call();
      const lengths = lists(response).map((list) => list.length);
      assertResponse(response, () => lengths.every(Boolean));
      return formatLimitCells(
        Math.max(...lengths),
        PAGE_ROWS,
        "rows",
        `; ${formatKilobytes(JSON.stringify(response).length)} a response`,
      );
    });
  const get = (/** @type {string} */ path) => () => owner.get(path);
  await printPageSizeRow("a refresh", get(task.refresh), ({ snapshot }) => [
    snapshot.comments.comments,
    snapshot.workspace.files,
  ]);
  await printPageSizeRow("its comments", get(`${task.api}/comments`), ({ data }) => [data]);
  await printPageSizeRow("its messages", get(`${task.api}/messages`), ({ data }) => [data]);
  await printPageSizeRow("its files", get(`${task.api}/filesystem?recursive=true`), ({ files }) => [files]);
  const claimAgain = async () => {
    await agent.post(`/agent/runs/${run.id}/release`);
    return project.callOverHttp("claim_task", { task_key: task.key });
  };
  await printPageSizeRow("a claim", claimAgain, ({ messages, comments }) => [messages, comments]);

  const screen = createScreen(project, task.page, [".tw-comment", "Entry"]);
  await printMeasuredRow("that task: cold load until its text shows", async () =>
    formatPlainCells(`${formatNumber(await measureColdLoad(screen))} ms`),
  );
  await printMeasuredRow("that task: comment posted → on another screen", async () =>
    formatPlainCells(`${formatNumber(await measurePushLatency(screen, ".tw-comment", task.comment))} ms`),
  );
  await compare(COMMENT);
}
