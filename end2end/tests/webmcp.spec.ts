import { AxeBuilder } from "@axe-core/playwright";
import config from "../playwright.config";
import type { Json } from "../support/board";
import { expect, test } from "../support/fixtures";
import type { Tab } from "../support/tab";

const { args = [], ...launchOptions } = config.use?.launchOptions ?? {};
// Push is disabled, so every page update is caused by the tool call itself.
test.use({ launchOptions: { ...launchOptions, args: [...args, "--enable-features=WebMCP"] }, push: false });

const TOOLS = [
  "answer_question",
  "cancel_task",
  "create_task",
  "decide_approval",
  "get_task",
  "list_tasks",
  "post_comment",
  "read_artifact",
];

const listToolNames = async (tab: Tab) => (await tab.page.webmcp.tools()).map((tool) => tool.name).sort();
const callTool = (tab: Tab, name: string, input: Json = {}): Promise<Json> => tab.page.webmcp.callTool(name, input);
const getLatestInvocation = (tab: Tab) =>
  tab.page.getByRole("complementary", { name: "Browser agent" }).getByRole("listitem").first();
const getDialog = (tab: Tab) => tab.page.getByRole("dialog");

async function openWithTools(tab: Tab, url: string) {
  await tab.open(url);
  await expect.poll(() => listToolNames(tab)).toEqual(TOOLS);
}

test("a browser agent creates, comments, answers, decides, reads and cancels", async ({ tab, board }) => {
  const { page } = tab;
  await openWithTools(tab, board.url);
  const created = await callTool(tab, "create_task", { title: " Pay the rent ", description: "By **Friday**" });
  await expect(page.getByRole("link", { name: "Pay the rent" })).toBeVisible();
  await expect(getLatestInvocation(tab)).toHaveText("create_task done, verified");
  const { tasks } = await callTool(tab, "list_tasks", { search: "rent" });
  expect(tasks).toMatchObject([{ id: created.task_id }]);
  const task = board.wrapTask(created.task_id, tasks[0].task_key);

  await task.askQuestion({ kind: "single_choice", choices: [{ value: "a", label: "Savings account" }] });
  await openWithTools(tab, task.url);
  await callTool(tab, "post_comment", { body: "Not before Monday.", interrupt: false });
  await expect(tab.getRegion("Comments")).toContainText("Not before Monday.");
  const { pending_question, comments } = await callTool(tab, "get_task");
  expect(comments).toEqual([{ author: "Owner", body: "Not before Monday." }]);

  const answers = [{ question_id: "q", value: { kind: "single_choice", value: "a" } }];
  const pendingAnswer = callTool(tab, "answer_question", { pending_question_id: pending_question.id, answers });
  await expect(getDialog(tab).getByRole("definition")).toHaveText(["Savings account"]);
  await expect(getLatestInvocation(tab)).toHaveText("answer_question please review");
  await getDialog(tab).getByRole("button", { name: "Send this answer" }).click();
  expect(await pendingAnswer).toMatchObject({ resolution: "executed" });
  await expect(tab.getRegion("Question")).toBeHidden();

  let run = await task.claim();
  expect(run.claim.resume).toEqual({ answers });
  await run.uploadFile("draft.md", "한글 draft");
  await run.callTool("request_approval", {
    description: "Pay",
    tools: [{ tool_name: "pay", arguments: { sum: 1 } }, { tool_name: "mail" }],
  });
  expect(await callTool(tab, "read_artifact", { path: "draft.md" })).toMatchObject({ content: "한글 draft" });
  const { request_message_id } = (await callTool(tab, "get_task")).pending_approval;
  const pendingDecision = callTool(tab, "decide_approval", {
    request_message_id,
    approvals: [{ tool_name: "pay", mode: "allow_always", arguments: { sum: "9\u202e" } }],
  });
  await expect(getDialog(tab).getByRole("term")).toHaveText([
    "The request",
    "Allow always, on later tasks too: pay, with changed arguments",
    "Deny: mail",
    "Reason",
  ]);
  await expect(getDialog(tab)).toContainText('"sum": "9\\u202e"');
  await page.clock.resume();
  expect((await new AxeBuilder({ page }).analyze()).violations).toEqual([]);
  await getDialog(tab).getByRole("button", { name: "Send this decision" }).click();
  await pendingDecision;
  run = await task.claim();
  expect(run.claim.resume.approvals).toMatchObject([
    { mode: "allow_always", arguments: { sum: "9\u202e" } },
    { mode: "deny" },
  ]);

  const pendingCancel = callTool(tab, "cancel_task");
  await getDialog(tab).getByRole("button", { name: "Cancel this task" }).click();
  await pendingCancel;
  await tab.expectStatus("cancelled");
  expect((await task.get()).status).toBe("cancelled");
  expect((await new AxeBuilder({ page }).analyze()).violations).toEqual([]);
});

