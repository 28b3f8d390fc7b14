// Access to the PostgreSQL and S3 servers that scripts/test starts, and a TCP proxy that simulates their outages.
import { execFileSync } from "node:child_process";
import { randomUUID } from "node:crypto";
import { once } from "node:events";
import { type AddressInfo, connect, createServer, type Socket } from "node:net";

export const SECRET_KEY = "end-to-end-secret-key-0123456789abcdef";

/** Returns the value of the environment variable `variable`, and throws if it is unset or empty. */
export function requireEnv(variable: string): string {
  const value = process.env[variable];
  if (!value) throw new Error(`${variable} is not set. CONTRIBUTING.md says how to start the test services.`);
  return value;
}

/** Creates a PostgreSQL database, and returns the environment variables that select it and a new S3 prefix. */
export function createSharedStorage() {
  const name = `test_${randomUUID().replaceAll("-", "")}`;
  const postgresUrl = requireEnv("TASKWATCH_TEST_POSTGRES");
  execFileSync("psql", [postgresUrl, "-qc", `CREATE DATABASE ${name}`]);
  return {
    TASKWATCH_SECRET_KEY: SECRET_KEY,
    TASKWATCH_DATABASE_URL: new URL(name, postgresUrl).href,
    TASKWATCH_STORAGE_URL: `${requireEnv("TASKWATCH_TEST_S3")}/${name}`,
  };
}

/** Counts the multipart uploads under `storageUrl` that are neither completed nor aborted. */
export function countUnfinishedUploads(storageUrl: string): number {
  const { host: bucket, pathname: prefix } = new URL(storageUrl);
  const credentials = `${requireEnv("AWS_ACCESS_KEY_ID")}:${requireEnv("AWS_SECRET_ACCESS_KEY")}`;
  const signingArgs = ["-fs", "--noproxy", "*", "--aws-sigv4", "aws:amz:us-east-1:s3", "--user", credentials];
  const listing = execFileSync("curl", [...signingArgs, `${requireEnv("AWS_ENDPOINT_URL_S3")}/${bucket}?uploads=`], {
    encoding: "utf8",
  });
  return listing.split(`<Key>${prefix.slice(1)}/`).length - 1;
}

/** A TCP proxy that can drop or stall its connections. */
export class TcpProxy {
  /** The target's URL, with the proxy's port. */
  url = "";
  /** The number of connections that `stall` has left unanswered. */
  stalledCount = 0;
  private isDisconnected = false;
  private isStalled = false;
  private readonly sockets = new Set<Socket>();

  /** Starts a proxy on a free port that forwards to the host and port of the URL `target`. */
  static async start(target: string): Promise<TcpProxy> {
    const proxy = new TcpProxy();
    const { hostname, port } = new URL(target);
    const server = createServer((client) => proxy.forwardConnection(client, () => connect(Number(port), hostname)));
    await once(server.listen(0, "127.0.0.1").unref(), "listening");
    proxy.url = target.replace(`:${port}`, `:${(server.address() as AddressInfo).port}`);
    return proxy;
  }

  private forwardConnection(client: Socket, connectUpstream: () => Socket): void {
    if (this.isDisconnected) return void client.resetAndDestroy();
    if (this.isStalled) {
      this.stalledCount++;
      this.sockets.add(client.on("error", () => {}));
      return;
    }
    const upstream = connectUpstream();
    for (const [source, destination] of [
      [client, upstream],
      [upstream, client],
    ]) {
      this.sockets.add(source.setNoDelay().on("error", () => destination.destroy()));
      source.pipe(destination);
    }
  }

  /** Closes the existing connections, and resets new ones until `reconnect` is called. */
  disconnect(): void {
    this.isDisconnected = true;
    for (const socket of this.sockets) socket.destroy();
  }

  /** Leaves new connections open and unanswered, and closes the existing ones. */
  stall(): void {
    this.isStalled = true;
    for (const socket of this.sockets) socket.destroy();
  }

  reconnect(): void {
    this.isDisconnected = false;
  }
}
