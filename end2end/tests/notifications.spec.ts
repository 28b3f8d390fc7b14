import { expect, test } from "../support/fixtures";

test("the notification menu counts unread items, paginates, links to the task and marks as read", async ({
  tab,
  board,
}) => {
  const { page } = tab;
  for (let n = 1; n <= 12; n++)
    await board.backend.post("/notifications", { user_id: board.ownerId, title: `News ${n}`, body: "" });
  const task = await board.createTask();
  await (await task.claim()).callTool("notify", { title: "Halfway", body: "Four to go." });
  await tab.open(board.url);
  await expect(page).toHaveTitle("(13) Ledger · Taskwatch");

  await page.getByLabel("Notifications, 13 unread").click();
  const rows = tab.getList("Notifications").getByRole("listitem");
  await expect(rows).toHaveCount(10);
  await tab.getButton("Show older notifications").click();
  await expect(rows).toHaveCount(13);
  await rows.last().getByRole("button", { name: "Mark as read" }).click();
  await expect(rows.first()).toContainText("lead: Halfway");
  await rows.first().getByRole("link", { name: "Open TASK-1" }).click();
  await expect(page).toHaveTitle("(11) Reconcile December · Taskwatch");

  await page.getByLabel("Notifications, 11 unread").click();
  await tab.getButton("Mark all as read").click();
  await expect(page).toHaveTitle("Reconcile December · Taskwatch");
  await page.keyboard.press("Escape");
  await expect(page.getByLabel("Notifications, 0 unread")).toBeFocused();
});

test("desktop notifications are shown only after opt-in, and only while the tab is hidden", async ({
  tab,
  board,
  context,
}) => {
  const { page } = tab;
  await context.grantPermissions(["notifications"]);
  const shownTitles: string[] = [];
  await page.exposeFunction("recordToast", (title: string) => shownTitles.push(title));
  await page.addInitScript(`Notification = new Proxy(Notification, {
    construct: (real, args) => (recordToast(args[0]), new real(...args)),
  })`);
  let sentCount = 0;
  const sendNotification = async (title: string) => {
    await board.backend.post("/notifications", { user_id: board.ownerId, title, body: "" });
    await expect(page).toHaveTitle(`(${++sentCount}) Ledger · Taskwatch`);
  };
  await tab.open(board.url);
  await tab.setHidden(true);
  await sendNotification("Before opting in");

  await tab.setHidden(false);
  await page.getByLabel("Notifications, 1 unread").click();
  await page.getByLabel("Notify my desktop").check();
  await sendNotification("While looking");
  await tab.setHidden(true);
  await sendNotification("While away");
  await expect.poll(() => shownTitles).toEqual(["While away"]);
});
