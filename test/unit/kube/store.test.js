import { expect, test } from "vitest";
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

const newStore = () => new Store({ resource: "secrets" }, () => {});
const names = (store) => store.list({ resource: "secrets" }, reader()).items.map(({ metadata }) => metadata.name);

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
  const { release } = store.list({ resource: "secrets", name: "x" }, it);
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
