// API clients that create and drive projects, tasks and runs for the tests.
import { randomUUID } from "node:crypto";
import { BACKEND_KEY } from "./server";

// biome-ignore lint/suspicious/noExplicitAny: tests read responses untyped, as an external client would
export type Json = any;

export const SUMMARY = "Reconciled December and listed the four unmatched invoices.";

/** An HTTP client that authenticates with the bearer token `key`, and throws on a status other than 2xx. */
export class ApiClient {
  constructor(
    readonly origin: string,
    readonly key: string,
  ) {}

  async send(method: string, path: string, body?: Json): Promise<Json> {
    const response = await fetch(this.origin + path, {
      method,
      headers: { authorization: `Bearer ${this.key}` },
      body: body instanceof FormData || body instanceof Blob || body === undefined ? body : JSON.stringify(body),
    });
    if (!response.ok) throw new Error(`${method} ${path}: ${response.status} ${await response.text()}`);
    return response.status === 204 ? null : response.json();
  }

  get(path: string): Promise<Json> {
    return this.send("GET", path);
  }

  post(path: string, body: Json = {}): Promise<Json> {
    return this.send("POST", path, body);
  }
}

/** A claimed run, on which a test calls tools as the agent. */
export class Run {
  constructor(
    private readonly agent: ApiClient,
    readonly claim: Json,
  ) {}

  callTool(tool: string, args: Json = {}): Promise<Json> {
    return this.agent.post(`/agent/runs/${this.claim.run_id}/tools/${tool}`, args);
  }

  uploadFile(path: string, content: BlobPart): Promise<Json> {
    const url = `/agent/runs/${this.claim.run_id}/files?path=${encodeURIComponent(path)}`;
    return this.agent.send("PUT", url, new Blob([content]));
  }

  /** Uploads `files` and completes the task with them as artifacts. `handoff` overrides the tool's arguments. */
  async complete(files: Record<string, BlobPart> = { "artifacts/result.md": "# Result" }, handoff: Json = {}) {
    for (const [path, content] of Object.entries(files)) await this.uploadFile(path, content);
    const artifacts = Object.keys(files).map((path) => ({ path }));
    await this.callTool("update_project_task", { status: "completed", result_summary: SUMMARY, artifacts, ...handoff });
  }
}

export class Task {
  readonly path: string;
  readonly url: string;

  constructor(
    private readonly board: Board,
    readonly id: string,
    readonly key: string,
  ) {
    this.path = `${board.path}/board/items/${id}`;
    this.url = `${board.url}/tasks/${id}`;
  }

  get(suffix = ""): Promise<Json> {
    return this.board.backend.get(this.path + suffix);
  }

  post(action: string, body?: Json): Promise<Json> {
    return this.board.backend.post(`${this.path}/${action}`, body);
  }

  async claim(): Promise<Run> {
    const claim = await this.board.agent.post("/agent/claim", { task_key: this.key });
    if (!claim) throw new Error(`${this.key} has nothing to claim`);
    return new Run(this.board.agent, claim);
  }

  /** Claims the task and asks one question, with the id `q`. */
  async askQuestion(answer_kind: Json, text = "Which one?"): Promise<void> {
    await (await this.claim()).callTool("ask_user", { questions: [{ id: "q", text, answer_kind }] });
  }

  /** Claims the task and requests approval of the calls in `tools`. */
  async requestApproval(...tools: Json[]): Promise<Json> {
    return (await this.claim()).callTool("request_approval", { description: "Ready to send the reminder.", tools });
  }
}

/** A project with an owner and an agent, driven through the public API alone. */
export class Board {
  readonly path: string;
  readonly url: string;

  private constructor(
    readonly backend: ApiClient,
    readonly agent: ApiClient,
    readonly agentId: string,
    readonly ownerId: string,
    readonly id: string,
  ) {
    this.path = `/ai/actor-projects/${id}`;
    this.url = `${backend.origin}/projects/${id}`;
  }

  static async create(origin: string): Promise<Board> {
    const backend = new ApiClient(origin, BACKEND_KEY);
    const ownerId = await Board.createActor(backend, "Owner");
    const agent = await backend.post("/ai/agents", { name: "lead" });
    const { key } = await backend.post(`/ai/agents/${agent.id}/keys`);
    const project = await backend.post(`/ai/actor-projects?actor_id=${ownerId}`, {
      name: "Ledger",
      agent_id: agent.id,
    });
    return new Board(backend, new ApiClient(origin, key), agent.id, ownerId, project.id);
  }

  /** Returns a client for the same project that sends its requests to `origin`. */
  withOrigin(origin: string): Board {
    const [backend, agent] = [this.backend, this.agent].map(({ key }) => new ApiClient(origin, key));
    return new Board(backend, agent, this.agentId, this.ownerId, this.id);
  }

  private static async createActor(backend: ApiClient, display_name: string): Promise<string> {
    return (await backend.post("/ai/actors", { subject_type: "user", external_key: randomUUID(), display_name })).id;
  }

  /** Creates an actor, adds it to the project with `role`, and returns its id. */
  async addMember(name: string, role: string): Promise<string> {
    const actor_id = await Board.createActor(this.backend, name);
    await this.backend.post(`${this.path}/members`, { actor_id, role });
    return actor_id;
  }

  /** Creates a single-use sign-in ticket for `actor_id`. */
  async createTicket(actor_id = this.ownerId): Promise<{ ticket: string; url: string }> {
    return this.backend.post("/session/tickets", { actor_id });
  }

  async createTask(fields: Json = {}): Promise<Task> {
    const task = await this.backend.post(`${this.path}/board/items`, { title: "Reconcile December", ...fields });
    return this.wrapTask(task.id, task.task_key);
  }

  /** Returns a client for an existing task. */
  wrapTask(id: string, key: string): Task {
    return new Task(this, id, key);
  }
}
