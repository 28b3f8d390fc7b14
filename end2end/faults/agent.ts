// The agent side of the fault run's workload.
import type { Json } from "../support/board";
import { RetryingClient } from "./client";
import type { FaultContext } from "./context";
import type { Random } from "./random";
import type { Run } from "./run-tracker";
import { RunWriter } from "./run-writer";

const FILE_STEPS = ["writeFile", "streamFile"] as const;
const STEPS = [...FILE_STEPS, "appendFile", "appendFile", "appendToJournal", "postComment"] as const;
const DEAD_RUN_STEPS = [...STEPS, "askQuestion", "requestApproval", "handOff"] as const;

/** One worker of an agent. Each claim determines whether it acts as the coordinator or as a lane. */
export class SimulatedAgent {
  private readonly client: RetryingClient;
  private readonly pastRuns = new Set<Run>();

  constructor(
    private readonly context: FaultContext,
    key: string,
    private readonly random: Random,
  ) {
    this.client = new RetryingClient(context, key, random.fork("client"));
  }

  async runLoop(): Promise<void> {
    while (this.context.phase !== "over") {
      const { value: claim } = await this.client.send(this.context.writeLog.createMarker(), "/agent/claim", {
        wait_seconds: 1,
      });
      if (claim) await this.processClaim(claim);
      await this.writeThroughDeadRuns();
    }
  }

  private async processClaim(claim: Json): Promise<void> {
    const { random } = this;
    const run = this.context.runs.add(claim);
    this.pastRuns.add(run);
    const writer = this.createWriter(run);
    const extraSteps = Array.from({ length: random.nextInteger(1, 3) }, () => random.pick(STEPS));
    for (const step of [random.pick(FILE_STEPS), ...extraSteps]) {
      await writer[step]();
      if (writer.wasRejected) return;
    }

    if (this.context.phase !== "working") return writer.handOff();
    const abandonsRun = random.nextBoolean(0.08);
    if (abandonsRun) return;
    if (random.nextBoolean(0.15)) return writer.askQuestion();
    if (random.nextBoolean(0.15)) return writer.requestApproval();
    const mayAssign = run.role === "coordinator" && claim.handoffs.length === 0;
    return mayAssign && random.nextBoolean(0.7) ? writer.assignLanes() : writer.handOff();
  }

  /** Sends one write through each past run that is known to be dead. The server must reject it. */
  private async writeThroughDeadRuns(): Promise<void> {
    for (const run of this.pastRuns) {
      if (!run.isDead) continue;
      this.pastRuns.delete(run);
      await this.createWriter(run)[this.random.pick(DEAD_RUN_STEPS)]();
    }
  }

  private createWriter(run: Run): RunWriter {
    return new RunWriter(this.context, this.client, this.random, run);
  }
}
