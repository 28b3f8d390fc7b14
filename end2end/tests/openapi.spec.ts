// Schemathesis must find no server error, and no response that differs from /openapi.json.
import { execFile } from "node:child_process";
import { writeFileSync } from "node:fs";
import { Board } from "../support/board";
import { expect, test } from "../support/fixtures";
import type { Server } from "../support/server";

/** The number of examples per operation. Set `FUZZ_EXAMPLES` for a longer run. */
const MAX_EXAMPLES = Number(process.env.FUZZ_EXAMPLES ?? 8);
const CHECKS = "not_a_server_error,status_code_conformance,content_type_conformance,response_schema_conformance";
/** Operations that are fuzzed last, because most other requests would be rejected after them. */
const DESTRUCTIVE_OPERATIONS = "^DELETE|/(cancel|archive|release|members)$|project_id\\}/update";
const ADMIN_PATHS = "webhooks|providers|mcp-servers|backend-keys";

test.setTimeout(MAX_EXAMPLES * 30_000);

async function runSchemathesis(
  server: Server,
  parameters: Record<string, string>,
  headers: string[],
  ...filters: string[]
) {
  const configPath = test.info().outputPath("schemathesis.toml");
  const lines = Object.entries(parameters).map(([name, value]) => `"${name}" = "${value}"`);
  writeFileSync(configPath, ["[parameters]", ...lines].join("\n"));
  const args = [
    ...["--config-file", configPath, "run", `${server.origin}/openapi.json`, "--checks", CHECKS, "--no-color"],
    ...["--max-examples", String(MAX_EXAMPLES), "--seed", "1", "--generation-database", "none"],
    ...["--phases", process.env.FUZZ_EXAMPLES ? "coverage,fuzzing" : "fuzzing", "--suppress-health-check", "all"],
    ...headers.flatMap((header) => ["--header", header]),
    ...filters,
  ];
  const [failure, report] = await new Promise<[Error | null, string]>((resolve) =>
    execFile("schemathesis", args, { cwd: test.info().outputDir }, (error, stdout) => resolve([error, stdout])),
  );
  expect(failure && report + failure.message).toBeNull();
  const caseCount = Number(report.match(/(\d+) generated/)?.[1]);
  expect(caseCount).toBeGreaterThan(MAX_EXAMPLES);
  if (process.env.FUZZ_EXAMPLES) console.log(`${caseCount} cases for ${filters.join(" ")}`);
}

test("the backend API agrees with its OpenAPI document", async ({ startServer }) => {
  const server = await startServer("serve");
  const board = await Board.create(server.origin);
  const task = await board.createTask();
  await (await task.claim()).complete();
  const chat = await board.backend.post(`${board.path}/threads`, { title: "Chat", thread_purpose: "conversation" });
  const parameters = {
    "path.project_id": board.id,
    "path.task_id": task.id,
    "path.agent_id": board.agentId,
    "path.thread_id": chat.id,
    "path.comment_id": (await task.post(`comments?actor_id=${board.ownerId}`, { body: "Hello" })).id,
    "path.base_id": (await board.backend.post("/ai/knowledge-bases", { name: "Handbook" })).id,
    "query.actor_id": board.ownerId,
  };
  const authHeaders = [`Authorization: Bearer ${board.backend.key}`];
  await runSchemathesis(
    server,
    parameters,
    authHeaders,
    "--exclude-name-regex",
    `${DESTRUCTIVE_OPERATIONS}|${ADMIN_PATHS}| /agent/`,
  );
  await runSchemathesis(server, parameters, authHeaders, "--include-name-regex", DESTRUCTIVE_OPERATIONS);
});

test("the agent protocol agrees with its OpenAPI document", async ({ startServer }) => {
  const server = await startServer("serve");
  const board = await Board.create(server.origin);
  const { run_id } = (await (await board.createTask()).claim()).claim;
  await board.createTask();
  const parameters = { "path.run_id": run_id, "path.name": "heartbeat" };
  // A long-polling claim blocks for its `wait_seconds`, so the request timeout must be longer.
  const options = [
    "--include-path-regex",
    "^/agent/",
    "--request-timeout",
    "30",
    "--exclude-path",
    "/agent/runs/{run_id}/release",
  ];
  await runSchemathesis(server, parameters, [`Authorization: Bearer ${board.agent.key}`], ...options);
});

// These routes store URLs. The board has no tasks, so nothing is ever sent to one.
test("the administrator's routes agree with their OpenAPI document", async ({ startServer }) => {
  const server = await startServer("serve");
  const { agentId } = await Board.create(server.origin);
  const unreachableUrl = "http://127.0.0.1:1/nowhere";
  const parameters = { "path.agent_id": agentId, "body.url": unreachableUrl, "body.base_url": unreachableUrl };
  const sessionHeaders = [`Cookie: ${await server.createAdminCookie()}`, `Origin: ${server.origin}`];
  await runSchemathesis(
    server,
    parameters,
    sessionHeaders,
    "--include-path-regex",
    ADMIN_PATHS,
    "--generation-with-security-parameters",
    "false",
  );
});
