import { randomBytes } from "node:crypto";
import { once } from "node:events";
import { cpSync, readdirSync, rmSync, statSync, writeFileSync } from "node:fs";
import { request } from "node:http";
import { DatabaseSync } from "node:sqlite";
import { json } from "node:stream/consumers";
import { Board, type Run } from "../support/board";
import { expect, test } from "../support/fixtures";
import { Server } from "../support/server";
import { countUnfinishedUploads, createSharedStorage, requireEnv, TcpProxy } from "../support/services";

const MIB = 1024 * 1024;

function listFileNames(directory: string): string[] {
  const entries = readdirSync(directory, { recursive: true, withFileTypes: true });
  return entries
    .filter((entry) => entry.isFile() && !entry.parentPath.endsWith("databases"))
    .map((entry) => entry.name);
}

/** Starts a 30 MiB upload and sends 11 MiB, which is enough for two parts to reach storage. */
async function startUpload({ agent }: Board, run: Run) {
  const upload = request(`${agent.origin}/agent/runs/${run.claim.run_id}/files?path=half.bin`, {
    method: "PUT",
    headers: { authorization: `Bearer ${agent.key}`, "content-length": 30 * MIB },
  });
  await new Promise((resolve) => upload.write(randomBytes(11 * MIB), resolve));
  return upload;
}

