import { AxeBuilder } from "@axe-core/playwright";
import { type Board, SUMMARY } from "../support/board";
import { downloadFile, expect, test } from "../support/fixtures";
import type { Tab } from "../support/tab";

const PHONE_VIEWPORT = { width: 375, height: 740 };
const LONG_WORD = "W".repeat(300);
const SCRIPT_PAYLOAD = "</textarea></option><img src=x onerror=alert(1)>";

/** Runs axe at each viewport and color scheme, and checks that the page does not overflow horizontally. */
async function checkAccessibility(tab: Tab, pageName: string) {
  const { page } = tab;
  for (const [size, colorScheme] of [
    [{ width: 1280, height: 800 }, "light"],
    [{ width: 1280, height: 800 }, "dark"],
    [PHONE_VIEWPORT, "dark"],
  ] as const) {
    await page.setViewportSize(size);
    await page.emulateMedia({ colorScheme, reducedMotion: "reduce" });
    const { violations } = await new AxeBuilder({ page }).analyze();
    const descriptions = violations.flatMap(({ id, nodes }) => nodes.map(({ html }) => `${id}: ${html.slice(0, 160)}`));
    const message = `${pageName}, ${size.width} px, ${colorScheme}`;
    expect.soft(descriptions, message).toEqual([]);
    expect.soft(await page.evaluate(() => document.documentElement.scrollWidth), message).toBe(size.width);
  }
  await expect(page.locator("img[src=x]")).toHaveCount(0);
}

/** Creates a task that shows every card, with `text` in every text field. */
async function createFullyPopulatedTask(board: Board, text: string) {
  const name = text.slice(0, 200);
  await board.backend.post(`${board.path}/update`, { name, description: text });
  await board.backend.send("PATCH", `/ai/agents/${board.agentId}`, { name, system_prompt: text });
  const lane = await board.backend.post(`${board.path}/threads`, { title: name, capability_tags: [name] });
  const task = await board.createTask({ title: text, description: text, priority: 2 });
  const files = { [`${name.replaceAll("/", "")}.csv`]: `a,b\n${text},1`, "notes.md": text };
  await (await task.claim()).complete(files, { result_summary: SUMMARY + text, findings: name });
  await task.post(`comments?actor_id=${await board.addMember(name, "member")}`, { body: text, reopen: true });
  const stage = { thread_id: lane.id, instructions: text };
  await (await task.claim()).callTool("assign_project_task", { assignments: [stage, stage, stage], parallel: true });
  await task.askQuestion({ kind: "single_choice", choices: [{ value: "a", label: text, description: text }] }, text);
  await task.requestApproval({ tool_name: name, tool_description: text, arguments: { text } });
  await (await task.claim()).callTool("heartbeat", { progress: text });
  await (await (await board.createTask({ title: text })).claim()).callTool("abort_task", { reason: text });
  await (await (await board.createTask()).claim()).complete();
  await (await (await board.createTask()).claim()).callTool("heartbeat");
  await board.createTask();
  return task;
}

for (const [label, text] of [
  ["a 300-character word", LONG_WORD],
  ["script", SCRIPT_PAYLOAD],
]) {
  test(`a member's pages pass axe and do not overflow with ${label} in every field`, async ({ tab, board }) => {
    test.slow();
    const { page } = tab;
    await page.clock.resume();
    const task = await createFullyPopulatedTask(board, text);
    const { origin } = board.backend;
    for (const url of [
      origin,
      `${origin}/projects`,
      board.url,
      `${board.url}?view=list`,
      `${board.url}/new?from=${task.id}`,
      `${board.url}/settings`,
    ]) {
      await tab.open(url);
      await checkAccessibility(tab, url);
    }
    await tab.open(task.url);
    for (const file of await tab.getList("Artifacts").getByRole("button").all()) await file.click();
    await expect(page.getByRole("group", { name: "Contents of" })).toHaveCount(2);
    await checkAccessibility(tab, "task");
    for (const name of ["Files", "History", "Journal", "Activity"]) {
      await page.getByRole("tab", { name }).click();
      await tab.waitForIdle();
      await checkAccessibility(tab, name);
    }
    const chat = await board.backend.post(`${board.path}/threads`, {
      title: text.slice(0, 200),
      thread_purpose: "conversation",
    });
    await board.backend.post(`/ai/actor-project-threads/${chat.id}/run`, {
      execution_type: { new_message: { message: text } },
    });
    for (const url of [`${board.url}/chats`, `${board.url}/chats/${chat.id}`]) {
      await tab.open(url);
      await checkAccessibility(tab, url);
    }
    await page.getByLabel(/^Notifications, /).click();
    await checkAccessibility(tab, "bell");
  });
}

