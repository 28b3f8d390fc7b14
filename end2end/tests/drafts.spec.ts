import { createTextFile, downloadFile, expect, test } from "../support/fixtures";

test.use({ push: false });

test("a refresh that changes the task preserves drafts, files, focus, scroll and details", async ({ tab, board }) => {
  const { page } = tab;
  const task = await board.createTask({ description: "A paragraph.\n\n".repeat(40) });
  await task.askQuestion({ kind: "free_text" });
  await tab.open(task.url);

  await tab.getTextbox("Which one?").fill("Half an ans");
  await page.getByText("Answer in your own words").click();
  await page.getByLabel("Attach files").setInputFiles(createTextFile("rates.csv", "eur,1.1"));
  const comment = tab.getTextbox("Comment");
  await comment.fill("Half a comm");
  await comment.evaluate((textarea: HTMLTextAreaElement) => textarea.setSelectionRange(2, 6));
  const scrollOffset = await page.evaluate(() => scrollY);
  expect(scrollOffset).toBeGreaterThan(0);

  await task.post("update", { title: "Reconcile the quarter" });
  await task.post("comments", { body: "From elsewhere" });
  await tab.advanceClock();
  await expect(page.getByRole("heading", { level: 1 })).toHaveText("Reconcile the quarter");
  await expect(tab.getRegion("Comments")).toContainText("From elsewhere");

  await expect(tab.getTextbox("Which one?")).toHaveValue("Half an ans");
  await expect(tab.getTextbox("Your own words")).toBeVisible();
  await expect(comment).toHaveValue("Half a comm");
  await expect(comment).toBeFocused();
  expect(
    await comment.evaluate((textarea: HTMLTextAreaElement) => [textarea.selectionStart, textarea.selectionEnd]),
  ).toEqual([2, 6]);
  expect(await page.evaluate(() => scrollY)).toBe(scrollOffset);

  await tab.getButton("Add note").click();
  const attachment = tab.getRegion("Comments").getByRole("link", { name: "rates.csv" });
  expect(await downloadFile(attachment)).toEqual({ name: "rates.csv", text: "eur,1.1" });
  await expect(page.getByRole("list", { name: "Files to attach" })).toBeHidden();
});

test("earlier comments stay loaded and current as new ones arrive", async ({ tab, board }) => {
  const task = await board.createTask();
  const postComments = async (from: number, to: number) => {
    for (let n = from; n <= to; n++) await task.post("comments", { body: `Remark ${n}.` });
  };
  await postComments(1, 60);
  await tab.open(task.url);
  const bodies = tab.getRegion("Comments").getByRole("listitem").getByRole("paragraph");
  await expect(bodies).toHaveCount(30);
  await tab.getButton("Show earlier comments").click();
  await expect(bodies).toHaveCount(60);
  await bodies.first().selectText();

  await postComments(61, 120);
  const run = await task.claim();
  await run.callTool("resolve_comments", { comment_ids: [run.claim.comments[0].id] });
  await tab.advanceClock();
  await expect(bodies).toHaveText(Array.from({ length: 120 }, (_, n) => `Remark ${n + 1}.`));
  await expect(tab.getRegion("Comments").getByRole("listitem").first()).toContainText("Resolved");
  expect(await tab.page.evaluate(() => String(getSelection()))).toBe("Remark 1.");
});

test("a rejected task form keeps its text and files", async ({ tab, board }) => {
  await tab.open(board.url);
  await tab.getTextbox("Title").fill("x".repeat(301));
  await tab.getTextbox("Description").fill("Keep me");
  await tab.page.getByLabel("Attach files").setInputFiles(createTextFile('a "quoted" name.txt', "text"));
  await tab.getButton("Create task").click();
  await expect(tab.page.getByRole("alert")).toHaveText("Title is over the limit of 300 characters: it has 301.");

  await tab.getTextbox("Title").fill("Short");
  await tab.getButton("Create task").click();
  await expect(tab.getRegion("Request")).toContainText("Keep me");
  await expect(tab.getRegion("Request").getByRole("listitem")).toContainText('a "quoted" name.txt');
});

