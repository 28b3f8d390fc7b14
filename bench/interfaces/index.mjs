// Median waits for what else people and agents call, through each interface that has it.
import { runAndReport } from "../report.mjs";
import { buildFixture, LARGE, SMALL } from "./fixture.mjs";
import { measureBoard, measureInbox, measureQueue, measureSearch } from "./lists.mjs";
import { measureStartup } from "./startup.mjs";
import { printInterfaceHeader } from "./table.mjs";
import { measureHistory, measureJournal, measureMessages, measurePreviews } from "./task.mjs";
import { measureTurns } from "./turns.mjs";
import { measureUploads } from "./uploads.mjs";
import { measureWebhook } from "./webhook.mjs";

/** @param {import("../main.mjs").Bench} bench */
export async function measureInterfaces({ server }) {
  const [small, large] = [await buildFixture(server, SMALL), await buildFixture(server, LARGE)];
  printInterfaceHeader();
  for (const measure of [
    measureSearch,
    measureInbox,
    measureQueue,
    measureBoard,
    measurePreviews,
    measureMessages,
    measureHistory,
    measureJournal,
  ])
    for (const fixture of [small, large]) await runAndReport(measure.name, () => measure(fixture));
  for (const measure of [measureUploads, measureTurns, measureWebhook, measureStartup])
    await runAndReport(measure.name, () => measure(small, server));
}
