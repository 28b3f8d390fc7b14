// Reads the state that the checker verifies.
import type { Json } from "../support/board";
import { BACKEND_KEY } from "../support/server";
import { RetryingClient } from "./client";
import type { FaultContext } from "./context";
import { Random } from "./random";
import { APPENDED_FILE_PATH, JOURNAL_PATH } from "./run-writer";
import { computeSha256, type WriteRecord } from "./write-log";

const READER_COUNT = 4;

/** One reference to a file, with the hash that the API declares and the hash of the downloaded bytes. */
export interface Download {
  path: string;
  declaredSha256: string;
  sha256: string;
}

/** Everything that the HTTP API returns about one task. */
export interface TaskRecord {
  task: Json;
  assignments: Json[];
  comments: Json[];
  history: Json[];
  messages: Json[];
  files: Json[];
  journal: string;
  appended: string;
  downloads: Download[];
}

export interface FinalState {
  writes: WriteRecord[];
  tasks: TaskRecord[];
}

/** Reads every task through the HTTP API, and copies the write log. */
export async function readFinalState(context: FaultContext): Promise<FinalState> {
  const client = new RetryingClient(context, BACKEND_KEY, new Random("checker"));
  const unreadTasks = (await fetchAllPages(client, context.tasksPath)).values();
  const tasks: TaskRecord[] = [];
  const readRemainingTasks = async () => {
    for (const { id } of unreadTasks) tasks.push(await readTask(client, `${context.tasksPath}/${id}`));
  };
  await Promise.all(Array.from({ length: READER_COUNT }, readRemainingTasks));
  return { writes: structuredClone(context.writeLog.writes), tasks };
}

async function readTask(client: RetryingClient, path: string): Promise<TaskRecord> {
  const downloadFile = (query: Record<string, string>) =>
    client.download(`${path}/filesystem/download?${new URLSearchParams(query)}`);
  const task = await client.get(path);
  const assignments = await fetchAllPages(client, `${path}/assignments`);
  const comments = await fetchAllPages(client, `${path}/comments`);
  const history = await fetchAllPages(client, `${path}/history`);
  const messages: Json[] = requireSinglePage(await client.get(`${path}/messages?limit=1000`)).data;
  const files: Json[] = requireSinglePage(await client.get(`${path}/filesystem?recursive=true&limit=1000`)).files;
  const readTextFile = async (file: string) =>
    files.some((entry) => entry.path === file) ? String(await downloadFile({ path: file })) : "";

  const pinnedFiles = [
    ...[task, ...comments].flatMap((owner) => owner.metadata.attachments),
    ...task.deliverables.flatMap((deliverable: Json) => deliverable.artifacts),
    ...assignments.flatMap((assignment) => assignment.result_payload.artifacts ?? []),
  ];
  const downloads: Download[] = [];
  for (const file of [...files.filter((entry) => entry.sha256), ...pinnedFiles]) {
    const bytes = await downloadFile({ path: file.path, ...(pinnedFiles.includes(file) && { sha256: file.sha256 }) });
    downloads.push({ path: file.path, declaredSha256: file.sha256, sha256: computeSha256(bytes) });
  }
  const [journal, appended] = [await readTextFile(JOURNAL_PATH), await readTextFile(APPENDED_FILE_PATH)];
  return { task, assignments, comments, history, messages, files, journal, appended, downloads };
}

async function fetchAllPages(client: RetryingClient, path: string): Promise<Json[]> {
  const rows: Json[] = [];
  for (;;) {
    const page = await client.get(`${path}?limit=1000&offset=${rows.length}`);
    rows.push(...page.data);
    if (!page.has_more) return rows;
  }
}

function requireSinglePage(page: Json): Json {
  if (page.has_more)
    throw new Error("A task's messages or files exceed one page (has_more is true), and the checker reads only one.");
  return page;
}
