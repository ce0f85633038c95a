import fc from "fast-check";
import { expect, test } from "vitest";
import { advanced, isBeingKept, resumed, turnOf } from "../../../dist/features/replication/rollout/machine.js";
import { APPROVE, stageOf } from "../../../dist/features/replication/rollout/stages.js";

const STAGES = ["dev", "staging", "prod"];
const ROLLOUT = { by: "env", stages: [...STAGES, "*"], manual: [], waitMs: 2000, timeoutMs: 5000, reverts: false };

test.for([
  [{ env: "dev" }, { env: "prod" }, "dev"],
  [{ env: "other" }, { env: "prod" }, "*"],
  [{ region: "eu" }, { env: "prod" }, "prod"],
  [undefined, { env: "Prod" }, "*"],
  [undefined, undefined, "*"],
])("a cluster with %j and a namespace with %j are in stage %s", ([cluster, namespace, stage]) =>
  expect(stageOf(ROLLOUT, cluster, namespace)).toBe(stage),
);

test.for([
  [" R0123456789\n", "r0123456789"],
  ["r0123456789/Prod", "r0123456789/Prod"],
  ["r0123456789/*", "r0123456789/*"],
  ["true", undefined],
  ["r0123456789/", undefined],
  ["r0123456789/a b", undefined],
])("the approval %j is %j", ([text, value]) => expect(APPROVE.parse(text).value).toBe(value));

/** One replica in each stage, whose workload is healthy on every revision but those that start with "bad". */
class World {
  second = 1;
  edits = ["first"];
  replicas = new Map(STAGES.map((stage) => [stage, "first"]));
  /** As `REVISION/STAGE`. */
  healthyFor = new Map();
  approved = new Set();

  constructor(rollout) {
    this.setting = { rollout: { ...ROLLOUT, ...rollout }, revision: "first", kept: "first" };
    this.stored = resumed(undefined, this.setting);
  }

  edit(revision) {
    this.edits.push((this.setting.revision = revision));
  }

  approve() {
    this.setting.approve = `${this.stored.revision}/${this.stored.stage}`;
    this.approved.add(this.setting.approve);
  }

  write(stage, revision) {
    const isApproved = (one) => this.approved.has(`${revision}/${one}`);
    const hasPassed = (one) => isApproved(one) || this.healthyFor.get(`${revision}/${one}`) >= ROLLOUT.waitMs;
    if (revision !== "first") {
      expect(STAGES.slice(0, STAGES.indexOf(stage)).filter((one) => !hasPassed(one))).toEqual([]);
      if (this.setting.rollout.manual.includes(stage)) expect(isApproved(stage)).toBe(true);
    }
    this.replicas.set(stage, revision);
  }

  /** A pass of the controller, which is killed after this many writes. */
  pass(writes = Infinity) {
    const { setting, replicas } = this;
    const progress = resumed(this.stored, setting);
    const { revision, stage: present, phase } = progress;
    const isTried = replicas.get(present) === revision;
    const shown = phase === "Progressing" ? [replicas.get(present)] : [...replicas.values()];
    const holdups = shown.filter((one) => one?.startsWith("bad")).map(() => ({ cluster: "local", message: "down" }));
    for (const [stage, has] of replicas) {
      const turn = turnOf(progress, setting.rollout, stage, { revision: has, createdAt: new Date(0).toISOString() });
      const wanted = { present: revision, "last good": setting.kept, "as is": has }[turn];
      if (wanted !== has && writes-- > 0) this.write(stage, wanted);
    }
    if (isBeingKept(progress) && writes-- > 0) setting.kept = revision;
    if (!isTried && replicas.get(present) === revision) holdups.push({ cluster: "local", message: "restarting" });
    const facts = { populated: new Set(STAGES), holdups, lacks: [], excused: [], isTried, timeOnly: [] };
    if (writes > 0) this.stored = advanced(progress, setting, facts, new Date(1000 * this.second));
    this.second++;
    for (const [stage, has] of replicas)
      if (!has.startsWith("bad"))
        this.healthyFor.set(`${has}/${stage}`, (this.healthyFor.get(`${has}/${stage}`) ?? 0) + 1000);
  }
}

const ACTIONS = {
  good: (world) => world.edit(`good-${world.edits.length}`),
  bad: (world) => world.edit(`bad-${world.edits.length}`),
  back: (world, n) => world.edit(world.edits[n % world.edits.length]),
  approve: (world) => world.approve(),
  kill: (world, n) => world.pass(n % 3),
  run: (world, n) => Array.from({ length: n }, () => world.pass()),
};

test("no stage gets a revision that an earlier one has not passed, and a good one ends everywhere", () => {
  const rollouts = fc.record({ manual: fc.subarray(STAGES), reverts: fc.boolean() });
  const steps = fc.array(fc.tuple(fc.constantFrom("run", "run", "approve", ...Object.keys(ACTIONS)), fc.nat(12)), {
    size: "medium",
  });
  const holds = fc.property(rollouts, steps, (rollout, actions) => {
    const world = new World(rollout);
    for (const [action, n] of actions) ACTIONS[action](world, n);
    world.edit("last");
    for (let i = 0; i < 30; i++) {
      world.pass();
      if (world.stored.phase === "AwaitingApproval") world.approve();
    }
    expect([world.stored.phase, ...world.replicas.values()]).toEqual(["Complete", "last", "last", "last"]);
  });
  fc.assert(holds, { seed: 1, numRuns: 500 });
});

const SHORT = [{ cluster: "local", workload: "deployment/web", message: "3 of 4 pods available" }];

test.for([
  ["an autoscaler adds pods", [[3], [3, SHORT], [4], [4, SHORT], [5]], "staging"],
  ["the new pods are not ready yet", [[3], [3], [3], [3], [3, SHORT]], "dev"],
  ["a pod is lost", [[4], [3, SHORT], [4], [4], [4]], "dev"],
  ["its cluster is cut off", [[0], [0, [{ cluster: "edge", message: "cannot be read" }]], [0], [0], [0]], "dev"],
])("when %s, a wait of four seconds ends in stage %s", ([, seconds, stage]) => {
  const setting = { rollout: { ...ROLLOUT, waitMs: 4000 }, revision: "new", kept: "first" };
  const common = { populated: new Set(STAGES), lacks: [], excused: [], isTried: true, timeOnly: [] };
  const last = [[0], ...seconds].reduce(
    (progress, [availablePods, holdups = []], i) =>
      advanced(progress, setting, { ...common, availablePods, holdups }, new Date(i * 1000)),
    resumed(undefined, setting),
  );
  expect([last.phase, last.stage]).toEqual(["Progressing", stage]);
});
