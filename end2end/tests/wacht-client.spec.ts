import { ai, initClient, notifications, sessions } from "@wacht/backend";
import { ApiClient, Run } from "../support/board";
import { expect, test } from "../support/fixtures";
import { BACKEND_KEY } from "../support/server";

test("@wacht/backend drives a task from its actor to its files", async ({ server }) => {
  initClient({ apiKey: BACKEND_KEY, baseUrl: server.origin });

  const identity = { subject_type: "user", external_key: crypto.randomUUID() };
  expect(await ai.lookupActor(identity)).toEqual({ actor: null });
  const actor = await ai.createActor({ ...identity, display_name: "Client user" });
  expect(await ai.lookupActor(identity)).toEqual({ actor });
  const ticket = await sessions.createSessionTicket({ ticket_type: "agent_access", actor_id: actor.id });
  expect(ticket.url).toBe(`${server.origin}/sign-in/link#${ticket.ticket}`);

  const notification = { user_id: actor.id, title: "Welcome", body: "Hello" };
  expect(await notifications.createNotification(notification)).toMatchObject([notification]);

  const agent = await ai.createAgent({ name: identity.external_key, description: "Be brief." });
  await ai.updateAgent(agent.id, { tool_approval_rules: [{ pattern: "^wire_", action: "review" }] });
  expect((await ai.getAgent(agent.id)).tool_approval_rules).toHaveLength(1);
  expect((await ai.listAgents({ search: agent.name })).data.map(({ id }) => id)).toEqual([agent.id]);

  const project = await ai.createActorProject(actor.id, { name: "Draft", agent_id: agent.id });
  await ai.updateActorProject(project.id, { name: "Ledger" });
  expect(await ai.listActorProjects(actor.id)).toMatchObject({ data: [{ name: "Ledger" }], total: 1, has_more: false });
  await ai.createAgentThread(project.id, { title: "Audit", thread_purpose: "review", capability_tags: ["audit"] });
  expect((await ai.listProjectThreads(project.id)).total).toBe(2);

  const bytes = new Uint8Array([0, 255, 1, 254]);
  const task = await ai.createProjectTaskBoardItemWithAttachments(project.id, { title: "December" }, [
    { filename: "청구서.bin", content: bytes },
  ]);
  expect(task).toMatchObject({
    task_key: "TASK-1",
    status: "pending",
    board_id: (await ai.getProjectTaskBoard(project.id)).id,
  });
  const taskIds = [project.id, task.id] as const;
  await ai.updateProjectTaskBoardItemWithAttachments(...taskIds, { description: "All of it" }, [
    { filename: "rates.csv", content: new Blob(["eur,1.1"]) },
  ]);

  const { key } = await new ApiClient(server.origin, BACKEND_KEY).post(`/ai/agents/${agent.id}/keys`);
  const worker = new ApiClient(server.origin, key);
  const claimRun = async () => new Run(worker, await worker.post("/agent/claim"));
  let run = await claimRun();
  expect(run.claim.system_prompt).toBe("Be brief.");
  await run.callTool("ask_user", { questions: [{ id: "q", text: "Go on?", answer_kind: { kind: "yes_no" } }] });
  const answers = [{ question_id: "q", value: { kind: "yes_no" as const, value: true } }];
  expect((await ai.answerProjectTaskBoardItemQuestion(...taskIds, { answers })).pending_question).toBeNull();

  run = await claimRun();
  expect(run.claim.resume).toEqual({ answers });
  await run.callTool("request_approval", { description: "Pay", tools: [{ tool_name: "wire_money" }] });
  const request_message_id = String(
    (await ai.getProjectTaskBoardItem(...taskIds)).pending_approval?.request_message_id,
  );
  await ai.approveProjectTaskBoardItemTool(...taskIds, {
    request_message_id,
    approvals: [{ tool_name: "wire_money", mode: "allow_once" }],
  });

  await ai.createProjectTaskBoardItemComment(...taskIds, actor.id, { body: "First" });
  await ai.createProjectTaskBoardItemCommentWithAttachments(...taskIds, actor.id, "Second", [
    { filename: "note.txt", content: new Blob(["hello"]) },
  ]);
  expect((await ai.listProjectTaskBoardItemComments(...taskIds)).data).toMatchObject([
    { body: "First", actor_id: actor.id },
    { body: "Second", metadata: { attachments: [{ original_name: "note.txt", size_bytes: 5 }] } },
  ]);

  await (await claimRun()).complete();
  expect((await ai.listProjectTaskBoardItems(project.id)).data).toMatchObject([{ status: "completed" }]);
  expect((await ai.listProjectTaskBoardItemAssignments(...taskIds)).data).toMatchObject([
    { result_status: "completed" },
  ]);
  const uploads = await ai.listProjectTaskBoardItemFilesystem(...taskIds, "/task/uploads");
  expect(uploads.files).toHaveLength(3);
  const file = await ai.downloadProjectTaskBoardItemFilesystemFile(...taskIds, uploads.files[0].path);
  expect([new Uint8Array(file.data), file.file_name]).toEqual([bytes, "청구서.bin"]);
  const result = await ai.getProjectTaskBoardItemFilesystemFile(...taskIds, "artifacts/result.md");
  expect(result).toMatchObject({ is_text: true, content: "# Result" });

  await ai.updateProjectTaskBoardItem(...taskIds, { status: "pending" });
  expect((await ai.cancelProjectTaskBoardItem(...taskIds)).status).toBe("cancelled");
  expect((await ai.archiveProjectTaskBoardItem(...taskIds)).archived_at).toBeTruthy();
  expect((await ai.unarchiveProjectTaskBoardItem(...taskIds)).archived_at).toBeNull();
  expect((await ai.archiveActorProject(project.id)).status).toBe("archived");
  expect((await ai.unarchiveActorProject(project.id)).status).toBe("active");

  const chat = await ai.createAgentThread(project.id, { title: "Planning", thread_purpose: "conversation" });
  const sent = await ai.runAgentThread(chat.id, {
    agent_id: agent.id,
    execution_type: { new_message: { message: "Hello" } },
  });
  expect((await ai.listThreadMessages(chat.id, { limit: 5 })).data).toMatchObject([
    { id: sent.conversation_id, content: { text: "Hello" } },
  ]);
  expect((await ai.listThreadAssignments(chat.id)).data).toHaveLength(1);
  const knowledgeBase = await ai.createKnowledgeBase({ name: "Handbook" });
  await ai.uploadKnowledgeBaseDocument(knowledgeBase.id, new File(["Rates"], "rates.md"), "Rates");
  await ai.attachAgentKnowledgeBase(agent.id, knowledgeBase.id);
  expect((await ai.listAgentKnowledgeBases(agent.id)).data).toMatchObject([{ documents_count: 1 }]);

  await expect(ai.createProjectTaskBoardItem(project.id, { title: "x", mounts: [] })).rejects.toThrow(/mounts/);
  await expect(ai.searchActorProjects(actor.id)).rejects.toThrow("GET /ai/actor-projects/search is not supported");
  await expect(ai.listTools()).rejects.toThrow("GET /ai/tools is not supported");
  await ai.deleteAgent(agent.id);
  await expect(ai.getAgent(agent.id)).rejects.toMatchObject({ statusCode: 404 });
});
