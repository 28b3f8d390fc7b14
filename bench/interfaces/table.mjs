import { withTab } from "../browser.mjs";
import { measureUntilShown, openHydrated } from "../browser_timings.mjs";
import { selectSize } from "../options.mjs";
import { formatNumber, printHeader, printRow, runAndReport } from "../report.mjs";
import { measureMedian, timeCall } from "../timing.mjs";

const INTERFACES = {
  page: "Page",
  serverFn: "Server function",
  backend: "Backend API",
  agent: "Agent API",
  mcp: "MCP",
};

/** @typedef {() => Promise<number>} Cell */
/** @typedef {import("../project.mjs").Project} Project */
/** @typedef {import("../browser.mjs").Page} Page */

export const printInterfaceHeader = () => printHeader(["Median wait, ms", ...Object.values(INTERFACES)]);

/** @param {string} label @param {Record<string, Cell | undefined>} cells by the keys of `INTERFACES` */
export async function printInterfaceRow(label, cells) {
  const printed = [label];
  for (const [key, name] of Object.entries(INTERFACES)) {
    const measure = cells[key];
    printed.push(
      measure
        ? ((await runAndReport(`${label}, ${name}`, async () => formatNumber(await measure(), 1))) ?? "failed")
        : "",
    );
  }
  printRow(printed);
}

/** @param {(n: number) => Promise<number>} measure @returns {Cell} */
export const createMedianCell = (measure) => () => measureMedian(selectSize(11, 2), measure);

/** @param {() => Promise<unknown>} call @param {import("../timing.mjs").Expected} expected */
export const createCallCell = (call, expected) => createMedianCell(() => timeCall(call, expected));

/** @param {Project} project @param {(callTool: import("../project.mjs").ToolCaller) => Cell} cell */
export const buildAgentCells = (project, cell) => ({
  agent: cell(project.callOverHttp),
  mcp: cell(project.callOverMcp),
});

/**
 * Returns a cell that measures on `path`, which is reloaded for each sample so that no client cache is used.
 * @param {Project} project @param {string} path @param {(page: Page, n: number) => Promise<number>} measure
 * @returns {Cell}
 */
export const createPageCell = (project, path, measure) => () =>
  withTab(project.owner, (page) =>
    measureMedian(selectSize(3, 1), async (n) => {
      await openHydrated(page, path);
      return measure(page, n);
    }),
  );

/** @param {Page} page @param {string} name */
export const openTab = (page, name) => page.getByRole("tab", { name }).click();

/**
 * @param {import("./fixture.mjs").Fixture} fixture
 * @param {string} name
 * @param {import("../browser_timings.mjs").ExpectedText} expectedText
 */
export const createTaskTabCell = ({ project, task }, name, expectedText) =>
  createPageCell(project, task.page, (page) => measureUntilShown(page, expectedText, () => openTab(page, name)));
