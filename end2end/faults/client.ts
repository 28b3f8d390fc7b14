// The HTTP client of the fault run.
import { setTimeout as sleep } from "node:timers/promises";
import type { Json } from "../support/board";
import type { FaultContext } from "./context";
import type { Random } from "./random";
import type { WriteIntent } from "./write-log";

const REQUEST_TIMEOUT_MS = 60_000;
const RETRY_DELAY_MS = 25;
/** The 409 error codes that a correct client can receive. Any other error fails the run. */
const EXPECTED_ERROR_CODES = [
  ...["already_decided", "stale_request", "task_closed"],
  ...["preempted", "lease_expired", "run_suspended", "run_ended", "cancelled"],
];

type Body = object | FormData | Blob;

interface RawResponse {
  status: number;
  bytes: Buffer;
  retryCount: number;
}

export interface WriteResult {
  value?: Json;
  errorCode?: string;
  retryCount: number;
}

/** An HTTP client that sends each attempt to a random server, and retries after a connection error or a 503. */
export class RetryingClient {
  constructor(
    private readonly context: FaultContext,
    private readonly key: string,
    private readonly random: Random,
  ) {}

  async download(path: string): Promise<Buffer> {
    const { status, bytes } = await this.fetchWithRetry("GET", path);
    if (status !== 200) throw new Error(`GET ${path}: ${status} ${bytes}`);
    return bytes;
  }

  async get(path: string): Promise<Json> {
    return JSON.parse(String(await this.download(path)));
  }

  /** Sends the write that `intent` describes, and records its outcome in the write log. */
  async write(intent: WriteIntent, path: string, body: Body): Promise<WriteResult> {
    const result = await this.send(intent.marker, path, body);
    const taskId = intent.taskId ?? result.value?.id;
    this.context.writeLog.record({ ...intent, taskId, errorCode: result.errorCode, retryCount: result.retryCount });
    return result;
  }

  /** Sends `body` with `idempotencyKey`, by PUT if it is a `Blob` and otherwise by POST. */
  async send(idempotencyKey: string, path: string, body: Body): Promise<WriteResult> {
    const sendRequest = () => this.fetchWithRetry(body instanceof Blob ? "PUT" : "POST", path, body, idempotencyKey);
    const firstResponse = await sendRequest();
    // Few kills occur between a commit and its response, so the client also discards some responses and retries.
    const isDropped = firstResponse.status === 200 && this.random.nextBoolean(0.03);
    const { status, bytes } = isDropped ? await sendRequest() : firstResponse;
    const { retryCount } = firstResponse;
    if (status === 204) return { retryCount };
    if (status === 200) return { value: JSON.parse(String(bytes)), retryCount };
    const errorCode = status === 409 && JSON.parse(String(bytes)).code;
    if (EXPECTED_ERROR_CODES.includes(errorCode)) return { errorCode, retryCount };
    throw new Error(`${path} with the key ${idempotencyKey}: ${status} ${bytes}`);
  }

  private async fetchWithRetry(
    method: string,
    path: string,
    content?: Body,
    idempotencyKey?: string,
  ): Promise<RawResponse> {
    const headers = {
      authorization: `Bearer ${this.key}`,
      ...(idempotencyKey && { "idempotency-key": idempotencyKey }),
    };
    const body = content instanceof FormData || content instanceof Blob ? content : JSON.stringify(content);
    const signal = AbortSignal.timeout(REQUEST_TIMEOUT_MS);
    let cause: unknown;
    for (let retryCount = 0; !signal.aborted; retryCount++) {
      this.context.abortController.signal.throwIfAborted();
      try {
        const { origin } = this.random.pick(this.context.deployment.servers);
        const response = await fetch(origin + path, { method, headers, body, signal });
        const bytes = Buffer.from(await response.arrayBuffer());
        if (response.status !== 503) return { status: response.status, bytes, retryCount };
        cause = String(bytes);
      } catch (error) {
        cause = error;
      }
      await sleep(RETRY_DELAY_MS);
    }
    throw new Error(`${method} ${path} got only connection errors or 503s for ${REQUEST_TIMEOUT_MS} ms`, { cause });
  }
}
