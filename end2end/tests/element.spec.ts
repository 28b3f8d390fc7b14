import { once } from "node:events";
import { readFileSync } from "node:fs";
import { type AddressInfo, createServer } from "node:net";
import { AxeBuilder } from "@axe-core/playwright";
import { Board, type Json, type Task } from "../support/board";
import { test as base, createTextFile, downloadFile, expect } from "../support/fixtures";
import { BACKEND_KEY, Server } from "../support/server";
import type { Tab } from "../support/tab";

const ONE_PIXEL_PNG = Buffer.from(
  "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg==",
  "base64",
);

async function findFreePort(): Promise<number> {
  const probe = createServer().listen(0, "127.0.0.1");
  await once(probe, "listening");
  const { port } = probe.address() as AddressInfo;
  await once(probe.close(), "close");
  return port;
}

/** Serves the example site on `localhost`, which is cross-site to the board on 127.0.0.1. */
const test = base.extend<{ port: number; site: { url: string; task: Task } }>({
  // biome-ignore lint/correctness/noEmptyPattern: Playwright reads a fixture's dependencies from this pattern
  port: async ({}, use) => use(await findFreePort()),
  board: async ({ port, page }, use) => {
    const server = await new Server(["serve", "--embed-origin", `HTTP://Localhost:${port}/`]).start();
    await use(await Board.create(server.origin));
    await page.close();
    await server.remove();
  },
  site: async ({ board, port, spawnProcess }, use) => {
    const task = await board.createTask();
    const args = ["examples/html-host/server.mjs", board.backend.origin, board.ownerId, board.id, task.id];
    await once(
      spawnProcess("env", `PORT=${port}`, `TASKWATCH_ADMIN_KEY=${BACKEND_KEY}`, "node", ...args).stdout ??
        process.stdin,
      "data",
    );
    await use({ url: `http://localhost:${port}`, task });
  },
});

const createEmbedToken = (board: Board, task: Task, options: Json = {}) =>
  board.backend.post("/embed/tokens", { actor_id: board.ownerId, project_id: board.id, task_id: task.id, ...options });

/** Records the element's DOM events, and returns a function that reads them. */
async function recordEvents(tab: Tab): Promise<() => Promise<Json[]>> {
  await tab.page.addInitScript(() => {
    const events: Json[] = [];
    Object.assign(window, { events });
    for (const name of ["status", "question", "approval", "deliverable", "error"]) {
      addEventListener(`taskwatch-${name}`, (event: Json) => events.push({ name, ...event.detail }));
    }
  });
  return () => tab.page.evaluate(() => (window as Json).events);
}

