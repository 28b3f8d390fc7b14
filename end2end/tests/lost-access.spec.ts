import { expect, test } from "../support/fixtures";

test("a draft is not shown to the next user who signs in in that tab", async ({ tab, board }) => {
  const task = await board.createTask();
  await tab.open(task.url);
  await tab.getTextbox("Comment").fill("Private thought");
  await tab.open(task.url);
  await expect(tab.getTextbox("Comment")).toHaveValue("Private thought");

  await tab.signIn(board, await board.addMember("Second", "member"));
  await tab.open(task.url);
  await expect.poll(() => tab.page.evaluate(() => JSON.stringify(sessionStorage))).not.toContain("Private thought");
  await expect(tab.getTextbox("Comment")).toBeEmpty();
});

test("signing out deletes drafts, also after the session has ended", async ({ tab, board, context }) => {
  await tab.open((await board.createTask()).url);
  await tab.getTextbox("Comment").fill("Private thought");
  await context.clearCookies();
  await tab.getButton("Sign out").click();
  await expect(tab.page).toHaveURL(/\/sign-in$/);
  await tab.waitForHydration();
  expect(await tab.page.evaluate(() => JSON.stringify(sessionStorage))).not.toContain("Private thought");
});

for (const pageName of ["task", "board", "settings"]) {
  test(`a removed member's open ${pageName} page loses its content`, async ({ board, openUserTab }) => {
    const task = await board.createTask({ title: "Confidential merger" });
    await task.askQuestion({ kind: "yes_no" });
    const { tab, actorId } = await openUserTab("Confidential person");
    await tab.open({ task: task.url, board: board.url, settings: `${board.url}/settings` }[pageName] ?? "");
    const content = tab.page.getByRole("main");
    await expect(content).toContainText("Confidential");

    tab.expectFailedRequests(/404/);
    await board.backend.send("DELETE", `${board.path}/members/${actorId}`);
    await tab.advanceClock();
    await expect(content.getByRole("alert")).toContainText("No such project");
    await expect(content).not.toContainText("Confidential");
    await expect(tab.getButton("Send answer")).toBeHidden();
  });
}
