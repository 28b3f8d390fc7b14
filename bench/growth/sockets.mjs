import { readMemoryMiB } from "../memory.mjs";
import { selectSize } from "../options.mjs";
import { formatNumber, printMeasuredRow } from "../report.mjs";
import { assertResponse, runInParallel } from "../timing.mjs";
import { formatLimitCells } from "./limits.mjs";

const SOCKETS = selectSize(10_000, 50);
const LIMIT_MIB = 300;

/** Resolves once the server has given a version for each topic. @param {WebSocket} socket @param {unknown[]} topics */
function subscribe(socket, topics) {
  const { promise, resolve, reject } = Promise.withResolvers();
  let received = "";
  socket.onopen = () => socket.send(JSON.stringify(topics));
  socket.onclose = ({ code }) => reject(new Error(`a socket was closed with ${code} after: ${received}`));
  socket.onmessage = ({ data }) => {
    received += data;
    if (received.match(/"version":"?\d/g)?.length === topics.length) resolve(undefined);
  };
  return promise;
}

/** @param {import("../main.mjs").Standard} standard @param {import("../server.mjs").Server} server */
export const measureSockets = ({ board: { project, busy } }, server) =>
  printMeasuredRow(`${formatNumber(SOCKETS)} open sockets, with four topics each: the server's memory`, async () => {
    await server.restart();
    const before = readMemoryMiB(server).now;
    const { origin, headers } = project.owner;
    /** @type {WebSocket[]} */
    const open = [];
    try {
      await runInParallel(SOCKETS, async (n) => {
        // @ts-expect-error Node's client takes headers, which the browser's types do not know.
        const socket = new WebSocket(`${origin}/_taskwatch/socket`, { headers });
        open.push(socket);
        await subscribe(socket, [{ task: busy[n % busy.length].ref }, "inbox", "notifications", "account"]);
      });
      const { now } = readMemoryMiB(server);
      assertResponse(
        open.filter((socket) => socket.readyState === WebSocket.OPEN).length,
        (stillOpen) => stillOpen === SOCKETS,
      );
      return formatLimitCells(now, LIMIT_MIB, "MiB", `, from ${formatNumber(before)}`);
    } finally {
      for (const socket of open) socket.close();
    }
  });
