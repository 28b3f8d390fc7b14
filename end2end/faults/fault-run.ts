// Runs the workload and injects the faults.
import { Board } from "../support/board";
import type { Server } from "../support/server";
import { SimulatedAgent } from "./agent";
import { FaultContext } from "./context";
import type { Deployment } from "./deployments";
import { Random } from "./random";
import { LANES } from "./run-writer";
import { SimulatedUser } from "./user";

const USER_NAMES = ["Ada", "Ben", "Cy"];
const WORKERS_PER_AGENT = 2;
const KILLS_PER_DATABASE_CRASH = 3;
const STALL_TIMEOUT_MS = 60_000;
const DRAIN_TIMEOUT_MS = 60_000;

/** Runs simulated users and agents on a new project, while it kills the servers and crashes the database. */
export class FaultRun {
  readonly faults = { kills: 0, databaseCrashes: 0 };

  private constructor(
    readonly context: FaultContext,
    readonly users: SimulatedUser[],
    private readonly agents: SimulatedAgent[],
    private readonly random: Random,
  ) {}

  static async prepare(deployment: Deployment, seed: string): Promise<FaultRun> {
    const random = new Random(seed);
    const board = await Board.create(deployment.servers[0].origin);
    const context = new FaultContext(deployment, board);
    const users = [];
    for (const name of USER_NAMES)
      users.push(new SimulatedUser(context, await board.addMember(name, "member"), random.fork(name)));
    const keys = [board.agent.key];
    for (const lane of LANES) keys.push(await addLane(board, lane));
    const workerKeys = keys.flatMap((key) => Array<string>(WORKERS_PER_AGENT).fill(key));
    const agents = workerKeys.map((key, index) => new SimulatedAgent(context, key, random.fork(`worker ${index}`)));
    return new FaultRun(context, users, agents, random.fork("faults"));
  }

  /** Runs the workload through `killCount` kills, and then waits up to `DRAIN_TIMEOUT_MS` for the open tasks to end. */
  async execute(killCount: number): Promise<void> {
    const { context } = this;
    const startActors = <T extends SimulatedUser | SimulatedAgent>(actors: T[]) =>
      actors.map((actor) => this.abortOnError(actor.runLoop()));
    const [users, agents] = [startActors(this.users), startActors(this.agents)];
    await this.abortOnError(this.injectFaults(killCount));

    context.phase = "draining";
    const timer = setTimeout(() => {
      context.phase = "over";
    }, DRAIN_TIMEOUT_MS);
    await Promise.all(users);
    clearTimeout(timer);
    context.phase = "over";
    await Promise.all(agents);
    context.abortController.signal.throwIfAborted();

    // Restart the servers, so that the checker reads stored data and not a cache.
    await Promise.all(context.deployment.servers.map(restartServer));
  }

  private async injectFaults(killCount: number): Promise<void> {
    const { deployment, writeLog } = this.context;
    const { faults } = this;
    while (faults.kills < killCount) {
      if (deployment.crashDatabase && faults.kills % KILLS_PER_DATABASE_CRASH === 0) {
        await this.waitForWrites();
        await deployment.crashDatabase();
        faults.databaseCrashes++;
      }
      if (faults.kills === killCount - 1)
        await this.waitForProgress(() => writeLog.listUncoveredOutcomes().length === 0);
      await Promise.all(deployment.servers.map(requireRunning));
      await this.waitForWrites();
      const targets = this.random.nextBoolean(0.2) ? deployment.servers : [this.random.pick(deployment.servers)];
      await Promise.all(targets.map(restartServer));
      faults.kills++;
    }
  }

  /** Waits for a random number of acknowledged writes. It returns while other writes are still in flight. */
  private waitForWrites(): Promise<void> {
    const { writeLog } = this.context;
    const targetCount = writeLog.acknowledgedCount + this.random.nextInteger(5, 150);
    return this.waitForProgress(() => writeLog.acknowledgedCount >= targetCount);
  }

  private async waitForProgress(condition: () => boolean): Promise<void> {
    const { writeLog, abortController } = this.context;
    const stalled = new AbortController();
    const timer = setTimeout(() => stalled.abort(), STALL_TIMEOUT_MS);
    const isMet = await writeLog.waitUntil(condition, AbortSignal.any([abortController.signal, stalled.signal]));
    clearTimeout(timer);
    if (!isMet)
      throw new Error(
        `The workload stalled after ${writeLog.acknowledgedCount} writes. Outcomes not covered: [${writeLog.listUncoveredOutcomes()}]`,
      );
  }

  /** Aborts the run if `promise` rejects. The first error is the one that is reported. */
  private abortOnError(promise: Promise<void>): Promise<void> {
    return promise.catch((error) => this.context.abortController.abort(error));
  }
}

/** Creates an agent and a lane that are both called `name`, and returns the agent's key. */
async function addLane({ backend, path }: Board, name: string): Promise<string> {
  const { id } = await backend.post("/ai/agents", { name });
  const lane = { title: name, thread_purpose: "execution", capability_tags: [name], agent_id: id };
  await backend.post(`${path}/threads`, lane);
  return (await backend.post(`/ai/agents/${id}/keys`)).key;
}

async function restartServer(server: Server): Promise<void> {
  await server.kill();
  await server.start();
}

/** Throws if the server is unreachable. Retries go to the other server, and would otherwise hide a crash. */
async function requireRunning({ origin }: Server): Promise<void> {
  const response = await fetch(`${origin}/healthz`).catch((cause) => {
    throw new Error(`${origin} exited without being killed`, { cause });
  });
  await response.arrayBuffer();
}
