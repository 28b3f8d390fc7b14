// The Playwright fixtures that the specs share, and helpers for file inputs and downloads.
import { type ChildProcess, spawn } from "node:child_process";
import { readFile } from "node:fs/promises";
import { test as base, type Locator } from "@playwright/test";
import { Board } from "./board";
import { MockModelServer } from "./mock-model";
import { Server, type ServerOptions } from "./server";
import { Tab } from "./tab";

export { expect } from "@playwright/test";

interface TestFixtures {
  board: Board;
  otherBoard: Board;
  /** A tab that is not signed in. The test fails on any unexpected console error or warning. */
  anonymousTab: Tab;
  /** The same tab as `anonymousTab`, signed in as the project's owner. */
  tab: Tab;
  /** Opens a tab in a new browser context, signed in as a new member `name`. Without `name`, it is anonymous. */
  openUserTab: (name?: string, role?: string) => Promise<{ tab: Tab; actorId: string }>;
  /** Starts a server that only this test uses. */
  startServer: (...command: (string | ServerOptions)[]) => Promise<Server>;
  /** Spawns `program` in the repository root with the agent's key in its environment, and kills it after the test. */
  spawnProcess: (program: string, ...args: string[]) => ChildProcess;
  mockModel: MockModelServer;
}

export const test = base.extend<TestFixtures, { push: boolean; server: Server }>({
  push: [true, { scope: "worker", option: true }],
  server: [
    async ({ push }, use) => {
      const server = await new Server(push ? ["serve"] : ["serve", "--no-push"]).start();
      await use(server);
      await server.remove();
    },
    { scope: "worker" },
  ],
  board: async ({ server }, use) => use(await Board.create(server.origin)),
  otherBoard: async ({ server }, use) => use(await Board.create(server.origin)),
  anonymousTab: async ({ page }, use) => {
    const tab = await Tab.create(page);
    await use(tab);
    tab.assertNoConsoleErrors();
  },
  tab: async ({ anonymousTab, board }, use) => {
    await anonymousTab.signIn(board);
    await use(anonymousTab);
  },
  openUserTab: async ({ browser, board }, use) => {
    const tabs: Tab[] = [];
    await use(async (name, role = "member") => {
      const tab = await Tab.create(await (await browser.newContext()).newPage());
      tabs.push(tab);
      const actorId = name ? await board.addMember(name, role) : "";
      if (name) await tab.signIn(board, actorId);
      return { tab, actorId };
    });
    for (const tab of tabs) {
      tab.assertNoConsoleErrors();
      await tab.page.context().close();
    }
  },
  spawnProcess: async ({ board }, use) => {
    const children: ChildProcess[] = [];
    await use((program, ...args) => {
      const env = { ...process.env, TASKWATCH_AGENT_KEY: board.agent.key };
      const child = spawn(program, args, { env, cwd: new URL("../..", import.meta.url) });
      children.push(child);
      return child;
    });
    for (const child of children) child.kill();
  },
  // biome-ignore lint/correctness/noEmptyPattern: Playwright reads a fixture's dependencies from this pattern
  mockModel: async ({}, use) => {
    const mockModel = await MockModelServer.start();
    await use(mockModel);
    mockModel.stop();
  },
  startServer: async ({ page }, use) => {
    const servers: Server[] = [];
    await use((...command) => {
      const server = new Server(
        command.filter((argument) => typeof argument === "string"),
        command.find((argument) => typeof argument !== "string"),
      );
      servers.push(server);
      return server.start();
    });
    await page.close();
    await Promise.all(servers.map((server) => server.remove()));
  },
});

/** Creates an in-memory file for `setInputFiles`. */
export function createTextFile(name: string, content: string | Buffer) {
  return { name, mimeType: "text/plain", buffer: Buffer.from(content) };
}

/** Runs `activate`, by default a click on `link`, and returns the name and content of the download that it starts. */
export async function downloadFile(
  link: Locator,
  activate = () => link.click(),
): Promise<{ name: string; text: string }> {
  const [file] = await Promise.all([link.page().waitForEvent("download"), activate()]);
  return { name: file.suggestedFilename(), text: await readFile(await file.path(), "utf8") };
}
