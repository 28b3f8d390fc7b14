import { Board, type Json, SUMMARY } from "../support/board";
import { createTextFile, expect, test } from "../support/fixtures";
import type { MockModelServer } from "../support/mock-model";
import type { Server } from "../support/server";

const COMPLETION_CALLS: [string, Json][] = [
  ["write_file", { path: "result.md", content: "# Result" }],
  ["update_project_task", { status: "completed", result_summary: SUMMARY, artifacts: [{ path: "result.md" }] }],
];

async function configureModel(server: Server, board: Board, mockModel: MockModelServer) {
  const name = `p${board.id}`;
  await server.postAsAdmin("/ai/providers", { name, kind: "openai_compatible", base_url: mockModel.url });
  await board.backend.send("PATCH", `/ai/agents/${board.agentId}`, { model: `${name}/scripted`, lease_seconds: 3 });
}

test("a user configures a model in the browser, and sees its streamed output as it completes a task", async ({
  anonymousTab: tab,
  startServer,
  mockModel,
}) => {
  const { page } = tab;
  await page.goto((await startServer("serve")).createLoginLink());
  await expect(tab.getRegion("Get started")).toBeVisible();
  await tab.waitForHydration();
  await tab.getTextbox("Project name").fill("Ledger");
  await tab.getTextbox("Agent name").fill("lead");
  await tab.getButton("Create project and agent").click();
  await page.getByRole("link", { name: "Give it a model" }).click();

  await page.getByRole("combobox", { name: "Kind" }).selectOption("openai_compatible");
  await tab.getTextbox("API key").fill("sk-never-shown");
  await page.getByLabel("Base URL").fill(mockModel.url);
  await tab.getButton("Save provider").click();
  await page.getByLabel("Model name").fill(" scripted ");
  await tab.getButton("Save model").click();
  await expect(page.getByText("Saved.")).toBeVisible();

  await tab.getTextbox("Knowledge base name").fill("Handbook");
  await tab.getButton("Create knowledge base").click();
  const files = [createTextFile("rates.md", "Use the rate of 31 December."), createTextFile("scan.pdf", "%PDF-1.7")];
  await page.getByLabel("Attach files").setInputFiles(files);
  tab.expectFailedRequests(/400/);
  await tab.getButton("Add documents").click();
  await expect(page.getByRole("alert")).toContainText("`scan.pdf` cannot be added");
  await expect(tab.getList("Documents").getByRole("listitem")).toHaveText([/rates\.md/]);
  await expect(tab.getList("Files to attach").getByRole("listitem")).toHaveText([/scan\.pdf/]);

  await tab.getList("Projects").getByRole("link", { name: "Ledger" }).click();
  await tab.getTextbox("Title").fill("Convert the invoices");
  await tab.getButton("Create task").click();
  await page.getByRole("tab", { name: "Activity" }).click();
  let request = await mockModel.waitForRequest();
  expect(request.body.model).toBe("scripted");
  request.streamText("I will **look up**");
  await expect(tab.getList("Messages").locator("[aria-busy] strong").last()).toHaveText("look up");
  request.streamText(" the rate.").finish(["search_knowledge", { query: "which rate" }]);

  request = await mockModel.waitForRequest();
  expect(request.toolResults).toEqual([expect.stringContaining("31 December")]);
  await expect(tab.getList("Messages").getByRole("listitem")).toHaveText([
    /I will look up the rate\./,
    /search_knowledge/,
  ]);
  await expect(page.getByText("31 December")).toBeHidden();
  await page.getByText("search_knowledge").click();
  request.finish(...COMPLETION_CALLS);
  await tab.expectStatus("completed");
  await expect(page.getByText("31 December")).toBeVisible();
  await expect(page.getByText("2,468 tokens")).toBeVisible();
});

test("the Test button says what is wrong with a model, and when it works", async ({
  anonymousTab: tab,
  startServer,
  mockModel,
}) => {
  const { page } = tab;
  const server = await startServer("serve");
  await server.postAsAdmin("/ai/providers", { kind: "openai_compatible", base_url: mockModel.url });
  const agent = await server.postAsAdmin("/ai/agents", { name: "lead", model: "local/scripted", context_tokens: 8000 });
  await page.goto(server.createLoginLink());
  await expect(tab.getRegion("Get started")).toBeVisible();
  await page.goto(new URL(`/settings/agents/${agent.id}`, page.url()).href);
  await tab.waitForHydration();

  await tab.getButton("Test").click();
  (await mockModel.waitForRequest()).streamText("The word is harbor.").finish();
  const problem = page.getByRole("status").filter({ hasText: "answered without calling a tool" });
  await expect(problem).toContainText("It said: The word is harbor.");

  await page.getByLabel("Context size").clear();
  await tab.getButton("Save model").click();
  await expect(problem).toBeHidden();
  await tab.getButton("Test").click();
  (await mockModel.waitForRequest()).finish(["report_word", { word: "harbor" }]);
  await expect(page.getByText("called a tool correctly. Its context size is set to 128,000 tokens.")).toBeVisible();
});