test("an unsent comment survives leaving the page and reloading it, and a sent one does not return", async ({
  tab,
  board,
}) => {
  const task = await board.createTask();
  await tab.open(task.url);
  await tab.getTextbox("Comment").fill("Not sent yet");
  await tab.page.getByRole("navigation", { name: "Breadcrumb" }).getByRole("link").click();
  await expect(tab.getList("Queued")).toBeVisible();
  await tab.page.goBack();
  await expect(tab.getTextbox("Comment")).toHaveValue("Not sent yet");
  await tab.open(task.url);
  await tab.getButton("Add note").click();
  await expect(tab.getRegion("Comments").getByRole("listitem")).toContainText("Not sent yet");
  await tab.open(task.url);
  await expect(tab.getTextbox("Comment")).toBeEmpty();
});

test("answering, approving and commenting before the wasm has loaded loses nothing", async ({ tab, board }) => {
  const { page } = tab;
  const { id: thread_id } = await board.backend.post(`${board.path}/threads`, { title: "Lane" });
  const task = await board.createTask();
  const stage = { thread_id, instructions: "Go" };
  await (await task.claim()).callTool("assign_project_task", { assignments: [stage, stage], parallel: true });
  await task.askQuestion({ kind: "free_text" });
  await task.requestApproval({ tool_name: "send_email" });

  const { promise: released, resolve: release } = Promise.withResolvers<void>();
  await page.route("**/*.wasm", (route) => released.then(() => route.continue()));
  await page.goto(task.url, { waitUntil: "commit" });
  await tab.getTextbox("Which one?").fill("The early one");
  await tab.getButton("Send answer").click();
  await page.getByRole("radio", { name: "Deny" }).check();
  await tab.getTextbox("Reason").fill("Too early");
  await tab.getButton("Send decision").click();
  await tab.getTextbox("Comment").fill("Early note");
  await page.getByLabel("Attach files").setInputFiles(createTextFile("early.txt", "early"));
  await tab.getButton("Add note").click();
  await expect(page.locator("html[data-hydrated]")).toHaveCount(0);

  release();
  await expect(tab.getRegion("Question").or(tab.getRegion("Approval"))).toHaveCount(0);
  await expect(tab.getTextbox("Comment")).toBeEmpty();
  expect([(await task.claim()).claim, (await task.claim()).claim]).toMatchObject([
    { resume: { answers: [{ value: { value: "The early one" } }] } },
    {
      resume: { approvals: [{ mode: "deny", reason: "Too early" }] },
      comments: [{ body: "Early note", interrupt: false, metadata: { attachments: [{ original_name: "early.txt" }] } }],
    },
  ]);
});

test("a draft answer or decision survives navigation", async ({ tab, board }) => {
  const { page } = tab;
  const [questionTask, approvalTask] = [await board.createTask({ title: "Asking" }), await board.createTask()];
  await questionTask.askQuestion({ kind: "yes_no" });
  await approvalTask.requestApproval({ tool_name: "send", arguments: { letter: "Dear all,\nPay up." } });
  await tab.open(board.backend.origin);
  await page.getByRole("radio", { name: "Yes" }).check();
  await page.getByText("Answer in your own words").click();
  await tab.getTextbox("Your own words").fill("It depends");
  await page.getByRole("radio", { name: "Deny" }).check();
  await tab.getTextbox("Reason").fill("Too rude");

  await page.getByRole("link", { name: "Asking" }).click();
  await expect(page.getByRole("heading", { name: "Asking", level: 1 })).toBeVisible();
  await expect(page.getByRole("radio", { name: "Yes" })).toBeChecked();
  await expect(tab.getTextbox("Your own words")).toHaveValue("It depends");
  await tab.open(approvalTask.url);
  await expect(tab.getTextbox("Reason")).toHaveValue("Too rude");
  await page.getByText("Read letter as text").click();
  await expect(page.getByText("Dear all, Pay up.")).toBeVisible();
});
