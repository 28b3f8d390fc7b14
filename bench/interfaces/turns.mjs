// Measures the latency of an agent's calls.
import { setTimeout as sleep } from "node:timers/promises";
import { selectSize } from "../options.mjs";
import { QUESTION } from "../project.mjs";
import { formatNumber } from "../report.mjs";
import { assertResponse, timeCall } from "../timing.mjs";
import { generateMarkdown, generateWords } from "./sample_text.mjs";
import { buildAgentCells, createCallCell, createMedianCell, printInterfaceRow } from "./table.mjs";

/** @param {import("./fixture.mjs").Fixture} fixture */
export async function measureTurns({ project }) {
  const task = await project.addTask("Timed");
  let run_id = (await task.claim()).id;
  /** @param {string} label @param {Parameters<typeof buildAgentCells>[1]} cell */
  const agentRow = (label, cell) => printInterfaceRow(label, buildAgentCells(project, cell));

  await printInterfaceRow("the task alone", {
    backend: createCallCell(() => project.backend.get(task.api), /Timed/),
    ...buildAgentCells(project, (callTool) => createCallCell(() => callTool("get_project_task", { run_id }), /Timed/)),
  });
  await printInterfaceRow("first refresh after a change, which no cache serves", {
    serverFn: createMedianCell(async (n) => {
      await project.callOverHttp("heartbeat", { run_id, progress: `Step ${n}.` });
      return timeCall(() => project.owner.get(task.refresh), new RegExp(`Step ${n}\\.`));
    }),
  });
  for (const bytes of [1000, selectSize(1_000_000, 20_000)]) {
    const [path, content, size] = ["draft.md", generateMarkdown(bytes), `${formatNumber(bytes / 1000)} KB`];
    await agentRow(`\`write_file\` of ${size}`, (callTool) =>
      createCallCell(
        () => callTool("write_file", { run_id, path, content: content + generateWords(5) }),
        (file) => file.size_bytes > bytes,
      ),
    );
    await agentRow(`\`read_file\` of ${size}`, (callTool) =>
      createCallCell(
        () => callTool("read_file", { run_id, path }),
        (file) => file.content.length > bytes * 0.9,
      ),
    );
  }
  await agentRow("answer sent → a waiting claim returns", (callTool) =>
    createMedianCell(async () => {
      await callTool("ask_user", { run_id, ...QUESTION });
      // The pause is so that the claim is already waiting.
      const answering = sleep(20).then(async () => {
        const sentAt = performance.now();
        await project.backend.post(`${task.api}/answer`, { freeform_text: "Yes" });
        return sentAt;
      });
      const claiming = callTool("claim_task", { task_key: task.key, wait_seconds: 25 }).then((claim) => {
        const returnedAt = performance.now();
        assertResponse(claim, /"freeform_text":"Yes"/);
        run_id = claim.run_id;
        return returnedAt;
      });
      const [sentAt, returnedAt] = await Promise.all([answering, claiming]);
      return returnedAt - sentAt;
    }),
  );
}
