import { expect, test } from "../support/fixtures";

test("a task's page fetches only the main wasm, and shows an error when a lazy chunk fails to load", async ({
  tab,
  board,
}) => {
  const task = await board.createTask();
  const wasmUrls: string[] = [];
  tab.page.on("request", (request) => request.url().endsWith(".wasm") && wasmUrls.push(request.url()));
  await tab.open(task.url);
  await tab.getTextbox("Comment").fill("Half a thought");
  expect(wasmUrls).toEqual([expect.stringMatching(/taskwatch_bg\.wasm$/)]);

  await tab.page.route("**/*.wasm", (route) => route.fulfill({ status: 404 }));
  tab.expectFailedRequests(/(404|WebAssembly)/);
  await tab.page.getByRole("tab", { name: "Files" }).click();
  await expect(tab.page.getByRole("alert")).toHaveText(
    "This could not be loaded. Trying again; if that fails, reload the page.",
  );
  await tab.page.unrouteAll();
  await tab.page.getByRole("tab", { name: "History" }).click();
  await expect(tab.page.getByRole("tabpanel")).toContainText("created the task");
  await expect(tab.page.locator("textarea[name=body]")).toHaveValue("Half a thought");
});

test("a card whose wasm failed to load appears once the network is back", async ({ tab, board }) => {
  const task = await board.createTask();
  await tab.open(task.url);
  await tab.page.route("**/*.wasm", (route) => route.abort());
  tab.expectFailedRequests(/(ERR_FAILED|fetch)/);
  await task.askQuestion({ kind: "yes_no" });
  await expect(tab.page.getByRole("alert")).toContainText("This could not be loaded.");
  await tab.page.unrouteAll();
  await tab.advanceClock(5000);
  await expect(tab.getRegion("Question")).toBeVisible();
});

for (const [name, pattern] of [
  ["main wasm", /taskwatch_bg\.wasm$/],
  ["card's wasm", /(?<!taskwatch_bg)\.wasm$/],
] as const) {
  test(`a page whose ${name} failed to load hydrates once the network is back`, async ({ tab, board }) => {
    const task = await board.createTask();
    await task.askQuestion({ kind: "yes_no" });
    await tab.page.route(pattern, (route) => route.abort());
    tab.expectFailedRequests(/(ERR_FAILED|fetch)/);
    await tab.page.goto(task.url, { waitUntil: "networkidle" });
    await tab.page.unrouteAll();
    await expect(async () => {
      await tab.page.clock.runFor(1000);
      expect(await tab.page.locator("html[data-hydrated]").count()).toBe(1);
    }).toPass({ timeout: 15_000 });
  });
}
