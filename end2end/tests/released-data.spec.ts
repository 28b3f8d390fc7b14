// Data stored by a release must open intact in every later one. CONTRIBUTING.md describes the archives.
import { execFileSync } from "node:child_process";
import { createHash } from "node:crypto";
import { once } from "node:events";
import { cpSync, globSync, mkdirSync, readFileSync } from "node:fs";
import { createServer } from "node:http";
import { join } from "node:path";
import { DatabaseSync } from "node:sqlite";
import { text } from "node:stream/consumers";
import type { TestInfo } from "@playwright/test";
import { Webhook } from "standardwebhooks";
import { ApiClient, Run } from "../support/board";
import { test as base, expect } from "../support/fixtures";
import { CompletionRequest } from "../support/mock-model";
import { BACKEND_KEY, BINARY, Server } from "../support/server";
import { createSharedStorage } from "../support/services";

const ARCHIVE = join(import.meta.dirname, "../released-data/format-1.tar.gz");
const readArchived = (name: string) => execFileSync("tar", ["-xzOf", ARCHIVE, name], { encoding: "utf8" });
const expected = JSON.parse(readArchived("./expected.json"));
const getTaskPath = (name: string) => `/ai/actor-projects/${expected.project}/board/items/${expected.tasks[name]}`;

/** The port in the stored URLs of the provider, the MCP server and the webhook. */
const STORED_PORT = 18471;

function extractArchive(info: TestInfo): string {
  const directory = info.outputPath("extracted");
  mkdirSync(directory, { recursive: true });
  execFileSync("tar", ["-xzf", ARCHIVE, "-C", directory]);
  return directory;
}

const test = base.extend<{
  method: string;
  upgraded: { backend: ApiClient; agent: ApiClient; readStoredBytes: () => Buffer };
}>({
  method: ["", { option: true }],
  upgraded: async ({ method }, use, info) => {
    const extracted = extractArchive(info);
    const env = { TASKWATCH_ADMIN_KEY: expected.adminKey, ...(method.includes("PostgreSQL") && createSharedStorage()) };
    const server = new Server(["serve"], { env });
    if (method === "in place") cpSync(join(extracted, "data"), server.dataDirectory, { recursive: true });
    else {
      const options = { env: { ...process.env, ...env }, stdio: "pipe" } as const;
      execFileSync(BINARY, ["restore", join(extracted, "backup"), "--data", server.dataDirectory], options);
    }
    const { origin } = await server.start();
    const readStoredBytes = () =>
      "TASKWATCH_DATABASE_URL" in env
        ? execFileSync("pg_dump", [String(env.TASKWATCH_DATABASE_URL)])
        : Buffer.concat(globSync(join(server.dataDirectory, "taskwatch.db*")).map((path) => readFileSync(path)));
    await use({
      backend: new ApiClient(origin, expected.adminKey),
      agent: new ApiClient(origin, expected.agent.key),
      readStoredBytes,
    });
    await server.remove();
  },
});

/** Serves the provider, the MCP server and the webhook on STORED_PORT, and records each request under its path. */
async function startMockServer() {
  const requests: Record<string, { headers: Record<string, string>; body: string }[]> = {};
  const server = createServer(async (request, response) => {
    const [path, body] = [request.url ?? "", await text(request)];
    requests[path] = [...(requests[path] ?? []), { headers: request.headers as Record<string, string>, body }];
    if (path !== "/v1/chat/completions") return void response.writeHead(path === "/hook" ? 204 : 404).end();
    new CompletionRequest(JSON.parse(body), response).finish([
      "abort_task",
      { reason: "The scripted model stops here." },
    ]);
  });
  await once(server.listen(STORED_PORT, "127.0.0.1"), "listening");
  return { requests, [Symbol.dispose]: () => server.close().closeAllConnections() };
}

// One worker runs them in order, because they share STORED_PORT.
test.describe.configure({ mode: "default" });

