// A settings form shows "Saved." only for what the server has stored, and overwrites nothing without confirmation.
import { Board } from "../support/board";
import { test as base, createTextFile, expect } from "../support/fixtures";
import type { Server } from "../support/server";

/** Overrides `tab` with the administrator's, opened on the settings page of the project's agent. */
const test = base.extend<{ dedicatedServer: Server }>({
  dedicatedServer: async ({ startServer }, use) => use(await startServer("serve")),
  board: async ({ dedicatedServer }, use) => use(await Board.create(dedicatedServer.origin)),
  tab: async ({ anonymousTab: tab, dedicatedServer, board }, use) => {
    await dedicatedServer.postAsAdmin("/ai/providers", { kind: "openai_compatible", base_url: "http://127.0.0.1:1" });
    await tab.page.goto(`${dedicatedServer.createLoginLink()}?next=/settings/agents/${board.agentId}`);
    await expect(tab.getButton("Save rules")).toBeVisible();
    await tab.waitForHydration();
    await use(tab);
  },
});

test("moving or removing a rule is shown as not saved", async ({ tab }) => {
  const { page } = tab;
  for (const action of ["Allow", "Deny"]) {
    await tab.getButton("Add a rule").click();
    await tab.getTextbox("Pattern").last().fill("send");
    await page.getByRole("combobox", { name: "Action" }).last().selectOption(action);
  }
  await tab.getButton("Save rules").click();
  await expect(page.getByText("Saved.", { exact: true })).toBeVisible();

  await tab.getButton("Move up").last().click();
  await expect(page.getByText("Saved.", { exact: true })).toBeHidden();
  await tab.getTextbox("Try a tool name against these rules").fill("send");
  await tab.getButton("Try").click();
  await expect(page.getByText("Denied, by rule 1. These rules are not saved yet.")).toBeVisible();

  await tab.getButton("Save rules").click();
  await expect(page.getByText("Saved.", { exact: true })).toBeVisible();
  await tab.getButton("Remove rule").first().click();
  await expect(page.getByText("Saved.", { exact: true })).toBeHidden();
});

test("a model name without a provider is rejected", async ({ tab }) => {
  await tab.page.getByLabel("Model name").fill("small");
  await tab.getButton("Save model").click();
  await expect(tab.page.getByRole("alert")).toHaveText("Provider is required with a model name.");
});

test("adding a provider does not replace one of the same name", async ({ tab, board }) => {
  const form = tab.page.locator("details", { hasText: "Add a provider" });
  await form.getByText("Add a provider").click();
  await form.getByRole("combobox").selectOption("openai_compatible");
  await form.getByLabel("Base URL").fill("http://127.0.0.1:2");
  tab.expectFailedRequests(/400/);
  await form.getByRole("button").click();
  await expect(form.getByRole("alert")).toContainText("`local` is taken");
  expect(JSON.stringify(await board.backend.get("/ai/providers"))).toContain("127.0.0.1:1/");
});

test("adding an MCP server does not replace one of the same name", async ({ tab, board, dedicatedServer }) => {
  await dedicatedServer.postAsAdmin(`/ai/agents/${board.agentId}/mcp-servers`, {
    name: "crm",
    url: "http://127.0.0.1:1",
  });
  await tab.page.getByText("Add a server").click();
  await tab.getTextbox("Server name").fill("CRM");
  await tab.getTextbox("Streamable HTTP URL").fill("http://127.0.0.1:2");
  tab.expectFailedRequests(/400/);
  await tab.getButton("Save server").click();
  await expect(tab.page.getByRole("alert")).toContainText("`crm` is taken");
});

test("clearing the account's email is rejected", async ({ tab, dedicatedServer }) => {
  await dedicatedServer.postAsAdmin("/_taskwatch/change-settings", {
    change: { account: { email: "admin@example.com" } },
  });
  await tab.open(`${dedicatedServer.origin}/account`);
  await tab.getTextbox("Email").fill("");
  tab.expectFailedRequests(/400/);
  await tab.getButton("Save").click();
  await expect(tab.page.getByRole("alert")).toContainText("Email must look like");
});

