import { expect, onTestFinished } from "vitest";
import { Watch } from "../../dist/kube/watch.js";
import { test } from "../support/fixtures.js";
import { refOf } from "../support/kube.js";
import { configMap, manifest, workload } from "../support/objects.js";

test("a deletion's preconditions and dry run reach the API server", async ({ kube, ns }) => {
  const stored = await kube.create(configMap(ns, "x"));
  const { uid, resourceVersion } = stored.metadata;
  const remove = (options) => kube.client.write({ do: "delete", ref: refOf(stored), uid, ...options });
  await expect(remove({ uid: "another" })).rejects.toMatchObject({ code: 409 });
  await expect(remove({ resourceVersion: "1" })).rejects.toMatchObject({ code: 409 });
  await remove({ dryRun: true });
  expect(await kube.get(stored)).toEqual(stored);
  await remove({ resourceVersion });
  expect(await kube.get(stored)).toBeUndefined();
});

test("an apply keeps the characters that YAML takes for line breaks", async ({ kube, ns }) => {
  const object = configMap(ns, "x", {}, { key: "a\u0085b \u2028 c\u007f" });
  await kube.client.write({ do: "apply", manager: "test", ref: refOf(object), object });
  expect((await kube.get(object)).data).toEqual(object.data);
});

test("a list of metadata leaves a long last-applied annotation unread, and a list of objects has it", async ({
  kube,
  ns,
}) => {
  const [key, long] = ["kubectl.kubernetes.io/last-applied-configuration", '{"é→😀":"\\"}'.repeat(5000)];
  const annotations = { [key]: long, note: long };
  await kube.create({
    ...configMap(ns, "x"),
    metadata: { namespace: ns, name: "x", annotations, labels: { [key]: "a" } },
  });
  const query = { resource: "configmaps", namespace: ns, name: "x" };
  const [{ metadata }] = await kube.client.list(query);
  expect(metadata).toMatchObject({ annotations: { [key]: "", note: long }, labels: { [key]: "a" } });
  const whole = [];
  await kube.client.eachObject(query, (object) => whole.push(object.metadata.annotations));
  expect(whole).toEqual([annotations]);
});

test("a name stays in its own segment of the path, and a kind that is not served is not taken for an absent object", async ({
  kube,
  ns,
}) => {
  await kube.create(configMap(ns, "x"));
  for (const name of ["", "..", "../configmaps/x", "x?y", "%78"])
    expect(await kube.get(configMap(ns, name))).toBeUndefined();
  await expect(kube.client.get({ resource: "gadgets.example.com", name: "x" })).rejects.toThrow(
    "does not serve gadgets.example.com",
  );
});

test.for([
  ["is behind it, as after a restore of etcd, lists again", 1e9, 2],
  ["has seen no change to its kind for a while goes on where it was", 0, 1],
])("a watch that comes back to a server which %s", async ([, lead, expected], { kube, ns }) => {
  const { client } = kube;
  let lists = 0;
  const aheadAtFirst = {
    transport: client.transport,
    version: (...args) => client.version(...args),
    watch: (...args) => client.watch(...args),
    each: async (...args) => String((lists++ === 0 ? lead : 0) + Number(await client.each(...args))),
  };
  const [seen, failures, ignore] = [[], [], () => {}];
  let heard = 0;
  const listener = { listBegan: ignore, listEnded: ignore, gone: ignore, failed: (why) => failures.push(why) };
  const watch = new Watch(
    aheadAtFirst,
    { resource: "podtemplates", namespace: ns },
    { ...listener, heard: () => heard++, seen: ({ metadata }) => seen.push(metadata.name) },
  );
  onTestFinished(() => watch.stop());
  await expect.poll(() => heard).toBeGreaterThan(0);
  heard = 0;
  watch.reconnect("the API server restarts");
  await expect.poll(() => heard).toBeGreaterThan(0);
  const { template } = workload(ns, "web").spec;
  await kube.create(manifest("v1", "PodTemplate", ns, "later", {}, { template }));
  await expect.poll(() => seen).toContain("later");
  expect({ lists, failures }).toEqual({ lists: expected, failures: ["the API server restarts"] });
});
