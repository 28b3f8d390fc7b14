// Measures page latencies in a real browser.
import { setTimeout as sleep } from "node:timers/promises";
import { withTab } from "./browser.mjs";
import { selectSize } from "./options.mjs";
import { measureMedian } from "./timing.mjs";

/** @typedef {import("./browser.mjs").Page} Page */
/** @typedef {[selector: string, text: string]} ExpectedText */
/** @typedef {{ client: import("./http.mjs").Client, path: string, shown: ExpectedText, ready: ExpectedText }} Screen */

/** @type {ExpectedText} */
export const HYDRATED = ["html[data-hydrated]", ""];
const QUIET_MILLIS = 750;

/** @param {import("./project.mjs").Project} project @param {string} path @param {ExpectedText} shown @returns {Screen} */
export const createScreen = (project, path, shown) => ({ client: project.owner, path, shown, ready: HYDRATED });

/**
 * Runs in the page. Resolves to the Unix times at which `selector` first contains `text`, and of the first click or input.
 * @param {ExpectedText} expectedText
 * @returns {Promise<{ at: number, actedAt: number }>}
 */
function observeText([selector, text]) {
  const now = () => performance.timeOrigin + performance.now();
  let actedAt = 0;
  const recordAction = () => {
    actedAt = now();
  };
  for (const type of ["click", "input"]) addEventListener(type, recordAction, { capture: true, once: true });
  return new Promise((resolve, reject) => {
    const timeoutId = setTimeout(() => reject(new Error(`${selector} never showed "${text}"`)), 30_000);
    const checkText = () => {
      if (![...document.querySelectorAll(selector)].some((element) => element.textContent?.includes(text))) return;
      observer.disconnect();
      clearTimeout(timeoutId);
      resolve({ at: now(), actedAt });
    };
    const observer = new MutationObserver(checkText);
    observer.observe(document, { subtree: true, childList: true, characterData: true, attributes: true });
    checkText();
  });
}

/** @param {ExpectedText} expectedText */
const buildObserverScript = (expectedText) => `void (window.shown = (${observeText})(${JSON.stringify(expectedText)}))`;

/** @param {Page} page @param {ExpectedText} expectedText */
export const waitFor = (page, expectedText) => page.evaluate(observeText, expectedText);

/** @param {Page} page @param {string} path */
export async function openHydrated(page, path, ready = HYDRATED) {
  await page.goto(path);
  await waitFor(page, ready);
}

/**
 * Returns the milliseconds from `act` until `expectedText` appears. A click or input counts from when the page receives it.
 * @param {Page} page @param {ExpectedText} expectedText @param {() => Promise<unknown>} act
 */
export async function measureUntilShown(page, expectedText, act) {
  await page.evaluate(buildObserverScript(expectedText));
  if (await page.evaluate("Promise.race([shown, false])")) throw new Error(`"${expectedText[1]}" showed beforehand`);
  const start = Date.now();
  await act();
  /** @type {Awaited<ReturnType<typeof observeText>>} */
  const { at, actedAt } = await page.evaluate("shown");
  return at - Math.max(start, actedAt);
}

/**
 * Median milliseconds from asking for a screen, with an empty cache, until it shows.
 * @param {Screen} screen @param {{ count?: number, prepare?: (page: Page) => Promise<unknown> }} how
 */
export const measureColdLoad = ({ client, path, shown }, { count = selectSize(5, 1), prepare } = {}) =>
  measureMedian(count, () =>
    withTab(client, async (page) => {
      await prepare?.(page);
      await page.addInitScript(buildObserverScript(shown));
      await page.goto(path, { waitUntil: "commit" });
      return Number(await page.evaluate("shown.then(({ at }) => at - performance.timeOrigin)"));
    }),
  );

/**
 * Median milliseconds from posting a text until an open screen shows it under `selector`.
 * @param {Screen} screen @param {string} selector @param {(text: string) => Promise<unknown>} post
 */
export const measurePushLatency = ({ client, path, ready }, selector, post) =>
  withTab(client, async (page) => {
    await openHydrated(page, path, ready);
    return measureMedian(selectSize(11, 3), async (n) => {
      // Lists are pushed at most five times a second, so closer changes would time that limit.
      await sleep(250);
      return measureUntilShown(page, [selector, `Mark ${n}.`], () => post(`Mark ${n}.`));
    });
  });

/** KB of .js and .wasm, as sent, until a cold page has hydrated and stopped requesting more. @param {Screen} screen */
export const measureScriptKB = ({ client, path, shown, ready }) =>
  withTab(client, async (page) => {
    /** @type {import("../end2end/node_modules/@playwright/test").Request[]} */
    const requests = [];
    page.on("request", (request) => requests.push(request));
    const scripts = () => requests.filter((request) => /\.(m?js|wasm)$/.test(new URL(request.url()).pathname));
    await openHydrated(page, path, ready);
    await waitFor(page, shown);
    // Playwright's "networkidle" comes once, and may come before hydration.
    let sizes = [];
    do {
      sizes = await Promise.all(scripts().map((request) => request.sizes()));
      await sleep(QUIET_MILLIS);
    } while (sizes.length < scripts().length);
    if (!sizes.length) throw new Error("no script was fetched");
    return sizes.reduce((sum, size) => sum + size.responseBodySize, 0) / 1000;
  });
