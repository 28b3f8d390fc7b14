import { execFile } from "node:child_process";
import { join } from "node:path";
import { text } from "node:stream/consumers";
import { promisify } from "node:util";
import { SECONDS, selectSize } from "./options.mjs";
import { assertResponse } from "./timing.mjs";

/**
 * @typedef {object} Load
 * @property {import("./http.mjs").Client} client
 * @property {string[]} paths
 * @property {object} [body] makes them POSTs
 * @property {import("./timing.mjs").Expected} expected of the first path's response, as text
 */

/** Checks a response, and returns its size in bytes. @param {Load} load */
export async function sampleResponse({ client, paths, body, expected }) {
  const response = await text(await client.open(body ? "POST" : "GET", paths[0], JSON.stringify(body)));
  assertResponse(response, expected);
  return Buffer.byteLength(response);
}

/** Requests a second under `wrk -t1 -c32`, cycling through the paths. @param {Load} load */
export async function measureRequestRate(load, { seconds = SECONDS, warmUp = selectSize(1, 0) } = {}) {
  const { client, paths, body } = load;
  const headers = Object.entries(client.headers).flatMap(([name, value]) => ["-H", `${name}: ${value}`]);
  const script = ["-s", join(import.meta.dirname, "rotate.lua"), client.origin, "--", JSON.stringify(body) ?? ""];
  /** @param {number} duration */
  const run = (duration) =>
    promisify(execFile)("wrk", ["-t1", "-c32", `-d${duration}s`, "--timeout", "10s", ...headers, ...script, ...paths]);
  await sampleResponse(load);
  if (warmUp) await run(warmUp);
  const { stdout } = await run(seconds);
  // This also waits out the requests that wrk left behind.
  await sampleResponse(load);
  const rate = Number(stdout.match(/Requests\/sec:\s*([\d.]+)/)?.[1]);
  if (/Non-2xx|Socket errors/.test(stdout)) throw new Error(`requests failed under load:\n${stdout}`);
  if (!rate) throw new Error(`no request was answered within ${seconds} s`);
  return rate;
}
