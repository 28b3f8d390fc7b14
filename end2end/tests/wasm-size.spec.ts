import { expect, test } from "../support/fixtures";

/** The limit on the script and wasm of a task's page, compressed, as sent. */
const BUDGET_BYTES = 400_000;

for (const card of ["no card", "Question", "Approval"]) {
  test(`a task page with ${card} stays within the wasm size budget`, async ({ tab, board }) => {
    const task = await board.createTask();
    if (card === "Question") await task.askQuestion({ kind: "yes_no" });
    if (card === "Approval") await task.requestApproval({ tool_name: "send_email" });
    const sizes = new Map<string, Promise<number>>();
    tab.page.on("request", (request) => {
      const { pathname } = new URL(request.url());
      if (!/\.(js|wasm)$/.test(pathname)) return;
      sizes.set(
        pathname,
        request.sizes().then(({ responseBodySize }) => responseBodySize),
      );
    });
    // Hydration waits for every chunk that the server rendered, so all of them have been requested after this.
    await tab.open(task.url);
    if (card !== "no card") await expect(tab.getRegion(card)).toBeVisible();

    const byteCounts = await Promise.all(sizes.values());
    expect([...sizes.keys()]).toContainEqual(expect.stringMatching(/taskwatch_bg\.wasm$/));
    expect(Math.min(...byteCounts)).toBeGreaterThan(0);
    const totalBytes = byteCounts.reduce((sum, byteCount) => sum + byteCount);
    console.log(`${card}: ${totalBytes} bytes of script and wasm`);
    expect(totalBytes).toBeLessThanOrEqual(BUDGET_BYTES);
  });
}

test("the wasm is sent in the smallest encoding that the client accepts", async ({ request, server }) => {
  const path = (await (await request.get(`${server.origin}/sign-in`)).text()).match(
    /\/assets\/\w+\/taskwatch_bg\.wasm/,
  );
  for (const [acceptEncoding, expected] of [
    ["br;q=1.0, gzip;q=0.8", "br"],
    ["br;q=0, GZIP", "gzip"],
    ["identity", undefined],
  ]) {
    const response = await request.head(server.origin + path?.[0], {
      headers: { "accept-encoding": String(acceptEncoding) },
    });
    expect(response.headers()["content-encoding"], acceptEncoding).toBe(expected);
  }
});
