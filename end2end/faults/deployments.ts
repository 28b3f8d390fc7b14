// The server and storage configurations that the fault run covers.
import { execFile } from "node:child_process";
import { randomUUID } from "node:crypto";
import { mkdtempSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { promisify } from "node:util";
import { Server } from "../support/server";
import { SECRET_KEY } from "../support/services";

const SCRIPTS_DIRECTORY = join(import.meta.dirname, "../../scripts");
const SERVE_ARGS = ["serve", "--lease-seconds", "1"];

/** Runs `program`, and returns its trimmed stdout. */
async function runCommand(program: string, ...args: string[]): Promise<string> {
  return (await promisify(execFile)(program, args)).stdout.trim();
}

/** A set of servers, with their database and file storage. */
export abstract class Deployment {
  readonly servers: Server[] = [];

  abstract start(): Promise<void>;

  /** Crashes and restarts the database. It is `undefined` if the database runs in the server's process. */
  crashDatabase?(): Promise<void>;

  async remove(): Promise<void> {
    await Promise.all(this.servers.map((server) => server.remove()));
  }

  protected async startServers(count: number, ...options: string[]): Promise<void> {
    // Port 0 is avoided, because the OS could reassign an ephemeral port while its server is down.
    const ports = await runCommand(
      "bash",
      "-c",
      `source "$0" && find_free_ports ${count}`,
      join(SCRIPTS_DIRECTORY, "tools.sh"),
    );
    for (const port of ports.split(" ")) {
      const server = new Server([...SERVE_ARGS, ...options], { env: { TASKWATCH_SECRET_KEY: SECRET_KEY } });
      server.origin = `http://127.0.0.1:${port}`;
      this.servers.push(server);
    }
    await Promise.all(this.servers.map((server) => server.start()));
  }
}

/** One server on SQLite and local files. */
export class SingleServer extends Deployment {
  start(): Promise<void> {
    return this.startServers(1);
  }
}

/** Two servers that share a dedicated PostgreSQL server and an S3 prefix. */
export class Cluster extends Deployment {
  private postgresDirectory = "";

  async start(): Promise<void> {
    const bucket = process.env.TASKWATCH_TEST_S3;
    if (!bucket || !process.env.AWS_ENDPOINT_URL_S3 || !process.env.AWS_ACCESS_KEY_ID) {
      throw new Error(
        'This needs TASKWATCH_TEST_S3 and AWS_*. Get them with: export $(scripts/s3 start "$(mktemp -d)")',
      );
    }
    this.postgresDirectory = mkdtempSync(join(tmpdir(), "taskwatch-postgres-"));
    const databaseUrl = await this.runPostgresScript("start");
    await this.startServers(2, "--database-url", databaseUrl, "--storage-url", `${bucket}/${randomUUID()}`);
  }

  override async crashDatabase(): Promise<void> {
    await this.runPostgresScript("crash");
  }

  override async remove(): Promise<void> {
    await super.remove();
    if (this.postgresDirectory) await this.runPostgresScript("stop");
  }

  private runPostgresScript(action: "start" | "crash" | "stop"): Promise<string> {
    return runCommand(join(SCRIPTS_DIRECTORY, "postgres"), action, this.postgresDirectory);
  }
}
