// An analyst's weekly reconciliation, from five attachments to a priced report. Each total was computed by hand.
import { readFileSync } from "node:fs";
import { Board, type Json } from "../support/board";
import { createTextFile, expect, test } from "../support/fixtures";
import type { CompletionRequest } from "../support/mock-model";

const loadDocument = (name: string) =>
  createTextFile(name, readFileSync(new URL(`../../tests/documents/${name}`, import.meta.url)));

/** Returns a bank statement as Excel saves it in Germany: Windows-1252, semicolons, decimal commas and a title. */
function createStatement(name: string, ...payments: string[]) {
  const lines = ["Kontoauszug;;;", ";;;", "Rechnung;Name;Datum;Betrag", ...payments, ""];
  return createTextFile(name, Buffer.from(lines.join("\r\n"), "latin1"));
}

/** Returns the workspace path in the prompt that ends with `name`, as a model would copy it. */
function findPath(request: CompletionRequest, name: string): string {
  const path = JSON.stringify(request.body.messages).match(new RegExp(`/task/[\\w/-]*${name}`))?.[0];
  if (!path) throw new Error(`the prompt has no path that ends with ${name}`);
  return path;
}

/** Queries what `invoicesPath` leaves open after the payments in the attachment `statementName`. */
function requestReconciliation(request: CompletionRequest, invoicesPath: string, statementName: string) {
  const tables = { invoices: invoicesPath, bank: findPath(request, statementName) };
  const open = `SELECT Invoice, ROUND(Amount - COALESCE(Betrag, 0), 2) AS Amount
    FROM invoices LEFT JOIN bank ON Rechnung = Invoice WHERE Amount > COALESCE(Betrag, 0)`;
  request.finish(
    ["query_tables", { tables, sql: open, output_path: "artifacts/open.xlsx" }],
    ["query_tables", { tables, sql: `SELECT SUM(Amount), COUNT(*) FROM (${open})` }],
  );
}

/** Delivers a report with the total that the last query returned. */
function deliverReport(request: CompletionRequest) {
  const [[total, count]]: Json = JSON.parse(request.toolResults.at(-1) ?? "").rows;
  const result_summary = `${count} invoices are still open, for ${total} EUR in all.`;
  request.finish([
    "update_project_task",
    { status: "completed", result_summary, artifacts: [{ path: "artifacts/open.xlsx" }] },
  ]);
}

test("a weekly report reads five kinds of file, builds on the last one, and shows its cost", async ({
  anonymousTab: tab,
  startServer,
  mockModel,
}) => {
  const { page } = tab;
  const server = await startServer("serve");
  const board = await Board.create(server.origin);
  await server.postAsAdmin("/ai/providers", { name: "local", kind: "openai_compatible", base_url: mockModel.url });
  await server.postAsAdmin("/ai/model-prices", { model: "local/scripted", input_micros: 100e6, output_micros: 1000e6 });
  await board.backend.send("PATCH", `/ai/agents/${board.agentId}`, { model: "local/scripted" });

  await tab.signIn(board);
  await tab.open(`${board.url}/new`);
  await tab.getTextbox("Title").fill("Open invoices");
  await page
    .getByLabel("Attach files")
    .setInputFiles([
      ...["invoice.pdf", "ledger.xlsx", "brief.docx", "screenshot.png", "encrypted.pdf"].map(loadDocument),
      createStatement("week1.csv", "00417;Renée Müller;05.01.2027;1.250,50", "00418;Jürgen Weiß;14.01.2027;80,00"),
    ]);
  await page.getByRole("radio", { name: "Weekly" }).check();
  await tab.getButton("Create task").click();
  await tab.getButton("Run now").click();
  const templateUrl = page.url();

  const firstRequest = await mockModel.waitForRequest();
  const firstPrompt = JSON.stringify(firstRequest.body.messages);
  for (const expected of ["2,300.20 EUR", "Søren Ågård", "Match each payment", "Jürgen Weiß;", "data:image/png;base64"])
    expect(firstPrompt).toContain(expected);
  expect(firstPrompt).toMatch(/Open invoices \((\d{4}-\d\d-\d\d)\).*\1/);
  requestReconciliation(firstRequest, findPath(firstRequest, "ledger.xlsx"), "week1.csv");
  deliverReport(await mockModel.waitForRequest());
  // 0.10 + 19.99 + 2,300.20, and two calls of 1,000 input and 234 output tokens.
  await expect(tab.getRegion("Runs")).toContainText("$0.673 invoices are still open, for 2320.29 EUR in all.");

  const files = tab.getRegion("Files for every run");
  await files
    .getByLabel("Attach files")
    .setInputFiles([createStatement("week2.csv", "00420;Renée Müller;15.02.2027;2.300,20")]);
  await tab.getButton("Add to every run").click();
  await expect(files.getByRole("list", { name: "Attachments" })).toContainText("week2.csv");
  await tab.getButton("Run now").click();

  const secondRequest = await mockModel.waitForRequest();
  expect(JSON.stringify(secondRequest.body.messages)).toContain("for 2320.29 EUR");
  expect(findPath(secondRequest, "open.xlsx")).toBe("/task/inputs/TASK-2/artifacts/open.xlsx");
  requestReconciliation(secondRequest, findPath(secondRequest, "open.xlsx"), "week2.csv");
  deliverReport(await mockModel.waitForRequest());
  await expect(tab.getRegion("Runs")).toContainText("2 invoices are still open, for 20.09 EUR in all.");

  await tab.getRegion("Runs").getByRole("link", { name: "TASK-3" }).click();
  await expect(page).not.toHaveURL(templateUrl);
  const deliverable = tab.getList("Deliverables");
  await expect(deliverable).toContainText(/could not read:\s+• encrypted\.pdf: It is protected by a password/);
  await tab.getList("Artifacts").getByRole("button", { name: "open.xlsx" }).click();
  await expect(deliverable.getByRole("cell")).toHaveText(["00418", "0.1", "00419", "19.99"]);
  expect((await board.backend.get(`${board.path}/costs`)).total.cost_micros).toBe(4 * 334_000);
});
