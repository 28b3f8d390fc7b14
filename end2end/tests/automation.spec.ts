import { once } from "node:events";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { text } from "node:stream/consumers";
import { AxeBuilder } from "@axe-core/playwright";
import { Webhook } from "standardwebhooks";
import { Board, type Json, SUMMARY } from "../support/board";
import { test as base, createTextFile, expect } from "../support/fixtures";

class WebhookReceiver {
  url = "";
  secret = "";
  behavior: "accept" | "fail" | "hang" = "accept";
  /** Every delivery attempt whose signature the `standardwebhooks` library has verified. */
  readonly attempts: { id: string; behavior: string; event: Json }[] = [];
  readonly server = createServer(async (request, response) => {
    const event = new Webhook(this.secret).verify(await text(request), request.headers as Record<string, string>);
    this.attempts.push({ id: String(request.headers["webhook-id"]), behavior: this.behavior, event });
    if (this.behavior !== "hang") response.writeHead(this.behavior === "fail" ? 503 : 204).end();
  });

  getDeliveryIds(behavior: string): string[] {
    return [...new Set(this.attempts.filter((attempt) => attempt.behavior === behavior).map(({ id }) => id))].sort();
  }

  findAcceptedEvent(type: string): Json {
    return this.attempts.find(({ behavior, event }) => behavior === "accept" && event.type === type)?.event;
  }
}

const test = base.extend<{ receiver: WebhookReceiver }>({
  // biome-ignore lint/correctness/noEmptyPattern: Playwright reads a fixture's dependencies from this pattern
  receiver: async ({}, use) => {
    const receiver = new WebhookReceiver();
    await once(receiver.server.listen(0, "127.0.0.1"), "listening");
    receiver.url = `http://127.0.0.1:${(receiver.server.address() as AddressInfo).port}/hook`;
    await use(receiver);
    receiver.server.close().closeAllConnections();
  },
});

test.use({ timezoneId: "Asia/Seoul", viewport: { width: 375, height: 667 } });

test("a receiver that fails, hangs and recovers gets every event under one id, across a kill", async ({
  startServer,
  receiver,
}) => {
  test.slow();
  const server = await startServer("serve");
  const events = ["task.question", "task.approval", "task.deliverable"];
  receiver.secret = (await server.postAsAdmin("/webhooks", { url: receiver.url, events })).secret;
  const board = await Board.create(server.origin);

  receiver.behavior = "fail";
  await (await board.createTask()).askQuestion({ kind: "yes_no" });
  await expect.poll(() => receiver.getDeliveryIds("fail")).toHaveLength(1);
  receiver.behavior = "hang";
  await expect.poll(() => receiver.getDeliveryIds("hang")).toEqual(receiver.getDeliveryIds("fail"));
  // These events queue behind the hanging attempt, so the kill occurs between their commit and their delivery.
  await (await board.createTask()).requestApproval({ tool_name: "send" });
  await (await (await board.createTask()).claim()).complete();
  await server.kill();
  expect(receiver.getDeliveryIds("hang")).toHaveLength(1);

  receiver.behavior = "accept";
  await server.start();
  await expect.poll(() => receiver.getDeliveryIds("accept"), { timeout: 45_000 }).toHaveLength(3);
  expect(receiver.getDeliveryIds("accept")).toContain(receiver.getDeliveryIds("fail")[0]);
  expect(events.map((type) => receiver.findAcceptedEvent(type).data)).toMatchObject([
    { question: { questions: [{ id: "q" }] } },
    { approval: { tools: [{ tool_name: "send" }] } },
    { deliverable: { artifacts: [{}] } },
  ]);
});