test("on a full disk, writes fail with the cause, reads succeed, and the server recovers", async ({ startServer }) => {
  const mountCommand = 'mount -t tmpfs -o size=24m tmpfs "$DATA" && exec "$@"';
  const server = await startServer("serve", { wrapper: ["unshare", "-rm", "sh", "-c", mountCommand, "sh"] });
  const dataDirectory = `/proc/${server.pid}/root${server.dataDirectory}`;
  const board = await Board.create(server.origin);
  const task = await board.createTask();
  const run = await task.claim();
  await expect(run.uploadFile("big.bin", randomBytes(26 * MIB))).rejects.toThrow(/503.*disk for files is full/);
  await expect.poll(() => listFileNames(`${dataDirectory}/blobs`)).toEqual(["board-id"]);

  expect(() => writeFileSync(`${dataDirectory}/filler`, Buffer.alloc(24 * MIB))).toThrow("ENOSPC");
  // The write-ahead log may still have allocated space.
  const postNote = () => task.post("comments", { body: "x".repeat(60_000), interrupt: false });
  let storedCount = 0;
  const fillDatabase = async () => {
    for (; storedCount < 100; storedCount++) await postNote();
  };
  await expect(fillDatabase()).rejects.toThrow(/503.*database's disk is full/);
  await expect(run.callTool("write_file", { path: "a.md", content: "a" })).rejects.toThrow(/503.*is full/);
  expect((await task.get("/comments")).total).toBe(storedCount);
  expect((await task.get("/filesystem")).files).toHaveLength(2);

  rmSync(`${dataDirectory}/filler`);
  // The server checks the free space periodically.
  await expect.poll(async () => (await fetch(`${server.origin}/healthz`)).status).toBe(200);
  await postNote();
  await run.complete();
  expect((await task.get("/comments")).total).toBe(storedCount + 1);
  expect(listFileNames(`${dataDirectory}/blobs`)).toHaveLength(2);
});

test("in an S3 outage, file requests fail with the cause, others succeed, and the server recovers", async ({
  startServer,
}) => {
  const proxy = await TcpProxy.start(requireEnv("AWS_ENDPOINT_URL_S3"));
  const server = await startServer("serve", { env: { ...createSharedStorage(), AWS_ENDPOINT_URL_S3: proxy.url } });
  const board = await Board.create(server.origin);
  const task = await board.createTask();
  const run = await task.claim();
  await run.uploadFile("before.txt", "Before");

  proxy.disconnect();
  const expectedError = /503.*File storage is unavailable/;
  await Promise.all([
    expect(run.uploadFile("small.bin", "a")).rejects.toThrow(expectedError),
    expect(run.uploadFile("large.bin", randomBytes(12 * MIB))).rejects.toThrow(expectedError),
    expect(run.callTool("write_file", { path: "a.md", content: "b" })).rejects.toThrow(expectedError),
    expect(task.get("/filesystem/file?path=before.txt")).rejects.toThrow(expectedError),
  ]);
  await task.post("comments", { body: "Still here.", interrupt: false });
  expect((await task.get("/filesystem")).files).toHaveLength(3);

  proxy.reconnect();
  expect((await task.get("/filesystem/file?path=before.txt")).content).toBe("Before");
  await run.complete({ "large.bin": randomBytes(12 * MIB) });
});

for (const database of ["SQLite", "PostgreSQL"]) {
  test(`a stalled S3 delays no unrelated request on ${database}`, async ({ startServer }) => {
    const proxy = await TcpProxy.start(requireEnv("AWS_ENDPOINT_URL_S3"));
    const { TASKWATCH_DATABASE_URL, ...storage } = createSharedStorage();
    const env = {
      ...storage,
      ...(database === "PostgreSQL" && { TASKWATCH_DATABASE_URL }),
      AWS_ENDPOINT_URL_S3: proxy.url,
    };
    const server = await startServer("serve", { env });
    const board = await Board.create(server.origin);
    const [task, deleted] = [await board.createTask(), await board.createTask()];
    const run = await task.claim();
    // Concurrent reads of the same content would share one request.
    for (let index = 0; index < 10; index++) await run.uploadFile(`read-${index}.txt`, `Text ${index}`);
    await (await deleted.claim()).uploadFile("b.txt", "Unused after the deletion");

    proxy.stall();
    // More calls than PostgreSQL's pool has connections, and a blob deletion.
    const calls = Array.from({ length: 10 }, (_, index) => [
      run.callTool("read_file", { path: `read-${index}.txt` }),
      run.callTool("write_file", { path: `${index}.txt`, content: `${index}` }),
    ]).flat();
    let settledCount = 0;
    for (const call of calls) call.catch(() => {}).finally(() => settledCount++);
    await board.backend.send("DELETE", deleted.path);
    await expect.poll(() => proxy.stalledCount).toBeGreaterThan(calls.length);

    await task.post("comments", { body: "Still here.", interrupt: false });
    expect((await task.get("/comments")).total).toBe(1);
    expect(await board.backend.get("/healthz")).toEqual({ status: "ready" });
    expect(settledCount).toBe(0);
    proxy.disconnect();
  });
}

test("S3 is reached through AWS_PROXY_URL", async ({ startServer }) => {
  const proxy = await TcpProxy.start(requireEnv("AWS_ENDPOINT_URL_S3"));
  const server = await startServer("serve", { env: { ...createSharedStorage(), AWS_PROXY_URL: proxy.url } });
  const run = await (await (await Board.create(server.origin)).createTask()).claim();
  await run.uploadFile("a.txt", "a");
  proxy.disconnect();
  await expect(run.uploadFile("b.txt", "b")).rejects.toThrow(/503/);
});

test("a copied data directory deletes no file from a storage that it shares", async ({ startServer }, info) => {
  const env = { TASKWATCH_STORAGE_URL: `file://${info.outputPath("blobs")}` };
  const original = await startServer("serve", { env });
  const board = await Board.create(original.origin);
  const task = await board.createTask();
  await (await task.claim()).complete({ "result.md": "Delivered" });
  await original.kill();
  const copy = new Server(["serve"], { env });
  cpSync(original.dataDirectory, copy.dataDirectory, { recursive: true });
  await Promise.all([original.start(), copy.start()]);
  try {
    const countWarnings = () => copy.output.split("no file is deleted").length - 1;
    await expect.poll(countWarnings).toBe(1);
    await board.withOrigin(copy.origin).backend.send("DELETE", task.path);
    await expect.poll(countWarnings).toBe(2);
    expect((await task.get("/filesystem/file?path=result.md")).content).toBe("Delivered");
  } finally {
    await copy.remove();
  }
});

test("after a clean stop, the database file alone is complete", async ({ startServer }) => {
  const server = await startServer("serve");
  await (await Board.create(server.origin)).createTask({ title: "Written last" });
  // SQLite checkpoints by itself only if the last connection closes, which a process that exits may not wait for.
  using idleConnection = new DatabaseSync(`${server.dataDirectory}/taskwatch.db`);
  idleConnection.exec("SELECT COUNT(*) FROM tasks");
  expect(await server.kill("SIGTERM")).toBe(0);
  cpSync(`${server.dataDirectory}/taskwatch.db`, `${server.dataDirectory}/copy.db`);
  using copy = new DatabaseSync(`${server.dataDirectory}/copy.db`);
  expect(copy.prepare("SELECT title FROM tasks").get()?.title).toBe("Written last");
});

test("the write-ahead log shrinks after a long read has let it grow", async ({ startServer }) => {
  const server = await startServer("serve");
  const task = await (await Board.create(server.origin)).createTask();
  const getWalBytes = () => statSync(`${server.dataDirectory}/taskwatch.db-wal`).size;
  const writeNote = () => task.post("comments", { body: "x".repeat(60_000), interrupt: false });
  using reader = new DatabaseSync(`${server.dataDirectory}/taskwatch.db`);
  reader.exec("BEGIN; SELECT COUNT(*) FROM comments");
  while (getWalBytes() < 16 * MIB) await writeNote();
  reader.exec("COMMIT");
  await expect.poll(getWalBytes).toBeLessThan(MIB);
});

test("a file over the limit gets its 413 while the client is still sending", async ({ startServer }) => {
  const server = await startServer("serve", "--max-file-bytes", String(32 * MIB));
  const run = await (await (await Board.create(server.origin)).createTask()).claim();
  for (let attempt = 0; attempt < 5; attempt++) {
    await expect(run.uploadFile("large.bin", Buffer.alloc(32 * MIB + 1))).rejects.toThrow(/413/);
  }
});

for (const storage of ["a directory", "S3"]) {
  test(`an upload to ${storage} that is aborted or stalls halfway leaves no partial data`, async ({ startServer }) => {
    const shared = storage === "S3" ? createSharedStorage() : undefined;
    const server = await startServer("serve", "--client-timeout-seconds", "3", { env: shared ?? {} });
    const countPartialUploads = () =>
      shared
        ? countUnfinishedUploads(shared.TASKWATCH_STORAGE_URL)
        : listFileNames(`${server.dataDirectory}/blobs`).length - 1;
    const board = await Board.create(server.origin);
    const task = await board.createTask();
    const run = await task.claim();

    const abortedUpload = await startUpload(board, run);
    await expect.poll(countPartialUploads).toBe(1);
    abortedUpload.on("error", () => {}).destroy();
    await expect.poll(countPartialUploads).toBe(0);

    const [response] = await once(await startUpload(board, run), "response");
    expect([response.statusCode, await json(response)]).toEqual([
      408,
      { code: "timed_out", message: "The request's body stopped arriving." },
    ]);
    await expect.poll(countPartialUploads).toBe(0);
    expect((await task.get("/filesystem")).files).toHaveLength(2);
    expect((await run.uploadFile("half.bin", randomBytes(11 * MIB))).size_bytes).toBe(11 * MIB);
  });
}
