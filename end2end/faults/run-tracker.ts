import type { Json } from "../support/board";

export interface Run {
  id: string;
  taskId: string;
  assignmentId: string;
  role: string;
  initialLeaseExpiry: number;
  isDead: boolean;
}

/** Infers which runs must be dead from acknowledged writes, without querying a server. */
export class RunTracker {
  private readonly aliveRuns = new Set<Run>();

  /** Registers the run of `claim`, and marks earlier runs of the same assignment as dead. */
  add(claim: Json): Run {
    const run: Run = {
      id: claim.run_id,
      taskId: claim.task.id,
      assignmentId: claim.assignment.id,
      role: claim.role,
      initialLeaseExpiry: Date.parse(claim.lease_expires_at),
      isDead: false,
    };
    // An assignment has one run at a time. Responses can arrive out of order, so lease expiry orders the runs.
    const isReplaced = (other: Run) =>
      other.assignmentId === run.assignmentId && other.initialLeaseExpiry < run.initialLeaseExpiry;
    this.markDead(...[...this.aliveRuns].filter(isReplaced));
    this.aliveRuns.add(run);
    return run;
  }

  listAliveRuns(taskId: string): Run[] {
    return [...this.aliveRuns].filter((run) => run.taskId === taskId);
  }

  markDead(...runs: Run[]): void {
    for (const run of runs) {
      run.isDead = true;
      this.aliveRuns.delete(run);
    }
  }
}
