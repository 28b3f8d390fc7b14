import { randomBytes } from "node:crypto";
import { Readable } from "node:stream";
import { readMemoryMiB } from "../memory.mjs";
import { selectSize } from "../options.mjs";
import { formatNumber, printMeasuredRow } from "../report.mjs";
import { timeCall } from "../timing.mjs";
import { formatLimitCells } from "./limits.mjs";

const MIB = 2 ** 20;
const FILE_MIB = selectSize(1024, 4);
const LIMIT_MIB = 50;

/** @param {import("../main.mjs").Standard} standard @param {import("../server.mjs").Server} server */
export async function measureTransfer({ board: { project } }, server) {
  const task = await project.addTask("Transfer");
  const run = await task.claim();
  const [path, bytes] = ["large.bin", FILE_MIB * MIB];

  async function upload() {
    const body = Readable.from(Array(FILE_MIB).fill(randomBytes(MIB)));
    return (await project.agent.send("PUT", run.file(path), body, { "content-length": bytes })).size_bytes;
  }
  async function download() {
    let received = 0;
    for await (const chunk of await project.owner.open("GET", `${task.api}/filesystem/download?path=${path}`))
      received += chunk.length;
    return received;
  }

  for (const move of [upload, download]) {
    await printMeasuredRow(`${move.name} of ${formatNumber(FILE_MIB)} MiB: added peak memory`, async () => {
      await server.restart();
      const before = readMemoryMiB(server).now;
      const millis = await timeCall(move, (moved) => moved === bytes);
      return formatLimitCells(
        readMemoryMiB(server).peak - before,
        LIMIT_MIB,
        "MiB",
        `; ${formatNumber((FILE_MIB * 1000) / millis)} MiB/s`,
      );
    });
  }
}
