import fc from "fast-check";
import { expect, test } from "vitest";
import { withLabels } from "../../../dist/api/selector.js";
import { answers } from "../../../dist/api/view.js";
import { listsFor } from "../../../dist/kube/preload.js";
import { Store } from "../../../dist/kube/store.js";

const object = (name, resourceVersion, isMarked = true, namespace = "ns") => ({
  metadata: {
    namespace,
    name,
    resourceVersion,
    managedFields: [],
    annotations: isMarked ? { "pratique.dev/stamp": "true" } : {},
  },
  data: { key: "value" },
});

function reader() {
  const it = { woken: 0, wake: () => it.woken++ };
  return it;
}

const newStore = (keeps = () => false) => new Store({ resource: "secrets" }, { changed() {}, keeps });
const names = (store) => store.list({ resource: "secrets" }).map(({ metadata }) => metadata.name);

test("only what is opted in is listed, and only what is being read keeps its body", () => {
  const [store, it] = [newStore(), reader()];
  store.seen(object("ours", "1"));
  store.seen(object("other", "2", false));
  expect(names(store)).toEqual(["ours"]);
  expect([store.hold("ns", "other", it).version, store.hold("ns", "absent", it).version]).toEqual([
    expect.any(String),
    undefined,
  ]);
  const entry = store.hold("ns", "ours", it);
  store.learn(entry, entry.news, object("ours", "1"));
  expect(entry.body).toMatchObject({ data: { key: "value" } });
  expect(entry.body.metadata).not.toHaveProperty("managedFields");
  store.release(entry, it);
  expect([entry.body, it.woken]).toEqual([undefined, 0]);
});

test("an answer that the watch has overtaken is not kept", () => {
  const store = newStore();
  const entry = store.hold("ns", "x", reader());
  const { news } = entry;
  store.seen(object("x", "2"));
  store.learn(entry, news, object("x", "1"));
  expect([entry.body, entry.version]).toEqual([undefined, "2"]);
  store.learn(entry, news, object("x", "2"));
  expect(entry.body).toBeDefined();
});

test("whoever was told that an object is absent is woken when another's write makes it", () => {
  const [store, waiting] = [newStore(), reader()];
  store.hold("ns", "x", waiting);
  store.learn(store.hold("ns", "x", reader()), 0, object("x", "1", false));
  expect(waiting.woken).toBe(1);
});

test("a query is woken by what enters or leaves its answer, and by nothing else", () => {
  const [store, it] = [newStore(), reader()];
  const release = store.subscribe({ resource: "secrets", name: "x" }, it.wake);
  store.seen(object("y", "1"));
  store.seen(object("x", "2"));
  store.seen(object("x", "2"));
  store.seen(object("x", "3", false));
  store.seen(object("x", "4", false));
  release();
  store.seen(object("x", "5"));
  expect(it.woken).toBe(2);
});

test("a new list reveals what was deleted while the watch was down", () => {
  const [store, it] = [newStore(), reader()];
  for (const one of [object("kept", "1"), object("gone", "2"), object("needed", "3", false)]) store.seen(one);
  const needed = store.hold("ns", "needed", it);
  store.listBegan();
  store.seen(object("kept", "1"));
  store.listEnded();
  expect([names(store), needed.version, it.woken]).toEqual([["kept"], undefined, 1]);
});

test("replicas share one copy of their content", () => {
  const store = newStore();
  const [a, b] = ["a", "b"].map((namespace) => {
    const entry = store.hold(namespace, "x", reader());
    store.learn(entry, 0, object("x", "1", true, namespace));
    return entry.body;
  });
  expect(a.data).toBe(b.data);
});

test("a body is preloaded only if it is to be kept and is of the listed version, and then outlasts its readers", () => {
  const [store, it] = [newStore(({ metadata }) => metadata.name !== "idle"), reader()];
  for (const name of ["current", "changed", "idle"]) store.seen(object(name, "1"));
  for (const one of [object("current", "1"), object("changed", "2"), object("idle", "1"), object("new", "3")])
    store.preloaded(one);
  expect([store.unread(), names(store)]).toEqual([["changed"], ["current", "changed", "idle"]]);
  const [current, idle] = ["current", "idle"].map((name) => store.hold("ns", name, it));
  store.release(current, it);
  expect([current.body?.data, idle.body]).toEqual([{ key: "value" }, undefined]);
  store.seen(object("current", "4"));
  expect(current.body).toBeUndefined();
});

test.for([
  ["a few", { a: 10, b: 10 }, 100, []],
  ["many of one name", { a: 1000, b: 10 }, 5000, [{ name: "a" }]],
  ["many names", Object.fromEntries(Array.from({ length: 100 }, (_, i) => [i, 10])), 5000, [{}]],
  ["many, among far more", { a: 100, b: 100 }, 100_000, []],
])("the lists that preload %s", ([, counts, total, expected]) => {
  const wanted = Object.entries(counts).flatMap(([name, count]) => Array(count).fill(name));
  expect(listsFor(wanted, total)).toEqual(expected);
});

test("the indexes give every query the objects and the changes that comparing it with each would", () => {
  const pick = (...choices) => fc.constantFrom(...choices);
  const labels = fc.dictionary(pick("pratique.dev/app", "kubernetes.io/service-name", "tier"), pick("x", "y"));
  const step = fc.record({
    namespace: pick("m", "n"),
    name: pick("a", "b", "c"),
    labels,
    isGone: pick(true, false, false),
  });
  const query = fc.record({
    namespace: pick(undefined, "m"),
    name: pick(undefined, undefined, "a"),
    labels: labels.map(withLabels),
  });
  fc.assert(
    fc.property(fc.array(step, { maxLength: 30 }), query, (steps, query) => {
      const [store, it, all] = [newStore(), reader(), new Map()];
      store.subscribe(query, it.wake);
      let changes = 0;
      for (const [i, { namespace, name, labels, isGone }] of steps.entries()) {
        const one = { metadata: { ...object(name, `${i}`, true, namespace).metadata, labels } };
        const sides = [all.get(namespace + name), !isGone && one];
        if (sides.some((side) => side && answers(query, side))) changes++;
        store[isGone ? "gone" : "seen"](one);
        all[isGone ? "delete" : "set"](namespace + name, one);
      }
      const versions = (objects) => objects.map(({ metadata }) => metadata.resourceVersion).sort();
      const expected = [...all.values()].filter((one) => answers(query, one));
      expect([versions(store.list(query)), it.woken]).toEqual([versions(expected), changes]);
    }),
    { seed: 15, numRuns: 300 },
  );
});