test("another site's page answers, approves, uploads and reads files, with no cookie and no token in a URL", async ({
  anonymousTab: tab,
  site: { url, task },
}) => {
  const { page } = tab;
  const [getEvents, urls] = [await recordEvents(tab), [] as string[]];
  page.on("request", (request) => urls.push(request.url())).on("websocket", (socket) => urls.push(socket.url()));
  await page.goto(url);
  await expect(page.locator("output")).toHaveText("pending");
  await task.askQuestion({ kind: "yes_no" });
  await page.getByRole("radio", { name: "Yes" }).check();
  await expect(tab.getButton("Send answer")).toHaveCSS("background-color", "rgb(11, 107, 93)");
  await tab.getButton("Send answer").click();
  await tab.expectStatus("available");

  await task.requestApproval({ tool_name: "send" });
  await page.getByRole("radio", { name: "Allow once" }).check();
  await expect(page.getByRole("radio", { name: "Allow always" })).toBeHidden();
  await tab.getButton("Send decision").click();
  await tab.expectStatus("available");
  await page.getByLabel("Attach files").setInputFiles(createTextFile("note.txt", "uploaded"));
  await tab.getButton("Add note").click();
  expect(await downloadFile(page.getByRole("link", { name: "Download note.txt" }))).toEqual({
    name: "note.txt",
    text: "uploaded",
  });

  const video = readFileSync(new URL("../support/ten-seconds.webm", import.meta.url));
  const result_summary = "Here is the chart that you asked for: ![Chart](chart.png), and [a page](page.html)";
  await (await task.claim()).complete(
    { "chart.png": ONE_PIXEL_PNG, "film.webm": video, "page.html": "<p>Framed</p>" },
    { result_summary },
  );
  await expect(page.getByRole("img", { name: "Chart" })).toHaveJSProperty("naturalWidth", 1);
  await expect(page.getByRole("link", { name: "a page" })).toHaveAttribute("target", "_blank");
  for (const name of ["film.webm", "page.html"]) await tab.getList("Artifacts").getByRole("button", { name }).click();
  await expect
    .poll(() => page.locator("video").evaluate((player: HTMLVideoElement) => Math.round(player.duration)))
    .toBe(10);
  await expect(page.frameLocator("iframe").getByText("Framed")).toBeVisible();
  tab.expectBlockedContent();
  expect((await downloadFile(page.getByRole("link", { name: "Download all as a zip" }))).text).toContain("film.webm");

  const nonStatusEvents = (await getEvents()).filter((event) => event.name !== "status");
  expect(nonStatusEvents).toMatchObject([
    { name: "question", questions: [{ id: "q" }] },
    { name: "approval" },
    { name: "deliverable", result_summary },
  ]);
  await expect(page.locator("output")).toHaveText("completed");
  const token = await page.locator("taskwatch-task").getAttribute("token");
  expect([
    token?.slice(0, 3),
    urls.filter((requestUrl) => requestUrl.includes(token ?? "")),
    await page.context().cookies(),
  ]).toEqual(["tw_", [], []]);
  await expect(page).toHaveTitle("A plain host");
});

test("a token is renewed before it expires, and an expired one is reported, with the draft kept", async ({
  anonymousTab: tab,
  board,
  site: { url, task },
}) => {
  const { page } = tab;
  const getEvents = await recordEvents(tab);
  let [isIssuingTokens, tokenRequestCount] = [true, 0];
  await page.route(`${url}/token`, async (route) => {
    tokenRequestCount++;
    await route.fulfill(
      isIssuingTokens ? { json: await createEmbedToken(board, task, { expires_in: 4 }) } : { json: {} },
    );
  });
  // Consecutive tokens can report the same `millis_left`, and the second must also be renewed.
  await page.route("**/_taskwatch/token", async (route) => {
    const response = await route.fetch();
    await route.fulfill(
      response.ok() ? { response, json: { ...(await response.json()), millis_left: 4000 } } : { response },
    );
  });
  await page.clock.resume();
  await page.goto(url);
  await tab.getTextbox("Comment").fill("Half a thought");
  await expect.poll(() => tokenRequestCount).toBe(3);
  await (await task.claim()).callTool("heartbeat");
  await tab.expectStatus("in_progress");
  expect((await getEvents()).filter((event) => event.name === "error")).toEqual([]);

  isIssuingTokens = false;
  tab.expectFailedRequests(/401|WebSocket/);
  await expect(page.getByRole("alert")).toContainText("Access to this task has expired.");
  expect(await getEvents()).toContainEqual(expect.objectContaining({ name: "error", code: "unauthenticated" }));
  isIssuingTokens = true;
  await expect(page.getByRole("alert")).toBeHidden();
  await tab.getButton("Add note").click();
  await expect.poll(() => task.get("/comments")).toMatchObject({ data: [{ body: "Half a thought" }] });
});

