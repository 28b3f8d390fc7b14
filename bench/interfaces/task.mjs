// Measures reads of a task's journal, previews, messages and history.

import { measureUntilShown } from "../browser_timings.mjs";
import { formatNumber } from "../report.mjs";
import { timeCall } from "../timing.mjs";
import { JOURNAL } from "./fixture.mjs";
import {
  buildAgentCells,
  createCallCell,
  createMedianCell,
  createPageCell,
  createTaskTabCell,
  openTab,
  printInterfaceRow,
} from "./table.mjs";

/** @typedef {import("./fixture.mjs").Fixture} Fixture */

/**
 * The two interfaces that a person's reads of a task go through.
 * @param {Fixture} fixture
 * @param {[name: string, input: object]} serverFn
 * @param {string} route
 * @param {RegExp} expected
 */
const buildReadCells = ({ project, task }, [name, input], route, expected) => ({
  serverFn: createCallCell(() => project.owner.post(`/_taskwatch/${name}`, input), expected),
  backend: createCallCell(() => project.backend.get(`${task.api}/${route}`), expected),
});

/** @param {Fixture} fixture */
export async function measureJournal(fixture) {
  const { project, task, run } = fixture;
  const { size_bytes } = await run.call("append_file", { path: JOURNAL, content: "Noted last." });
  const label = `journal of ${formatNumber(size_bytes / 1024, 0)} KiB`;
  let run_id = run.id;
  await printInterfaceRow(`${label}, read`, {
    page: createTaskTabCell(fixture, "Journal", [".tw-journal", "Noted"]),
    ...buildReadCells(
      fixture,
      ["file", { task: task.ref, file: { path: JOURNAL } }],
      `filesystem/file?path=${JOURNAL}`,
      /Noted/,
    ),
    ...buildAgentCells(project, (callTool) =>
      createCallCell(() => callTool("read_file", { run_id, path: JOURNAL }), /Noted/),
    ),
  });
  /** @param {import("../project.mjs").ToolCaller} callTool */
  const claimAgain = (callTool) =>
    createMedianCell(async () => {
      await project.agent.post(`/agent/runs/${run_id}/release`);
      return timeCall(async () => {
        const claim = await callTool("claim_task", { task_key: task.key });
        run_id = claim.run_id;
        return claim.journal_tail;
      }, /Noted last/);
    });
  await printInterfaceRow(`${label}, claim`, buildAgentCells(project, claimAgain));
}

/** @param {Fixture} fixture */
export async function measurePreviews(fixture) {
  const { size, project, task } = fixture;
  for (const [kind, path, expected] of /** @type {const} */ ([
    ["Markdown", "/task/findings.md", /"markdown":".*Findings<\/h/],
    ["CSV", "/task/findings.csv", /"rows":\[\["Findings"/],
  ])) {
    await printInterfaceRow(`preview of ${formatNumber(size.fileKiB)} KiB of ${kind}`, {
      page: createPageCell(project, task.page, async (page) => {
        await openTab(page, "Files");
        return measureUntilShown(page, [".tw-preview", "Findings"], () => page.getByTitle(path).click());
      }),
      ...buildReadCells(
        fixture,
        ["preview", { task: task.ref, file: { path } }],
        `filesystem/preview?path=${path}`,
        expected,
      ),
    });
  }
}

/** @param {Fixture} fixture */
export const measureMessages = (fixture) =>
  printInterfaceRow(`latest of ${formatNumber(fixture.size.messages)} thread messages`, {
    page: createTaskTabCell(fixture, "Activity", [".tw-messages", "Logged"]),
    ...buildReadCells(fixture, ["messages", { of: { task: fixture.task.ref }, range: {} }], "messages", /Logged/),
  });

/** @param {Fixture} fixture */
export const measureHistory = (fixture) =>
  printInterfaceRow(`latest of ${formatNumber(fixture.size.events)} history events`, {
    page: createTaskTabCell(fixture, "History", [".tw-history", "Subject"]),
    ...buildReadCells(fixture, ["history", { task: fixture.task.ref, offset: 0 }], "history", /Subject/),
  });
