import type { Locator } from "@playwright/test";
import { createTextFile, expect, test } from "../support/fixtures";

/** Double-clicks `control`, and awaits `betweenClicks` before the second click, as on a fast server. */
async function doubleClick(control: Locator, betweenClicks: () => Promise<unknown>) {
  const { mouse } = control.page();
  await control.hover();
  await mouse.down();
  await mouse.up();
  await betweenClicks();
  await mouse.down({ clickCount: 2 });
  await mouse.up({ clickCount: 2 });
}

test("a double click in Needs you archives one task", async ({ tab, board }) => {
  for (const title of ["First", "Second"]) {
    await (await (await board.createTask({ title })).claim()).callTool("abort_task", {
      reason: "No access to the ledger.",
    });
  }
  await tab.open(board.backend.origin);
  const rows = tab.getList("Needs you").getByRole("listitem");
  await doubleClick(tab.getButton("Archive").first(), () => expect(rows).toHaveCount(1));
  await tab.waitForIdle();
  expect((await board.backend.get(`${board.path}/board/items`)).data).toMatchObject([{ title: "Second" }]);
});

test("a double click on Send to agent does not cancel its own upload", async ({ tab, board }) => {
  const task = await board.createTask();
  await tab.open(task.url);
  const release = Promise.withResolvers<void>();
  await tab.page.route("**/comments", (route) => release.promise.then(() => route.continue()));
  await tab.page.getByLabel("Attach files").setInputFiles(createTextFile("rates.csv", "eur,1.1"));
  await doubleClick(tab.getButton("Send to agent"), () => expect(tab.getButton("Cancel upload")).toBeVisible());
  release.resolve();
  await expect(tab.getList("Files to attach")).toBeHidden();
  expect((await task.get("/comments")).total).toBe(1);
});
