// A command-line agent for `taskwatch worker`. It works past its lease, asks, is preempted, and delivers a binary file.

import { spawn } from "node:child_process";
import { mkdirSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { resolve } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { gzipSync } from "node:zlib";
import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StreamableHTTPClientTransport } from "@modelcontextprotocol/sdk/client/streamableHttp.js";

const { url, headers } = JSON.parse(readFileSync(process.argv[2], "utf8")).mcpServers.taskwatch;
const claim = JSON.parse(readFileSync(process.env.TASKWATCH_CLAIM_FILE ?? "", "utf8"));
const client = new Client({ name: "agent", version: "1" });
await client.connect(new StreamableHTTPClientTransport(new URL(url), { requestInit: { headers } }));
const callTool = (name: string, input: Record<string, unknown>) => client.callTool({ name, arguments: input });

if (claim.reason === "created") {
  writeFileSync(".cache", "kept");
  await sleep(Date.parse(claim.lease_expires_at) - Date.now() + 1500);
  await callTool("ask_user", { questions: [{ id: "q", text: "Compress it?", answer_kind: { kind: "yes_no" } }] });
} else if (claim.reason === "answer") {
  const child = spawn(process.execPath, ["-e", "setInterval(() => {}, 1000)"]);
  await callTool("heartbeat", { progress: `${process.pid} ${child.pid}` });
  await sleep(3_600_000);
} else {
  mkdirSync("artifacts");
  writeFileSync("artifacts/data.gz", gzipSync(readFileSync(`uploads/${readdirSync("uploads")[0]}`)));
  await callTool("write_file", { path: "note.txt", content: "from the board" });
  const observed = {
    prompt: readFileSync(0, "utf8"),
    key: process.env.TASKWATCH_AGENT_KEY,
    scratch: readFileSync(".cache", "utf8"),
    note: readFileSync("note.txt", "utf8"),
  };
  writeFileSync("seen.json", JSON.stringify(observed));
  const artifacts = [{ path: resolve("artifacts/data.gz") }];
  await callTool("update_project_task", {
    status: "completed",
    result_summary: "Compressed the attachment with gzip.",
    artifacts,
  });
}
await client.close();
