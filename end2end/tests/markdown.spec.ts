import { once } from "node:events";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { AxeBuilder } from "@axe-core/playwright";
import type { Locator } from "@playwright/test";
import { Board } from "../support/board";
import { test as base, expect } from "../support/fixtures";

/** Adds `hostUrl`, another site that serves an empty page. */
const test = base.extend<{ hostUrl: string }>({
  // biome-ignore lint/correctness/noEmptyPattern: Playwright reads a fixture's dependencies from this pattern
  hostUrl: async ({}, use) => {
    const host = createServer((_, response) => response.setHeader("content-type", "text/html").end());
    await once(host.listen(0, "127.0.0.1"), "listening");
    await use(`http://localhost:${(host.address() as AddressInfo).port}/`);
    host.close();
  },
});

const REPORT = `---
title: Weekly reconciliation
period: 2027-W01
---

The rates[^rates] are from https://example.com/rates.

| Customer | State | Total |
|---|:-:|--:|
| Müller GmbH<br>Köln | paid | 1,204.50 |
| Acme | overdue | 87.00 |

- [x] Match the invoices
- [ ] Send reminders
  - Acme
- A plain item

1. [x] Export

2. [ ] Archive

${["NOTE", "TIP", "IMPORTANT", "WARNING", "CAUTION"].map((kind) => `> [!${kind}]\n> One invoice is overdue.`).join("\n\n")}

[^rates]: The closing rates of Friday.`;

/** Returns a text whose footnote is more than a screen below its reference. */
const createLongText = (note: string) => `Total[^1]\n\n${"Line\n\n".repeat(60)}[^1]: ${note}`;

/** Follows the reference in `container` to the footnote with `note`, and back. */
async function followFootnote(container: Locator, note: string) {
  const reference = container.getByRole("link", { name: "1", exact: true });
  await reference.click();
  await expect(container.getByText(note)).toBeInViewport();
  await container.getByRole("link", { name: "Back to reference 1" }).click();
  await expect(reference).toBeInViewport();
}

test("GitHub's Markdown extensions are styled and accessible in both themes", async ({ tab, board }) => {
  const { page } = tab;
  await tab.open((await board.createTask({ description: REPORT })).url);

  await expect(page.getByRole("cell", { name: "87.00" })).toHaveCSS("text-align", "right");
  await expect(page.getByRole("columnheader", { name: "State" })).toHaveCSS("text-align", "center");
  await expect(page.getByRole("checkbox", { name: "Done", checked: true, disabled: true })).toHaveCount(2);
  await page.clock.resume();
  for (const [width, colorScheme] of [
    [1280, "light"],
    [375, "dark"],
  ] as const) {
    await page.setViewportSize({ width, height: 800 });
    await page.emulateMedia({ colorScheme, reducedMotion: "reduce" });
    const getColor = (title: Element) => getComputedStyle(title).color;
    const titles = await page.locator(".markdown-alert-title").all();
    expect(new Set(await Promise.all(titles.map((title) => title.evaluate(getColor)))).size).toBe(5);
    expect((await new AxeBuilder({ page }).include(".tw-markdown").analyze()).violations).toEqual([]);
    expect(await page.evaluate(() => document.documentElement.scrollWidth)).toBe(width);
  }
});

test("a footnote's links stay within their own comment", async ({ tab, board }) => {
  const task = await board.createTask();
  for (const note of ["First note", "Second note"]) await task.post("comments", { body: createLongText(note) });
  await tab.open(task.url);

  await followFootnote(tab.page.locator(".tw-markdown", { hasText: "Second note" }), "Second note");
});

test("in the custom element, only links that leave the page open a new tab", async ({
  anonymousTab: { page },
  hostUrl,
  startServer,
}) => {
  const { origin } = await startServer("serve", "--embed-origin", hostUrl);
  const board = await Board.create(origin);
  const task = await board.createTask({ description: `https://example.com ${createLongText("The note")}` });
  const scope = { actor_id: board.ownerId, project_id: board.id, task_id: task.id };
  const { token } = await board.backend.post("/embed/tokens", scope);
  await page.goto(hostUrl);
  await page.setContent(`<script type="module" src="${origin}/embed.js"></script>
    <taskwatch-task project-id="${board.id}" task-id="${task.id}" token="${token}"></taskwatch-task>`);

  await expect(page.getByRole("link", { name: "https://example.com" })).toHaveAttribute("target", "_blank");
  await expect(page.locator("a[href^='#'][target]")).toHaveCount(0);
  await followFootnote(page.locator(".tw-markdown", { hasText: "The note" }), "The note");
  expect(page.url()).toBe(hostUrl);
});
