// The largest requests, and a full disk, leave the server usable.
import { randomBytes } from "node:crypto";
import { once } from "node:events";
import { readFileSync, writeFileSync } from "node:fs";
import { type ClientRequest, request } from "node:http";
import { Board } from "../support/board";
import { expect, test } from "../support/fixtures";
import { BACKEND_KEY, Server } from "../support/server";

const MIB = 1024 * 1024;

function getPeakMemoryBytes(server: Server): number {
  return 1024 * Number(readFileSync(`/proc/${server.pid}/status`, "utf8").match(/VmHWM:\s*(\d+)/)?.[1]);
}

test("the largest approvals stay under 600 MiB of memory, and keep pages small", async ({
  startServer,
  anonymousTab: tab,
}) => {
  test.slow();
  const server = await startServer("serve");
  const board = await Board.create(server.origin);
  const tasks = [await board.createTask(), await board.createTask(), await board.createTask()];
  const rows = Array(20_000).fill(Array(100).fill(0));
  for (const task of tasks) await task.requestApproval({ tool_name: "load", arguments: { rows } });
  await tab.signIn(board);
  for (const url of [server.origin, board.url, tasks[0].url]) {
    expect((await (await tab.page.request.get(url)).body()).length).toBeLessThan(MIB / 2);
  }
  const { request_message_id } = (await board.backend.get(`${board.path}/board/items`)).data[2].pending_approval;
  await tasks[0].post("approval", { request_message_id, approvals: [{ tool_name: "load", mode: "allow_once" }] });
  expect((await tasks[0].claim()).claim.resume.approvals[0].arguments.rows).toHaveLength(20_000);
  console.log(`peak memory: ${Math.round(getPeakMemoryBytes(server) / MIB)} MiB`);
  expect(getPeakMemoryBytes(server)).toBeLessThan(600 * MIB);
});

test("stalled large bodies share a memory budget, and small requests still succeed", async ({ startServer }) => {
  const server = await startServer("serve");
  const board = await Board.create(server.origin);
  const headers = { authorization: `Bearer ${BACKEND_KEY}`, "content-length": 4 * MIB };
  const stalledRequests: ClientRequest[] = Array.from({ length: 40 }, () =>
    request(`${server.origin}/ai/agents`, { method: "POST", headers }).on("error", () => {}),
  );
  const firstResponse = Promise.any(
    stalledRequests.map((stalledRequest) => once(stalledRequest, "response", { signal: AbortSignal.timeout(30_000) })),
  );
  for (const stalledRequest of stalledRequests) stalledRequest.write(`{"name": "${"x".repeat(4 * MIB - 20)}`);
  expect((await firstResponse)[0].statusCode).toBe(503);
  expect((await board.createTask()).key).toBe("TASK-1");
  for (const stalledRequest of stalledRequests) stalledRequest.destroy();
});

for (const content of ["files", "rows"]) {
  test(`on a disk that is full of ${content}, the server reports it, restarts and allows deletion`, async ({
    spawnProcess,
  }) => {
    test.slow();
    // The mount must outlive the server, so another process holds its namespace.
    const wrapper: string[] = [];
    const server = new Server(["serve"], { wrapper });
    const mountCommand = `mount -t tmpfs -o size=40m tmpfs ${server.dataDirectory} && echo mounted && exec sleep 600`;
    const namespaceHolder = spawnProcess("unshare", "-rm", "sh", "-c", mountCommand);
    await once(namespaceHolder.stdout ?? process.stdin, "data");
    wrapper.push("nsenter", "--target", String(namespaceHolder.pid), "--user", "--mount", "--preserve-credentials");
    try {
      const board = await Board.create((await server.start()).origin);
      const [largeTask, retainedTask] = [await board.createTask(), await board.createTask()];
      if (content === "files") await (await largeTask.claim()).uploadFile("large.bin", randomBytes(12 * MIB));
      else for (let count = 0; count < 60; count++) await largeTask.post("comments", { body: "x".repeat(60_000) });
      await server.kill("SIGTERM");
      await server.start();

      const fillDisk = (name: string) =>
        expect(() =>
          writeFileSync(`/proc/${namespaceHolder.pid}/root${server.dataDirectory}/${name}`, Buffer.alloc(40 * MIB)),
        ).toThrow("ENOSPC");
      const getHealth = async () => (await fetch(`${server.origin}/healthz`)).text();
      fillDisk("filler");
      await expect.poll(getHealth).toContain("disk is full");
      await expect(board.createTask()).rejects.toThrow(/503.*disk is full. Delete tasks/);

      await server.kill();
      fillDisk("more");
      await server.start();
      expect((await retainedTask.get()).status).toBe("pending");
      await largeTask.post("archive");
      await board.backend.send("DELETE", largeTask.path);
      await expect.poll(getHealth).toContain("ready");
      expect((await board.createTask()).key).toBe("TASK-3");
    } finally {
      await server.remove();
    }
  });
}
