import { request } from "node:http";
import * as currentSdk from "@modelcontextprotocol/client";
import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StreamableHTTPClientTransport } from "@modelcontextprotocol/sdk/client/streamableHttp.js";
import { type ApiClient, type Json, SUMMARY } from "../support/board";
import { expect, test } from "../support/fixtures";

const CLIENT_INFO = { name: "test", version: "1" };

async function connectClient(revision: string, { origin, key }: ApiClient) {
  const url = new URL(`${origin}/mcp`);
  const options = { requestInit: { headers: { authorization: `Bearer ${key}` } } };
  const isCurrent = revision === "2026-07-28";
  const client: Json = isCurrent
    ? new currentSdk.Client(CLIENT_INFO, { versionNegotiation: { mode: { pin: revision } } })
    : new Client(CLIENT_INFO);
  const transport = new (isCurrent ? currentSdk.StreamableHTTPClientTransport : StreamableHTTPClientTransport)(
    url,
    options,
  );
  await client.connect(transport);
  expect([transport.protocolVersion, transport.sessionId]).toEqual([revision, undefined]);
  const callTool = async (name: string, input: Json = {}) => {
    const result = await client.callTool({ name, arguments: input });
    expect(JSON.parse(result.content[0].text)).toEqual(result.structuredContent);
    return result.isError ? { error: result.structuredContent } : result.structuredContent;
  };
  return { client, call: callTool };
}

for (const revision of ["2026-07-28", "2025-11-25"]) {
  test(`the official SDK takes a task from claim to completion on revision ${revision}`, async ({ board }) => {
    const { client, call: callTool } = await connectClient(revision, board.agent);
    const mcpToolNames = (await client.listTools()).tools.map((tool: Json) => tool.name);
    const httpToolNames = (await board.agent.get("/agent/tools")).tools.map((tool: Json) => tool.name);
    expect(mcpToolNames).toEqual(["claim_task", ...httpToolNames, "get_file_url"]);
    expect(await callTool("claim_task", { wait_seconds: 0 })).toMatchObject({ run_id: null });

    const pendingClaim = callTool("claim_task", { wait_seconds: 25 });
    const task = await board.createTask();
    let { run_id, guidance } = await pendingClaim;
    expect(guidance).toContain("You are the coordinator");
    const questions = [{ id: "q", text: "Euros?", answer_kind: { kind: "yes_no" } }];
    expect(await callTool("ask_user", { run_id, questions })).toMatchObject({ run: "suspended" });
    await task.post("answer", { freeform_text: "Yes" });
    let claim = await callTool("claim_task");
    expect(claim.resume).toEqual({ freeform_text: "Yes" });

    await callTool("request_approval", {
      run_id: claim.run_id,
      description: "Send it",
      tools: [{ tool_name: "send" }],
    });
    const { request_message_id } = (await task.get()).pending_approval;
    await task.post("approval", { request_message_id, approvals: [{ tool_name: "send", mode: "allow_once" }] });
    claim = await callTool("claim_task");
    expect(claim.resume.approvals).toMatchObject([{ mode: "allow_once" }]);

    await task.post("comments", { body: "Add a chart." });
    expect((await callTool("heartbeat", { run_id: claim.run_id })).error.message).toContain(
      "Stop using it, and claim again",
    );
    ({ run_id } = await callTool("claim_task"));

    const handoff = { run_id, status: "completed", result_summary: SUMMARY, artifacts: [{ path: "chart.png" }] };
    expect((await callTool("update_project_task", { ...handoff, result_summary: "Done" })).error.details).toHaveLength(
      2,
    );
    const bytes = new Uint8Array([137, 80, 0, 255]);
    const { url } = await callTool("get_file_url", { run_id, path: "chart.png" });
    expect((await fetch(url, { method: "PUT", body: bytes })).status).toBe(200);
    expect(new Uint8Array(await (await fetch(url)).arrayBuffer())).toEqual(bytes);

    const idempotentHandoff = { ...handoff, idempotency_key: "finish" };
    expect(await callTool("update_project_task", idempotentHandoff)).toEqual({
      run: "ended",
      task_status: "completed",
    });
    expect(await callTool("update_project_task", idempotentHandoff)).toEqual({
      run: "ended",
      task_status: "completed",
    });
    expect((await task.get()).deliverables).toMatchObject([{ artifacts: [{ size_bytes: 4 }] }]);
    expect((await fetch(url)).status).toBe(409);
    expect((await callTool("heartbeat")).error.message).toContain("run_id is required");
    await client.close();
  });
}

test("older revisions are served, and other keys, hosts and origins are rejected", async ({ board }) => {
  const initialize = (protocolVersion: string, extraHeaders: Json = {}) =>
    new Promise<Json>((resolve, reject) => {
      const headers = {
        authorization: `Bearer ${board.agent.key}`,
        "content-type": "application/json",
        accept: "application/json, text/event-stream",
        ...extraHeaders,
      };
      const params = { protocolVersion, capabilities: {}, clientInfo: CLIENT_INFO };
      request(`${board.agent.origin}/mcp`, { method: "POST", headers }, async (response) => {
        const body = (await response.toArray()).join("");
        resolve(response.statusCode === 200 ? JSON.parse(body).result.protocolVersion : response.statusCode);
      })
        .on("error", reject)
        .end(JSON.stringify({ jsonrpc: "2.0", id: 1, method: "initialize", params }));
    });
  for (const revision of ["2024-11-05", "2025-03-26", "2025-06-18"]) expect(await initialize(revision)).toBe(revision);
  expect(await initialize("2025-06-18", { authorization: "Bearer wrong" })).toBe(401);
  expect(await initialize("2025-06-18", { authorization: `Bearer ${board.backend.key}` })).toBe(403);
  expect(await initialize("2025-06-18", { host: "elsewhere.example" })).toBe(403);
  expect(await initialize("2025-06-18", { origin: "http://elsewhere.example" })).toBe(403);
});

test("a file link stops working when the key that created it is revoked", async ({ board }) => {
  const { client, call: callTool } = await connectClient("2025-11-25", board.agent);
  await board.createTask();
  const { url } = await callTool("get_file_url", { run_id: (await callTool("claim_task")).run_id, path: "TASK.md" });
  expect(await (await fetch(url)).text()).toContain("Reconcile December");
  await client.close();
  const keysPath = `/ai/agents/${board.agentId}/keys`;
  await board.backend.send("DELETE", `${keysPath}/${(await board.backend.get(keysPath)).data[0].id}`);
  expect((await fetch(url)).status).toBe(401);
});