test("declining, Escape and an abort change nothing and show no error, and a script cannot confirm", async ({
  tab,
  board,
}) => {
  const { page } = tab;
  const task = await board.createTask();
  await openWithTools(tab, task.url);
  const before = await task.get();
  const calls = [callTool(tab, "cancel_task"), callTool(tab, "cancel_task")];
  await expect(page.getByText("please review")).toHaveCount(2);
  await tab.getButton("Cancel this task").evaluate((button: HTMLElement) => button.click());
  await page.keyboard.press("Enter");
  await tab.getButton("Decline").click();
  await expect(page.getByText("please review")).toHaveCount(1);
  await expect(getDialog(tab)).toBeFocused();
  await page.keyboard.press("Escape");
  expect(await Promise.all(calls)).toMatchObject([
    { code: "confirmation_declined" },
    { code: "confirmation_declined" },
  ]);

  const devtools: Json = await page.context().newCDPSession(page);
  await devtools.send("WebMCP.enable");
  const frameId = (await devtools.send("Page.getFrameTree")).frameTree.frame.id;
  const { invocationId } = await devtools.send("WebMCP.invokeTool", { frameId, toolName: "cancel_task", input: {} });
  await expect(getDialog(tab)).toBeVisible();
  await devtools.send("WebMCP.cancelInvocation", { invocationId });
  await expect(getDialog(tab)).toBeHidden();

  await expect(getLatestInvocation(tab)).toHaveText("cancel_task cancelled");
  await expect(page.getByRole("alert")).toHaveCount(0);
  expect(await task.get()).toEqual(before);
});

test("one operation_id has one effect, across concurrent calls and after a reload", async ({ tab, board }) => {
  await openWithTools(tab, board.url);
  const createTask = (title = "Once") => callTool(tab, "create_task", { title, operation_id: "rent" });
  const results = await Promise.all([createTask(), createTask()]);
  expect(results.map((result) => result.resolution)).toEqual(["executed", "replayed"]);
  await openWithTools(tab, board.url);
  expect(await createTask()).toEqual(results[1]);
  await expect(getLatestInvocation(tab)).toHaveText("create_task replayed, verified");
  expect(await createTask("Other")).toMatchObject({ isError: true, code: "invalid_input" });
  expect((await board.backend.get(`${board.path}/board/items`)).total).toBe(1);
});

test("a response that is dropped after the commit is recovered, and a dropped request is not applied", async ({
  tab,
  board,
}) => {
  const task = await board.createTask();
  await openWithTools(tab, task.url);
  tab.expectFailedRequests(/ERR_FAILED/);
  await tab.page.route("**/_taskwatch/comment", async (route) => {
    if (route.request().postData()?.includes("Arrives")) await route.fetch();
    await route.abort();
  });
  expect(await callTool(tab, "post_comment", { body: "Arrives" })).toMatchObject({ resolution: "recovered" });
  await expect(getLatestInvocation(tab)).toHaveText("post_comment recovered, verified");
  await expect(tab.getRegion("Comments")).toContainText("Arrives");
  expect(await callTool(tab, "post_comment", { body: "Lost" })).toMatchObject({ code: "not_applied" });
  expect((await task.get("/comments")).data).toMatchObject([{ body: "Arrives" }]);
});

