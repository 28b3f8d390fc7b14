import { execFile, execFileSync } from "node:child_process";
import { createHash, randomBytes } from "node:crypto";
import { cpSync, existsSync, readFileSync, rmSync, statSync, writeFileSync } from "node:fs";
import { promisify } from "node:util";
import { Board, type Json, type Task } from "../support/board";
import { expect, test } from "../support/fixtures";
import { BINARY } from "../support/server";
import { createSharedStorage, SECRET_KEY } from "../support/services";

const LARGE_CONTENT = randomBytes(6 << 20);
const computeSha256 = (bytes: string | Buffer) => createHash("sha256").update(bytes).digest("hex");
const getBlobPath = (directory: string, bytes: string) =>
  `${directory}/blobs/${computeSha256(bytes).slice(0, 2)}/${computeSha256(bytes)}`;

function runTaskwatch(args: string[], env = {}) {
  return promisify(execFile)(BINARY, args, { env: { ...process.env, ...env } });
}

async function createCompletedTask(board: Board): Promise<Task> {
  const task = await board.createTask({ title: "Résumé 履歴書 🧾" });
  await task.askQuestion({ kind: "yes_no" });
  await task.post("answer", { freeform_text: 'It\'s \\ "fine"' });
  await (await task.claim()).complete({ "result.md": "# Result", "large.bin": LARGE_CONTENT, "empty.txt": "" });
  return task;
}

/** Verifies the task's large file, and returns the API responses that a restore must preserve. */
async function snapshotState(board: Board, { path }: Task): Promise<Json> {
  const suffixes = ["", "/assignments", "/history", "/filesystem?recursive=true", "/filesystem/file?path=JOURNAL.md"];
  const headers = { authorization: `Bearer ${board.backend.key}` };
  const response = await fetch(`${board.backend.origin}${path}/filesystem/download?path=large.bin`, { headers });
  expect(computeSha256(Buffer.from(await response.arrayBuffer()))).toBe(computeSha256(LARGE_CONTENT));
  return Promise.all([...suffixes.map((suffix) => board.backend.get(path + suffix)), board.agent.get("/agent/tools")]);
}

for (const kind of ["SQLite and local files", "PostgreSQL and S3"]) {
  test(`a backup of ${kind}, taken during writes, restores completely to either backend`, async ({
    startServer,
  }, info) => {
    const env = kind.startsWith("SQLite") ? {} : createSharedStorage();
    const server = await startServer("serve", { env });
    const board = await Board.create(server.origin);
    const [task, busyTask] = [await createCompletedTask(board), await board.createTask()];
    const backup = info.outputPath("backup");
    const postAttachment = (index: number) => {
      const form = new FormData();
      form.set("attachments", new Blob([`File ${index}`]), "a.txt");
      return busyTask.post("comments", form);
    };
    let writeCount = 0;
    for (; writeCount < 5; writeCount++) await postAttachment(writeCount);
    let isDone = false;
    const backupResult = runTaskwatch(["backup", backup, "--data", server.dataDirectory], env).finally(
      () => (isDone = true),
    );
    while (!isDone) await postAttachment(writeCount++);
    expect(await backupResult).toEqual({
      stdout: expect.stringMatching(/^Backed up \d+ rows and \d+ files/),
      stderr: expect.stringContaining("Copying"),
    });

    for (const target of [
      createSharedStorage(),
      {
        TASKWATCH_SECRET_KEY: SECRET_KEY,
        TASKWATCH_DATABASE_URL: `sqlite:${info.outputPath("new.db")}`,
        TASKWATCH_STORAGE_URL: `file://${info.outputPath("new")}`,
      },
    ]) {
      await runTaskwatch(["restore", backup], target);
      await expect(runTaskwatch(["restore", backup], target)).rejects.toThrow("not empty");
      const restored = board.withOrigin((await startServer("serve", { env: target })).origin);
      expect(await snapshotState(restored, task)).toEqual(await snapshotState(board, task));
      const comments = (await restored.backend.get(`${busyTask.path}/comments?limit=1000`)).data;
      expect(comments.length).toBeGreaterThanOrEqual(5);
      const lastAttachmentPath = encodeURIComponent(comments.at(-1).metadata.attachments[0].path);
      expect((await restored.backend.get(`${busyTask.path}/filesystem/file?path=${lastAttachmentPath}`)).content).toBe(
        `File ${comments.length - 1}`,
      );
      expect((await restored.createTask()).key).toBe("TASK-3");
    }
    const modes = ["new.db", "new.db-wal", "new"].map((name) => statSync(info.outputPath(name)).mode & 0o777);
    expect(modes).toEqual([0o600, 0o600, 0o700]);
  });
}

