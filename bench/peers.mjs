// The same work on the two products that Taskwatch is compared with.

import { measureColdLoad, measurePushLatency, measureScriptKB } from "./browser_timings.mjs";
import { client, createCookieClient } from "./http.mjs";
import { measureRequestRate } from "./load.mjs";
import { readMemoryMiB } from "./memory.mjs";
import { selectSize } from "./options.mjs";
import { skipFirstTask } from "./rates.mjs";
import { memoize } from "./report.mjs";
import { BUSY_TASKS, COMMENTS, makeEntryText } from "./seed.mjs";
import { runInParallel } from "./timing.mjs";

/** @typedef {import("./browser_timings.mjs").Screen} Screen */

/** Node compiles as it runs, so it warms up for longer. @param {import("./load.mjs").Load} load */
const rate = (load) => measureRequestRate(load, { warmUp: selectSize(4, 0) });

/** What is measured alike on every product. @param {Screen} screen */
export const createScreenMetrics = (screen) => ({
  cold: () => measureColdLoad(screen),
  memory: async () => readMemoryMiB(screen.client).now,
  script: () => measureScriptKB(screen),
});

/** It must be freshly seeded, as the comments that a run posts stay. @param {string} url */
export function createBaselineMetrics(url) {
  const client = createCookieClient(new URL(url).origin, "session=bench");
  const ids = Array.from({ length: BUSY_TASKS }, (_, n) => n + 1);
  const parts = ["/comments", "", "/assignments", "/files"];
  const refresh = memoize(async () => {
    const { length } = await client.get("/api/tasks/2/comments");
    if (length !== COMMENTS) throw new Error(`a task has ${length} comments; seed the baseline again`);
    const paths = ids.flatMap((id) => parts.map((part) => `/api/tasks/${id}${part}`));
    return (await rate({ client, paths, expected: /Note 19:/ })) / parts.length;
  });
  const commented = skipFirstTask(ids).map((id) => `/api/tasks/${id}/comments`);
  return {
    ...createScreenMetrics({ client, path: "/tasks/1", shown: ["h1", "Report"], ready: ["li", "Note 19:"] }),
    poll: refresh,
    refresh,
    page: () => rate({ client, paths: ids.map((id) => `/rendered/${id}`), expected: /<p>Note 19:/ }),
    comment: () => rate({ client, paths: commented, body: { body: makeEntryText(0) }, expected: /"ok":true/ }),
  };
}

/** Seeds a company of its own. @param {string} url */
export async function createPaperclipMetrics(url) {
  const api = client(new URL(url).origin);
  const company = await api.post("/api/companies", { name: "Reports" });
  const list = `/api/companies/${company.id}/issues`;
  const add = (/** @type {number} */ n) =>
    api.post(list, { title: `Report ${n}`, description: makeEntryText(n), status: "todo" });
  const issues = await runInParallel(selectSize(1000, 50), add, 8);
  const paths = issues.slice(0, BUSY_TASKS).map(({ id }) => `/api/issues/${id}`);
  const comment = (/** @type {string} */ body) => api.post(`${paths[0]}/comments`, { body });
  await runInParallel(COMMENTS, (n) => comment(makeEntryText(n)), 1);
  const path = `/${company.issuePrefix}/issues/${issues[0].identifier}`;
  /** @type {Screen} */
  const screen = { client: api, path, shown: ["main", "Report 0"], ready: ["main", "Entry 19:"] };
  return {
    ...createScreenMetrics(screen),
    refresh: () => rate({ client: api, paths, expected: /"title":"Report 0"/ }),
    list: () =>
      rate({ client: api, paths: [`${list}?limit=50`], expected: (response) => JSON.parse(response).length === 50 }),
    push: () => measurePushLatency(screen, "main", comment),
  };
}
