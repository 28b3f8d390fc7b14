import { parseArgs } from "node:util";

// In the order in which they run. Growth is last, because it leaves the database ten times as large.
export const SECTION_NAMES = /** @type {const} */ (["targets", "interfaces", "footprint", "documents", "growth"]);

const USAGE = `scripts/bench [--baseline URL] [--paperclip URL] [--database-url URL] [--storage-url URL]
              [--only ${SECTION_NAMES}] [--seconds N] [--quick]
docs/performance.md explains them.`;

function parseOptions() {
  const { values } = parseArgs({
    options: {
      help: { type: "boolean" },
      only: { type: "string" },
      quick: { type: "boolean" },
      seconds: { type: "string" },
      baseline: { type: "string" },
      paperclip: { type: "string" },
      "database-url": { type: "string" },
      "storage-url": { type: "string" },
    },
  });
  if (!/^[1-9]\d*$/.test(values.seconds ?? "1")) throw new Error("--seconds takes a whole number from 1");
  const unknown = values.only?.split(",").find((name) => !SECTION_NAMES.some((known) => known === name));
  if (unknown !== undefined) throw new Error(`--only has no section "${unknown}"`);
  return values;
}

/** @type {ReturnType<typeof parseOptions>} */
export let options;
try {
  options = parseOptions();
} catch (error) {
  console.error(`${error instanceof Error ? error.message : error}\n${USAGE}`);
  process.exit(2);
}

if (options.help) {
  console.log(`Measures a release build.\n${USAGE}`);
  process.exit();
}

/** @param {number} full @param {number} quick what `--quick` uses, to check the benchmark itself */
export const selectSize = (full, quick) => (options.quick ? quick : full);

export const SECONDS = Number(options.seconds ?? selectSize(4, 1));
