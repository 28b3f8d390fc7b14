// Measures how rates and memory change as boards, tasks and connection counts grow.
import { COMMENT, READS } from "../rates.mjs";
import { printHeader, runAndReport } from "../report.mjs";
import { measureDocuments } from "./documents.mjs";
import { measureLargeBoard, measureLargeTask } from "./sizes.mjs";
import { measureSockets } from "./sockets.mjs";
import { measureLongLivedTab } from "./tab.mjs";
import { measureTransfer } from "./transfer.mjs";

/** @param {import("../main.mjs").Bench} bench */
export async function measureGrowth(bench) {
  const standard = await bench.standard();
  // Before the board grows. One that fails is reported by the rows that need it.
  for (const work of [...READS, COMMENT]) await standard.rate(work).catch(() => {});

  await run([measureLargeBoard, measureLargeTask], bench);
}

/** @param {import("../main.mjs").Bench} bench */
export const measureFootprint = (bench) => run([measureLongLivedTab, measureSockets, measureTransfer], bench);

/**
 * @param {((standard: import("../main.mjs").Standard, server: import("../server.mjs").Server) => Promise<unknown>)[]} parts
 * @param {import("../main.mjs").Bench} bench
 */
async function run(parts, { standard, server }) {
  printHeader(["Growth", "Figure", "Limit", "Holds"]);
  for (const part of parts) await runAndReport(part.name, async () => part(await standard(), server));
}

/** @param {import("../main.mjs").Bench} bench */
export const measureLargeFiles = (bench) => run([measureDocuments], bench);