test("a stopped board moves to PostgreSQL and S3, where its open run continues", async ({ startServer }) => {
  const server = await startServer("serve", { env: { TASKWATCH_SECRET_KEY: SECRET_KEY } });
  const board = await Board.create(server.origin);
  const task = await createCompletedTask(board);
  const [before, { run_id }] = [await snapshotState(board, task), (await (await board.createTask()).claim()).claim];
  const env = createSharedStorage();
  const moveArgs = [
    "move",
    "--data",
    server.dataDirectory,
    "--to-database-url",
    env.TASKWATCH_DATABASE_URL,
    "--to-storage-url",
    env.TASKWATCH_STORAGE_URL,
  ];
  await expect(runTaskwatch(moveArgs)).rejects.toThrow("stop every server first");
  await server.kill();
  expect((await runTaskwatch(moveArgs)).stdout).toMatch(/^Moved \d+ rows and 3 files of 6291464 bytes/);

  const moved = board.withOrigin((await startServer("serve", { env })).origin);
  expect(await snapshotState(moved, task)).toEqual(before);
  await moved.agent.post(`/agent/runs/${run_id}/tools/write_file`, { path: "a.md", content: "a" });
  const { TASKWATCH_DATABASE_URL } = env;
  const withOldStorage = runTaskwatch(["serve", "--data", server.dataDirectory, "--listen", "127.0.0.1:0"], {
    TASKWATCH_DATABASE_URL,
  });
  await expect(withOldStorage).rejects.toThrow("check --storage-url");
  const withMisspelledOption = runTaskwatch(["login-link"], {
    ...env,
    TASKWATCH_DATABASE_URL: `${TASKWATCH_DATABASE_URL}?ssl_mode=require`,
  });
  await expect(withMisspelledOption).rejects.toThrow("`ssl_mode` is not one of");
  await expect(runTaskwatch(moveArgs, env)).rejects.toThrow("stop every server first");
});

test("a move that keeps its file storage makes the old database unusable", async ({ startServer }, info) => {
  const server = await startServer("serve");
  const board = await Board.create(server.origin);
  const task = await createCompletedTask(board);
  const before = await snapshotState(board, task);
  await server.kill();
  const [database, files] = [`sqlite:${info.outputPath("new.db")}`, `file://${server.dataDirectory}/blobs`];
  await runTaskwatch([
    "move",
    "--data",
    server.dataDirectory,
    "--to-database-url",
    database,
    "--to-storage-url",
    files,
  ]);

  await expect(runTaskwatch(["serve", "--data", server.dataDirectory, "--listen", "127.0.0.1:0"])).rejects.toThrow(
    "moved to",
  );
  const TASKWATCH_SECRET_KEY = readFileSync(`${server.dataDirectory}/secret.key`, "utf8");
  const env = { TASKWATCH_DATABASE_URL: database, TASKWATCH_STORAGE_URL: files, TASKWATCH_SECRET_KEY };
  expect(await snapshotState(board.withOrigin((await startServer("serve", { env })).origin), task)).toEqual(before);
});

test("a corrupt or newer backup is rejected, and the target stays usable", async ({ startServer }, info) => {
  const server = await startServer("serve");
  const board = await Board.create(server.origin);
  const task = await createCompletedTask(board);
  const [backup, copy, target] = ["backup", "copy", "target"].map((name) => info.outputPath(name));
  await runTaskwatch(["backup", backup, "--data", server.dataDirectory]);
  await expect(runTaskwatch(["backup", backup, "--data", server.dataDirectory])).rejects.toThrow("not empty");
  const createSqlCorruption = (sql: string) => () =>
    execFileSync("python3", [
      "-c",
      "import sqlite3, sys; c = sqlite3.connect(sys.argv[1]); c.executescript(sys.argv[2]); c.close()",
      `${copy}/taskwatch.db`,
      sql,
    ]);

  for (const [corrupt, expectedError] of [
    [() => rmSync(`${copy}/backup.json`), "not a whole backup"],
    [() => rmSync(getBlobPath(copy, "# Result")), "is missing or has changed"],
    [() => writeFileSync(getBlobPath(copy, "# Result"), "# Resulz"), "is missing or has changed"],
    [createSqlCorruption("UPDATE tasks SET title = 'Other'"), "its table tasks has changed"],
    [createSqlCorruption("UPDATE _sqlx_migrations SET version = 9999 WHERE version = 1"), "from a newer release"],
  ] as const) {
    rmSync(copy, { recursive: true, force: true });
    cpSync(backup, copy, { recursive: true });
    corrupt();
    const before = readFileSync(`${copy}/taskwatch.db`);
    await expect(runTaskwatch(["restore", copy, "--data", target])).rejects.toThrow(expectedError);
    expect(readFileSync(`${copy}/taskwatch.db`).equals(before)).toBe(true);
  }
  await expect(runTaskwatch(["login-link", "--data", target])).rejects.toThrow("did not finish");
  await expect(runTaskwatch(["login-link", "--data", backup])).rejects.toThrow("is a backup");
  const restoreIntoBackup = runTaskwatch([
    "restore",
    backup,
    "--data",
    target,
    "--storage-url",
    `file://${backup}/blobs`,
  ]);
  await expect(restoreIntoBackup).rejects.toThrow("a folder or prefix of its own");
  await runTaskwatch(["restore", backup, "--data", target]);

  await board.backend.send("DELETE", task.path);
  await expect.poll(() => existsSync(getBlobPath(server.dataDirectory, "# Result"))).toBe(false);
  await createCompletedTask(board);
  rmSync(getBlobPath(server.dataDirectory, "# Result"));
  const partialBackup = runTaskwatch(["backup", info.outputPath("partial"), "--data", server.dataDirectory]);
  await expect(partialBackup).rejects.toThrow(`missing or damaged at the source: ${computeSha256("# Result")}`);
});