test("the pages for signing in, setting up and administering pass axe", async ({
  anonymousTab: tab,
  board,
  server,
}) => {
  test.slow();
  await tab.page.clock.resume();
  await createFullyPopulatedTask(board, SCRIPT_PAYLOAD + LONG_WORD.slice(SCRIPT_PAYLOAD.length));
  await board.backend.send("PATCH", `/ai/agents/${board.agentId}`, {
    tool_approval_rules: [{ pattern: LONG_WORD, action: "deny" }],
  });
  const invite = await board.backend.post(`${board.path}/invites`, { role: "member" });
  for (const url of [`${server.origin}/sign-in`, invite.url]) {
    await tab.open(url);
    await checkAccessibility(tab, url);
  }
  await tab.page.goto(server.createLoginLink());
  await expect(tab.getRegion("Get started")).toBeVisible();
  await tab.waitForHydration();
  const knowledgeBase = await board.backend.post("/ai/knowledge-bases", { name: LONG_WORD.slice(0, 200) });
  await server.postAsAdmin("/ai/providers", { kind: "openai_compatible", base_url: `http://127.0.0.1:1/${LONG_WORD}` });
  for (const path of [
    "/",
    "/account",
    "/settings",
    `/settings/agents/${board.agentId}`,
    `/settings/knowledge/${knowledgeBase.id}`,
  ]) {
    await tab.open(server.origin + path);
    await checkAccessibility(tab, path);
  }
});

test("the main journey works by keyboard alone at 375 px, and each status is announced in words", async ({
  tab,
  board,
}) => {
  const { page } = tab;
  const { keyboard } = page;
  const activate = async (target: Parameters<Tab["tabTo"]>[0], key = "Enter") => {
    await tab.tabTo(target);
    await keyboard.press(key);
  };
  const statusRegion = page.getByRole("status", { name: "Status" });
  await page.setViewportSize(PHONE_VIEWPORT);
  await tab.open(board.backend.origin);
  await activate(tab.getButton("Menu"));
  await activate(tab.getList("Projects").getByRole("link"));
  await expect(page.getByRole("link", { name: "New task" })).toBeVisible();
  await keyboard.press("c");
  await expect(page.getByRole("heading", { name: "New task" })).toBeVisible();
  await expect(tab.getTextbox("Title")).toBeFocused();
  await keyboard.type("By keyboard");
  await keyboard.press("Enter");
  await expect(statusRegion).toHaveText("Pending");

  const task = board.wrapTask(page.url().split("/").pop() ?? "", "TASK-1");
  await task.askQuestion({ kind: "yes_no" });
  await expect(statusRegion).toHaveText("Needs clarification");
  await activate(page.getByRole("radio", { name: "Yes" }), "Space");
  await activate(tab.getButton("Send answer"));
  await expect(statusRegion).toHaveText("Available");

  await task.requestApproval({ tool_name: "send_email" });
  await expect(statusRegion).toHaveText("In progressNeeds approval");
  await activate(page.getByRole("radio", { name: "Allow once" }), "Space");
  await activate(tab.getButton("Send decision"));
  await tab.tabTo(tab.getTextbox("Comment"));
  await keyboard.type("Keep it short.");
  await activate(tab.getButton("Send to agent"));
  await expect(tab.getTextbox("Comment")).toBeEmpty();

  await (await task.claim()).complete();
  await expect(statusRegion).toHaveText("Completed");
  await activate(tab.getList("Artifacts").getByRole("button"));
  await expect(tab.getRegion("Contents of result.md")).toHaveText("Result");
  const link = page.getByRole("link", { name: "Download result.md" });
  expect((await downloadFile(link, () => activate(link))).text).toBe("# Result");
});
