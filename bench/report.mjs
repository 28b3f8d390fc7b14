// Markdown tables on stdout; errors and progress on stderr.

/** @param {number} value */
export const formatNumber = (value, digits = value < 100 && !Number.isInteger(value) ? 1 : 0) =>
  value.toLocaleString("en", { minimumFractionDigits: digits, maximumFractionDigits: digits });

/** @param {number} ratio */
export const formatRatio = (ratio) => `${formatNumber(ratio, ratio < 10 ? 2 : ratio < 20 ? 1 : 0)}×`;

/** @param {boolean} isMet */
export const formatVerdict = (isMet) => (isMet ? "yes" : "**no**");

/** @param {string[]} cells */
export const printRow = (cells) => console.log(`| ${cells.join(" | ")} |`);

/** @param {string[]} headings */
export function printHeader(headings) {
  console.log();
  printRow(headings);
  console.log(`|---|${"---:|".repeat(headings.length - 1)}`);
}

/**
 * Runs `work`. If it throws, prints the error, sets the exit code and returns `undefined`.
 * @template T
 * @param {string} label
 * @param {() => T | Promise<T>} work
 */
export async function runAndReport(label, work) {
  try {
    return await work();
  } catch (error) {
    console.error(`FAILED ${label}: ${error instanceof Error ? error.message : error}`);
    process.exitCode = 1;
  }
}

/** @param {string} label @param {() => Promise<string[]>} cells */
export const printMeasuredRow = async (label, cells) =>
  printRow([label, ...((await runAndReport(label, cells)) ?? ["failed"])]);

/**
 * Returns a function that runs `work` once and caches its promise.
 * @template T
 * @param {() => Promise<T>} work
 */
export function memoize(work) {
  /** @type {Promise<T> | undefined} */
  let result;
  return () => {
    result ??= work();
    return result;
  };
}
