// Measures document conversion and table queries at ten times a usual size, and other requests meanwhile.
import { setTimeout as sleep } from "node:timers/promises";
import { withTab } from "../browser.mjs";
import { generateWords } from "../interfaces/sample_text.mjs";
import { selectSize } from "../options.mjs";
import { formatNumber, printMeasuredRow } from "../report.mjs";
import { timeCall } from "../timing.mjs";
import { formatPlainCells } from "./limits.mjs";

const PAGE_COUNT = selectSize(500, 3);
const ROW_COUNT = selectSize(500_000, 500);
const PROBE_INTERVAL_MILLIS = 20;

/** @param {import("../project.mjs").Project} project */
const printPdf = (project) =>
  withTab(project.owner, async (page) => {
    const pages = Array.from(
      { length: PAGE_COUNT },
      (_, index) => `<h1 style="break-before: page">Section ${index + 1}</h1><p>${generateWords(350)}</p>`,
    );
    await page.setContent(pages.join(""));
    return page.pdf();
  });

/** Returns a ledger in German notation. Each row's amount is 1,000.25. */
function generateLedger() {
  const formatRow = (/** @type {unknown} */ _, /** @type {number} */ index) =>
    `${String(index).padStart(8, "0")};${generateWords(2)};${(index % 28) + 1}.01.2027;${index % 50};1.000,25\n`;
  return `id;customer;date;region;amount\n${Array.from({ length: ROW_COUNT }, formatRow).join("")}`;
}

/** @param {import("../main.mjs").Standard} standard */
export async function measureDocuments({ board: { project } }) {
  const task = await project.addTask("Documents");
  const run = await task.claim();
  await project.agent.send("PUT", run.file("long.pdf"), await printPdf(project));
  await project.agent.send("PUT", run.file("ledger.csv"), generateLedger());

  /** @param {string} label @param {string} tool @param {object} input @param {import("../timing.mjs").Expected} expected */
  const printToolRow = (label, tool, input, expected) =>
    printMeasuredRow(label, async () => {
      let isRunning = true;
      const call = timeCall(() => run.call(tool, input), expected).finally(() => {
        isRunning = false;
      });
      const probe = async () => {
        let slowestMillis = 0;
        do {
          const postNote = () => project.owner.post(`${task.api}/comments`, { body: "Note", interrupt: false });
          slowestMillis = Math.max(slowestMillis, await timeCall(postNote, /Note/));
          await sleep(PROBE_INTERVAL_MILLIS);
        } while (isRunning);
        return slowestMillis;
      };
      const [millis, slowestMillis] = await Promise.all([call, probe()]);
      return formatPlainCells(
        `${formatNumber(millis)} ms; slowest comment meanwhile ${formatNumber(slowestMillis)} ms`,
      );
    });

  const rows = `${formatNumber(ROW_COUNT)} rows`;
  const sql = "SELECT SUM(amount) FROM t";
  const hasTotal = (/** @type {{ rows: number[][] }} */ result) => result.rows[0][0] === ROW_COUNT * 1000.25;
  const page = { path: "long.pdf", limit: 10_000 };
  await printToolRow(`\`read_file\` of a PDF of ${PAGE_COUNT} pages`, "read_file", page, /Section 1/);
  await printToolRow("the same, from the cache", "read_file", page, /Section 1/);
  await printToolRow(`sum of a CSV of ${rows}`, "query_tables", { tables: { t: "ledger.csv" }, sql }, hasTotal);
  const exportAll = { tables: { t: "ledger.csv" }, sql: "SELECT * FROM t", output_path: "ledger.xlsx" };
  await printToolRow(
    `export of ${rows} to XLSX`,
    "query_tables",
    exportAll,
    (result) => result.row_count === ROW_COUNT,
  );
  await printToolRow(`sum of a workbook of ${rows}`, "query_tables", { tables: { t: "ledger.xlsx" }, sql }, hasTotal);
}
