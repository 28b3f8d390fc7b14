import type { RetryingClient } from "./client";
import type { FaultContext } from "./context";
import type { Random } from "./random";
import type { Run } from "./run-tracker";
import { computeSha256, type WriteIntent, type WriteKind } from "./write-log";

export const LANES = ["research", "writing"];
export const APPENDED_FILE_PATH = "/task/notes/log.txt";
export const JOURNAL_PATH = "/task/JOURNAL.md";
/** A size that requires a multipart upload to S3. */
const LARGE_FILE_BYTES = 6 * 1024 * 1024;

/** Sends an agent's writes through one run, which may be alive or dead. */
export class RunWriter {
  wasRejected = false;
  private readonly artifacts: { path: string }[] = [];

  constructor(
    private readonly context: FaultContext,
    private readonly client: RetryingClient,
    private readonly random: Random,
    private readonly run: Run,
  ) {}

  writeFile(): Promise<void> {
    const marker = this.context.writeLog.createMarker();
    const [path, content] = [`artifacts/${marker}.md`, `# Written as ${marker}`];
    this.artifacts.push({ path });
    return this.write({ kind: "file", marker, sha256: computeSha256(content) }, "tools/write_file", { path, content });
  }

  streamFile(): Promise<void> {
    const marker = this.context.writeLog.createMarker();
    const path = `artifacts/${marker}.bin`;
    const bytes = this.random.bytes(
      this.random.nextBoolean(0.005) ? LARGE_FILE_BYTES : this.random.nextInteger(1, 100_000),
    );
    this.artifacts.push({ path });
    return this.write(
      { kind: "stream", marker, sha256: computeSha256(bytes) },
      `files?path=${path}`,
      new Blob([bytes]),
    );
  }

  appendFile(): Promise<void> {
    return this.callTool("append", "append_file", (marker) => ({ path: APPENDED_FILE_PATH, content: `${marker}\n` }));
  }

  appendToJournal(): Promise<void> {
    return this.callTool("journal note", "append_file", (marker) => ({
      path: JOURNAL_PATH,
      content: `Noted ${marker}`,
    }));
  }

  postComment(): Promise<void> {
    return this.callTool("agent comment", "post_comment", (body) => ({ body }));
  }

  askQuestion(): Promise<void> {
    return this.callTool("question", "ask_user", (text) => ({
      questions: [{ id: "q", text, answer_kind: { kind: "free_text" } }],
    }));
  }

  requestApproval(): Promise<void> {
    return this.callTool("approval request", "request_approval", (description) => ({
      description,
      tools: [{ tool_name: "publish" }],
    }));
  }

  assignLanes(): Promise<void> {
    return this.callTool("assign", "assign_project_task", (instructions) => ({
      assignments: LANES.map((lane) => ({ capability_tags: [lane], instructions })),
      parallel: this.random.nextBoolean(0.8),
    }));
  }

  handOff(): Promise<void> {
    const buildHandoff = (marker: string) => ({
      result_summary: `Did all that was asked, as ${marker}.`,
      artifacts: this.artifacts,
    });
    return this.run.role === "coordinator"
      ? this.callTool("deliverable", "update_project_task", (marker) => ({
          status: "completed",
          ...buildHandoff(marker),
        }))
      : this.callTool("finish", "finish_assignment", buildHandoff);
  }

  private callTool(kind: WriteKind, tool: string, args: (marker: string) => object): Promise<void> {
    const marker = this.context.writeLog.createMarker();
    return this.write({ kind, marker }, `tools/${tool}`, args(marker));
  }

  private async write(intent: WriteIntent, route: string, body: object): Promise<void> {
    const { id, taskId, isDead } = this.run;
    const fullIntent = { ...intent, taskId, usesDeadRun: isDead };
    const { value, errorCode } = await this.client.write(fullIntent, `/agent/runs/${id}/${route}`, body);
    if (errorCode) this.wasRejected = true;
    if (errorCode || value.run) this.context.runs.markDead(this.run);
  }
}
