import { expect, test } from "vitest";
import { found } from "../../../dist/api/view.js";
import { Targets } from "../../../dist/controller/targets.js";
import { Store } from "../../../dist/kube/store.js";

const query = { cluster: "local", resource: "secrets", name: "token" };
const TARGET = { ...query, namespace: "a" };

/** One owner with one target, whose passes the test runs by hand. `planned` gets the inputs of each pass's plan. */
function setUp() {
  const store = new Store(query, { changed() {}, keeps: () => false });
  const view = { storeFor: () => found(store), unsettled: new Set(), dependencies: 0, release() {} };
  const [due, planned, news] = [[], [], []];
  const targets = new Targets({ due: (ref) => due.push(ref), news: () => news.push(true) });
  async function passOverOwner(inputs, named = ["a"]) {
    const plan = async () => void planned.push(inputs);
    const fanOut = { query, inputs, named: new Set(named), readsNamespaces: false, owns: () => false, plan };
    targets.ownerPassBegan();
    await targets.update(view, [{ feature: { name: "test" }, owner: query, fanOut }]);
    targets.ownerPassEnded();
  }
  async function passOverTargets() {
    const pass = { view, streak: { failures: 0, since: 0 } };
    for (const ref of due.splice(0)) await targets.reconcile(pass, ref, (fault) => expect.unreachable(fault));
  }
  return { targets, planned, news, passOverOwner, passOverTargets };
}

test("a target that changes after its owner waits for the new plan, even if it was queued already", async () => {
  const { targets, planned, passOverOwner, passOverTargets } = setUp();
  await passOverOwner("same");
  targets.ownerChanged();
  targets.wake(TARGET);
  await passOverTargets();
  expect(planned).toEqual([]);
  await passOverOwner("same");
  await passOverTargets();
  expect(planned).toEqual(["same"]);
});

test("an owner that keeps changing does not hold up a target that has not changed", async () => {
  const { targets, planned, passOverOwner, passOverTargets } = setUp();
  await passOverOwner("first");
  targets.ownerChanged();
  await passOverTargets();
  expect(planned).toEqual(["first"]);
});

test("an owner that goes while a target is queued gets one more pass, in which it can be forgotten", async () => {
  const { targets, news, passOverOwner, passOverTargets } = setUp();
  await passOverOwner("source");
  await passOverOwner("gone", []);
  expect(targets.finish()).toBe(false);
  await passOverTargets();
  expect(news).toHaveLength(1);
  await passOverOwner("gone", []);
  expect(targets.finish()).toBe(true);
  expect(targets.covers(TARGET)).toBe(false);
});
