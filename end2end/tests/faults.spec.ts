import { test as base, expect } from "@playwright/test";
import { findViolations } from "../faults/checker";
import { Backup, type Baseline, CORRUPTIONS } from "../faults/corruptions";
import { Cluster, type Deployment, SingleServer } from "../faults/deployments";
import { FaultRun } from "../faults/fault-run";
import { readFinalState } from "../faults/final-state";

const KILL_COUNT = Number(process.env.FAULT_KILLS ?? 12);
/** Determines the faults and each actor's random choices, but not how they interleave. */
const SEED = process.env.FAULT_SEED ?? "1";

const test = base.extend<{ startFaultRun: (deployment: Deployment) => Promise<FaultRun> }>({
  // biome-ignore lint/correctness/noEmptyPattern: Playwright reads a fixture's dependencies from this pattern
  startFaultRun: async ({}, use) => {
    let startedDeployment: Deployment | undefined;
    let run: FaultRun | undefined;
    await use(async (deployment) => {
      startedDeployment = deployment;
      await deployment.start();
      run = await FaultRun.prepare(deployment, SEED);
      return run;
    });
    run?.context.abortController.abort();
    await startedDeployment?.remove();
  },
});

const DEPLOYMENTS = {
  "one server on SQLite and local files": SingleServer,
  "two servers on PostgreSQL and S3": Cluster,
};

for (const [name, DeploymentClass] of Object.entries(DEPLOYMENTS)) {
  test(`faults lose and repeat nothing, with ${name}`, async ({ startFaultRun }) => {
    test.setTimeout(180_000 + KILL_COUNT * 15_000);
    const run = await startFaultRun(new DeploymentClass());
    await run.execute(KILL_COUNT);

    const { writeLog } = run.context;
    const { acknowledgedCount, writes } = writeLog;
    const retriedCount = writes.filter((write) => write.retryCount > 0).length;
    const totals = {
      seed: SEED,
      ...run.faults,
      acknowledgedCount,
      rejectedCount: writes.length - acknowledgedCount,
      retriedCount,
    };
    console.log(`${name}: ${JSON.stringify(totals)}\n${JSON.stringify(writeLog.countOutcomes())}`);

    expect(findViolations(await readFinalState(run.context))).toEqual({});
    expect(writeLog.listUncoveredOutcomes()).toEqual([]);
    expect(retriedCount).toBeGreaterThan(0);
  });
}

test.describe("the checker", () => {
  test.describe.configure({ mode: "default" });
  let deployment: Deployment;
  let baseline: Baseline;

  test.beforeAll(async () => {
    deployment = new SingleServer();
    await deployment.start();
    const run = await FaultRun.prepare(deployment, SEED);
    await run.execute(1);
    baseline = { run, backup: new Backup(deployment.servers[0]), validState: await readFinalState(run.context) };
    await baseline.backup.create();
    expect(findViolations(baseline.validState)).toEqual({});
  });

  test.afterAll(async () => {
    await deployment.remove();
    baseline?.backup.remove();
  });

  for (const [rule, corruptions] of Object.entries(CORRUPTIONS)) {
    for (const [description, corrupt] of Object.entries(corruptions)) {
      test(`reports ${description} against “${rule}”`, async () => {
        expect(Object.keys(findViolations(await corrupt(baseline)))).toContain(rule);
      });
    }
  }
});
