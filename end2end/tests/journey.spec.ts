import { createTextFile, downloadFile, expect, test } from "../support/fixtures";

test("a task goes from a sign-in link to its deliverable, and survives kill -9", async ({
  anonymousTab: tab,
  startServer,
}) => {
  const { page } = tab;
  const server = await startServer("demo");
  await page.goto(server.signInLink ?? "");
  await expect(page.getByRole("heading", { name: "Example project" })).toBeVisible();
  await expect(page.getByText("scripted example")).toBeVisible();
  await tab.waitForHydration();

  await tab.getTextbox("Title").fill("Harbour notes");
  await page
    .getByLabel("Attach files")
    .setInputFiles([
      createTextFile(
        "tides.txt",
        "The tide turns. The tide lifts every boat.\r\nTide tables hang in the harbour office.",
      ),
      createTextFile("항구 notes.md", Buffer.from("\ufeffA boat leaves the harbour. Tide, boat, rope.", "utf16le")),
    ]);
  await tab.getButton("Create task").click();
  await expect(page.getByRole("heading", { name: "Starting…" })).toBeVisible();
  let loadCount = 0;
  page.on("load", () => loadCount++);

  await page.getByRole("checkbox", { name: "Words" }).check();
  await page.getByRole("checkbox", { name: "Top terms" }).check();
  await tab.getTextbox("How many top terms at most?").fill("5");
  await tab.getButton("Send answer").click();
  await expect(tab.getRegion("Question")).toBeHidden();

  await expect(tab.getRegion("Approval")).toContainText("“tide”");
  await tab.getTextbox("Comment").fill("Ignore tide, and show the top two.");
  await tab.getButton("Send to agent").click();
  await expect(tab.getTextbox("Comment")).toBeEmpty();
  await page.getByRole("radio", { name: "Allow once" }).check();
  await tab.getButton("Send decision").click();
  await expect(tab.getRegion("Approval")).toBeHidden();

  // The comment changed the report, so the agent redoes it and asks again.
  await expect(tab.getRegion("Approval")).toContainText("“boat”");
  await expect(tab.getRegion("Comments")).toContainText("Understood: I will ignore tide, and list the top 2 terms.");
  await page.getByRole("radio", { name: "Allow once" }).check();
  await tab.getButton("Send decision").click();
  await tab.expectStatus("completed");
  expect(loadCount).toBe(0);

  const checkResult = async () => {
    await tab.expectStatus("completed");
    const deliverables = page.getByRole("list", { name: "Deliverables" });
    await expect(deliverables).toContainText("23 words in 2 texts");
    await expect(deliverables).toContainText("Top terms: boat (3), harbour (2).");
    const report = await downloadFile(deliverables.getByRole("link", { name: "report.md" }));
    expect(report.name).toBe("report.md");
    expect(report.text).toContain("| tides.txt | 15 |\n| 항구\\_notes.md | 8 |");
    const chart = await downloadFile(deliverables.getByRole("link", { name: "chart.svg" }));
    expect(chart.text).toMatch(/^<svg.*>boat<.*>harbour</s);
    await expect(tab.getRegion("Comments")).toContainText("Ignore tide, and show the top two.");
    await page.getByRole("tab", { name: "Journal" }).click();
    await expect(tab.getRegion("Journal text")).toContainText("· Scripted example · completed");
  };
  await checkResult();

  tab.expectFailedRequests(/WebSocket/);
  await server.kill();
  await server.start();
  await tab.open(page.url());
  await checkResult();
  await expect(page.getByRole("list", { name: "Projects" }).getByRole("link")).toHaveCount(1);
});
