import { execFileSync } from "node:child_process";
import { existsSync, readFileSync } from "node:fs";
import { Board } from "../support/board";
import { expect, test } from "../support/fixtures";
import { BINARY, Server } from "../support/server";
import { createSharedStorage } from "../support/services";

function runTaskwatch(args: string[], env = {}) {
  return execFileSync(BINARY, args, { env: { ...process.env, ...env }, encoding: "utf8", stdio: "pipe" });
}

async function backUpSecrets(server: Server, directory: string) {
  const board = await Board.create(server.origin);
  await server.postAsAdmin("/ai/providers", { kind: "anthropic", api_key: "provider-secret" });
  await server.postAsAdmin(`/ai/agents/${board.agentId}/mcp-servers`, { name: "crm", url: "http://127.0.0.1:1/mcp" });
  await server.postAsAdmin("/webhooks", { url: "http://127.0.0.1:1/webhook-secret", events: ["task.question"] });
  return { board, output: runTaskwatch(["backup", directory, "--data", server.dataDirectory]) };
}

test("a backup contains neither the secrets nor their key, and restores them with the key", async ({
  startServer,
}, info) => {
  const [server, backup] = [await startServer("serve"), info.outputPath("backup")];
  const { board, output } = await backUpSecrets(server, backup);
  expect(output).toContain(`${server.dataDirectory}/secret.key`);
  const TASKWATCH_SECRET_KEY = readFileSync(`${server.dataDirectory}/secret.key`, "utf8").trim();
  const stored = readFileSync(`${backup}/taskwatch.db`);
  expect(
    ["provider-secret", "webhook-secret", TASKWATCH_SECRET_KEY].filter((secret) => stored.includes(secret)),
  ).toEqual([]);
  expect(existsSync(`${backup}/secret.key`)).toBe(false);

  const env = { ...createSharedStorage(), TASKWATCH_SECRET_KEY };
  expect(runTaskwatch(["restore", backup], env)).not.toContain("enter these again");
  await expect(startServer("serve", { env: { ...env, TASKWATCH_SECRET_KEY: "" } })).rejects.toThrow(
    "TASKWATCH_SECRET_KEY is not set",
  );
  const restored = board.withOrigin((await startServer("serve", { env })).origin);
  expect(JSON.stringify(await restored.backend.get("/ai/providers"))).toContain('"has_key":true');
});

test("a restore without the key shows which secrets to enter again", async ({
  startServer,
  anonymousTab: tab,
}, info) => {
  const { board } = await backUpSecrets(await startServer("serve"), info.outputPath("backup"));
  const restored = new Server();
  const output = runTaskwatch(["restore", info.outputPath("backup"), "--data", restored.dataDirectory]);
  expect(output).toMatch(/provider anthropic.*MCP server crm.*json webhook/s);
  await restored.start();
  try {
    await tab.page.goto(`${restored.createLoginLink()}?next=/settings/agents/${board.agentId}`);
    await expect(tab.getList("MCP servers")).toContainText("Remove it and add it again");
    await tab.open(`${restored.origin}/settings`);
    await expect(tab.getList("Webhooks")).toContainText("Remove it and add it again");
    await tab.page.getByText("Enter its key again").click();
    await tab.getTextbox("New API key").fill("another-secret");
    await tab.getList("Providers").getByRole("button", { name: "Save provider" }).click();
    await expect(tab.getList("Providers")).toContainText("key stored");
  } finally {
    await tab.page.close();
    await restored.remove();
  }
});

test("a server whose output is not a terminal prints no sign-in link", async ({ startServer }) => {
  const { output } = await startServer("serve");
  expect(output).toContain("taskwatch login-link");
  expect(output).not.toContain("tw_");
});

test("a short admin key is rejected on loopback too", async ({ startServer }) => {
  await expect(startServer("serve", { env: { TASKWATCH_ADMIN_KEY: "short" } })).rejects.toThrow(
    "at least 24 characters",
  );
});

test("a link's token is in no request's URL", async ({ anonymousTab: tab, board }) => {
  const urls: string[] = [];
  tab.page.on("request", (request) => urls.push(request.url().split("#")[0]));
  await tab.page.goto((await board.createTicket()).url);
  await expect(tab.getList("Projects")).toContainText("Ledger");
  expect([...urls, tab.page.url()].filter((url) => url.includes("tw_"))).toEqual([]);
  await tab.waitForHydration();
});

test("links and invites with the token in their path still open", async ({ anonymousTab: tab, board, otherBoard }) => {
  await tab.page.goto((await board.createTicket()).url.replace("link#", ""));
  await expect(tab.getList("Projects")).toContainText("Ledger");
  await tab.waitForHydration();
  const invite = await otherBoard.backend.post(`${otherBoard.path}/invites`, { role: "member" });
  await tab.open(invite.url.replace("link#", ""));
  await tab.getButton("Join as Owner").click();
  await expect(tab.page).toHaveURL(otherBoard.url);
  await tab.waitForHydration();
});

test("the administrator sees a warning when links use another origin", async ({ anonymousTab: tab, startServer }) => {
  const server = await startServer("serve");
  const otherOrigin = server.origin.replace("127.0.0.1", "localhost");
  await tab.page.goto(`${server.createLoginLink().replace(server.origin, otherOrigin)}?next=/settings`);
  await expect(tab.page.getByRole("note")).toContainText(`--public-url ${otherOrigin}`);
});
