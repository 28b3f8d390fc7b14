// A Taskwatch agent on the plain HTTP protocol. It asks one question, and delivers the description in that case.
//
// TASKWATCH_AGENT_KEY=... node examples/worker.mts [http://127.0.0.1:3000]

import { setTimeout as sleep } from "node:timers/promises";

interface Claim {
  run_id: string;
  role: "coordinator" | "executor" | "reviewer" | "conversation";
  task: { title: string; description: string } | null;
  resume: { answers?: { value: { value: boolean } }[]; freeform_text?: string } | null;
}

const board = process.argv[2] ?? "http://127.0.0.1:3000";
const headers = { authorization: `Bearer ${process.env.TASKWATCH_AGENT_KEY}` };

async function post<T>(path: string, body: object): Promise<T | null> {
  const response = await fetch(board + path, { method: "POST", headers, body: JSON.stringify(body) });
  if (!response.ok) throw new Error(await response.text());
  return response.status === 204 ? null : response.json();
}

async function takeTurn({ run_id, role, task, resume }: Claim): Promise<unknown> {
  const call = (tool: string, input: object) => post(`/agent/runs/${run_id}/tools/${tool}`, input);
  if (!task) return call("reply", { text: "I only work on tasks." });
  // Asking ends this run. The answer comes with a later claim.
  if (!resume)
    return call("ask_user", { questions: [{ id: "upper", text: "In capitals?", answer_kind: { kind: "yes_no" } }] });

  // A person may answer in their own words instead.
  const upper = resume.answers?.[0].value.value ?? /yes/i.test(resume.freeform_text ?? "");
  const text = task.description || task.title;
  await call("write_file", { path: "artifacts/text.txt", content: upper ? text.toUpperCase() : text.toLowerCase() });
  const handoff = {
    result_summary: `Wrote the text out in ${upper ? "capitals" : "small letters"}, as asked.`,
    artifacts: [{ path: "artifacts/text.txt" }],
  };
  return role === "coordinator"
    ? call("update_project_task", { status: "completed", ...handoff })
    : call("finish_assignment", handoff);
}

while (true) {
  try {
    const claim = await post<Claim>("/agent/claim", { wait_seconds: 25 });
    if (claim) await takeTurn(claim);
  } catch (error) {
    // After a 409 the run is over, and the board has queued whatever comes next.
    console.error(String(error));
    await sleep(1000);
  }
}
