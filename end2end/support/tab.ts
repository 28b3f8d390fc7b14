// The page object that the browser tests use.
import { expect, type Locator, type Page } from "@playwright/test";
import type { Board } from "./board";

export const POLL_INTERVAL_MS = 15_000;

declare global {
  interface Window {
    calls: { started: string[]; pendingCount: number };
  }
}

/** Wraps `fetch` to record each server-function call. A call is pending until its response body has been read. */
function trackServerCalls(): void {
  window.calls = { started: [], pendingCount: 0 };
  const { fetch } = window;
  const onSettled = () => window.calls.pendingCount--;
  window.fetch = async (...args) => {
    const path = new URL(args[0] instanceof Request ? args[0].url : args[0], location.href).pathname;
    if (!path.startsWith("/_taskwatch/")) return fetch(...args);
    window.calls.started.push(path.replace("/_taskwatch/", ""));
    window.calls.pendingCount++;
    const response = await fetch(...args).catch((error) => {
      onSettled();
      throw error;
    });
    const { arrayBuffer, text } = response;
    response.arrayBuffer = () => arrayBuffer.call(response).finally(onSettled);
    response.text = () => text.call(response).finally(onSettled);
    return response;
  };
}

/** A browser tab that collects console errors, and whose clock is paused until a test advances it. */
export class Tab {
  private readonly consoleErrors: string[] = [];
  private readonly expectedErrors: RegExp[] = [];

  private constructor(readonly page: Page) {}

  /** Installs a paused clock in the browser context of `page`, and wraps the page. */
  static async create(page: Page): Promise<Tab> {
    const now = Date.now();
    await page.clock.install({ time: now - 3_600_000 });
    await page.clock.pauseAt(now);
    return Tab.attach(page);
  }

  /** Wraps `page` without installing a clock. Use it for further pages of a context, which share its clock. */
  static async attach(page: Page): Promise<Tab> {
    const tab = new Tab(page);
    page.on("pageerror", (error) => tab.consoleErrors.push(String(error)));
    page.on("dialog", (dialog) => {
      tab.consoleErrors.push(`a script opened a dialog: ${dialog.message()}`);
      return dialog.dismiss();
    });
    page.on("console", (message) => {
      if (["error", "warning"].includes(message.type())) tab.consoleErrors.push(message.text());
    });
    await page.addInitScript(trackServerCalls);
    return tab;
  }

  /** Allows console errors about failed requests that match `pattern`. Chromium logs each failed request. */
  expectFailedRequests(pattern: RegExp): void {
    this.expectedErrors.push(new RegExp(`(?=.*[Ff]ailed)(?=.*${pattern.source})`));
  }

  /** Allows the console errors that Chromium logs when a sandbox or a Content Security Policy blocks content. */
  expectBlockedContent(): void {
    this.expectedErrors.push(/^Blocked script execution|violates the following Content Security Policy/);
  }

  assertNoConsoleErrors(): void {
    const isExpected = (text: string) => this.expectedErrors.some((pattern) => pattern.test(text));
    expect(this.consoleErrors.filter((text) => !isExpected(text))).toEqual([]);
  }

  async signIn(board: Board, actorId?: string): Promise<void> {
    const { origin } = board.backend;
    const data = { token: (await board.createTicket(actorId)).ticket };
    await expect(await this.page.request.post(`${origin}/_taskwatch/redeem`, { data, headers: { origin } })).toBeOK();
  }

  /** Navigates to `url`, expects status 200, and waits for hydration. */
  async open(url: string): Promise<void> {
    expect((await this.page.goto(url))?.status()).toBe(200);
    await this.waitForHydration();
  }

  async waitForHydration(): Promise<void> {
    await this.page.locator("html[data-hydrated]").waitFor();
  }

  /** Returns the server functions called since the page loaded, except `notifications`, which has its own timer. */
  getServerCalls(): Promise<string[]> {
    return this.page.evaluate(() => window.calls.started.filter((name) => name !== "notifications"));
  }

  /** Overrides `document.hidden` and dispatches `visibilitychange`, because headless Chromium never hides a tab. */
  setHidden(hidden: boolean): Promise<void> {
    return this.page.evaluate((value) => {
      Object.defineProperty(document, "hidden", { value, configurable: true });
      document.dispatchEvent(new Event("visibilitychange", { bubbles: true }));
    }, hidden);
  }

  /** Waits until no server-function call is pending. */
  async waitForIdle(): Promise<void> {
    await expect.poll(() => this.page.evaluate(() => window.calls.pendingCount), { intervals: [20] }).toBe(0);
  }

  /** Advances the clock by `durationMs`, and waits for the server-function calls that its timers start. */
  async advanceClock(durationMs = POLL_INTERVAL_MS): Promise<void> {
    await this.page.clock.runFor(durationMs);
    await this.waitForIdle();
  }

  get badge(): Locator {
    return this.page.getByRole("status", { name: "Status" }).locator(".badge");
  }

  async expectStatus(status: string): Promise<void> {
    await expect(this.badge).toHaveAttribute("data-status", status);
  }

  getButton(name: string): Locator {
    return this.page.getByRole("button", { name, exact: true });
  }

  getRegion(name: string): Locator {
    return this.page.getByRole("region", { name, exact: true }).or(this.page.getByRole("group", { name, exact: true }));
  }

  /** Clicks the button `name` inside the region `regionName`. */
  clickIn(regionName: string, name: string): Promise<void> {
    return this.getRegion(regionName).getByRole("button", { name, exact: true }).click();
  }

  getTextbox(name: string): Locator {
    return this.page.getByRole("textbox", { name, exact: true });
  }

  getList(name: string): Locator {
    return this.page.getByRole("list", { name, exact: true });
  }

  /** Presses Tab until `target` has focus, wrapping around the page if necessary. */
  async tabTo(target: Locator): Promise<void> {
    await expect(target).toBeVisible();
    for (let pressCount = 0; pressCount < 80; pressCount++) {
      if (await target.evaluate((element) => element === document.activeElement)) return;
      await this.page.keyboard.press("Tab");
    }
    throw new Error(`the keyboard cannot reach ${target}`);
  }

  /** Opens the menu labeled `menu`, and clicks its item `name`. */
  async chooseMenuItem(name: string, menu = "Actions"): Promise<void> {
    await this.page.getByLabel(menu, { exact: true }).click();
    await this.getButton(name)
      .or(this.page.getByRole("link", { name, exact: true }))
      .click();
  }

  /** Clicks the button `name`, and activates the confirmation button that it shows. */
  async clickAndConfirm(name: string): Promise<void> {
    await this.getButton(name).click();
    await this.getButton(`Really ${name[0].toLowerCase()}${name.slice(1)}`).press("Enter");
  }
}
