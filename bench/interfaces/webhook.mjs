import { once } from "node:events";
import { createServer } from "node:http";
import { text } from "node:stream/consumers";
import { timeCall } from "../timing.mjs";
import { createMedianCell, printInterfaceRow } from "./table.mjs";

/** @param {import("./fixture.mjs").Fixture} fixture @param {import("../server.mjs").Server} server */
export async function measureWebhook({ project }, server) {
  const listener = createServer(async (request, response) => {
    const body = await text(request);
    response.end();
    listener.emit("delivery", body);
  });
  await once(listener.listen(0, "127.0.0.1"), "listening");
  const { port } = /** @type {import("node:net").AddressInfo} */ (listener.address());
  const getAdminClient = await server.getAdminClient();
  const { id } = await getAdminClient.post("/webhooks", { url: `http://127.0.0.1:${port}/`, events: ["task.status"] });

  await printInterfaceRow("task created → its webhook arrives", {
    backend: createMedianCell((n) =>
      timeCall(
        async () => {
          const arriving = once(listener, "delivery", { signal: AbortSignal.timeout(10_000) });
          const [[body]] = await Promise.all([arriving, project.addTask(`Hooked ${n}.`)]);
          return body;
        },
        new RegExp(`Hooked ${n}\\.`),
      ),
    ),
  });
  await getAdminClient.send("DELETE", `/webhooks/${id}`);
  listener.close();
}
