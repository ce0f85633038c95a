import fc from "fast-check";
import { expect, test } from "vitest";
import { problemsOfChange } from "../../../dist/features/clusters/change-safety.js";
import { livenessOf } from "../../../dist/features/clusters/health.js";
import { decide } from "../../../dist/features/clusters/machine.js";
import { recipeIn } from "../../../dist/features/clusters/recipe.js";
import { problemsIn } from "../../../dist/features/clusters/safety.js";
import { isBuilt } from "../../../dist/features/clusters/topology.js";
import { newRecord } from "../../../dist/features/clusters/workflow.js";
import { anySpec } from "./any-spec.js";
import { WORLD } from "./drive.js";
import { SimulatedCluster } from "./simulated-cluster.js";

const optionalStages = ["snapshot", "renew", "label-nodes"];
const recipe = recipeIn({ spec: { defaults: { image: "stages:1", attempts: 1 }, optionalStages } }).value;
const YEAR = 365 * 86_400_000;
const RUNS = Number(process.env.MODEL_RUNS ?? 150);

/** A KubeCluster, its writer, and the real state machine over a simulated cluster. */
class Life {
  cluster = new SimulatedCluster();
  asked = { expiry: YEAR };
  counter = 0;

  constructor(spec, hasHealth = true) {
    Object.assign(this, { spec, earlier: [], hasHealth, record: newRecord(spec, "born") });
  }

  /** Runs up to `limit` stages. The last breaks off as `failure` says. Gives the action that it came to rest at. */
  async run(limit = Infinity, failure = undefined) {
    for (let runs = 0, moves = 0, job; runs < limit || job; moves++) {
      expect(moves, "it comes to rest").toBeLessThan(1000);
      const { record, cluster } = this;
      const probe = this.hasHealth && isBuilt(record.current) ? cluster.health : undefined;
      const liveness = livenessOf(record, probe);
      const observed = { ...WORLD, recipe, desired: this.spec, ...this.asked, liveness, job: job ?? { is: "absent" } };
      const action = await decide(record, observed);
      job = undefined;
      if (action.do === "record") this.record = JSON.parse(JSON.stringify(action.record));
      else if (action.do === "launch")
        job = { is: "ended", result: this.#stage(++runs === limit ? failure : undefined) };
      else if (record.workflow && this.asked.approve !== record.workflow.id) this.asked.approve = record.workflow.id;
      else return action;
      cluster.isServing ||= isBuilt(this.record.current);
    }
  }

  #stage({ after, reports } = {}) {
    const { cluster, record } = this;
    const { step } = record.run;
    const isDisruptive =
      step.stage === "renew" ||
      (step.stage === "drain" && step.nodes.some((name) => cluster.nodes.has(name))) ||
      (step.stage === "kubernetes" && cluster.isServing && step.target.version !== record.current.version);
    if (isDisruptive && record.spec.approval === "Manual")
      expect(record.workflow.approved, step.description).toBe(true);
    const risksEtcd =
      (step.stage === "drain" && cluster.members.has(step.nodes[0])) || (step.stage === "kubernetes" && isDisruptive);
    if (risksEtcd) expect(this.saved, `a snapshot comes before ${step.description}`).toBe(record.workflow.id);

    const failure = cluster.run(step, after);
    if (!failure && step.stage === "snapshot") this.saved = record.workflow.id;
    if (!failure && step.stage === "renew") this.asked.expiry = YEAR;
    const nodes = step.target.nodes.map(({ name }) => ({ name, joined: cluster.nodes.has(name) }));
    return { started: true, failure, observed: reports && step.stage === "kubernetes" ? { nodes } : undefined };
  }

  /** Does nothing if admission would refuse it. */
  edit(change) {
    const spec = { ...this.spec, ...change };
    const { current } = this.record;
    if ([...problemsIn(spec), ...(current ? problemsOfChange(spec, current, this.record.spec) : [])].length > 0) return;
    this.earlier.unshift(this.spec);
    this.spec = spec;
  }

  kill(index) {
    const names = this.record.current?.nodes.map(({ name }) => name) ?? [];
    if (this.cluster.isServing) this.cluster.dead.add(names[index % names.length]);
  }

