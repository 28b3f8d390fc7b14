import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, readFileSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { createInterface } from "node:readline";
import { AxeBuilder } from "@axe-core/playwright";
import { ApiClient, Run } from "../support/board";
import { test as base, downloadFile, expect } from "../support/fixtures";
import { BINARY } from "../support/server";
import type { Tab } from "../support/tab";

/** The directory to which scripts/build-host writes the example. */
const BUILD_DIRECTORY = join(dirname(BINARY), "../leptos-host");

const test = base.extend<{ host: { origin: string; agent: ApiClient } }>({
  host: async ({ page }, use) => {
    const DATA = mkdtempSync(join(tmpdir(), "taskwatch-host-"));
    const env = {
      DATA,
      LEPTOS_OUTPUT_NAME: "leptos_host",
      LEPTOS_SITE_ROOT: BUILD_DIRECTORY,
      LEPTOS_SITE_ADDR: "127.0.0.1:0",
    };
    const child = spawn(join(BUILD_DIRECTORY, "leptos-host"), { env, stdio: ["ignore", "pipe", "inherit"] });
    const lines = createInterface(child.stdout)[Symbol.asyncIterator]();
    const matchNextLine = async (pattern: RegExp) => {
      const { value = "" } = await lines.next();
      expect(value).toMatch(pattern);
      return value.match(pattern)?.slice(1) ?? [];
    };
    const [key, boardUrl] = await matchNextLine(/KEY="(\S+)".* (\S+)$/);
    const [origin] = await matchNextLine(/(\S+)$/);
    await use({ origin, agent: new ApiClient(boardUrl, key) });
    await page.close();
    if (child.kill("SIGKILL")) await once(child, "exit");
    rmSync(DATA, { recursive: true });
  },
});

async function startTask(tab: Tab, origin: string): Promise<string> {
  // The router redirects on an animation frame.
  await tab.page.clock.resume();
  await tab.open(origin);
  await tab.getTextbox("Name").fill("Visitor");
  await Promise.all([tab.page.waitForEvent("load"), tab.getButton("Sign in").click()]);
  await tab.waitForHydration();
  await tab.getTextbox("Request").fill("Book a room");
  await tab.getButton("Start").click();
  await expect(tab.page.getByRole("heading", { name: "Book a room" })).toBeVisible();
  return tab.page.url();
}

for (const variant of ["own", "whole", "remote"]) {
  test(`a host's ${variant} page answers, approves and downloads, beside the host's own server functions`, async ({
    anonymousTab: tab,
    host,
  }) => {
    const { page } = tab;
    const url = (await startTask(tab, host.origin)).replace("/own/", `/${variant}/`);
    const claimRun = async () => new Run(host.agent, await host.agent.post("/agent/claim", { wait_seconds: 10 }));
    await (await claimRun()).callTool("ask_user", {
      questions: [{ id: "q", text: "With a view?", answer_kind: { kind: "yes_no" } }],
    });
    expect((await (await page.request.get(url)).text()).includes(">With a view?<")).toBe(variant !== "remote");

    await tab.open(url);
    await page.getByRole("radio", { name: "Yes" }).check();
    await tab.getButton("Send answer").click();
    await (await claimRun()).callTool("request_approval", { description: "Book it", tools: [{ tool_name: "book" }] });
    await page.getByRole("radio", { name: "Allow once" }).check();
    await tab.getButton("Send decision").click();
    const run = await claimRun();
    expect(run.claim.resume.approvals).toMatchObject([{ mode: "allow_once", decided_by: "Visitor" }]);
    await run.complete();
    await expect(page.locator(".badge")).toHaveAttribute("data-status", "completed");
    await tab.open(url);
    expect((await downloadFile(page.getByRole("link", { name: "Download result.md" }))).text).toBe("# Result");
    await expect(page).toHaveTitle("A Leptos host");
    await expect(page.locator(".ours").getByRole("link", { name: "Back to the host" })).toHaveCount(
      Number(variant === "whole"),
    );
  });
}

test("the host's sign-in controls access, under every path prefix", async ({ anonymousTab: tab, host, request }) => {
  const url = await startTask(tab, host.origin);
  const [project_id, task_id] = url.split("/").slice(-2);
  const data = { task: { project_id, task_id }, action: "cancel" };
  for (const prefix of ["/taskwatch", ""]) {
    for (const [cookie, origin, code] of [
      ["", host.origin, "unauthenticated"],
      ["user=Other", host.origin, "not_found"],
      ["user=Visitor", "http://elsewhere.example", "forbidden"],
    ]) {
      const response = await request.post(`${host.origin}${prefix}/_taskwatch/act`, {
        data,
        headers: { cookie, origin },
      });
      expect((await response.json()).code).toBe(code);
    }
  }
  expect(await (await request.get(url, { headers: { cookie: "user=Other" } })).text()).not.toContain("Book a room");
});

test("the gallery passes axe, does not affect the host's styles, and has no string that cannot be replaced", async ({
  anonymousTab: tab,
  host,
}) => {
  test.slow();
  const { page } = tab;
  await page.clock.resume();
  await tab.open(`${host.origin}/gallery?marked`);
  await expect(page.locator(".tw-history li")).toHaveCount(1);
  for (const summary of await page.locator(".tw-menu > summary").all())
    await summary.evaluate((element: HTMLElement) => element.click());
  await expect(page.getByText("«Mark all as read»")).toBeAttached();
  const texts = await page
    .locator(".tw-root, .tw-root *")
    .evaluateAll((elements) =>
      elements.flatMap((element) => [
        ...["aria-label", "placeholder"].map((name) => element.getAttribute(name) ?? ""),
        ...[...element.childNodes]
          .filter((node) => node instanceof Text)
          .map((node) => (element.textContent?.startsWith("«") ? "" : node.data)),
      ]),
    );
  const samples = `${readFileSync(new URL("../../examples/leptos-host/src/samples.json", import.meta.url))} on_hold`;
  const isData = (text: string) =>
    samples.includes(text.trim()) || /^(\{|[^a-z]*$|[\d.]+ (KiB|B)$|\w+ \d+, \d+$)/i.test(text);
  expect([...new Set(texts.filter((text) => !text.includes("«") && !isData(text)))]).toEqual([]);

  await tab.open(`${host.origin}/gallery`);
  for (const colorScheme of ["light", "dark"] as const) {
    await page.emulateMedia({ colorScheme, reducedMotion: "reduce" });
    // The gallery repeats landmarks that are unique on a real page.
    expect((await new AxeBuilder({ page }).disableRules("landmark-unique").analyze()).violations).toEqual([]);
  }
  const hostHtml =
    '<h1>a</h1><ul><li><a href="/">b</a></ul><button class="badge badge-red" data-tone="red">c</button><fieldset disabled><input></fieldset>';
  const [withStylesheet, withoutStylesheet] = await page.evaluate((html) => {
    document.body.insertAdjacentHTML("afterbegin", `<div id="own">${html}</div>`);
    const getStyles = () =>
      [...document.querySelectorAll("#own *")].map((element) => {
        const style = getComputedStyle(element);
        return [...style].filter((name) => !name.startsWith("--")).map((name) => style.getPropertyValue(name));
      });
    const before = getStyles();
    document.querySelector("link[rel=stylesheet]")?.remove();
    return [before, getStyles()];
  }, hostHtml);
  expect(withStylesheet).toEqual(withoutStylesheet);
});