test("a chat streams to everyone, asks, creates a task and can be stopped", async ({
  tab,
  board,
  server,
  mockModel,
  openUserTab,
}) => {
  const { page } = tab;
  await configureModel(server, board, mockModel);
  await tab.open(board.url);
  await page.getByRole("link", { name: "Chat" }).click();
  await tab.getTextbox("Message").fill("Please pay the rent");
  await tab.getButton("Send").click();
  await expect(page.getByRole("heading", { name: "Please pay the rent" })).toBeVisible();
  const { tab: viewerTab } = await openUserTab("Viewer", "viewer");
  await viewerTab.open(page.url());
  await expect(viewerTab.getTextbox("Message")).toBeHidden();

  const request = (await mockModel.waitForRequest()).streamText("One <img src=x onerror=alert(1)> moment");
  await expect(viewerTab.getList("Messages")).toContainText("One <img src=x onerror=alert(1)> moment");
  await tab.getTextbox("Message").fill("Half typed");
  request.finish(["ask_user", { questions: [{ id: "q", text: "For January?", answer_kind: { kind: "yes_no" } }] }]);
  await page.getByRole("radio", { name: "Yes" }).check();
  await tab.getButton("Send answer").click();
  (await mockModel.waitForRequest())
    .streamText("Done, it is on the board.")
    .finish(["create_project_task", { title: "Pay January's rent" }]);
  await expect(viewerTab.getList("Messages")).toContainText("Pay January's rent");
  expect((await board.backend.get(`${board.path}/board/items`)).data).toMatchObject([{ created_by: "Owner" }]);

  await tab.getButton("Stop").click();
  await expect(viewerTab.getList("Messages")).toContainText("Stopped by Owner.");
  await expect(tab.getTextbox("Message")).toHaveValue("Half typed");
  await tab.clickAndConfirm("Archive chat");
  await expect(page.getByRole("heading", { name: "New chat" })).toBeVisible();
  await expect(page.getByRole("navigation", { name: "Chats" }).getByRole("listitem")).toHaveCount(0);
});

test("earlier messages load on request, and new ones are appended", async ({ tab, board }) => {
  const task = await board.createTask();
  const run = await task.claim();
  for (let n = 0; n < 60; n++) await run.callTool("log_message", { text: `Step ${n}.` });
  await tab.open(task.url);
  await tab.page.getByRole("tab", { name: "Activity" }).click();
  const steps = tab.getList("Messages").locator("p");
  await expect(steps).toHaveCount(50);
  await tab.getButton("Show earlier messages").click();
  await expect(steps).toHaveCount(60);
  await run.callTool("log_message", { text: "Step 60." });
  await expect(steps).toHaveText(Array.from({ length: 61 }, (_, n) => `Step ${n}.`));
});

test("a run survives kill -9 while it is suspended and while a response is streaming", async ({
  startServer,
  mockModel,
}) => {
  const server = await startServer("serve");
  const board = await Board.create(server.origin);
  await configureModel(server, board, mockModel);
  const task = await board.createTask();
  const appendCall: [string, Json] = ["append_file", { path: "once.txt", content: "x" }];
  (await mockModel.waitForRequest()).finish(appendCall, [
    "ask_user",
    { questions: [{ id: "q", text: "Go?", answer_kind: { kind: "yes_no" } }] },
  ]);
  await expect.poll(() => task.get()).toMatchObject({ status: "needs_clarification" });
  await server.kill();
  await server.start();
  await task.post("answer", { freeform_text: "Go on" });

  (await mockModel.waitForRequest()).streamText("Lost words");
  await server.kill();
  await server.start();
  const request = await mockModel.waitForRequest();
  expect(request.toolResults).toEqual([expect.stringContaining("once.txt"), expect.stringContaining("Go on")]);
  expect(JSON.stringify(request.body)).not.toContain("Lost words");
  request.finish(...COMPLETION_CALLS);
  await expect.poll(() => task.get()).toMatchObject({ status: "completed" });
  expect((await task.get("/filesystem/file?path=once.txt")).content).toBe("x");
});
