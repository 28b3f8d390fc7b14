// Deliberate corruptions, which verify that each rule of the checker can fail.
import { cpSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import type { Server } from "../support/server";
import type { Rule } from "./checker";
import type { FaultRun } from "./fault-run";
import { type FinalState, readFinalState, type TaskRecord } from "./final-state";
import type { WriteRecord } from "./write-log";

/** A copy of a server's data directory. */
export class Backup {
  private readonly directory = mkdtempSync(join(tmpdir(), "taskwatch-backup-"));

  constructor(private readonly server: Server) {}

  create(): Promise<void> {
    return this.copyWhileStopped(this.server.dataDirectory, this.directory);
  }

  restore(): Promise<void> {
    return this.copyWhileStopped(this.directory, this.server.dataDirectory);
  }

  remove(): void {
    rmSync(this.directory, { recursive: true });
  }

  private async copyWhileStopped(source: string, destination: string): Promise<void> {
    await this.server.kill();
    rmSync(destination, { recursive: true });
    cpSync(source, destination, { recursive: true });
    await this.server.start();
  }
}

/** A finished single-server run, with a backup and a final state that violates no rule. */
export interface Baseline {
  run: FaultRun;
  backup: Backup;
  validState: FinalState;
}

type Corruption = (baseline: Baseline) => Promise<FinalState>;

function findOrThrow<T>(items: T[], predicate: (item: T) => unknown): T {
  const found = items.find(predicate);
  if (!found) throw new Error("The fault run produced no item that matches this corruption's predicate.");
  return found;
}

/** Creates a corruption that applies `corrupt` to the server's data, reads the state, and restores the backup. */
function corruptBoard(corrupt: (baseline: Baseline) => Promise<unknown>): Corruption {
  return async (baseline) => {
    const { context } = baseline.run;
    try {
      await corrupt(baseline);
      return await readFinalState(context);
    } finally {
      context.writeLog.writes.length = baseline.validState.writes.length;
      await baseline.backup.restore();
    }
  };
}

/** Creates a corruption that applies `corrupt` to a copy of the state, for defects that the API cannot produce. */
function corruptFinalState(corrupt: (state: FinalState) => void): Corruption {
  return async ({ validState }) => {
    const state = structuredClone(validState);
    corrupt(state);
    return state;
  };
}

/** Creates a corruption that posts the marker of the first write that matches `predicate` as a comment. */
function postMarkerAsComment(predicate: (write: WriteRecord) => unknown): Corruption {
  return corruptBoard(({ run: { context }, validState }) => {
    const { taskId, marker } = findOrThrow(validState.writes, predicate);
    return context.board.backend.post(`${context.tasksPath}/${taskId}/comments`, { body: marker, interrupt: false });
  });
}

const flipBlobBit = corruptBoard(async ({ run, validState }) => {
  const { sha256 } = findDeliveredTask(validState).task.deliverables[0].artifacts[0];
  const blobPath = join(run.context.deployment.servers[0].dataDirectory, "blobs", sha256.slice(0, 2), sha256);
  const bytes = readFileSync(blobPath);
  bytes[0] ^= 1;
  writeFileSync(blobPath, bytes);
});

function findDeliveredTask({ tasks }: FinalState): TaskRecord {
  return findOrThrow(tasks, ({ task }) => task.deliverables.length > 0);
}

/** The corruptions that each rule must detect, by description. */
export const CORRUPTIONS: Record<Rule, Record<string, Corruption>> = {
  "no acknowledged write is lost": {
    "an older data directory": corruptBoard(async ({ run, backup }) => {
      await run.users[0].createTask();
      await backup.restore();
    }),
    "a missing append": corruptFinalState(({ tasks }) => {
      const record = findOrThrow(tasks, ({ appended }) => appended);
      record.appended = record.appended.replace(/.*\n/, "");
    }),
  },
  "no write is applied twice": {
    "a note sent again without its key": postMarkerAsComment((write) => write.kind === "note"),
    "a second cancel": corruptFinalState(({ tasks }) => {
      const { history } = findOrThrow(tasks, (record) => record.history.some((event) => event.kind === "cancelled"));
      history.push({ kind: "cancelled", details: [] });
    }),
  },
  "no rejected write is visible": {
    "a rejected response's text": postMarkerAsComment((write) => write.errorCode === "already_decided"),
  },
  "no dead run writes": {
    "a dead run's text": postMarkerAsComment((write) => write.usesDeadRun),
    "a dead run's write that was acknowledged": corruptFinalState(({ writes }) => {
      findOrThrow(writes, (write) => write.usesDeadRun).errorCode = undefined;
    }),
  },
  "a request is resolved once": {
    "two accepted responses to one request": corruptFinalState(({ writes }) => {
      findOrThrow(writes, (write) => write.errorCode === "already_decided").errorCode = undefined;
    }),
  },
  "deliverables agree with assignments": {
    "a deliverable of no assignment": corruptFinalState((state) => {
      findDeliveredTask(state).task.deliverables[0].assignment_id = "1";
    }),
  },
  "the journal agrees with assignments": {
    "a missing marker": corruptFinalState((state) => {
      const record = findDeliveredTask(state);
      record.journal = record.journal.replace(/<!-- assignment:\d+ -->/, "");
    }),
    "a repeated entry": corruptFinalState((state) => {
      const record = findDeliveredTask(state);
      record.journal += record.journal.match(/^## \[.*?-->\n/ms)?.[0];
    }),
  },
  "every file matches its hash": { "a flipped bit in a blob": flipBlobBit },
  "every file contains the bytes sent": {
    "other bytes under their own hash": corruptFinalState((state) => {
      const file = findOrThrow(findDeliveredTask(state).downloads, ({ path }) => path.includes("/artifacts/"));
      Object.assign(file, { sha256: "other", declaredSha256: "other" });
    }),
  },
  "no task is stuck": { "an unclaimed task": corruptBoard(({ run }) => run.users[0].createTask()) },
  "an ended task has nothing open": {
    "an open assignment": corruptFinalState((state) => {
      findDeliveredTask(state).assignments[0].status = "available";
    }),
    "an open question": corruptFinalState((state) => {
      findDeliveredTask(state).task.pending_question = { id: "1" };
    }),
  },
};
