import { execFileSync } from "node:child_process";
import { createRequire } from "node:module";
import { memoize } from "./report.mjs";

/** @type {typeof import("../end2end/node_modules/@playwright/test")} */
const { chromium } = createRequire(new URL("../end2end/", import.meta.url))("@playwright/test");

/** @typedef {import("../end2end/node_modules/@playwright/test").Page} Page */

const browser = memoize(() => {
  const executablePath =
    execFileSync("sh", ["-c", "command -v chromium || true"], { encoding: "utf8" }).trim() || undefined;
  const args = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"];
  // A peer's page must not wait for, or report to, another host.
  args.push("--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1, EXCLUDE localhost");
  return chromium.launch({ executablePath, args });
});

/**
 * Calls `use` with a new tab that has an empty cache and is signed in as `client`, then closes it.
 * @template T
 * @param {import("./http.mjs").Client} client
 * @param {(page: Page) => Promise<T>} use
 */
export async function withTab({ origin, headers }, use) {
  const context = await (await browser()).newContext({ baseURL: origin, serviceWorkers: "block" });
  try {
    const [name, value] = headers.cookie?.split("=") ?? [];
    if (name) await context.addCookies([{ name, value, url: origin }]);
    return await use(await context.newPage());
  } finally {
    await context.close();
  }
}
