import type { Locator } from "@playwright/test";
import { ApiClient, Run } from "../support/board";
import { expect, test } from "../support/fixtures";
import type { Tab } from "../support/tab";

const clickButton = (scope: Locator, name: string) => scope.getByRole("button", { name, exact: true }).click();
const getSetupStep = (tab: Tab, title: string) =>
  tab.getRegion("Get started").getByRole("listitem").filter({ hasText: title });

test("a new install guides its owner to a connected agent and a first task", async ({
  anonymousTab: tab,
  startServer,
}) => {
  const { page } = tab;
  const server = await startServer("serve");
  await page.goto(server.createLoginLink());
  await expect(tab.getRegion("Get started")).toBeVisible();
  await tab.waitForHydration();
  // `serve` starts without the example.
  await expect(tab.getList("Projects").getByRole("link")).toHaveCount(0);

  await page.getByRole("link", { name: "Set an email and password" }).click();
  await tab.getTextbox("Email").fill("admin@example.com");
  await page.getByLabel("New password").fill("a long password");
  await tab.getButton("Save").click();
  await expect(page.getByText("Saved.")).toBeVisible();
  await page.getByRole("link", { name: "Needs you" }).click();
  await expect(getSetupStep(tab, "Secure your account").getByText("Done")).toBeVisible();

  await tab.getTextbox("Project name").fill("First project");
  await tab.getTextbox("Agent name").fill("first agent");
  await tab.getButton("Create project and agent").click();
  const key = await tab.getTextbox("Key").inputValue();
  await page.getByText("Your own program").click();
  await expect(tab.getTextbox("Command that checks the connection")).toHaveValue(
    `curl ${server.origin}/agent/tools -H 'Authorization: Bearer ${key}'`,
  );
  await expect(getSetupStep(tab, "Connect the agent")).toContainText("run one of the commands");
  const agent = new ApiClient(server.origin, key);
  await agent.get("/agent/tools");
  await expect(getSetupStep(tab, "Connect the agent").getByText("Done")).toBeVisible();

  await page.getByRole("link", { name: "New task" }).click();
  await tab.getTextbox("Title").fill("First task");
  await tab.getButton("Create task").click();
  await expect(tab.getRegion("Current state")).toContainText("Starting…");
  await new Run(agent, await agent.post("/agent/claim")).complete();
  await tab.expectStatus("completed");
  await page.getByRole("link", { name: "Needs you" }).click();
  await expect(page.getByText("Nothing needs you")).toBeVisible();
});

