// Measures search, the inbox, the queue and the board.

import { createScreen, measureColdLoad, measurePushLatency, measureUntilShown } from "../browser_timings.mjs";
import { buildListRequest } from "../project.mjs";
import { formatNumber } from "../report.mjs";
import { COMMON, RARE } from "./fixture.mjs";
import { buildAgentCells, createCallCell, createPageCell, printInterfaceRow } from "./table.mjs";

/** @typedef {import("./fixture.mjs").Fixture} Fixture */

/** @param {Fixture} fixture */
export async function measureSearch({ size, project, chat }) {
  const searches = {
    "a common word": [COMMON, size.tasks / 2 + 1],
    "a rare word": [RARE, 1],
    "no match": ["zyzzyva", 0],
  };
  for (const [label, [term, total]] of Object.entries(searches)) {
    const word = String(term);
    // The server would answer a repeat of the very same text from its cache.
    let spaces = 0;
    const getUncachedQuery = () => word + " ".repeat(spaces++);
    /** @param {{ total: number }} list */
    const isFound = (list) => list.total === total;
    /** @type {import("../browser_timings.mjs").ExpectedText} */
    const expectedText = total ? [".tw-column", "Sought"] : [".tw-empty:not([hidden])", "No tasks match."];
    await printInterfaceRow(`search of ${formatNumber(size.tasks)} tasks, ${label}`, {
      page: createPageCell(project, project.page, (page) =>
        measureUntilShown(page, expectedText, () => page.getByRole("searchbox").fill(getUncachedQuery())),
      ),
      serverFn: createCallCell(
        async () => (await project.owner.post("/_taskwatch/tasks", buildListRequest(project, getUncachedQuery()))).data,
        isFound,
      ),
      backend: createCallCell(() => project.backend.get(`${project.items}?search=${word}&limit=50`), isFound),
      ...buildAgentCells(project, (callTool) =>
        createCallCell(() => callTool("list_project_tasks", { run_id: chat, search: word }), isFound),
      ),
    });
  }
}

/** @param {Fixture} fixture */
export function measureInbox({ size, project }) {
  /** @param {{ total: number }} list */
  const isWhole = (list) => list.total === size.questions;
  const path = "/_taskwatch/inbox?includes_unclaimed=false&limit=50";
  return printInterfaceRow(`inbox of ${formatNumber(size.questions)} questions (page: cold; backend: the column)`, {
    page: () => measureColdLoad(createScreen(project, "/", [".tw-inbox", "Go on?"])),
    serverFn: createCallCell(async () => (await project.owner.get(path)).data, isWhole),
    backend: createCallCell(() => project.backend.get(`${project.items}?column=needs_you&limit=50`), isWhole),
  });
}

/** @param {Fixture} fixture */
export const measureQueue = ({ size, project }) =>
  printInterfaceRow(
    `claim from a queue of ${formatNumber(size.tasks)}`,
    buildAgentCells(project, (callTool) =>
      createCallCell(
        () => callTool("claim_task", {}),
        (claim) => claim?.reason === "created",
      ),
    ),
  );

/** @param {Fixture} fixture */
export async function measureBoard({ size, project }) {
  const screen = createScreen(project, project.page, [".tw-column", "TASK-"]);
  const of = `board of ${formatNumber(size.tasks)} tasks`;
  await printInterfaceRow(`${of}, cold load`, { page: () => measureColdLoad(screen) });
  await printInterfaceRow(`${of}, task created → on another screen`, {
    page: () => measurePushLatency(screen, ".tw-column", project.addTask),
  });
}
