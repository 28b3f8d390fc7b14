// The client-side record of every write in a fault run.
import { createHash } from "node:crypto";
import { EventEmitter, once } from "node:events";

export const WRITE_KINDS = [
  "task",
  "comment",
  "attachment",
  "note",
  "answer",
  "decision",
  "reopen",
  "cancel",
  "assign",
  "file",
  "stream",
  "append",
  "journal note",
  "agent comment",
  "question",
  "approval request",
  "finish",
  "deliverable",
] as const;
export type WriteKind = (typeof WRITE_KINDS)[number];

/** A write, as it is known before it is sent. */
export interface WriteIntent {
  kind: WriteKind;
  /** A unique string that is the write's idempotency key, and part of its text if it has any. */
  marker: string;
  /** The target task's id. It is `undefined` for the write that creates the task. */
  taskId?: string;
  /** The hash of the file content that is sent. */
  sha256?: string;
  /** The id of the question or approval that the write resolves. */
  requestId?: string;
  /** `true` if the run was known to be dead before the write was sent. */
  usesDeadRun?: boolean;
}

export interface WriteRecord extends WriteIntent {
  /** The error code of a rejected write. It is `undefined` if the write was acknowledged. */
  errorCode?: string;
  /** The number of attempts that ended in a connection error or a 503. */
  retryCount: number;
}

export function computeSha256(content: string | Uint8Array): string {
  return createHash("sha256").update(content).digest("hex");
}

/** Returns the distinct markers in `text`. */
export function extractMarkers(text: string): string[] {
  return [...new Set(text.match(/mark\d{7}/g))];
}

/** Records every write with its final outcome. */
export class WriteLog {
  readonly writes: WriteRecord[] = [];
  acknowledgedCount = 0;
  private markerCount = 0;
  private readonly events = new EventEmitter();

  createMarker(): string {
    return `mark${String(++this.markerCount).padStart(7, "0")}`;
  }

  record(write: WriteRecord): void {
    this.writes.push(write);
    if (!write.errorCode) this.acknowledgedCount++;
    this.events.emit("write");
  }

  /** Evaluates `condition` after each write until it holds or `signal` aborts, and returns whether it holds. */
  async waitUntil(condition: () => boolean, signal: AbortSignal): Promise<boolean> {
    while (!condition() && !signal.aborted) await once(this.events, "write", { signal }).catch(() => {});
    return condition();
  }

  /** Counts acknowledged writes by kind, and rejected writes by error code. */
  countOutcomes(): Record<string, number> {
    const counts: Record<string, number> = {};
    for (const { kind, errorCode, usesDeadRun } of this.writes) {
      const name = errorCode ? `${usesDeadRun ? "dead run" : "rejected"}: ${errorCode}` : kind;
      counts[name] = (counts[name] ?? 0) + 1;
    }
    return counts;
  }

  /** Lists the required outcomes that have not occurred. A passing check is meaningful only if there are none. */
  listUncoveredOutcomes(): string[] {
    const deadRunOutcomes = ["lease_expired", "preempted", "run_suspended", "run_ended"].map(
      (code) => `dead run: ${code}`,
    );
    const counts = this.countOutcomes();
    return [...WRITE_KINDS, ...deadRunOutcomes, "rejected: already_decided"].filter((name) => !counts[name]);
  }
}
