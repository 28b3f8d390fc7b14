import type { Locator } from "@playwright/test";
import { Board } from "../support/board";
import { createTextFile, downloadFile, expect, test } from "../support/fixtures";

function dispatchFileEvent(target: Locator, eventType: "drop" | "paste", name: string) {
  return target.evaluate(
    (element, [type, fileName]) => {
      const data = new DataTransfer();
      data.items.add(new File([`by ${type}`], fileName));
      const options = { bubbles: true, cancelable: true, dataTransfer: data, clipboardData: data };
      element.dispatchEvent(type === "drop" ? new DragEvent(type, options) : new ClipboardEvent(type, options));
    },
    [eventType, name],
  );
}

test("files arrive by picker, drop and paste, under names in any script", async ({ tab, board }) => {
  await tab.open((await board.createTask()).url);
  const names = ["보고서.txt", "تقرير.txt", "🎉.txt", `it's "<img src=x onerror=alert(1)>".txt`];
  await tab.page
    .getByLabel("Attach files")
    .setInputFiles([createTextFile(names[0], "picked"), createTextFile(names[1], "picked")]);
  await dispatchFileEvent(tab.getTextbox("Comment"), "drop", names[2]);
  await dispatchFileEvent(tab.getTextbox("Comment"), "paste", names[3]);
  await tab.getButton("Add note").click();

  const attachments = tab.getList("Attachments");
  await expect(attachments.getByRole("listitem")).toContainText(names);
  for (const [index, text] of ["picked", "picked", "by drop"].entries()) {
    expect(await downloadFile(attachments.getByRole("link").nth(index))).toEqual({ name: names[index], text });
  }
  expect((await downloadFile(attachments.getByRole("link").last())).text).toBe("by paste");
});

test("an upload shows progress and can be cancelled, with the draft kept", async ({ tab, board, context }) => {
  const task = await board.createTask();
  await tab.open(task.url);
  const network = await context.newCDPSession(tab.page);
  const throttleUploads = (uploadThroughput: number) =>
    network.send("Network.emulateNetworkConditions", {
      offline: false,
      latency: 0,
      downloadThroughput: -1,
      uploadThroughput,
    });
  await network.send("Network.enable");
  await throttleUploads(200_000);
  await tab.getTextbox("Comment").fill("Large file");
  await tab.page.getByLabel("Attach files").setInputFiles(createTextFile("large.txt", Buffer.alloc(8_000_000, "a")));
  await tab.getButton("Add note").click();
  await expect(tab.page.getByRole("progressbar")).toHaveAttribute("value", /^[1-9]\d?$/);
  await tab.getButton("Cancel upload").click();
  await expect(tab.page.getByRole("alert")).toHaveText("The upload was cancelled.");
  expect((await task.get("/comments")).total).toBe(0);

  await throttleUploads(-1);
  await tab.getButton("Add note").click();
  await expect(tab.getRegion("Comments").getByRole("listitem").first()).toContainText(/Large file\s*large.txt/);
});

test("a file over the limit is rejected before it is sent", async ({ anonymousTab: tab, startServer }) => {
  const board = await Board.create((await startServer("serve", "--max-file-bytes", "1024")).origin);
  await tab.signIn(board);
  await tab.open((await board.createTask()).url);
  await tab.page.getByLabel("Attach files").setInputFiles(createTextFile("big.txt", Buffer.alloc(1025)));
  await tab.getButton("Add note").click();
  await expect(tab.page.getByRole("alert")).toHaveText("`big.txt` is over the limit of 1 KiB for a file.");
});

test("users edit and delete their own comments and remove their own uploads, and history records it", async ({
  tab,
  board,
  openUserTab,
}) => {
  const task = await board.createTask();
  const { tab: memberTab } = await openUserTab("Second member");
  await Promise.all([tab.open(task.url), memberTab.open(task.url)]);
  await memberTab.getTextbox("Comment").fill("Use the opening rate.");
  await memberTab.page.getByLabel("Attach files").setInputFiles(createTextFile("wrong.txt", "oops"));
  await memberTab.getButton("Add note").click();
  await expect(tab.getRegion("Comments")).toContainText("wrong.txt");
  await expect(tab.getButton("Edit comment")).toHaveCount(0);

  await memberTab.getButton("Edit comment").click();
  await memberTab.getTextbox("Edited comment").fill("Use the closing rate.");
  await memberTab.getButton("Save comment").click();
  await expect(tab.getRegion("Comments")).toContainText(/edited.*Use the closing rate/);
  await memberTab.clickAndConfirm("Remove wrong.txt");
  await expect(tab.getRegion("Comments")).not.toContainText("wrong.txt");
  await memberTab.clickAndConfirm("Delete comment");
  await expect(tab.getRegion("Comments").getByRole("listitem")).toHaveCount(0);

  await tab.page.getByRole("tab", { name: "History" }).click();
  await task.requestApproval({ tool_name: "send_email", arguments: { to: "accounts@example.com" } });
  await memberTab.page.getByRole("radio", { name: "Allow once" }).check();
  await memberTab.getButton("Send decision").click();
  await expect(tab.getList("History").getByRole("listitem")).toContainText([
    /Second member decided.*send_email: allowed once.*accounts@example.com/s,
    "lead asked for approval",
    "lead took a turn",
    "Second member deleted a comment",
    "Second member removed a file",
    "Second member edited a comment",
    "Second member added a note",
    "Backend created the task",
  ]);
});
