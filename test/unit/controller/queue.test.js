import { expect, onTestFinished, test } from "vitest";
import { conditionsFor } from "../../../dist/controller/conditions.js";
import { RateLimiter } from "../../../dist/controller/rate-limiter.js";
import { Queue } from "../../../dist/controller/queue.js";
import { backoffMs } from "../../../dist/kube/backoff.js";

/** A queue whose runs last until the test ends them. */
function heldQueue(workers) {
  const runs = [];
  const queue = new Queue({
    workers: { total: workers, perNamespace: workers, reserved: 0 },
    flowOf: (name) => ({ resource: "secrets", name }),
    keyOf: String,
    job: (key, { failures }) => new Promise((end) => runs.push({ key, failures, end })),
  });
  onTestFinished(() => (runs.forEach(({ end }) => end({})), queue.stop()));
  return {
    queue,
    runs,
    started: (...keys) => expect.poll(() => runs.map(({ key }) => key), { timeout: 10_000 }).toEqual(keys),
  };
}

test("duplicates merge, and a key that is added while it runs waits for itself and holds up no other", async () => {
  const { queue, runs, started } = heldQueue(4);
  for (const key of "aab") queue.add(key);
  await started("a", "b");
  for (const key of "aac") queue.add(key);
  await started("a", "b", "c");
  expect(queue.depth).toBe(1);
  runs[0].end({});
  await started("a", "b", "c", "a");
});

test("no more run at once than there are workers", async () => {
  const { queue, runs, started } = heldQueue(2);
  for (const key of "abc") queue.add(key);
  await started("a", "b");
  runs[1].end({});
  await started("a", "b", "c");
});

test("a retry counts its failures until a run succeeds, and a run can ask for a later one", async () => {
  const { queue, runs, started } = heldQueue(1);
  queue.add("a");
  for (const [i, again] of [{ retry: true }, { retry: true }, { afterMs: 1 }].entries()) {
    await started(..."a".repeat(i + 1));
    runs[i].end(again);
  }
  await started(..."aaaa");
  expect(runs.map(({ failures }) => failures)).toEqual([0, 1, 2, 0]);
});

test("the backoff doubles up to half a minute", () =>
  expect([0, 1, 2, 9, 5000].map(backoffMs)).toEqual([100, 200, 400, 30_000, 30_000]));

test("status writes come five at once, then one every five seconds", () => {
  const limiter = new RateLimiter(5, 5000);
  expect([0, 0, 0, 0, 0, 0, 1000, 5000, 5000].map((now) => limiter.take(now))).toEqual([
    0, 0, 0, 0, 0, 5000, 4000, 0, 5000,
  ]);
});

test.for([
  ["ready", ["Ready=True"]],
  ["not ready", ["Ready=False", "Reconciling=True"]],
  ["updating", ["Ready=False", "Reconciling=True"]],
  ["pending", ["Ready=False", "Reconciling=True"]],
  ["failing", ["Ready=False", "Stalled=True"]],
  ["error", ["Ready=False", "Stalled=True"]],
])("%s has the conditions %j, beside other writers'", ([state, expected]) => {
  const theirs = { type: "LoadBalancerPortsError", status: "True" };
  const conditions = conditionsFor([theirs], { state, message: "" }, new Date(0));
  expect(conditions.map(({ type, status }) => `${type}=${status}`)).toEqual([
    "LoadBalancerPortsError=True",
    ...expected,
  ]);
  expect(conditionsFor(conditions, { state, message: "" }, new Date())).toEqual(conditions);
  expect(conditionsFor(conditions, undefined, new Date())).toEqual([theirs]);
});
