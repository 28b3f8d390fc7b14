/** @typedef {RegExp | ((reply: any) => unknown)} Expected a pattern is tried on the reply as text */

/** @param {unknown} response @param {Expected} expected */
export function assertResponse(response, expected) {
  const text = () => (typeof response === "string" ? response : JSON.stringify(response));
  if (expected instanceof RegExp ? expected.test(text()) : expected(response)) return;
  throw new Error(`expected ${expected}, but got: ${text()?.slice(0, 400)}`);
}

/**
 * Milliseconds until `call` gives the expected response.
 * @param {() => Promise<unknown>} call
 * @param {Expected} expected
 */
export async function timeCall(call, expected) {
  const start = performance.now();
  const response = await call();
  const millis = performance.now() - start;
  assertResponse(response, expected);
  return millis;
}

/** @param {number} count @param {(n: number) => Promise<number>} measure */
export async function measureMedian(count, measure) {
  const times = await runInParallel(count, measure, 1);
  return times.toSorted((a, b) => a - b)[Math.floor(count / 2)];
}

/**
 * Runs `work` for 0 to `count` - 1, `width` at a time. After a failure, it starts no more.
 * @template T
 * @param {number} count
 * @param {(n: number) => Promise<T>} work
 */
export async function runInParallel(count, work, width = 32) {
  /** @type {T[]} */
  const results = [];
  let next = 0;
  const worker = async () => {
    try {
      for (let n = next++; n < count; n = next++) results[n] = await work(n);
    } finally {
      next = count;
    }
  };
  await Promise.all(Array.from({ length: width }, worker));
  return results;
}