test("with the server unreachable the outcome is unknown, there is no retry, and a later call recovers it", async ({
  tab,
  board,
  server,
}) => {
  const task = await board.createTask();
  await openWithTools(tab, task.url);
  tab.expectFailedRequests(/ERR_/);
  await tab.page.route("**/_taskwatch/comment", async (route) => {
    await route.fetch();
    await server.kill();
    await route.abort();
  });
  const result = await callTool(tab, "post_comment", { body: "In doubt" });
  await expect(getLatestInvocation(tab)).toHaveText("post_comment outcome unknown");
  await expect(tab.page.getByRole("complementary").getByRole("button")).toHaveText(["Dismiss"]);
  await server.start();
  expect(result.code).toBe("outcome_unknown");

  await openWithTools(tab, task.url);
  const operation_id = result.message.match(/operation_id "(\w+)"/)[1];
  expect(await callTool(tab, "post_comment", { body: "In doubt", operation_id })).toMatchObject({
    resolution: "recovered",
  });
  expect((await task.get("/comments")).total).toBe(1);
});

test("an approval that changed while its dialog was open is rejected", async ({ tab, board }) => {
  const task = await board.createTask();
  const { request_message_id } = await task.requestApproval({ tool_name: "pay", arguments: { sum: 1 } });
  await openWithTools(tab, task.url);
  const decision = { request_message_id, approvals: [{ tool_name: "pay", mode: "allow_once" }] };
  const pendingDecision = callTool(tab, "decide_approval", decision);
  await expect(getDialog(tab)).toContainText('"sum": 1');
  await task.post("approval", { request_message_id, approvals: [] });
  await task.requestApproval({ tool_name: "pay", arguments: { sum: 1000 } });
  tab.expectFailedRequests(/409/);
  await tab.getButton("Send this decision").click();
  expect(await pendingDecision).toMatchObject({ isError: true, code: "already_decided" });
  await expect(getLatestInvocation(tab)).toHaveText("decide_approval not completed");
  expect(await callTool(tab, "decide_approval", decision)).toMatchObject({ code: "stale_request" });
  expect((await task.get()).pending_approval.tools).toMatchObject([{ arguments: { sum: 1000 } }]);
});

test("tools follow navigation and sign-out, here or in another tab", async ({ tab, board }) => {
  const { page } = tab;
  const task = await board.createTask();
  const getRequiredFields = async () =>
    ((await page.webmcp.tools()).find((tool) => tool.name === "get_task")?.inputSchema as Json)?.required;
  await openWithTools(tab, board.backend.origin);
  expect(await getRequiredFields()).toEqual(["project_id", "task_id"]);
  expect(await callTool(tab, "list_tasks")).toEqual({
    projects: [{ project_id: board.id, name: "Ledger", role: "owner" }],
  });
  expect(await callTool(tab, "get_task")).toMatchObject({
    code: "invalid_input",
    message: "project_id is required on this page.",
  });

  await tab.getList("Projects").getByRole("link").click();
  await page.getByRole("link", { name: "Reconcile December" }).click();
  await expect.poll(getRequiredFields).toEqual([]);
  expect((await callTool(tab, "get_task")).id).toBe(task.id);
  expect(await callTool(tab, "cancel_task", { force: true })).toMatchObject({ code: "invalid_input" });

  tab.expectFailedRequests(/401/);
  const { origin } = board.backend;
  await expect(await page.request.post(`${origin}/_taskwatch/sign-out`, { data: {}, headers: { origin } })).toBeOK();
  await tab.advanceClock();
  await expect.poll(() => listToolNames(tab)).toEqual([]);

  await tab.signIn(board);
  await openWithTools(tab, task.url);
  await tab.getButton("Sign out").click();
  await page.waitForURL("**/sign-in");
  await tab.waitForHydration();
  expect(await listToolNames(tab)).toEqual([]);
});

test("a viewer's agent can read and cannot write", async ({ board, openUserTab }) => {
  const task = await board.createTask();
  const { request_message_id } = await task.requestApproval({ tool_name: "pay" });
  const { tab } = await openUserTab("Viewer", "viewer");
  await openWithTools(tab, task.url);
  const before = await task.get();
  expect((await callTool(tab, "get_task")).title).toBe("Reconcile December");
  for (const [name, input] of Object.entries({
    create_task: { title: "x" },
    post_comment: { body: "x" },
    answer_question: { pending_question_id: "1", freeform_text: "x" },
    decide_approval: { request_message_id, approvals: [] },
    cancel_task: {},
  })) {
    expect(await callTool(tab, name, input)).toMatchObject({ code: "authorization_denied" });
  }
  expect(await task.get()).toEqual(before);
});
