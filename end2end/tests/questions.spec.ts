import { expect, test } from "../support/fixtures";
import type { Tab } from "../support/tab";

test.use({ push: false });

const choices = ["Euro", "Pound", "Won"].map((label) => ({ value: label.toLowerCase(), label }));
const createCheckStep = (role: "radio" | "checkbox", name: string) => (tab: Tab) =>
  tab.page.getByRole(role, { name }).check();
const createFillStep = (text: string) => (tab: Tab) => tab.page.getByLabel("Which one?").fill(text);

const cases = [
  {
    answerKind: { kind: "free_text" },
    steps: [createFillStep("  서울 office\nsecond line ")],
    expected: { value: "서울 office\nsecond line" },
  },
  {
    answerKind: { kind: "single_choice", choices },
    steps: [createCheckStep("radio", "Pound")],
    expected: { value: "pound" },
  },
  {
    answerKind: { kind: "single_choice", choices, allow_other: true },
    steps: [createCheckStep("radio", "Other"), (tab: Tab) => tab.getTextbox("Your own choice").fill("Yen")],
    expected: { value: "Yen" },
  },
  {
    answerKind: { kind: "multi_choice", choices },
    steps: [createCheckStep("checkbox", "Won"), createCheckStep("checkbox", "Euro")],
    expected: { values: ["euro", "won"] },
  },
  { answerKind: { kind: "yes_no" }, steps: [createCheckStep("radio", "No")], expected: { value: false } },
  { answerKind: { kind: "number", min: 0, unit: "days" }, steps: [createFillStep("1,5")], expected: { value: 1.5 } },
  {
    answerKind: { kind: "date", min_date: "2027-01-01" },
    steps: [createFillStep("2027-01-31")],
    expected: { value: "2027-01-31" },
  },
  {
    answerKind: { kind: "confirm", confirm_label: "Send it", cancel_label: "Hold" },
    steps: [createCheckStep("radio", "Send it")],
    expected: { accepted: true },
  },
];

for (const { answerKind, steps, expected } of cases) {
  test(`${answerKind.kind} sends ${JSON.stringify(expected)}`, async ({ tab, board }) => {
    const task = await board.createTask();
    await task.askQuestion(answerKind);
    await tab.open(task.url);
    await expect(tab.badge).toContainClass("badge badge-yellow");
    for (const step of steps) await step(tab);
    await tab.getButton("Send answer").click();
    await expect(tab.getRegion("Question")).toBeHidden();
    const { claim } = await task.claim();
    expect(claim.resume).toEqual({ answers: [{ question_id: "q", value: { kind: answerKind.kind, ...expected } }] });
  });
}

test("an answer in one's own words replaces the form, and an overlong one is kept", async ({ tab, board }) => {
  const task = await board.createTask();
  await task.askQuestion({ kind: "yes_no" });
  await tab.open(task.url);
  await tab.page.getByText("Answer in your own words").click();
  await tab.getTextbox("Your own words").fill("x".repeat(4001));
  await tab.getButton("Send instead").click();
  await expect(tab.page.getByRole("alert")).toHaveText(
    "Your answer is over the limit of 4000 characters: it has 4001.",
  );
  await expect(tab.getTextbox("Your own words")).toHaveValue("x".repeat(4001));

  await tab.getTextbox("Your own words").fill("Only if finance agrees.");
  await tab.getButton("Send instead").click();
  await expect(tab.getRegion("Question")).toBeHidden();
  expect((await task.claim()).claim.resume).toEqual({ freeform_text: "Only if finance agrees." });
});

test("an invalid answer shows an inline error and is not sent", async ({ tab, board }) => {
  const task = await board.createTask();
  await task.askQuestion({ kind: "number", max: 10 });
  await tab.open(task.url);
  for (const [input, expectedError] of [
    ["", "Needs an answer."],
    ["11", "Must be at most 10."],
    ["1,500", "Must be a plain number"],
  ]) {
    await createFillStep(input)(tab);
    await tab.getButton("Send answer").click();
    await expect(tab.page.getByRole("alert")).toContainText(expectedError);
    await expect(tab.getTextbox("Which one?")).toHaveValue(input);
    await expect(tab.getTextbox("Which one?")).toBeFocused();
  }
  expect(await tab.getServerCalls()).toEqual([]);
});

test("the second user to answer is shown who answered first", async ({ tab, board }) => {
  const task = await board.createTask();
  await task.askQuestion({ kind: "free_text" });
  await tab.open(task.url);
  await createFillStep("Mine")(tab);
  await task.post(`answer?actor_id=${await board.addMember("Second member", "member")}`, { freeform_text: "Theirs" });
  tab.expectFailedRequests(/409/);
  await tab.getButton("Send answer").click();
  await expect(tab.page.getByRole("alert")).toHaveText("Second member has already answered this question.");
  await expect(tab.getTextbox("Which one?")).toHaveValue("Mine");
});