test("an administrator manages an agent, its rules and keys, and backend keys", async ({
  anonymousTab: tab,
  board,
  server,
}) => {
  const { page } = tab;
  await page.goto(`${server.createLoginLink()}?next=/settings`);
  await expect(tab.getRegion("Agents")).toBeVisible();
  await tab.waitForHydration();
  await tab.getTextbox("Key name").fill("Billing");
  await tab.getButton("Make key").click();
  const backend = new ApiClient(server.origin, await tab.getTextbox("Key").inputValue());
  await backend.get("/ai/agents");
  await tab.clickAndConfirm("Revoke Billing");
  await expect(tab.getList("Keys")).not.toContainText("Billing");
  await expect(backend.get("/ai/agents")).rejects.toThrow("401");

  await tab.getTextbox("Agent name").fill("mailer");
  await tab.getButton("Create agent").click();
  await tab.getTextbox("System prompt").fill("Be brief.");
  const rules = tab.getList("Rules").getByRole("listitem");
  for (const [pattern, action] of [
    ["^mail_", "Allow"],
    ["^mail_send(", "Deny"],
  ]) {
    await tab.getButton("Add a rule").click();
    await rules.last().getByLabel("Pattern").fill(pattern);
    await rules.last().getByRole("combobox").selectOption(action);
  }
  await tab.getButton("Save rules").click();
  tab.expectFailedRequests(/400/);
  await expect(page.getByRole("alert")).toContainText("`^mail_send(` is not a valid regular expression");
  await rules.last().getByLabel("Pattern").fill("^mail_send$");
  await clickButton(rules.last(), "Move up");
  for (const [name, expectedDecision] of [
    ["mail_send", "Denied, by rule 1."],
    ["mail_read", "Allowed, by rule 2."],
    ["pay", "Reviewed by a person: no rule matches."],
  ]) {
    await tab.getTextbox("Try a tool name against these rules").fill(name);
    await tab.getButton("Try").click();
    await expect(tab.getRegion("Approval rules")).toContainText(expectedDecision);
  }
  await tab.getButton("Add a rule").click();
  await rules.last().getByLabel("Pattern").fill("^Bash$");
  await rules.last().getByRole("combobox").selectOption("Deny");
  await rules.last().getByLabel("Only with these arguments").fill("^rm ");
  await tab.getButton("Save rules").click();
  await expect(page.getByRole("alert")).toContainText(/needs the form .?name = pattern/);
  await rules.last().getByLabel("Only with these arguments").fill("command = ^rm ");
  await tab.getTextbox("Try a tool name against these rules").fill("Bash");
  await page.getByLabel("With this command").fill("cd out && rm a");
  await tab.getButton("Try").click();
  await expect(tab.getRegion("Approval rules")).toContainText("Denied, by rule 3.");
  await tab.getButton("Save rules").click();
  await expect(tab.getRegion("Approval rules")).toContainText("Saved.");
  await clickButton(tab.getRegion("General"), "Save");
  await expect(tab.getRegion("General")).toContainText("Saved.");
  const agentPath = `/ai/agents/${page.url().split("/").pop()}`;
  expect(await board.backend.get(agentPath)).toMatchObject({
    system_prompt: "Be brief.",
    lease_seconds: null,
    tool_approval_rules: [
      { pattern: "^mail_send$", action: "deny" },
      { pattern: "^mail_", action: "allow" },
      { pattern: "^Bash$", arguments: { command: "^rm " }, action: "deny" },
    ],
  });

  await clickButton(tab.getRegion("Projects").getByRole("listitem").last(), "Allow");
  await expect(tab.getRegion("Projects")).toContainText("may use this agent");
  // The page may refetch the deleted agent before it navigates away.
  tab.expectFailedRequests(/404/);
  await tab.clickAndConfirm("Delete agent");
  await expect(page).toHaveURL(/\/settings$/);
  await expect(board.backend.get(agentPath)).rejects.toThrow("404");
});

test("an invite adds a new member, and the owner then changes their role and removes them", async ({
  tab,
  board,
  openUserTab,
  context,
}) => {
  await tab.open(`${board.url}/settings`);
  await tab.getRegion("Invites").getByRole("combobox").selectOption("Viewer");
  await tab.getButton("Make invite link").click();
  await context.grantPermissions(["clipboard-read"]);
  await tab.getButton("Copy").click();
  const link = await tab.page.evaluate(() => navigator.clipboard.readText());

  const name = '새 "멤버" 🎉';
  const { tab: inviteeTab } = await openUserTab();
  await inviteeTab.open(link);
  await expect(inviteeTab.page.getByRole("main")).toContainText(
    "Owner invites you to Ledger, with the role of viewer.",
  );
  await inviteeTab.getTextbox("Name").fill(name);
  await inviteeTab.getTextbox("Email").fill(`${board.id}@example.com`);
  await inviteeTab.page.getByLabel("Password").fill("a long password");
  await inviteeTab.getButton("Create account and join").click();
  await expect(inviteeTab.page.getByRole("heading", { level: 1 })).toHaveText("Ledger");
  await inviteeTab.waitForHydration();
  const { tab: secondInviteeTab } = await openUserTab();
  secondInviteeTab.expectFailedRequests(/404/);
  await secondInviteeTab.open(link);
  await expect(secondInviteeTab.page.getByRole("alert")).toContainText("already used");

  await tab.open(`${board.url}/settings`);
  const row = tab.getList("Members").getByRole("listitem").filter({ hasText: name });
  await row.getByRole("combobox").selectOption("Member");
  await clickButton(row, "Save");
  await expect(row).toContainText("Saved.");
  await expect(inviteeTab.page.getByRole("link", { name: "New task" })).toBeVisible();
  inviteeTab.expectFailedRequests(/404/);
  await tab.clickAndConfirm(`Remove ${name}`);
  await expect(inviteeTab.page.getByRole("alert")).toContainText("No such project.");
});