test("on a phone, a schedule is created and run, and its webhook's link leads through sign-in to the card", async ({
  anonymousTab: tab,
  startServer,
  receiver,
}) => {
  const { page } = tab;
  const server = await startServer("serve");
  const board = await Board.create(server.origin);
  const checkPage = async () => {
    await page.clock.resume();
    expect((await new AxeBuilder({ page }).analyze()).violations).toEqual([]);
    expect(await page.evaluate(() => document.documentElement.scrollWidth)).toBe(375);
  };
  await page.goto(`${server.createLoginLink()}?next=/account`);
  await expect(page.getByRole("heading", { name: "Account" })).toBeVisible();
  await tab.waitForHydration();
  await tab.getTextbox("Email").fill("admin@example.com");
  await page.getByLabel("New password").fill("a long password");
  await tab.getButton("Save").click();
  await expect(page.getByText("Saved.")).toBeVisible();

  await tab.open(`${server.origin}/settings`);
  await page.getByText("Add a webhook").click();
  await tab.getTextbox("Target URL").fill(receiver.url);
  await tab.getButton("Add webhook").click();
  receiver.secret = await tab.getTextbox("Signing secret").inputValue();

  await tab.open((await board.backend.post(`${board.path}/invites`, { role: "member" })).url);
  await page.getByRole("button", { name: /^Join/ }).click();
  await expect(page).toHaveURL(board.url);
  await tab.open(`${board.url}/new`);
  tab.expectFailedRequests(/400/);
  await tab.getTextbox("Title").fill("Morning report");
  await page.getByRole("radio", { name: "By cron" }).check();
  await page.getByLabel("Cron line").fill("0 0 31 2 *");
  await expect(page.getByText("names no day that will ever come")).toBeVisible();
  await page.getByLabel("Cron line").fill("0 1 1 1 *");
  await page.getByLabel("Time zone").fill("UTC");
  await expect(tab.getList("Next runs").getByRole("listitem")).toHaveText(Array(5).fill(/10:00/));
  await checkPage();
  await tab.getButton("Create task").click();
  await tab.getButton("Pause").click();
  await tab.getButton("Resume").click();
  await expect(tab.getRegion("Current state")).toContainText(/Next run: .*10:00/);
  await tab.getButton("Edit schedule").click();
  await page.getByLabel("Cron line").fill("0 2 1 1 *");
  await page.getByRole("button", { name: /^Save/ }).click();
  await expect(tab.getRegion("Current state")).toContainText(/Next run: .*11:00/);
  await tab.getButton("Run now").click();
  const runLink = tab.getRegion("Runs").getByRole("link");
  const [href, key] = [await runLink.getAttribute("href"), await runLink.innerText()];
  await board.wrapTask(href?.split("/").pop() ?? "", key).askQuestion({ kind: "yes_no" });
  await expect(tab.getRegion("Runs")).toContainText("Needs clarification");
  await checkPage();

  await tab.open(`${server.origin}/settings`);
  await tab.getList("Webhooks").getByRole("link").click();
  const delivery = tab.getList("Deliveries").getByRole("listitem").filter({ hasText: "task.question" });
  await expect(delivery).toContainText("Delivered · attempt 1: 204 No Content");
  await delivery.getByRole("button", { name: "Resend" }).click();
  await expect(delivery).toContainText("Delivered · attempt 2");
  await checkPage();

  const link = receiver.findAcceptedEvent("task.question").data.url;
  await page.goto("about:blank");
  await page.context().clearCookies();
  await tab.open(link);
  await tab.getTextbox("Email").fill("admin@example.com");
  await page.getByLabel("Password").fill("a long password");
  await tab.getButton("Sign in").click();
  await expect(page).toHaveURL(link);
  await expect(page.locator(":target")).toContainText("Which one?");
  await expect(page.getByRole("radio", { name: "Yes" })).toBeInViewport();
});