test("a saved provider stays chosen when another is removed", async ({ tab, board, dedicatedServer }) => {
  for (const name of ["a", "z"])
    await dedicatedServer.postAsAdmin("/ai/providers", {
      kind: "openai_compatible",
      name,
      base_url: "http://127.0.0.1:1",
    });
  await tab.open(tab.page.url());
  const provider = tab.page.getByRole("combobox", { name: "Provider" });
  await provider.selectOption("z");
  await tab.page.getByLabel("Model name").fill("small");
  await tab.getButton("Save model").click();
  await expect(tab.page.getByText("Saved.", { exact: true })).toBeVisible();
  await tab.clickAndConfirm("Remove a");
  await expect(provider.getByRole("option")).toHaveCount(3);
  await expect(provider).toHaveValue("z");
  await tab.page.getByLabel("Model name").fill("large");
  await tab.getButton("Save model").click();
  await expect.poll(async () => (await board.backend.get(`/ai/agents/${board.agentId}`)).model).toBe("z/large");
});

test("saving rules does not erase another administrator's deny rule", async ({ tab, board }) => {
  await tab.getButton("Add a rule").click();
  await tab.getTextbox("Pattern").fill("^read_");
  const tool_approval_rules = [{ pattern: "^send_", action: "deny" }];
  await board.backend.send("PATCH", `/ai/agents/${board.agentId}`, { tool_approval_rules });
  tab.expectFailedRequests(/409/);
  await tab.getButton("Save rules").click();
  await expect(tab.page.getByRole("alert")).toContainText("^send_");
  expect(await board.backend.get(`/ai/agents/${board.agentId}`)).toMatchObject({ tool_approval_rules });
});

test("a revised document replaces the old one or is added beside it, as chosen", async ({ tab }) => {
  await tab.getTextbox("Knowledge base name").fill("Handbook");
  await tab.getButton("Create knowledge base").click();
  tab.expectFailedRequests(/409/);
  const documents = tab.getList("Documents").getByRole("listitem");
  for (const [content, choice, sizes] of [
    ["1", "", ["1 B"]],
    ["22", "Replace it", ["2 B"]],
    ["333", "Keep both", ["2 B", "3 B"]],
  ] as const) {
    await tab.page.getByLabel("Attach files").setInputFiles(createTextFile("policy.md", content));
    await tab.getButton("Add documents").click();
    if (choice) await tab.getButton(choice).click();
    await expect(documents).toHaveText(sizes.map((size) => new RegExp(size)));
    await expect(tab.getButton("Add documents")).not.toHaveAttribute("aria-busy");
  }
});

test("two Slack webhooks are distinguishable", async ({ tab, dedicatedServer }) => {
  for (const suffix of ["aaaa", "bbbb"])
    await dedicatedServer.postAsAdmin("/webhooks", {
      url: `http://127.0.0.1:1/services/T0/B0/secret${suffix}`,
      format: "slack",
    });
  await tab.open(`${dedicatedServer.origin}/settings`);
  await expect(tab.getList("Webhooks").getByRole("link")).toHaveText([/…aaaa$/, /…bbbb$/]);
});

test("signing out without a password warns first", async ({ tab }) => {
  await tab.getButton("Sign out").click();
  await expect(tab.getRegion("Notice")).toContainText("You have no password");
  await tab.getButton("Sign out anyway").click();
  await expect(tab.page).toHaveURL(/\/sign-in$/);
  await tab.waitForHydration();
});

test("a reset link asks before switching accounts, and then for a new password", async ({
  tab,
  board,
  dedicatedServer,
}) => {
  const { origin } = dedicatedServer;
  const invite = await board.backend.post(`${board.path}/invites`, { role: "member" });
  const account = { name: "Member", email: "member@example.com", password: "the old password" };
  const post = (name: string, body: object) =>
    fetch(`${origin}/_taskwatch/${name}`, { method: "POST", headers: { origin }, body: JSON.stringify(body) });
  expect((await post("accept-invite", { token: invite.url.split("#")[1], account })).status).toBe(200);

  tab.expectFailedRequests(/409/);
  await tab.page.goto(dedicatedServer.createLoginLink("--email", account.email));
  await expect(tab.page.getByRole("alert")).toHaveText(
    "This link is for Member, and you are signed in as Administrator.",
  );
  await tab.getButton("Switch accounts").click();
  await expect(tab.getRegion("Choose a new password")).toBeVisible();
  await tab.waitForHydration();
  await tab.page.getByLabel("New password", { exact: true }).and(tab.page.locator("input")).fill("the new password");
  await tab.getButton("Save").click();
  await expect(tab.page.getByText("Saved.", { exact: true })).toBeVisible();
  expect((await post("sign-in", { email: account.email, password: "the new password" })).status).toBe(200);
});
