import { execFileSync, spawn } from "node:child_process";
import { randomUUID } from "node:crypto";
import { once } from "node:events";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { client, createCookieClient, createKeyClient } from "./http.mjs";
import { options } from "./options.mjs";
import { memoize } from "./report.mjs";

/** @typedef {Awaited<ReturnType<typeof startServer>>} Server */

/** Starts the binary on an empty data directory. It stops when this process ends. */
export async function startServer() {
  const data = mkdtempSync(join(tmpdir(), "taskwatch-bench-"));
  const binary = process.env.TASKWATCH_BINARY ?? "taskwatch";
  const key = randomUUID();
  const env = {
    TASKWATCH_LOG: "warn",
    ...process.env,
    TASKWATCH_ADMIN_KEY: key,
    // Undefined without the flag, so that a real board named in the environment is never filled.
    TASKWATCH_DATABASE_URL: options["database-url"],
    TASKWATCH_STORAGE_URL: options["storage-url"],
  };
  /** @type {import("node:child_process").ChildProcessByStdio<null, import("node:stream").Readable, null>} */
  let child;
  process.on("exit", () => {
    child.kill("SIGKILL");
    rmSync(data, { recursive: true, force: true, maxRetries: 3 });
  });

  /** @param {string} address */
  async function launch(address) {
    const command = ["serve", "--data", data, "--listen", address];
    child = spawn(binary, command, { env, stdio: ["ignore", "pipe", "inherit"] });
    for await (const line of createInterface(child.stdout)) {
      const origin = line.match(/ready at (\S+)/)?.[1];
      if (origin) return origin;
    }
    throw new Error("the server stopped before it was ready");
  }
  const origin = await launch("127.0.0.1:0");

  /** Redeems a ticket or a link, and returns a client with its session. @param {string} token */
  async function signIn(token) {
    const response = await client(origin, { origin }).open("POST", "/_taskwatch/redeem", JSON.stringify({ token }));
    return createCookieClient(origin, String(response.resume().headers["set-cookie"]).split(";")[0]);
  }

  return {
    origin,
    backend: createKeyClient(origin, key),
    signIn,
    getAdminClient: memoize(() =>
      signIn(
        String(execFileSync(binary, ["login-link", "--data", data], { env }))
          .trim()
          .split("#")[1],
      ),
    ),
    /** Restarts the server, because memory that an earlier load has freed would hide what the next one uses. */
    async restart() {
      if (child.kill()) await once(child, "exit");
      await launch(new URL(origin).host);
    },
  };
}
