import { withTab } from "../browser.mjs";
import { openHydrated, waitFor } from "../browser_timings.mjs";
import { selectSize } from "../options.mjs";
import { formatNumber, formatVerdict, printRow } from "../report.mjs";
import { addBusyTask } from "../seed.mjs";
import { assertResponse } from "../timing.mjs";
import { formatPlainCells } from "./limits.mjs";

const UPDATES = selectSize(10_000, 40);
const WARM_UP = selectSize(500, 10);
/** Allows for JIT-compiled code and allocator overhead. */
const ALLOWED_PERCENT = 10;

/** @param {import("../browser.mjs").Page} page */
async function measureTabMemory(page) {
  const devtools = await page.context().newCDPSession(page);
  await devtools.send("HeapProfiler.collectGarbage");
  const { usedSize } = await devtools.send("Runtime.getHeapUsage");
  const { nodes } = await devtools.send("Memory.getDOMCounters");
  await devtools.detach();
  const wasm = await page.evaluate(async () => {
    const url = document.querySelector('link[href$="taskwatch_bg.wasm"]')?.getAttribute("href") ?? "";
    return (await import(url.replace("_bg.wasm", ".js"))).initSync().memory.buffer.byteLength;
  });
  const sizes = { "JS heap, KiB": usedSize / 1024, "wasm memory, KiB": wasm / 1024, "DOM nodes": nodes };
  assertResponse(sizes, () => Object.values(sizes).every((size) => size > 0));
  return Object.entries(sizes);
}

/**
 * Each update replaces a line of progress, so the page has no more to show afterwards.
 * @param {import("../main.mjs").Standard} standard
 */
export const measureLongLivedTab = ({ board: { project } }) =>
  withTab(project.owner, async (page) => {
    const { run, page: path } = await addBusyTask(project, 0);
    await openHydrated(page, path);
    let step = 0;
    /** @param {number} count */
    async function update(count) {
      for (const last = step + count; step < last;) await run.call("heartbeat", { progress: `Step ${++step}.` });
      await waitFor(page, ["main", `Step ${step}.`]);
      return measureTabMemory(page);
    }
    const before = await update(WARM_UP);
    let refreshes = 0;
    page.on("request", (request) => {
      if (request.url().includes("/_taskwatch/task?")) refreshes++;
    });
    const after = await update(UPDATES);

    printRow([
      `a tab through ${formatNumber(UPDATES)} updates: refreshes that it made`,
      ...formatPlainCells(formatNumber(refreshes)),
    ]);
    for (const [n, [label, end]] of after.entries()) {
      const start = before[n][1];
      const isMet = end <= start * (1 + ALLOWED_PERCENT / 100);
      printRow([
        `that tab: ${label}`,
        `${formatNumber(start)} → ${formatNumber(end)}`,
        `≤ +${ALLOWED_PERCENT}%`,
        formatVerdict(isMet),
      ]);
    }
  });
