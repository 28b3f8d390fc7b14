import { SUMMARY } from "../support/board";
import { expect, test } from "../support/fixtures";
import type { Tab } from "../support/tab";

const getTaskTitles = (tab: Tab, listName: string) => tab.getList(listName).getByRole("strong");
const selectOption = (tab: Tab, name: string, label: string) =>
  tab.page.getByRole("combobox", { name }).selectOption({ label });

test("each card is in its state's column and shows its pending request or result", async ({ tab, board }) => {
  await board.createTask({ title: "Queued one" });
  await (await board.createTask()).askQuestion({ kind: "yes_no" }, "Which rate?");
  await (await board.createTask()).requestApproval({ tool_name: "send_email" });
  await (await (await board.createTask()).claim()).callTool("heartbeat", { progress: "Matching 4 of 9" });
  await (await (await board.createTask()).claim()).complete(undefined, { result_summary: `**Done.** ${SUMMARY}` });
  await (await (await board.createTask()).claim()).callTool("abort_task", { reason: "The portal is down." });
  await tab.open(board.url);

  const getCards = (column: string) => tab.getList(column).getByRole("link");
  await expect(getCards("Queued")).toContainText(["Queued one"]);
  await expect(getCards("Needs you")).toContainText([/Ready to send the reminder.*Needs approval/, "Which rate?"]);
  await expect(getCards("Working")).toContainText(["Matching 4 of 9"]);
  await expect(getCards("Done")).toContainText([`Done. ${SUMMARY}`]);
  await expect(getCards("Stopped")).toContainText(["The portal is down."]);
});

test("search, filters, sort and view are stored in the URL", async ({ tab, board }) => {
  const { page } = tab;
  await board.createTask({ title: "Café 100% & more", priority: 1 });
  await board.createTask({ title: "서울 보고서", description: "About the CAFE chain" });
  await (await board.createTask({ title: "Cafeteria 100 menus" })).post("cancel");
  await board.createTask({ title: "Something else" });
  await tab.open(board.url);

  await page.keyboard.press("/");
  await page.keyboard.type("cafe");
  await page.getByRole("link", { name: "List" }).click();
  await selectOption(tab, "Sort", "Oldest first");
  await expect(getTaskTitles(tab, "Tasks")).toHaveText(["Café 100% & more", "서울 보고서", "Cafeteria 100 menus"]);
  await selectOption(tab, "State", "Queued");
  await expect(page).toHaveURL(`${board.url}?q=cafe&state=queued&sort=oldest&view=list`);
  await expect(getTaskTitles(tab, "Tasks")).toHaveCount(2);

  await selectOption(tab, "State", "Any state");
  await page.getByRole("searchbox").fill("100% &");
  await expect(getTaskTitles(tab, "Tasks")).toHaveText(["Café 100% & more"]);
  await tab.open(page.url());
  await expect(page.getByRole("searchbox")).toHaveValue("100% &");
  await expect(page.getByRole("combobox", { name: "Sort" })).toHaveValue("oldest");
  await expect(getTaskTitles(tab, "Tasks")).toHaveText(["Café 100% & more"]);

  await page.getByRole("searchbox").fill("nowhere");
  await expect(page.getByText("No tasks match.")).toBeVisible();
  await tab.getList("Projects").getByRole("link").click();
  await expect(page.getByRole("searchbox")).toBeEmpty();
  await expect(getTaskTitles(tab, "Queued")).toHaveCount(3);
});

test("a full column links to a paginated list", async ({ tab, board }) => {
  for (let n = 1; n <= 55; n++) await board.createTask({ title: `Task ${n}` });
  await tab.open(board.url);
  await expect(getTaskTitles(tab, "Queued")).toHaveCount(20);
  await tab.page.getByRole("link", { name: "See all 55" }).click();
  await expect(getTaskTitles(tab, "Tasks")).toHaveCount(50);
  await tab.getButton("Show more tasks").click();
  await expect(getTaskTitles(tab, "Tasks")).toHaveCount(55);
  await expect(tab.getButton("Show more tasks")).toBeHidden();
  await getTaskTitles(tab, "Tasks").last().click();
  await expect(tab.page).toHaveTitle("Task 1 · Taskwatch");
});

test("a card's menu edits, cancels, requests changes, archives and duplicates", async ({ tab, board }) => {
  const { page } = tab;
  const form = new FormData();
  form.set("title", "Original");
  form.set("attachments", new Blob(["eur,1.1"]), "rates.csv");
  await board.backend.post(`${board.path}/board/items`, form);
  const chooseAction = (name: string) => tab.chooseMenuItem(name, "Actions for TASK-1");
  const returnToBoard = () => page.getByRole("navigation", { name: "Breadcrumb" }).getByRole("link").click();
  await tab.open(board.url);

  await chooseAction("Edit");
  await expect(tab.getTextbox("Title")).toBeFocused();
  await tab.getTextbox("Title").fill("Renamed");
  await tab.getButton("Save").click();
  await expect(page.getByRole("heading", { level: 1 })).toHaveText("Renamed");
  await returnToBoard();
  await chooseAction("Cancel task");
  await expect(getTaskTitles(tab, "Stopped")).toHaveText(["Renamed"]);

  await chooseAction("Request changes");
  await expect(tab.getTextbox("Comment")).toBeFocused();
  await page.keyboard.type("Once more");
  await page.keyboard.press("Control+Enter");
  await tab.expectStatus("pending");
  await returnToBoard();
  await chooseAction("Cancel and archive");
  await expect(page.getByText("No tasks match.")).toBeVisible();
  await selectOption(tab, "Show", "Archived");
  await expect(getTaskTitles(tab, "Stopped")).toHaveText(["Renamed"]);

  await chooseAction("Duplicate");
  await expect(tab.getTextbox("Title")).toHaveValue("Renamed");
  await tab.getButton("Create task").click();
  await expect(tab.getRegion("Request")).toContainText("rates.csv");
  await expect(page.getByRole("main")).toContainText("TASK-2");
});
