import { SUMMARY } from "../support/board";
import { expect, test } from "../support/fixtures";

test("pending items of all projects are listed oldest first and resolved by keyboard", async ({
  tab,
  board,
  otherBoard,
}) => {
  const { page } = tab;
  await otherBoard.backend.post(`${otherBoard.path}/members`, { actor_id: board.ownerId, role: "member" });
  const [questionTask, approvalTask] = [
    await board.createTask({ title: "Asking" }),
    await otherBoard.createTask({ title: "Approving" }),
  ];
  const [blocked, failed] = [
    await board.createTask({ title: "Blocked one" }),
    await board.createTask({ title: "Failed one" }),
  ];
  await approvalTask.requestApproval({ tool_name: "send_email" });
  await questionTask.askQuestion({ kind: "free_text" });
  await (await blocked.claim()).callTool("abort_task", { reason: "The portal is down." });
  await (await failed.claim()).callTool("update_project_task", { status: "failed", result_summary: SUMMARY });
  await board.createTask({ title: "Only just created" });
  await tab.open(board.backend.origin);
  const headings = tab.getList("Needs you").getByRole("heading").getByRole("link");
  await expect(headings).toHaveText(["Approving", "Asking", "Blocked one", "Failed one"]);

  const getItem = (title: string) => tab.getList("Needs you").getByRole("listitem").filter({ hasText: title });
  for (const key of ["j", "j", "k"]) await page.keyboard.press(key);
  await expect(getItem("Approving")).toBeFocused();
  await tab.tabTo(page.getByRole("radio", { name: "Allow once" }));
  await page.keyboard.press("Space");
  await page.keyboard.press("Control+Enter");
  await expect(getItem("Asking")).toBeFocused();

  await tab.tabTo(tab.getTextbox("Which one?"));
  await page.keyboard.type("jk is only text here");
  await page.keyboard.press("Control+Enter");
  await expect(getItem("Blocked one")).toBeFocused();

  await tab.tabTo(getItem("Blocked one").getByText("Reply"));
  await page.keyboard.press("Enter");
  await tab.tabTo(getItem("Blocked one").getByRole("textbox"));
  await page.keyboard.type("It is back.");
  await page.keyboard.press("Control+Enter");
  await expect(getItem("Failed one")).toBeFocused();
  await getItem("Failed one").getByRole("button", { name: "Archive" }).press("Enter");
  await expect(page.getByText("Nothing needs you")).toBeVisible();

  expect((await approvalTask.claim()).claim.resume.approvals).toMatchObject([{ mode: "allow_once" }]);
  expect((await questionTask.claim()).claim.resume.answers).toMatchObject([
    { value: { value: "jk is only text here" } },
  ]);
  expect((await blocked.claim()).claim.comments).toMatchObject([{ body: "It is back." }]);
});

test("a draft answer survives the insertion and removal of other items", async ({ tab, board }) => {
  const [first, second] = [await board.createTask(), await board.createTask()];
  await first.askQuestion({ kind: "yes_no" }, "First?");
  await second.askQuestion({ kind: "free_text" });
  await tab.open(board.backend.origin);
  await tab.getTextbox("Which one?").fill("Half");
  await first.post("cancel");
  await (await board.createTask()).askQuestion({ kind: "yes_no" }, "Third?");
  await expect(tab.getRegion("Question")).toContainText(["Which one?", "Third?"]);
  await expect(tab.getTextbox("Which one?")).toHaveValue("Half");
  await expect(tab.getTextbox("Which one?")).toBeFocused();
});