for (const method of ["in place", "restored to SQLite", "restored to PostgreSQL and S3"]) {
  test.describe(`format 1, ${method}`, () => {
    test.use({ method });

    test("every stored response is unchanged", async ({ upgraded: { backend } }) => {
      // Once the schedule is due, the server runs it at startup, which changes its next run and its history.
      const { next_run_at, ...schedule } = expected.replies[getTaskPath("schedule")].schedule;
      const isScheduleDue = Date.now() >= Date.parse(next_run_at);
      expect(await backend.get(getTaskPath("schedule"))).toMatchObject({ schedule });
      for (const [path, response] of Object.entries<Record<string, unknown>>(expected.replies)) {
        if (isScheduleDue && path.startsWith(getTaskPath("schedule"))) continue;
        // A later release may add fields. Each stored field, and each array's length, must be equal.
        expect(await backend.get(path), path).toMatchObject(response);
      }
    });

    test("every delivered and attached file downloads with its stored hash", async ({ upgraded: { backend } }) => {
      const { deliverables } = expected.replies[getTaskPath("delivered")];
      const files = {
        delivered: deliverables.flatMap((deliverable: { artifacts: unknown }) => deliverable.artifacts),
        cancelled: expected.replies[getTaskPath("cancelled")].metadata.attachments,
      };
      expect(files).toEqual({
        delivered: [expect.anything(), expect.anything()],
        cancelled: [expect.anything(), expect.anything()],
      });
      for (const [name, versions] of Object.entries(files)) {
        for (const { path, sha256 } of versions) {
          const url = `${backend.origin}${getTaskPath(name)}/filesystem/download?${new URLSearchParams({ path, sha256 })}`;
          const response = await fetch(url, { headers: { authorization: `Bearer ${backend.key}` } });
          expect(
            createHash("sha256")
              .update(await response.bytes())
              .digest("hex"),
            path,
          ).toBe(sha256);
        }
      }
    });

    test("the open question and approval resume under the stored agent key", async ({
      upgraded,
      anonymousTab: tab,
    }) => {
      const { backend, agent } = upgraded;
      const claimTask = async (task_key: string) => new Run(agent, await agent.post("/agent/claim", { task_key }));
      const openTask = (name: string) =>
        tab.open(`${backend.origin}/projects/${expected.project}/tasks/${expected.tasks[name]}`);
      const { ticket } = await backend.post("/session/tickets", { actor_id: expected.actor });
      const signIn = { data: { token: ticket }, headers: { origin: backend.origin } };
      await expect(await tab.page.request.post(`${backend.origin}/_taskwatch/redeem`, signIn)).toBeOK();

      await openTask("question");
      await tab.getTextbox("Which rate?").fill("1.5");
      await tab.getButton("Send answer").click();
      await expect(tab.getRegion("Question")).toBeHidden();
      const answered = await claimTask("TASK-3");
      expect(answered.claim.resume.answers).toMatchObject([{ question_id: "rate", value: { value: 1.5 } }]);
      await answered.complete();
      await tab.expectStatus("completed");

      await openTask("approval");
      await tab.page.getByRole("radio", { name: "Allow once" }).check();
      await tab.getButton("Send decision").click();
      await expect(tab.getRegion("Approval")).toBeHidden();
      const approved = await claimTask("TASK-4");
      const call = { tool_name: "Bash", mode: "allow_once", arguments: { command: "rm -r build" } };
      expect(approved.claim.resume.approvals).toMatchObject([call]);
      await approved.complete();
      await tab.expectStatus("completed");
      await tab.page.close();
    });

    test("the stored grant and knowledge base serve a new task", async ({ upgraded: { backend, agent } }) => {
      const { task_key } = await backend.post(`/ai/actor-projects/${expected.project}/board/items`, { title: "Mail" });
      const run = new Run(agent, await agent.post("/agent/claim", { task_key }));
      const result = await run.callTool("request_approval", {
        description: "Send?",
        tools: [{ tool_name: "send_mail" }],
      });
      expect(result.approvals).toMatchObject([{ tool_name: "send_mail", mode: "allow_always" }]);
      expect(JSON.stringify(await run.callTool("search_knowledge", { query: "refund" }))).toContain("within nine days");
    });

    test("no secret remains as plain text", ({ upgraded }) => {
      const stored = upgraded.readStoredBytes();
      expect(stored.includes("Reconcile December")).toBe(true);
      const secrets = [expected.providerKey, expected.mcpToken, expected.webhookSecret, `${STORED_PORT}/hook`];
      expect(secrets.filter((secret) => stored.includes(secret))).toEqual([]);
    });

    test("a model run uses the stored secrets", async ({ upgraded: { backend } }) => {
      using mock = await startMockServer();
      const tasksPath = `/ai/actor-projects/${expected.modelProject}/board/items`;
      const { id } = await backend.post(tasksPath, { title: "Look up refunds" });
      await expect.poll(() => backend.get(`${tasksPath}/${id}`)).toMatchObject({ status: "blocked" });
      expect(mock.requests["/v1/chat/completions"][0].headers.authorization).toBe(`Bearer ${expected.providerKey}`);
      expect(mock.requests["/mcp"][0].headers.authorization).toBe(`Bearer ${expected.mcpToken}`);
      await expect.poll(() => mock.requests["/hook"]).toBeDefined();
      const [{ body, headers }] = mock.requests["/hook"];
      expect(new Webhook(expected.webhookSecret).verify(body, headers)).toMatchObject({ data: { task: { id } } });
    });
  });
}

for (const database of ["SQLite", "PostgreSQL"]) {
  test(`each format 1 grant gets the executor that it was made for, on ${database}`, async ({ startServer }, info) => {
    const data = join(extractArchive(info), "data");
    {
      // The archive has a grant for the agent's own tool only, so this adds the other two kinds as format 1 stored them.
      using format1 = new DatabaseSync(join(data, "taskwatch.db"));
      format1.exec(`
        INSERT INTO requests SELECT 1, task_id, assignment_id, is_question, announced_at, closed_at, decided_by,
          replace(replace(body, 'send_mail', 'write_file'), '"runs_here":false', '"runs_here":true')
          FROM requests WHERE body LIKE '%send_mail%';
        INSERT INTO grants SELECT 1, project_id, thread_id, 'write_file', granted_by, created_at FROM grants;
        INSERT INTO grants SELECT 2, project_id, id, 'crm__send', 'Backend', 0 FROM threads WHERE project_id = ${expected.modelProject}`);
    }
    const env = {
      ...createSharedStorage(),
      ...(database === "SQLite" && { TASKWATCH_DATABASE_URL: `sqlite:${info.outputPath("moved.db")}` }),
    };
    const target = ["--to-database-url", env.TASKWATCH_DATABASE_URL, "--to-storage-url", env.TASKWATCH_STORAGE_URL];
    execFileSync(BINARY, ["move", "--data", data, ...target], { stdio: "pipe" });
    const backend = new ApiClient((await startServer("serve", { env })).origin, BACKEND_KEY);
    const listGrants = async (project: string) => (await backend.get(`/ai/actor-projects/${project}/grants`)).data;
    expect([...(await listGrants(expected.project)), ...(await listGrants(expected.modelProject))]).toMatchObject([
      { tool_name: "write_file", executor: "server" },
      { tool_name: "send_mail", executor: "agent" },
      { tool_name: "crm__send", executor: "mcp_server" },
    ]);
  });
}
