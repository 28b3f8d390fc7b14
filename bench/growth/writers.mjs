import { setTimeout as sleep } from "node:timers/promises";
import { measureRequestRate } from "../load.mjs";
import { selectSize } from "../options.mjs";
import { READS } from "../rates.mjs";
import { formatNumber, printMeasuredRow } from "../report.mjs";
import { addReport, makeEntryText } from "../seed.mjs";
import { runInParallel } from "../timing.mjs";
import { formatPlainCells, formatRateCells } from "./limits.mjs";

const AGENTS = selectSize(20, 3);
const PACED_CALLS_PER_SECOND = 10;

/** @typedef {import("../project.mjs").Run} Run */

let written = 0;

/** @param {Run} run @param {number} turn */
function write({ call }, turn) {
  const entryText = makeEntryText(written++);
  if (turn % 4 === 0) return call("heartbeat", { progress: entryText });
  if (turn % 4 === 1) return call("log_message", { text: entryText });
  if (turn % 4 === 2) return call("post_comment", { body: entryText });
  return call("write_file", { path: "notes/draft.md", content: entryText });
}

/**
 * @param {Run[]} runs
 * @param {number} intervalMillis milliseconds between one agent's calls
 * @param {() => Promise<number>} read
 */
async function measureWhileWriting(runs, intervalMillis, read) {
  const [start, before] = [performance.now(), written];
  let isReading = true;
  const writers = runs.map(async (run, n) => {
    for (let turn = 0; isReading; turn++) {
      // By the clock, so that a slow call is made up for; and spread out, so that they do not share one commit.
      if (intervalMillis)
        await sleep(Math.max(0, start + (turn + n / runs.length) * intervalMillis - performance.now()));
      await write(run, turn + n);
    }
  });
  const reading = read()
    .then((reads) => ({ reads, writes: ((written - before) * 1000) / (performance.now() - start) }))
    .finally(() => {
      isReading = false;
    });
  await Promise.allSettled([reading, ...writers]);
  return (await Promise.all([reading, ...writers]))[0];
}

/** Each agent works on a task of its own, in the project that is read. @param {import("../main.mjs").Standard} quiet */
export async function measureReadsUnderWrites({ board, rate }) {
  const runs = await runInParallel(AGENTS, async (n) => (await addReport(board.project, n)).claim());
  for (const intervalMillis of [1000 / PACED_CALLS_PER_SECOND, 0]) {
    const pace = intervalMillis ? `${PACED_CALLS_PER_SECOND} times a second each` : "continuously";
    for (const work of READS) {
      await printMeasuredRow(`that board, ${AGENTS} agents write ${pace}: ${work.name}`, async () => {
        const load = await work.load(board);
        // The same load has just run without writers, so it is warm.
        const { reads, writes } = await measureWhileWriting(runs, intervalMillis, () =>
          measureRequestRate(load, { warmUp: 0 }),
        );
        const cells = formatRateCells(reads, await rate(work), `; ${formatNumber(writes)} writes per s`);
        return intervalMillis ? cells : formatPlainCells(cells[0]);
      });
    }
  }
}