  /** What the manual says: take back what is bad and name the dead nodes, and if that fails, try an earlier spec, or no new workers. */
  async recover() {
    const joined = this.record.current?.nodes.filter(({ state }) => state === "joined") ?? [];
    const asJoined = (pool) => {
      const own = joined.filter((node) => node.pool === pool.name);
      if (pool.role === "control") return pool;
      return pool.hosts ? { ...pool, hosts: own.flatMap(({ host }) => host ?? []) } : { ...pool, count: own.length };
    };
    const specs = [this.spec, ...this.earlier];
    for (const spec of [...specs, ...specs.map((one) => ({ ...one, pools: one.pools.map(asJoined) }))]) {
      await this.repair(spec);
      if (!this.record.workflow) break;
    }
  }

  /** One edit, and a retry. */
  async repair(spec = this.spec) {
    const { dead } = this.cluster;
    const isGood = ({ params, name }) => !params?.bad && name !== "broken";
    const known = this.record.current?.nodes ?? [];
    const pools = spec.pools.map(({ hosts, remove = [], params, ...pool }) => {
      const names = known.filter((node) => node.pool === pool.name && !node.host && dead.has(node.name));
      const size = hosts
        ? { hosts: hosts.map((host) => (dead.has(host) ? `spare${++this.counter}` : host)) }
        : { remove: [...new Set([...remove, ...names.map(({ name }) => name)])] };
      return { ...pool, ...size, params: isGood({ params }) ? params : undefined };
    });
    const loadBalancers = spec.loadBalancers.map((one) => ({ ...one, params: undefined })).filter(isGood);
    this.edit({ pools, loadBalancers, params: undefined });
    this.asked.retry = `${++this.counter}`;
    await this.run();
  }

  expectReady() {
    const { cluster, record, spec } = this;
    expect(record.workflow?.setback?.message ?? record.workflow, "it is Ready").toBeUndefined();
    const wanted = spec.pools.reduce((sum, { count, hosts }) => sum + (hosts?.length ?? count), 0);
    expect([...cluster.nodes.values()]).toEqual(Array(wanted).fill(spec.version));
    expect([...cluster.nodes.keys()].filter((name) => cluster.dead.has(name))).toEqual([]);
    expect(cluster.answers, "its endpoint answers").toBe(true);
    expect(cluster.balancers.map(({ name }) => name)).toEqual(spec.loadBalancers.map(({ name }) => name));
  }
}

const BAD = { bad: true };
const withItem = (items, index, change) =>
  items.map((one, i) => (i === index % items.length ? { ...one, ...change } : one));

/** Each is given a life, a small number and a spec. */
const EVENTS = {
  "another topology": (life, _, { pools, loadBalancers }) => life.edit({ pools, loadBalancers }),
  "a resized pool": (life, n) => {
    const pools = life.spec.pools.map((pool) =>
      pool.count > 0 ? { ...pool, count: 1 + ((pool.count + n) % 5) } : pool,
    );
    life.edit({ pools });
  },
  "a named node replaced": (life, n) => {
    const { name, pool: own } = life.record.current?.nodes[n % life.record.current.nodes.length] ?? {};
    const replaced = ({ hosts, remove = [], ...pool }) =>
      hosts
        ? { ...pool, hosts: hosts.map((host) => (host === name ? `other${++life.counter}` : host)) }
        : { ...pool, remove: pool.name === own && name.includes("-") ? [...remove, name] : remove };
    life.edit({ pools: life.spec.pools.map(replaced) });
  },
  "an upgrade": (life) => life.edit({ version: `v1.${Number(life.spec.version.split(".")[1]) + 1}.0` }),
  "new labels": (life, n) => life.edit({ pools: withItem(life.spec.pools, n, { labels: { n: `${n}` } }) }),
  "bad params": (life) => life.edit({ params: BAD }),
  "a bad pool": (life, n) => life.edit({ pools: withItem(life.spec.pools, n, { params: BAD }) }),
  "a bad load balancer": (life, n) =>
    life.edit({ loadBalancers: withItem(life.spec.loadBalancers, n, { params: BAD }) }),
  "a load balancer that cannot be configured": (life) => {
    const { pools, loadBalancers } = life.spec;
    const broken = {
      name: "broken",
      count: 1,
      roles: [{ name: "web", port: 80, pools: pools.map(({ name }) => name) }],
    };
    life.edit({ loadBalancers: [...loadBalancers.filter(({ name }) => name !== "broken"), broken] });
  },
  "approval is manual": (life) => life.edit({ approval: "Manual" }),
  "a node dies": (life, n) => life.kill(n),
  "a control node dies": (life, n) =>
    life.cluster.isServing && life.cluster.dead.add([...life.cluster.members].at(n % life.cluster.members.size)),
  "a retry": (life) => (life.asked.retry = `${++life.counter}`),
  "a reconcile": (life) => (life.asked.reconcile = `${++life.counter}`),
  "certificates near their end": (life) => (life.asked.expiry = 1),
};

