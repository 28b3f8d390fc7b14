// The invariants that must hold after a fault run.
import { isDeepStrictEqual } from "node:util";
import type { Json } from "../support/board";
import type { FinalState, TaskRecord } from "./final-state";
import { collectMarkers, countWriteEffects } from "./write-counts";
import { extractMarkers, type WriteRecord } from "./write-log";

const TERMINAL_STATUSES = ["completed", "blocked", "rejected", "failed", "cancelled"];
const CLOSED_STATUSES = [...TERMINAL_STATUSES, "needs_clarification", "preempted"];
const JOURNAL_ENTRY = /^## \[.* · (\w+)\noutcome: (.*)\n(?:\w+: .*\n)*<!-- assignment:(\d+) -->$/gm;

const describeWrite = ({ kind, marker, taskId }: WriteRecord) => `${kind} ${marker} on task ${taskId}`;

/** Creates a rule that reports each task for which `isViolation` returns `true`. */
function createTaskRule(isViolation: (record: TaskRecord) => boolean): (state: FinalState) => string[] {
  return ({ tasks }) => tasks.filter(isViolation).map(({ task }) => `task ${task.id}, which is ${task.status}`);
}

/** The invariants, by name. Each returns a description of every violation. */
const RULES = {
  "no acknowledged write is lost": (state) =>
    countWriteEffects(state).flatMap(({ write, expected, found }) => (found < expected ? describeWrite(write) : [])),

  "no write is applied twice": (state) =>
    countWriteEffects(state).flatMap(({ write, expected, found }) => (found > expected ? describeWrite(write) : [])),

  "no rejected write is visible": (state) => {
    const markers = collectMarkers(state);
    return state.writes
      .filter((item) => item.errorCode && !item.usesDeadRun && markers.has(item.marker))
      .map(describeWrite);
  },

  "no dead run writes": (state) => {
    const markers = collectMarkers(state);
    return state.writes
      .filter((item) => item.usesDeadRun && (!item.errorCode || markers.has(item.marker)))
      .map(describeWrite);
  },

  "a request is resolved once": ({ writes }) => {
    const responses = writes.filter((write) => write.requestId && !write.errorCode);
    const lastResponses = new Map(responses.map((write) => [write.requestId, write]));
    return responses.filter((write) => lastResponses.get(write.requestId) !== write).map(describeWrite);
  },

  "deliverables agree with assignments": createTaskRule(({ task, assignments }) => {
    const delivered = task.deliverables.map((item: Json) => [item.assignment_id, item.result_summary, item.artifacts]);
    const completed = assignments
      .filter((item) => item.assignment_role === "coordinator" && item.result_status === "completed")
      .map((item) => [item.id, item.result_summary, item.result_payload.artifacts]);
    return !isDeepStrictEqual(delivered, completed);
  }),

  "the journal agrees with assignments": createTaskRule(({ journal, assignments }) => {
    const entries = [...journal.matchAll(JOURNAL_ENTRY)].map(([, status, summary, id]) => [id, status, summary]);
    const handoffs = assignments
      .filter((item) => item.result_status)
      .map((item) => [item.id, item.result_status, item.result_summary]);
    const markers = journal.split("<!-- assignment:").length - 1;
    return markers !== entries.length || !isDeepStrictEqual(entries.sort(), handoffs.sort());
  }),

  "every file matches its hash": ({ tasks }) =>
    tasks.flatMap(({ task, downloads }) =>
      downloads.filter((file) => file.sha256 !== file.declaredSha256).map((file) => `${file.path} on task ${task.id}`),
    ),

  "every file contains the bytes sent": ({ writes, tasks }) => {
    const downloadedHashes = new Map<string, Set<string>>();
    for (const { path, sha256 } of tasks.flatMap((record) => record.downloads)) {
      for (const marker of extractMarkers(path))
        downloadedHashes.set(marker, new Set(downloadedHashes.get(marker)).add(sha256));
    }
    const fileWrites = writes.filter((write) => write.sha256 && !write.errorCode);
    return fileWrites
      .filter((write) => !isDeepStrictEqual(downloadedHashes.get(write.marker), new Set([write.sha256])))
      .map(describeWrite);
  },

  "no task is stuck": createTaskRule(({ task }) => !TERMINAL_STATUSES.includes(task.status)),

  "an ended task has nothing open": createTaskRule(({ task, assignments }) => {
    const hasOpenAssignment = assignments.some((item) => !CLOSED_STATUSES.includes(item.status));
    return (
      TERMINAL_STATUSES.includes(task.status) &&
      Boolean(hasOpenAssignment || task.pending_question || task.pending_approval)
    );
  }),
} satisfies Record<string, (state: FinalState) => string[]>;

export type Rule = keyof typeof RULES;

/** Returns the violations in `state` by rule name, and omits rules that have none. */
export function findViolations(state: FinalState): Partial<Record<Rule, string[]>> {
  const results = Object.entries(RULES).map(([rule, violations]) => [rule, violations(state)] as const);
  return Object.fromEntries(results.filter(([, violations]) => violations.length > 0));
}