test("an owner manages lanes, grants, notifications and the project itself", async ({ tab, board }) => {
  const { page } = tab;
  const task = await board.createTask();
  const { request_message_id } = await task.requestApproval({ tool_name: "send_email" });
  await task.post("approval", { request_message_id, approvals: [{ tool_name: "send_email", mode: "allow_always" }] });
  await tab.open(`${board.url}/settings`);

  await tab.getRegion("General").getByLabel("Name").fill("Ledger 2027");
  await page.getByText("Add a lane").click();
  await tab.getTextbox("Lane name").fill("Audit");
  await page.getByRole("combobox", { name: "Purpose" }).selectOption("Review");
  await tab.getTextbox("Tags, separated by commas").fill(" audit, tax ,");
  await tab.getButton("Add lane").click();
  await expect(tab.getList("Threads")).toContainText("Audit review · lead · audit · tax");
  await tab.clickAndConfirm("Archive Audit");
  await expect(tab.getList("Threads").getByRole("listitem")).toHaveCount(1);

  await tab.clickAndConfirm("Revoke send_email");
  await expect(tab.getList("Grants")).not.toContainText("send_email");
  await page.getByRole("combobox", { name: "Notify me about" }).selectOption("Nothing");
  await clickButton(tab.getRegion("Your notifications"), "Save");
  await expect(tab.getRegion("Your notifications")).toContainText("Saved.");
  expect((await board.backend.get(`${board.path}/members`)).data).toMatchObject([{ notify: "none" }]);

  // The unsaved project name must have survived the refetches above.
  await clickButton(tab.getRegion("General"), "Save");
  await expect(tab.getList("Projects")).toHaveText("Ledger 2027");
  await tab.clickAndConfirm("Archive project");
  await expect(tab.getList("Projects")).toBeEmpty();
  await page.getByRole("link", { name: "All projects" }).click();
  await page.getByRole("link", { name: "Ledger 2027 Archived" }).click();
  await tab.clickAndConfirm("Unarchive project");
  await expect(tab.getList("Projects")).toHaveText("Ledger 2027");

  await page.getByRole("link", { name: "All projects" }).click();
  await tab.getTextbox("Project name").fill("Second");
  await tab.getButton("Create project").click();
  await tab.getTextbox("Title").fill("Nobody's task");
  await tab.getButton("Create task").click();
  await expect(tab.getRegion("Current state")).toContainText("This project has no agent.");
});

test("an agent's commands use the board's configured origin, whichever host served the page", async ({
  anonymousTab: tab,
  board,
  server,
}) => {
  const link = new URL(`${server.createLoginLink()}?next=/settings/agents/${board.agentId}`);
  link.hostname = "localhost";
  expect(link.origin).not.toBe(server.origin);
  await tab.page.goto(link.href);
  await expect(tab.getRegion("Keys")).toBeVisible();
  await tab.waitForHydration();
  await tab.getButton("Make key").click();
  const buildCheckCommand = (key: string) => `curl ${server.origin}/agent/tools -H 'Authorization: Bearer ${key}'`;
  const expected = [buildCheckCommand(await tab.getTextbox("Key").inputValue()), buildCheckCommand("YOUR_KEY")];
  const commands = await tab.page.getByLabel("Command that checks the connection").all();
  expect(await Promise.all(commands.map((command) => command.inputValue()))).toEqual(expected);
});
