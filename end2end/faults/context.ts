import type { Board } from "../support/board";
import type { Deployment } from "./deployments";
import { RunTracker } from "./run-tracker";
import { WriteLog } from "./write-log";

/** The state that the users, the agents and the fault injector of one run share. */
export class FaultContext {
  readonly writeLog = new WriteLog();
  readonly runs = new RunTracker();
  /** The creator's actor id for each task that the users still poll, by task id. */
  readonly taskCreators = new Map<string, string>();
  /** Aborted on the first failure, to end every retry loop. */
  readonly abortController = new AbortController();
  /** In the `draining` phase, users and agents only finish the open tasks. */
  phase: "working" | "draining" | "over" = "working";

  constructor(
    readonly deployment: Deployment,
    readonly board: Board,
  ) {}

  get tasksPath(): string {
    return `${this.board.path}/board/items`;
  }
}
