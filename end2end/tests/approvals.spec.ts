import { expect, test } from "../support/fixtures";
import type { Tab } from "../support/tab";

const createEmailCall = (to = "accounts@example.com") => ({ tool_name: "send_email", arguments: { to } });

async function submitDecision(tab: Tab, mode: string) {
  await tab.page.getByRole("radio", { name: mode }).check();
  await tab.getButton("Send decision").click();
}

test("allow once covers the call as shown, and no later one", async ({ tab, board }) => {
  const task = await board.createTask();
  await task.requestApproval(createEmailCall());
  await tab.open(task.url);
  await tab.expectStatus("in_progress");
  await expect(tab.page.getByRole("status", { name: "Status" })).toContainText("Needs approval");
  await expect(tab.getRegion("Arguments of call 1")).toContainText('"to": "accounts@example.com"');
  await submitDecision(tab, "Allow once");
  await expect(tab.getRegion("Approval")).toBeHidden();

  const run = await task.claim();
  expect(run.claim.resume.approvals).toMatchObject([{ ...createEmailCall(), mode: "allow_once", decided_by: "Owner" }]);
  expect(await run.callTool("request_approval", { description: "Again", tools: [createEmailCall()] })).toMatchObject({
    run: "suspended",
  });
});

test("allow always covers the whole tool on later tasks by default", async ({ tab, board }) => {
  const task = await board.createTask();
  await task.requestApproval(createEmailCall());
  await tab.open(task.url);
  await submitDecision(tab, "Allow always");
  await expect(tab.getRegion("Approval")).toBeHidden();
  const laterResult = await (await board.createTask()).requestApproval(createEmailCall("other@example.com"));
  expect(laterResult).toMatchObject({ approvals: [{ mode: "allow_always", decided_by: "grant" }] });
});

test("the card states what a command's grant covers, and settings show its last use", async ({ tab, board }) => {
  const { page } = tab;
  const createShellCall = (command: string) => ({ tool_name: "Bash", arguments: { command } });
  const task = await board.createTask();
  await task.requestApproval(createShellCall("cargo test --lib"));
  await tab.open(task.url);
  await expect(page.getByRole("radiogroup", { name: "What it covers" })).toBeHidden();
  await page.getByRole("radio", { name: "Allow always" }).check();
  await expect(page.getByRole("radio", { name: "This command cargo test …" })).toBeChecked();
  await page.getByRole("radio", { name: "On this task only" }).check();
  await tab.getButton("Send decision").click();
  await expect(tab.getRegion("Approval")).toBeHidden();

  expect(await task.requestApproval(createShellCall("cargo test"))).toMatchObject({
    approvals: [{ decided_by: "grant" }],
  });
  expect(await (await board.createTask()).requestApproval(createShellCall("cargo test"))).toMatchObject({
    run: "suspended",
  });
  await tab.open(`${board.url}/settings`);
  await expect(tab.getList("Grants")).toContainText(/Bash: cargo test …\s*This command .* For one task\. Last used/);
});

test("the agent receives edited arguments, and invalid JSON stays in the field", async ({ tab, board }) => {
  const task = await board.createTask();
  await task.requestApproval(createEmailCall());
  await tab.open(task.url);
  await tab.page.getByRole("checkbox", { name: "Edit arguments" }).check();
  await tab.getTextbox("Edited arguments").fill('{"to": "audit@example.com"');
  await submitDecision(tab, "Allow once");
  await expect(tab.page.getByRole("alert")).toContainText("not valid JSON");
  await tab.getTextbox("Edited arguments").press("End");
  await tab.getTextbox("Edited arguments").press("}");
  await tab.getButton("Send decision").click();
  await expect(tab.getRegion("Approval")).toBeHidden();
  expect((await task.claim()).claim.resume.approvals).toMatchObject([createEmailCall("audit@example.com")]);
});

test("each of two calls with one name needs its own decision, and a denial carries its reason", async ({
  tab,
  board,
}) => {
  const task = await board.createTask();
  await task.requestApproval(createEmailCall("a@example.com"), createEmailCall("b@example.com"));
  await tab.open(task.url);
  const callGroups = tab.page.getByRole("group", { name: "send_email" });
  await callGroups.first().getByRole("radio", { name: "Allow once" }).check();
  await tab.getButton("Send decisions").click();
  await expect(tab.page.getByRole("alert")).toHaveText("Choose whether to allow send_email.");

  await callGroups.last().getByRole("radio", { name: "Deny" }).check();
  await tab.getTextbox("Reason").fill("They have paid already.");
  await tab.getButton("Send decisions").click();
  await expect(tab.getRegion("Approval")).toBeHidden();
  expect((await task.claim()).claim.resume.approvals).toMatchObject([
    { ...createEmailCall("a@example.com"), mode: "allow_once" },
    { ...createEmailCall("b@example.com"), mode: "deny", reason: "They have paid already." },
  ]);
});

test("invisible and direction-changing characters are shown", async ({ tab, board }) => {
  const task = await board.createTask();
  await task.requestApproval(createEmailCall("safe\u202egpj.exe\u200b"));
  await tab.open(task.url);
  await expect(tab.getRegion("Arguments of call 1")).toContainText("safe\\u202egpj.exe\\u200b");
  await expect(tab.getRegion("Approval")).toContainText("invisible characters");
});
