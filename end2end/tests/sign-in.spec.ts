import { expect, test } from "../support/fixtures";

test("a ticket signs in once, and a link preview does not consume it", async ({
  anonymousTab: tab,
  board,
  request,
  context,
}) => {
  const { url } = await board.createTicket();
  await expect(await request.get(url)).toBeOK();
  await tab.page.goto(url);
  await expect(tab.page.getByRole("list", { name: "Projects" })).toContainText("Ledger");
  await tab.waitForHydration();

  await context.clearCookies();
  tab.expectFailedRequests(/401/);
  await tab.page.goto(url);
  await expect(tab.page.getByRole("alert")).toHaveText("This sign-in link has expired or was already used.");
});

test("a link leads to a password, which another link resets", async ({ anonymousTab: tab, startServer }) => {
  const { page } = tab;
  const server = await startServer("serve");
  const setPassword = async (link: string, password: string) => {
    await page.goto(`${link}?next=/account`);
    await expect(page.getByRole("heading", { name: "Account" })).toBeVisible();
    await tab.waitForHydration();
    await tab.getTextbox("Email").fill("Admin@Example.com");
    await page.getByLabel("New password").fill(password);
    await tab.getButton("Save").click();
    await expect(page.getByText("Saved.")).toBeVisible();
    await tab.getButton("Sign out").click();
    await expect(page).toHaveURL(/\/sign-in$/);
    await tab.waitForHydration();
  };
  await setPassword(server.createLoginLink(), "the first password");
  await setPassword(server.createLoginLink(), "the second password");
  await server.kill();
  server.output = "";
  expect((await server.start()).output).not.toContain("login-link");

  await tab.open(`${server.origin}/account`);
  tab.expectFailedRequests(/401/);
  await tab.getTextbox("Email").fill(" admin@example.com ");
  await page.getByLabel("Password").fill("the first password");
  await tab.getButton("Sign in").click();
  await expect(page.getByRole("alert")).toHaveText("The email or password is wrong.");
  await page.getByLabel("Password").fill("the second password");
  await tab.getButton("Sign in").click();
  await expect(page).toHaveURL(`${server.origin}/account`);
});

test("sign-in never redirects to another origin", async ({ anonymousTab: tab, board, server }) => {
  await tab.page.goto(`${(await board.createTicket()).url}?next=https://example.com/`);
  await expect(tab.page).toHaveURL(`${server.origin}/`);
  await tab.waitForHydration();
});

test("a viewer sees the question but is offered no way to act", async ({ anonymousTab: tab, board }) => {
  const task = await board.createTask();
  await task.askQuestion({ kind: "yes_no" });
  await tab.signIn(board, await board.addMember("Viewer", "viewer"));
  await tab.open(task.url);
  await expect(tab.page.getByRole("radio", { name: "Yes" })).toBeDisabled();
  await expect(tab.page.getByRole("main").getByRole("button")).toHaveText(["Refresh"]);
  await expect(tab.page.getByLabel("Actions")).toBeHidden();
  await tab.open(board.url);
  await expect(tab.page.getByRole("link", { name: "New task" }).or(tab.page.getByLabel("Actions for"))).toBeHidden();
  await tab.open(`${board.url}/settings`);
  await expect(tab.getList("Members")).toContainText("Viewer");
  await expect(tab.page.getByRole("main").getByRole("button")).toHaveCount(0);
});

test("another project's task is a 404", async ({ tab, otherBoard }) => {
  const otherTask = await otherBoard.createTask({ title: "Secret" });
  tab.expectFailedRequests(/404/);
  const response = await tab.page.goto(otherTask.url);
  expect(response?.status()).toBe(404);
  expect(await response?.text()).not.toContain("Secret");
  await tab.waitForHydration();
  await expect(tab.page.getByRole("alert")).toContainText("No such project.");
});