for (const { picker, fields, cron } of [
  { picker: "Daily", fields: {}, cron: "30 7 * * *" },
  { picker: "Weekdays", fields: {}, cron: "30 7 * * 1-5" },
  { picker: "Weekly", fields: { Sun: true }, cron: "30 7 * * 0,1" },
  { picker: "Monthly", fields: { "Day of the month": "15" }, cron: "30 7 15 * *" },
  { picker: "Monthly", fields: { "On the last day": true }, cron: "30 7 L * *" },
]) {
  test(`the ${picker} picker saves ${cron}, and is shown again for editing`, async ({ tab, board }) => {
    const { page } = tab;
    const entries = Object.entries({ ...fields, "Time of day": "07:30" });
    await tab.open(`${board.url}/new`);
    await tab.getTextbox("Title").fill("Report");
    await page.getByRole("radio", { name: picker }).check();
    for (const [label, value] of entries) {
      await (typeof value === "string" ? page.getByLabel(label).fill(value) : page.getByLabel(label).check());
    }
    await expect(tab.getList("Next runs").getByRole("listitem")).toHaveText(Array(5).fill(/7:30/));
    await expect(page.getByLabel("Cron line")).toBeHidden();
    await tab.getButton("Create task").click();
    await tab.getButton("Edit schedule").click();
    await expect(page.getByRole("radio", { name: picker })).toBeChecked();
    for (const [label, value] of entries) {
      const field = expect(page.getByLabel(label));
      await (typeof value === "string" ? field.toHaveValue(value) : field.toBeChecked());
    }
    const { data } = await board.backend.get(`${board.path}/board/items`);
    expect(data).toMatchObject([{ schedule: { cron, time_zone: "Asia/Seoul" } }]);
  });
}

test("a picker rejects a day that some months lack, and a week without days", async ({ tab, board }) => {
  const { page } = tab;
  await tab.open(`${board.url}/new`);
  await page.getByRole("radio", { name: "Monthly" }).check();
  await page.getByLabel("Day of the month").fill("31");
  await expect(page.getByText("The day must be from 1 to 28")).toBeVisible();
  await page.getByRole("radio", { name: "Weekly" }).check();
  await page.getByRole("checkbox", { name: "Mon" }).uncheck();
  await expect(page.getByText("A day of the week is required.")).toBeVisible();
});

test("a template's page manages the files of every run, and lists each run's result and cost", async ({
  tab,
  board,
}) => {
  const { page } = tab;
  const schedule = { schedule_kind: "cron", cron: "0 9 * * 1", time_zone: "UTC", next_run_at: "2090-01-01T00:00:00Z" };
  const template = await board.createTask(schedule);
  await tab.open(template.url);
  const files = tab.getRegion("Files for every run");
  await files
    .getByLabel("Attach files")
    .setInputFiles(["rates.csv", "old.csv"].map((name) => createTextFile(name, "1")));
  await tab.getButton("Add to every run").click();
  const rows = files.getByRole("list", { name: "Attachments" }).getByRole("listitem");
  await expect(rows).toHaveText([/rates.csv/, /old.csv/]);
  await files.getByRole("button", { name: "Remove old.csv" }).click();
  await files.getByRole("button", { name: "Really remove old.csv" }).press("Enter");
  await expect(rows).toHaveText([/rates.csv/]);

  await tab.getButton("Run now").click();
  await expect(tab.getRegion("Runs").getByRole("link")).toHaveText("TASK-2");
  const run = await board.wrapTask((await template.get("/occurrences")).data[0].task.id, "TASK-2").claim();
  expect(run.claim.task.metadata.attachments).toMatchObject([{ original_name: "rates.csv" }]);
  await board.agent.post(`/agent/runs/${run.claim.run_id}/usage`, { model: "m", cost_micros: 420_000 });
  await run.complete();
  await tab.advanceClock();
  await expect(tab.getRegion("Runs")).toContainText(`$0.42${SUMMARY}`);
  await page.clock.resume();
  expect((await new AxeBuilder({ page }).analyze()).violations).toEqual([]);
  expect(await page.evaluate(() => document.documentElement.scrollWidth)).toBe(375);
});
