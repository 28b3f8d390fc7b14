import { readFileSync } from "node:fs";
import { downloadFile, expect, test } from "../support/fixtures";
import { createSilentWav, PDF } from "../support/samples";
import type { Tab } from "../support/tab";

const SVG = `<svg xmlns="http://www.w3.org/2000/svg" width="40" height="20" onload="alert(1)"><script>alert(2)</script></svg>`;

async function openPreview(tab: Tab, name: string) {
  const row = tab
    .getList("Artifacts")
    .getByRole("listitem")
    .filter({ has: tab.page.getByLabel(`Download ${name}`) });
  await row.getByRole("button").click();
  return row;
}

test("Markdown, code, JSON and CSV are previewed inline, and a large file is truncated", async ({ tab, board }) => {
  const task = await board.createTask();
  await (await task.claim()).complete({
    "out/report.md":
      "# Findings\n\n![Chart](chart.svg) ![Remote](https://example.com/a.png) [bad](javascript:alert(1))",
    "out/chart.svg": SVG,
    "main.ts": "const tag = '<b>';",
    "data.json": '{"total":3}',
    "rates.csv": 'Rates for December\r\n\r\ncurrency;rate\r\n"원; won";1,5\r\n',
    "big.log": "line\n".repeat(200_000),
    "blob.bin": new Uint8Array([0, 255]),
  });
  await tab.open(task.url);

  const report = await openPreview(tab, "report.md");
  await expect(report.getByRole("heading", { name: "Findings" })).toBeVisible();
  await expect(report.getByRole("img")).toHaveJSProperty("naturalWidth", 40);
  await expect(report.getByRole("link", { name: "Remote" })).toBeVisible();
  await expect(report.getByText("bad")).not.toHaveAttribute("href");
  await expect(await openPreview(tab, "main.ts")).toContainText("const tag = '<b>';");
  await expect(await openPreview(tab, "data.json")).toContainText('{\n  "total": 3\n}');
  const table = (await openPreview(tab, "rates.csv")).getByRole("table", { name: "Rates for December" });
  await expect(table.getByRole("columnheader")).toHaveText(["currency", "rate"]);
  await expect(table.getByRole("cell")).toHaveText(["원; won", "1,5"]);
  await expect(await openPreview(tab, "big.log")).toContainText("This is only the start.");
  await expect(await openPreview(tab, "blob.bin")).toContainText("It is neither text nor a document");
  expect((await downloadFile(tab.page.getByRole("link", { name: "Download all as a zip" }))).name).toBe(
    "TASK-1-deliverable.zip",
  );
});

test("audio and video seek, and keep their position through a refresh", async ({ tab, board }) => {
  const task = await board.createTask();
  const video = readFileSync(new URL("../support/ten-seconds.webm", import.meta.url));
  await (await task.claim()).complete({ "clip.webm": video, "memo.wav": createSilentWav(10) });
  await tab.open(task.url);
  const players = [
    (await openPreview(tab, "clip.webm")).locator("video"),
    (await openPreview(tab, "memo.wav")).locator("audio"),
  ];
  for (const player of players) {
    await expect.poll(() => player.evaluate((media: HTMLMediaElement) => media.duration)).toBeGreaterThan(9);
    await player.evaluate((media: HTMLMediaElement) => {
      media.currentTime = 7;
      return new Promise((resolve) => media.addEventListener("seeked", resolve));
    });
  }
  await task.post("comments", { body: "Meanwhile", reopen: true });
  await tab.expectStatus("pending");
  for (const player of players) await expect(player).toHaveJSProperty("currentTime", 7);
});

test("a PDF opens in the browser's viewer", async ({ tab, board }) => {
  const task = await board.createTask();
  await (await task.claim()).complete({ "invoice.pdf": PDF });
  await tab.open(task.url);
  await openPreview(tab, "invoice.pdf");
  await expect.poll(() => tab.page.frames().some((frame) => frame.url().startsWith("chrome-extension:"))).toBe(true);
});

test("script in HTML and SVG never runs, inline or opened directly", async ({ tab, board }) => {
  const { page } = tab;
  const task = await board.createTask();
  const html = `<h1 style="color: rgb(1, 2, 3)">Inert</h1><script>alert(1); document.write("Ran")</script><img src=x onerror=alert(2)>`;
  await (await task.claim()).complete({ "page.html": html, "chart.svg": SVG });
  await tab.open(task.url);
  tab.expectBlockedContent();

  const frame = (await openPreview(tab, "page.html")).locator("iframe");
  await expect(frame.contentFrame().getByRole("heading")).toHaveCSS("color", "rgb(1, 2, 3)");
  await expect(frame.contentFrame().locator("body")).toHaveText("Inert", { useInnerText: true });
  const image = (await openPreview(tab, "chart.svg")).getByRole("img");
  await expect(image).toHaveJSProperty("naturalWidth", 40);

  for (const path of [await frame.getAttribute("src"), await image.getAttribute("src")]) {
    await page.goto(board.backend.origin + path);
    expect(await page.evaluate(() => origin)).toBe("null");
  }
});
