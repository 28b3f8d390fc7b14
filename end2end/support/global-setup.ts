import { Server } from "./server";

/** Starts and stops one server, so that a debug binary builds its wasm bundle outside any test's timeout. */
export default async function buildWasmBundle(): Promise<void> {
  const server = await new Server().start();
  await server.remove();
}
