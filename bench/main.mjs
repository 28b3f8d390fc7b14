import { measureFootprint, measureGrowth, measureLargeFiles } from "./growth/index.mjs";
import { measureInterfaces } from "./interfaces/index.mjs";
import { options, SECTION_NAMES } from "./options.mjs";
import { createRateCache } from "./rates.mjs";
import { memoize, runAndReport } from "./report.mjs";
import { seedBoard } from "./seed.mjs";
import { startServer } from "./server.mjs";
import { measureTargets } from "./targets.mjs";

/** @typedef {{ board: import("./seed.mjs").Board, rate: ReturnType<typeof createRateCache> }} Standard */
/** @typedef {{ server: import("./server.mjs").Server, standard: () => Promise<Standard> }} Bench */

const SECTIONS = {
  targets: measureTargets,
  interfaces: measureInterfaces,
  footprint: measureFootprint,
  documents: measureLargeFiles,
  growth: measureGrowth,
};
const chosen = SECTION_NAMES.filter((name) => options.only?.split(",").includes(name) ?? true);

// Through `exit`, whose listeners stop the server and the browser.
for (const signal of ["SIGINT", "SIGTERM"]) process.on(signal, () => process.exit(1));

const server = await startServer();
const standard = memoize(async () => {
  const board = await seedBoard(server);
  return { board, rate: createRateCache(board) };
});

if (options.quick) console.log("With --quick, the figures mean nothing.");
for (const name of chosen) {
  console.log(`\n## ${name}`);
  await runAndReport(name, () => SECTIONS[name]({ server, standard }));
  console.error(`\n(${name} ended after ${process.uptime().toFixed(0)} s)`);
}
process.exit();