test("elements on one page keep their own tokens, strings and tasks", async ({
  anonymousTab: tab,
  board,
  site: { url, task },
}) => {
  const { page } = tab;
  const otherTask = await board.createTask({ title: "Another task" });
  await task.askQuestion({ kind: "yes_no" });
  await page.goto(url);
  const { token } = await createEmbedToken(board, otherTask, { read_only: true });
  const strings = JSON.stringify({ Pending: "En attente" });
  const html = `<taskwatch-task project-id="${board.id}" task-id="${otherTask.id}" token="${token}" strings='${strings}'></taskwatch-task>`;
  await page.locator("main").evaluate((main, markup) => main.insertAdjacentHTML("beforeend", markup), html);
  const [first, second] = await page.locator("taskwatch-task").all();
  await expect(second.locator(".badge")).toHaveText("En attente");
  await expect(second.getByRole("textbox")).toBeHidden();
  await expect(first.getByRole("textbox", { name: "Comment" })).toBeVisible();

  tab.expectFailedRequests(/404/);
  await second.evaluate((element, id) => element.setAttribute("task-id", id), task.id);
  await expect(second.getByRole("alert")).toContainText("No such task.");
  await second.evaluate((element) => element.remove());

  await page.clock.resume();
  for (const [width, colorScheme] of [
    [1280, "light"],
    [375, "dark"],
  ] as const) {
    await page.setViewportSize({ width, height: 800 });
    await page.emulateMedia({ colorScheme });
    expect((await new AxeBuilder({ page }).analyze()).violations).toEqual([]);
    expect(await page.evaluate(() => document.documentElement.scrollWidth)).toBe(width);
  }
});

test("an element applies late and changed attributes, inherits a theme, fills a flex row and reports misconfiguration", async ({
  anonymousTab: tab,
  board,
  site: { url, task },
}) => {
  const { page } = tab;
  const otherTask = await board.createTask({ title: "Another task" });
  await page.route("**/by-task", async (route) =>
    route.fulfill({ json: await createEmbedToken(board, task, route.request().postDataJSON()) }),
  );
  await page.goto(url);
  await expect(page.locator("output")).toHaveText("pending");
  await page.locator("style").evaluate((style) => style.remove());
  await page.locator("taskwatch-task").evaluate((first) => {
    first.outerHTML = `<div style="display:flex;--tw-accent-fill:#fd0;--tw-on-accent:#000"><taskwatch-task></taskwatch-task></div>`;
  });
  const element = page.locator("taskwatch-task");
  const setAttribute = (name: string, value: string) =>
    element.evaluate((node, [n, v]) => node.setAttribute(n, v), [name, value]);
  await page.clock.runFor(3000);
  await expect(page.getByRole("alert")).toContainText("needs project-id, task-id, and token-url or token.");

  await setAttribute("project-id", board.id);
  await setAttribute("task-id", task.id);
  await setAttribute("token-url", "/by-task");
  await expect(element.getByRole("heading", { name: "Reconcile December" })).toBeVisible();
  await setAttribute("task-id", otherTask.id);
  await expect(element.getByRole("heading", { name: "Another task" })).toBeVisible();
  await expect(element.locator(".tw-primary").first()).toHaveCSS("background-color", "rgb(255, 221, 0)");
  await expect(element.locator(".tw-primary").first()).toHaveCSS("color", "rgb(0, 0, 0)");
  expect((await element.boundingBox())?.width).toBeGreaterThan(500);

  tab.expectFailedRequests(/403|WebSocket/);
  await element.evaluate((node, token) => Object.assign(node, { token }), BACKEND_KEY);
  await expect(page.getByRole("alert")).toContainText("A page must use an embed token, and never a key.");
});

test("a disallowed origin shows an error", async ({ anonymousTab: tab, site, port }) => {
  await tab.page.goto(site.url.replace("localhost", "127.0.0.1"));
  await expect(tab.page.getByRole("alert")).toHaveText(
    `This site may not embed the board. Start it with --embed-origin http://127.0.0.1:${port}`,
  );
});

test("a token-url that fails once at load is retried", async ({ anonymousTab: tab, site: { url } }) => {
  await tab.page.route(
    (requested) => requested.origin === url && requested.pathname.includes("token"),
    (route) => route.fulfill({ status: 502 }),
    { times: 1 },
  );
  tab.expectFailedRequests(/502/);
  await tab.page.goto(url);
  await expect(tab.page.getByRole("alert")).toContainText("token-url answered 502");
  await tab.page.clock.runFor(1000);
  await tab.expectStatus("pending");
});
