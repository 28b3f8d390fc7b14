// Counts how many times each write took effect.
import type { Json } from "../support/board";
import type { FinalState, TaskRecord } from "./final-state";
import { extractMarkers, type WriteKind, type WriteRecord } from "./write-log";

type TextExtractor = (record: TaskRecord) => string[];

const createEventExtractor =
  (kind: string): TextExtractor =>
  ({ history }) =>
    history.filter((event) => event.kind === kind).map((event) => JSON.stringify(event.details));
const getCommentBodies: TextExtractor = (record) => record.comments.map((comment) => comment.body);
const getFilePaths: TextExtractor = (record) => record.files.map((file) => file.path);

/** For each kind of write, a function that returns one text for each time that such a write took effect. */
const TEXT_EXTRACTORS: Record<WriteKind, TextExtractor> = {
  task: ({ task }) => [task.title],
  comment: getCommentBodies,
  attachment: getCommentBodies,
  note: getCommentBodies,
  answer: createEventExtractor("answered"),
  decision: createEventExtractor("decided"),
  reopen: createEventExtractor("reopened"),
  cancel: createEventExtractor("cancelled"),
  assign: createEventExtractor("assigned"),
  file: getFilePaths,
  stream: getFilePaths,
  append: ({ appended }) => appended.split("\n"),
  "journal note": ({ journal }) => journal.split("\n"),
  "agent comment": getCommentBodies,
  question: createEventExtractor("asked"),
  "approval request": createEventExtractor("approval_requested"),
  finish: ({ assignments }) => assignments.map((assignment) => assignment.result_summary ?? ""),
  deliverable: ({ task }) => task.deliverables.map((deliverable: Json) => deliverable.result_summary),
};

/** The kinds of write that carry no marker, and are therefore counted per task. */
const UNMARKED_KINDS: WriteKind[] = ["reopen", "cancel"];

export interface WriteCount {
  write: WriteRecord;
  expected: number;
  found: number;
}

/** Returns how many times each acknowledged write should appear on its task, and how many times it does. */
export function countWriteEffects({ writes, tasks }: FinalState): WriteCount[] {
  const acknowledged = writes.filter((write) => !write.errorCode);
  const unmarked = acknowledged.filter((write) => UNMARKED_KINDS.includes(write.kind));
  const recordsById = new Map(tasks.map((record) => [record.task.id, record]));
  return acknowledged.map((write) => {
    const { kind, taskId, marker } = write;
    // A duplicate task has a different id, so search all tasks.
    const records = kind === "task" ? tasks : [recordsById.get(taskId) ?? []].flat();
    const texts = records.flatMap(TEXT_EXTRACTORS[kind]);
    if (!UNMARKED_KINDS.includes(kind))
      return { write, expected: 1, found: texts.filter((text) => text.includes(marker)).length };
    const sameKindWrites = unmarked.filter((other) => other.kind === kind && other.taskId === taskId);
    return { write, expected: sameKindWrites.length, found: texts.length };
  });
}

/** Returns every marker that appears anywhere in any task's record. */
export function collectMarkers({ tasks }: FinalState): Set<string> {
  return new Set(tasks.flatMap((record) => extractMarkers(JSON.stringify(record))));
}
