// Starts and stops the `taskwatch` binary under test.
import { type ChildProcess, execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { createInterface } from "node:readline";

export const BINARY = process.env.TASKWATCH_BINARY ?? join(import.meta.dirname, "../../target/debug/taskwatch");
export const BACKEND_KEY = "end-to-end-backend-key-0123456789";

export interface ServerOptions {
  env?: Record<string, string>;
  /** A command prefix that must execute its remaining arguments. `$DATA` is the data directory. */
  wrapper?: string[];
}

/** A `taskwatch` server process with its own data directory and port. */
export class Server {
  readonly dataDirectory = mkdtempSync(join(tmpdir(), "taskwatch-"));
  origin = "";
  /** The sign-in link that the latest start printed, if any. */
  signInLink: string | undefined;
  /** The accumulated stdout and stderr of every start. */
  output = "";
  private process: ChildProcess | undefined;

  constructor(
    private readonly command: string[] = ["serve"],
    private readonly options: ServerOptions = {},
  ) {}

  get pid(): number | undefined {
    return this.process?.pid;
  }

  /** Starts the server and waits until it is ready. A restart reuses the previous port. */
  async start(): Promise<this> {
    const listenAddress = this.origin ? new URL(this.origin).host : "127.0.0.1:0";
    const { env, wrapper = [] } = this.options;
    const [program, ...args] = [
      ...wrapper,
      BINARY,
      ...this.command,
      "--data",
      this.dataDirectory,
      "--listen",
      listenAddress,
    ];
    const child = spawn(program, args, {
      env: { ...process.env, TASKWATCH_ADMIN_KEY: BACKEND_KEY, DATA: this.dataDirectory, ...env },
      stdio: ["ignore", "pipe", "pipe"],
    });
    for (const stream of [child.stdout, child.stderr]) stream.on("data", (text) => (this.output += text));
    // Tests set `env` or `wrapper` to inject faults, so such a server's error log is expected and not forwarded.
    if (!env && !wrapper.length) child.stderr.pipe(process.stderr);
    this.process = child;
    this.signInLink = undefined;
    for await (const line of createInterface(child.stdout)) {
      const url = line.match(/http:\S+/)?.[0];
      if (url && line.startsWith("Taskwatch is ready")) {
        this.origin = url;
        return this;
      }
      this.signInLink = url;
    }
    throw new Error(`the server exited before it was ready: ${this.output}`);
  }

  /** Sends `signal`, waits for the process to exit, and returns its exit code. */
  async kill(signal: NodeJS.Signals = "SIGKILL"): Promise<number | undefined> {
    const child = this.process;
    const exitCode = child?.kill(signal) ? (await once(child, "exit"))[0] : undefined;
    if (this.process === child) this.process = undefined;
    return exitCode;
  }

  /** Runs `taskwatch login-link` with `extraArgs`, and returns the link that it prints. */
  createLoginLink(...extraArgs: string[]): string {
    return execFileSync(BINARY, ["login-link", "--data", this.dataDirectory, ...extraArgs], {
      encoding: "utf8",
      env: { ...process.env, ...this.options.env },
    }).trim();
  }

  /** Signs in as the administrator, and returns the session cookie. */
  async createAdminCookie(): Promise<string> {
    const { origin } = this;
    const body = JSON.stringify({ token: this.createLoginLink().split("#").pop() });
    const response = await fetch(`${origin}/_taskwatch/redeem`, { method: "POST", headers: { origin }, body });
    return response.headers.getSetCookie()[0].split(";")[0];
  }

  /** Posts `body` to `path` in a new administrator session, and returns the JSON response. */
  async postAsAdmin(path: string, body: object): Promise<Record<string, string>> {
    const { origin } = this;
    const cookie = await this.createAdminCookie();
    const response = await fetch(origin + path, {
      method: "POST",
      headers: { origin, cookie },
      body: JSON.stringify(body),
    });
    if (!response.ok) throw new Error(await response.text());
    return response.json();
  }

  /** Kills the server and deletes its data directory. */
  async remove(): Promise<void> {
    await this.kill();
    rmSync(this.dataDirectory, { recursive: true, force: true });
  }
}
