// A mock LLM provider whose responses the tests script.
import { randomUUID } from "node:crypto";
import { on, once } from "node:events";
import { createServer, type Server, type ServerResponse } from "node:http";
import type { AddressInfo } from "node:net";
import { json } from "node:stream/consumers";
import type { Json } from "./board";

/** A pending Chat Completions request, to which the test streams the response. */
export class CompletionRequest {
  constructor(
    readonly body: Json,
    private readonly response: ServerResponse,
  ) {}

  /** The content of each `tool` message in the request. */
  get toolResults(): string[] {
    return this.body.messages
      .filter((message: Json) => message.role === "tool")
      .map((message: Json) => message.content);
  }

  private sendChunk(delta: Json, finish_reason: string | null = null, usage: Json = null): void {
    if (!this.response.headersSent) this.response.writeHead(200, { "content-type": "text/event-stream" });
    this.response.write(`data: ${JSON.stringify({ choices: [{ index: 0, delta, finish_reason }], usage })}\n\n`);
  }

  /** Streams `content` as one text delta, and leaves the response open. */
  streamText(content: string): this {
    this.sendChunk({ content });
    return this;
  }

  /** Streams `toolCalls`, each a name and its arguments, and ends the response. */
  finish(...toolCalls: [string, Json][]): void {
    for (const [index, [name, input]] of toolCalls.entries()) {
      this.sendChunk({
        tool_calls: [
          { index, id: randomUUID(), type: "function", function: { name, arguments: JSON.stringify(input) } },
        ],
      });
    }
    this.sendChunk({}, toolCalls.length ? "tool_calls" : "stop", {
      prompt_tokens: 1000,
      completion_tokens: 234,
      total_tokens: 1234,
    });
    this.response.end("data: [DONE]\n\n");
  }
}

/** An OpenAI-compatible server on loopback. The test writes every response. */
export class MockModelServer {
  readonly url: string;
  private readonly requests: AsyncIterator<Json>;

  private constructor(private readonly server: Server) {
    this.url = `http://127.0.0.1:${(server.address() as AddressInfo).port}/v1`;
    this.requests = on(server, "request");
  }

  static async start(): Promise<MockModelServer> {
    const server = createServer().listen(0, "127.0.0.1");
    await once(server, "listening");
    return new MockModelServer(server);
  }

  async waitForRequest(): Promise<CompletionRequest> {
    const [request, response] = (await this.requests.next()).value;
    return new CompletionRequest(await json(request), response);
  }

  stop(): void {
    this.server.close().closeAllConnections();
  }
}
