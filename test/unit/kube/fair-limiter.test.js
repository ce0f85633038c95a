import { setImmediate } from "node:timers/promises";
import { expect, test } from "vitest";
import { FairLimiter } from "../../../dist/kube/fair-limiter.js";

const flowOf = (path) => {
  const [resource, namespace, name] = path.split("/");
  return { resource, namespace, name };
};

test.for([
  ["objects", "k/n/a k/n/a k/n/a k/n/b", "k/n/a k/n/b k/n/a k/n/a"],
  ["namespaces, however many objects each has", "k/m/a k/m/b k/m/c k/n/a", "k/m/a k/n/a k/m/b k/m/c"],
  ["kinds, however many namespaces each has", "j/l/a j/m/a j/n/a k/n/a", "j/l/a k/n/a j/m/a j/n/a"],
])("tasks take turns by %s", async ([, added, expected]) => {
  const limiter = new FairLimiter({ total: 1, perNamespace: 1, reserved: 0 });
  const order = [];
  limiter.add(flowOf("first/first/first"), () => setImmediate());
  await Promise.all(added.split(" ").map((path) => limiter.run(flowOf(path), async () => order.push(path))));
  expect(order.join(" ")).toBe(expected);
});

/** Adds tasks that run until their `end` is called. */
function startAll(limits, added) {
  const limiter = new FairLimiter(limits);
  const started = [];
  for (const path of added.split(" "))
    limiter.add(flowOf(path), () => new Promise((end) => started.push({ path, end })));
  return { started, paths: async () => (await setImmediate(), started.map(({ path }) => path).join(" ")) };
}

test("a namespace gets only its share, across kinds, and all together only the total", async () => {
  const { started, paths } = startAll({ total: 3, perNamespace: 2, reserved: 0 }, "j/m/a k/m/b k/m/c k/n/a k/o/a");
  expect(await paths()).toBe("j/m/a k/m/b k/n/a");
  started[2].end();
  expect(await paths()).toBe("j/m/a k/m/b k/n/a k/o/a");
  started[0].end();
  expect(await paths()).toBe("j/m/a k/m/b k/n/a k/o/a k/m/c");
});

test("the reserved places go only to namespaces that have nothing running", async () => {
  const limits = { total: 4, perNamespace: 3, reserved: 2 };
  const { started, paths } = startAll(limits, "k/m/a k/m/b k/m/c k/n/a k/n/b k/o/a k/p/a");
  expect(await paths()).toBe("k/m/a k/m/b k/n/a k/o/a");
  started[0].end();
  expect(await paths()).toBe("k/m/a k/m/b k/n/a k/o/a k/p/a");
  started[2].end();
  expect(await paths()).toBe("k/m/a k/m/b k/n/a k/o/a k/p/a k/n/b");
});

test("a task that fails frees its place", async () => {
  const limiter = new FairLimiter({ total: 1, perNamespace: 1, reserved: 0 });
  const results = [() => Promise.reject(new Error("no")), async () => "yes"].map((task) =>
    limiter.run(flowOf("k/n/a"), task).catch(({ message }) => message),
  );
  expect(await Promise.all(results)).toEqual(["no", "yes"]);
});
