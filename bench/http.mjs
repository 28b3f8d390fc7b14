// Not `fetch`, which takes several times the CPU, on cores that the server shares.
import { request } from "node:http";
import { Readable } from "node:stream";
import { text } from "node:stream/consumers";

const REQUEST_TIMEOUT_MILLIS = 60_000;

/** @typedef {ReturnType<typeof client>} Client */

/** Returns a client that sends the `identity` headers, and throws on any status but 2xx. @param {string} origin @param {Record<string, string>} identity */
export function client(origin, identity = {}) {
  /** @type {Record<string, string>} */
  const headers = { "content-type": "application/json", ...identity };

  /** @param {string} method @param {string} path @param {string | Buffer | Readable} [body] @param {object} [more] */
  async function open(method, path, body, more) {
    /** @type {import("node:http").IncomingMessage} */
    const response = await new Promise((resolve, reject) => {
      const sending = request(new URL(path, origin), { method, headers: { ...headers, ...more } }, resolve);
      sending
        .on("error", reject)
        .setTimeout(REQUEST_TIMEOUT_MILLIS, () => sending.destroy(new Error(`${path}: no response`)));
      if (body instanceof Readable) body.pipe(sending);
      else sending.end(body);
    });
    if (Number(response.statusCode) < 300) return response;
    throw new Error(`${method} ${path}: ${response.statusCode} ${(await text(response)).slice(0, 400)}`);
  }

  /** @param {Parameters<typeof open>} call */
  const send = async (...call) => JSON.parse((await text(await open(...call))) || "null");

  return {
    origin,
    headers,
    open,
    send,
    /** @param {string} path */
    get: (path) => send("GET", path),
    /** @param {string} path @param {object} body */
    post: (path, body = {}) => send("POST", path, JSON.stringify(body)),
  };
}

/** @param {string} origin @param {string} key */
export const createKeyClient = (origin, key) =>
  client(origin, { authorization: `Bearer ${key}`, accept: "application/json, text/event-stream" });

/** @param {string} origin @param {string} cookie */
export const createCookieClient = (origin, cookie) => client(origin, { cookie, origin });