const anyFailure = fc.option(fc.record({ after: fc.nat(3), reports: fc.boolean() }), { nil: undefined, freq: 2 });
const anyEvent = fc.record({
  name: fc.constantFrom(...Object.keys(EVENTS)),
  n: fc.nat(9),
  spec: anySpec,
  stages: fc.nat(12),
  failure: anyFailure,
});
const sizeOf = ({ role, count, hosts }) => (role === "control" ? (hosts?.length ?? count) : 0);
const anyWithThree = anySpec.filter(({ pools }) => pools.reduce((sum, pool) => sum + sizeOf(pool), 0) >= 3);
const anyHistory = fc.record({
  spec: anySpec,
  first: fc.oneof({ weight: 4, arbitrary: fc.constant({ stages: 4 }) }, { weight: 1, arbitrary: anyEvent }),
  events: fc.array(anyEvent, { minLength: 1, maxLength: 7 }),
});
/** Those seldom have a dead control node and a quorum too, so these begin with both. */
const anyWithOneDead = fc
  .tuple(anyWithThree, fc.nat(9), fc.array(anyEvent, { minLength: 1, maxLength: 3 }))
  .map(([spec, n, events]) => ({
    spec,
    first: { stages: 4 },
    events: [{ name: "a control node dies", n, stages: 0 }, ...events],
  }));
const anyLife = fc.oneof(anyHistory, anyWithOneDead);

async function lived({ spec, first, events }) {
  const life = new Life(spec);
  await life.run(first.stages, first.failure);
  for (const event of events) {
    EVENTS[event.name](life, event.n, event.spec);
    await life.run(event.stages, event.failure);
  }
  return life;
}

test("whatever fails or dies, the quorum is kept, load balancers get only joined nodes, and editing the spec leads to Ready", async () => {
  let repaired = 0;
  const property = fc.asyncProperty(anyLife, async (history) => {
    const life = await lived(history);
    // Where deaths have cost the quorum, the way out is a restore.
    if (life.cluster.isServing && !life.cluster.hasQuorum) return;
    await life.recover();
    life.expectReady();
    repaired += Number(life.cluster.dead.size > 0);
  });
  await fc.assert(property, { seed: 21, numRuns: RUNS });
  expect(repaired, "lives with a dead node that came to Ready").toBeGreaterThan(RUNS / 20);
});

test("from any such state, the cluster can be destroyed or kept", async () => {
  const property = fc.asyncProperty(anyLife, fc.constantFrom("Destroy", "Keep"), async (history, ending) => {
    const life = await lived(history);
    life.spec = ending;
    expect(await life.run()).toEqual({ do: "release" });
  });
  await fc.assert(property, { seed: 22, numRuns: RUNS / 3 });
});

test("with no health check, a dead control node of three or more is replaced in one edit all the same", async () => {
  const property = fc.asyncProperty(anyWithThree, fc.nat(9), async (spec, n) => {
    const life = new Life(spec, false);
    await life.run();
    EVENTS["a control node dies"](life, n);
    await life.repair();
    life.expectReady();
  });
  await fc.assert(property, { seed: 23, numRuns: RUNS / 3 });
});
