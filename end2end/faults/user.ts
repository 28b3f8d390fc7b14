// The user side of the fault run's workload.
import type { Json } from "../support/board";
import { BACKEND_KEY } from "../support/server";
import { RetryingClient, type WriteResult } from "./client";
import type { FaultContext } from "./context";
import type { Random } from "./random";
import { computeSha256, type WriteIntent } from "./write-log";

const MAX_OPEN_TASKS = 12;

type WriteDetails = Omit<WriteIntent, "marker">;

/** A project member who creates tasks, responds to their requests, and comments on, cancels and reopens them. */
export class SimulatedUser {
  private readonly client: RetryingClient;

  constructor(
    private readonly context: FaultContext,
    private readonly actorId: string,
    private readonly random: Random,
  ) {
    this.client = new RetryingClient(context, BACKEND_KEY, random.fork("client"));
  }

  async runLoop(): Promise<void> {
    const { context } = this;
    while (context.phase === "working" || (context.phase === "draining" && context.taskCreators.size > 0)) {
      if (context.phase === "working" && context.taskCreators.size < MAX_OPEN_TASKS) await this.createTask();
      else await this.actOnTask(this.random.pick([...context.taskCreators.keys()]));
    }
  }

  async createTask(): Promise<void> {
    const { value } = this.random.nextBoolean(0.3)
      ? await this.writeWithFile({ kind: "task" }, "", "title")
      : await this.write({ kind: "task" }, "", (title) => ({ title }));
    this.context.taskCreators.set(value.id, this.actorId);
  }

  private async actOnTask(taskId: string): Promise<void> {
    const { context, random } = this;
    const task = await this.client.get(`${context.tasksPath}/${taskId}`);
    const isWorking = context.phase === "working";
    // A no-op cancel or reopen records no event to count, so only the task's creator sends them.
    const isCreator = context.taskCreators.get(taskId) === this.actorId;
    // Half of the tasks are never interrupted, so that an abandoned run's lease can expire before it is preempted.
    const mayInterrupt = isWorking && /[02468]$/.test(task.task_key);

    if (task.pending_question || task.pending_approval) {
      await this.respondToRequest(task);
      if (random.nextBoolean(0.15)) await this.respondToRequest(task);
    } else if (task.completed_at) {
      if (isCreator && isWorking && random.nextBoolean(0.25)) await this.reopenTask(taskId);
      else if (isCreator) context.taskCreators.delete(taskId);
    } else if (mayInterrupt && isCreator && random.nextBoolean(0.04)) {
      await this.writeAndEndRuns(taskId, () => this.write({ kind: "cancel", taskId }, "/cancel", () => ({})));
    } else if (mayInterrupt && random.nextBoolean(0.08)) {
      await this.writeAndEndRuns(taskId, () => this.postComment(taskId));
    } else if (isWorking && random.nextBoolean(0.02)) {
      await this.write({ kind: "note", taskId }, "/comments", (body) => ({ body, interrupt: false }));
    }
  }

  private respondToRequest({
    id: taskId,
    pending_question: question,
    pending_approval: approval,
  }: Json): Promise<WriteResult> {
    if (question) {
      return this.write({ kind: "answer", taskId, requestId: question.id }, "/answer", (freeform_text) => ({
        pending_question_id: question.id,
        freeform_text,
      }));
    }
    const { request_message_id, tools } = approval;
    const mode = this.random.pick(["allow_once", "deny"]);
    return this.write({ kind: "decision", taskId, requestId: request_message_id }, "/approval", (reason) => ({
      request_message_id,
      approvals: [{ tool_name: tools[0].tool_name, mode, reason }],
    }));
  }

  private postComment(taskId: string): Promise<WriteResult> {
    return this.random.nextBoolean(0.5)
      ? this.writeWithFile({ kind: "attachment", taskId }, "/comments", "body")
      : this.write({ kind: "comment", taskId }, "/comments", (body) => ({ body }));
  }

  private reopenTask(taskId: string): Promise<WriteResult> {
    return this.write({ kind: "reopen", taskId }, "/update", () => ({ status: "pending" }));
  }

  /** Calls `write` and, if it is acknowledged, marks as dead every run on the task that began before it was sent. */
  private async writeAndEndRuns(taskId: string, write: () => Promise<WriteResult>): Promise<void> {
    const runs = this.context.runs.listAliveRuns(taskId);
    if (!(await write()).errorCode) this.context.runs.markDead(...runs);
  }

  private writeWithFile(details: WriteDetails, action: string, textField: string): Promise<WriteResult> {
    const bytes = this.random.bytes(this.random.nextInteger(1, 50_000));
    return this.write({ ...details, sha256: computeSha256(bytes) }, action, (marker) => {
      const form = new FormData();
      form.set(textField, marker);
      form.set("attachments", new Blob([bytes]), `${marker}.bin`);
      return form;
    });
  }

  private write(details: WriteDetails, action: string, body: (marker: string) => object): Promise<WriteResult> {
    const marker = this.context.writeLog.createMarker();
    const path = details.taskId ? `${this.context.tasksPath}/${details.taskId}` : this.context.tasksPath;
    return this.client.write({ ...details, marker }, `${path}${action}?actor_id=${this.actorId}`, body(marker));
  }
}
