import { randomUUID } from "node:crypto";
import { createKeyClient } from "./http.mjs";

export const QUESTION = { questions: [{ id: "q", text: "Go on?", answer_kind: { kind: "yes_no" } }] };

/** @typedef {Awaited<ReturnType<typeof createProject>>} Project */
/** @typedef {Awaited<ReturnType<Project["addTask"]>>} Task */
/** @typedef {Awaited<ReturnType<Task["claim"]>>} Run */
/** @typedef {(name: string, input: Record<string, unknown>) => Promise<any>} ToolCaller */

/**
 * A project with an owner and an agent of its own, and a client for each interface.
 * @param {import("./server.mjs").Server} server
 * @param {string} name
 */
export async function createProject({ origin, backend, signIn }, name) {
  const unique = randomUUID().slice(0, 8);
  const actor = await backend.post("/ai/actors", {
    subject_type: "user",
    external_key: unique,
    display_name: "Analyst",
  });
  const settings = { name: `lead-${unique}`, lease_seconds: 86_400, max_iterations: 1_000_000 };
  const agent_id = (await backend.post("/ai/agents", settings)).id;
  const agent = createKeyClient(origin, (await backend.post(`/ai/agents/${agent_id}/keys`)).key);
  const project_id = String((await backend.post(`/ai/actor-projects?actor_id=${actor.id}`, { name, agent_id })).id);
  const owner = await signIn((await backend.post("/session/tickets", { actor_id: actor.id })).ticket);
  const [api, page] = [`/ai/actor-projects/${project_id}`, `/projects/${project_id}`];
  const items = `${api}/board/items`;

  /** @type {ToolCaller} */
  const callOverHttp = (name, { run_id, ...input }) =>
    agent.post(name === "claim_task" ? "/agent/claim" : `/agent/runs/${run_id}/tools/${name}`, input);

  /** @type {ToolCaller} */
  async function callOverMcp(name, input) {
    const call = { jsonrpc: "2.0", id: 1, method: "tools/call", params: { name, arguments: input } };
    const { result, error } = await agent.post("/mcp", call);
    if (error || result.isError) throw new Error(`${name}: ${error?.message ?? result.content[0].text}`);
    return result.structuredContent;
  }

  /** @param {string} title @param {string} [description] */
  async function addTask(title, description) {
    const { id, task_key } = await backend.post(items, { title, description });
    return {
      key: String(task_key),
      ref: { project_id, task_id: String(id) },
      api: `${items}/${id}`,
      page: `${page}/tasks/${id}`,
      refresh: `/_taskwatch/task?project_id=${project_id}&task_id=${id}`,
      /** @param {string} body */
      comment: (body) => owner.post(`${items}/${id}/comments`, { body }),
      async claim() {
        const run_id = String((await callOverHttp("claim_task", { task_key })).run_id);
        return {
          id: run_id,
          /** @param {string} tool @param {object} input */
          call: (tool, input = {}) => callOverHttp(tool, { run_id, ...input }),
          /** @param {string} path */
          file: (path) => `/agent/runs/${run_id}/files?path=${path}`,
        };
      },
    };
  }

  return { id: project_id, api, items, page, backend, owner, agent, callOverHttp, callOverMcp, addTask };
}

/** The body of the server functions that list tasks. @param {Project} project */
export const buildListRequest = (project, search = "") => ({
  project_id: project.id,
  filter: { search, shelf: "active", order: "newest" },
  limit: 50,
  offset: 0,
});
