import { AxeBuilder } from "@axe-core/playwright";
import type { Page } from "@playwright/test";
import { Board } from "../support/board";
import { expect, test } from "../support/fixtures";

const USAGE = { model: "acme/large", input_tokens: 120_000, cached_tokens: 100_000, output_tokens: 22_000 };

/** Runs axe on a desktop and a phone in both color schemes, and checks that the page does not overflow horizontally. */
async function expectAccessible(page: Page) {
  // axe waits on timers.
  await page.clock.resume();
  for (const width of [375, 1280]) {
    for (const colorScheme of ["dark", "light"] as const) {
      await page.setViewportSize({ width, height: 800 });
      await page.emulateMedia({ colorScheme, reducedMotion: "reduce" });
      expect.soft((await new AxeBuilder({ page }).analyze()).violations).toEqual([]);
      expect.soft(await page.evaluate(() => document.documentElement.scrollWidth)).toBeLessThanOrEqual(width);
    }
  }
}

test("an administrator prices a model, and its unpriced usage gets a cost", async ({
  anonymousTab: tab,
  startServer,
}) => {
  const { page } = tab;
  const server = await startServer("serve");
  const board = await Board.create(server.origin);
  await (await (await board.createTask()).claim()).callTool("report_usage", USAGE);
  await page.goto(server.createLoginLink());
  await page.getByRole("link", { name: "Agents and keys" }).click();
  await page.getByRole("link", { name: "Costs and prices" }).click();
  const projectCost = tab.getRegion("By project").getByRole("cell").first();
  await expect(projectCost).toHaveText("Unpriced");

  await tab.getButton("Enter price: acme/large").click();
  await tab.getTextbox("Input price").fill("three");
  await page.getByLabel("Cached input price").fill("0,30");
  await tab.getTextbox("Output price").fill("$15");
  await tab.getButton("Save price").click();
  await expect(page.getByRole("alert")).toContainText("Input price must be a plain number");
  await tab.getTextbox("Input price").fill("3");
  await tab.getButton("Save price").click();
  await expect(projectCost).toHaveText("$0.42");
  await expect(tab.getList("Prices")).toContainText("$3 input · $0.3 cached · $15 output");
  await expectAccessible(page);
});

test("a task shows that it is paused at the budget, and continues when an owner raises it", async ({ tab, board }) => {
  const { page } = tab;
  await board.backend.post(`${board.path}/budget`, { monthly_micros: 1_000_000 });
  const firstTask = await board.createTask({ title: "<b>First</b>" });
  await (await firstTask.claim()).callTool("report_usage", { model: "cli", cost_micros: 1_250_000 });
  const task = await board.createTask();
  await tab.open(task.url);
  await expect(tab.getRegion("Current state")).toContainText("PausedThe project has reached its monthly budget.");
  await expectAccessible(page);

  await tab.open(board.backend.origin);
  await expect(tab.getList("Paused work")).toContainText(/monthly budget.*1 task waits in Ledger/);
  await expect(page.getByText("Nothing needs you")).toBeHidden();
  await page.getByRole("link", { name: "Costs", exact: true }).click();
  await expect(tab.getRegion("Budget")).toContainText("$1.25 of $1.00 used this month (125%).");
  await page.getByLabel("Monthly budget").fill("1.000");
  await tab.getButton("Save budget").click();
  await expect(page.getByRole("alert")).toContainText("without separators between thousands");
  await page.getByLabel("Monthly budget").fill("5");
  await tab.getButton("Save budget").click();
  await expect(tab.getRegion("Budget")).toContainText("$1.25 of $5.00 used this month (25%).");
  await page.getByRole("link", { name: "TASK-1: <b>First</b>" }).click();
  await expect(page.locator(".tw-task-meta")).toContainText("$1.25");
  await board.agent.post("/agent/claim", { wait_seconds: 20 });
  expect(await task.get()).toMatchObject({ status: "claimed", pause_reason: null });
});

test("the chart has a text alternative, and links lead to other months", async ({ tab, board }) => {
  const { page } = tab;
  await board.backend.post(`${board.path}/budget`, { monthly_micros: 1_500_000 });
  const run = await (await board.createTask()).claim();
  await run.callTool("report_usage", { ...USAGE, model: "cli", cost_micros: 1_250_000 });
  await run.callTool("report_usage", { ...USAGE, model: "unpriced" });
  await tab.open(`${board.url}/costs`);
  await expect(page.getByRole("img", { name: /^Cost by day\. The highest is \$1\.25, on / })).toBeVisible();
  await page.getByText("Show each day").click();
  const cells = ["$1.25 + unpriced", "2", "240,000", "200,000", "44,000"];
  await expect(tab.getRegion("By day").getByRole("cell")).toHaveText(cells);
  await expectAccessible(page);

  await page.getByRole("link", { name: "Previous month" }).click();
  await expect(page.getByText("No model calls in this month.")).toBeVisible();
  await page.getByRole("link", { name: "Next month" }).click();
  await expect(page.getByRole("note")).toContainText("Unpriced calls: 1 of 2.");
});
