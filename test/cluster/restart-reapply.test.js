import { mkdir, writeFile } from "node:fs/promises";
import { dirname, join } from "node:path";
import { describe, expect } from "vitest";
import { test } from "../support/fixtures.js";
import { listOf, ok } from "../support/kube.js";
import { base64, configMap, secret } from "../support/objects.js";
import {
  consumer,
  fromKey,
  hashOn,
  pastQuietPeriod,
  restartedBy,
  RESTARTING,
  templatesOf,
  withinQuietPeriod,
} from "../support/restarts.js";

const env = [fromKey("ConfigMap", "settings", "key"), fromKey("Secret", "db", "password")];

async function helmUpgrade(kube, objects, ns, ...flags) {
  const chart = join(dirname(kube.kubeconfig), `chart-${ns}`);
  await mkdir(join(chart, "templates"), { recursive: true });
  await writeFile(join(chart, "Chart.yaml"), "apiVersion: v2\nname: app\nversion: 1.0.0\n");
  await writeFile(join(chart, "templates/all.yaml"), objects.map((object) => JSON.stringify(object)).join("\n---\n"));
  return ok(kube.helm(["upgrade", "--install", "app", chart, "-n", ns, ...flags]));
}

/** As a chart renders `annotations:` with nothing under it. */
function withNullAnnotations(object) {
  const copy = structuredClone(object);
  if (copy.spec) copy.spec.template.metadata.annotations = null;
  return copy;
}

const WAYS = {
  "client-side apply": (kube, objects) => kube.apply(objects),
  "client-side apply of null annotations": (kube, objects) => kube.apply(objects),
  "server-side apply": (kube, objects) => kube.apply(objects, "--server-side"),
  replace: async (kube, objects) =>
    ok(kube.kubectl([(await kube.get(objects[0])) ? "replace" : "create", "-f", "-"], listOf(objects))),
  "helm upgrade": helmUpgrade,
};

const serverSideDiff = (kube, objects) =>
  kube.kubectl(["diff", "--server-side", "--force-conflicts", "-f", "-"], listOf(objects));

describe.concurrent("a workload that Pratique has restarted", () => {
  test.for(Object.keys(WAYS))(
    "has no other rollout than its author's under %s, and no diff",
    async (way, { kube, ns }) => {
      const db = await kube.create(secret(ns, "db"));
      const workloadsOf = (image) =>
        ["Deployment", "StatefulSet", "DaemonSet"].map((kind) =>
          consumer(ns, kind.toLowerCase(), RESTARTING, { kind, env, image }),
        );
      const asWritten = way.includes("null") ? withNullAnnotations : (object) => object;
      const filesOf = (key, image) =>
        [configMap(ns, "settings", { stamp: "true" }, { key }), ...workloadsOf(image)].map(asWritten);
      const workloads = workloadsOf("app:1");
      const templates = () => Promise.all(workloads.map((one) => templatesOf(kube, one)));
      await WAYS[way](kube, filesOf("1", "app:1"), ns);
      await templates();
      await Promise.all(
        workloads.map((one, i) =>
          restartedBy(kube, one, () => i === 0 && kube.merge(db, { data: { password: base64("2") } })),
        ),
      );

      await WAYS[way](kube, filesOf("1", "app:1"), ns);
      expect(await templates()).toEqual([2, 2, 2]);
      await withinQuietPeriod(kube, workloads, () => WAYS[way](kube, filesOf("2", "app:2"), ns));
      await pastQuietPeriod(kube, ns);
      expect(await templates()).toEqual([3, 3, 3]);
      expect(await serverSideDiff(kube, filesOf("2", "app:2"))).toMatchObject({ code: 0, output: "" });
    },
  );

  test.for(["Deployment", "StatefulSet", "DaemonSet"])(
    "goes back with rollout undo, and a %s then stays there",
    async (kind, { kube, ns }) => {
      const [settings] = [await kube.create(configMap(ns, "settings")), await kube.create(secret(ns, "db"))];
      const [first, second] = [
        consumer(ns, "web", {}, { kind, env }),
        consumer(ns, "web", RESTARTING, { kind, env, image: "app:2" }),
      ];
      const undo = (...flags) => ok(kube.kubectl(["rollout", "undo", `${kind}/web`, "-n", ns, ...flags]));
      for (const web of [first, second]) await kube.apply(web, "--server-side").then(() => templatesOf(kube, web));
      await restartedBy(kube, second, () => kube.merge(settings, { data: { key: "2" } }));
      expect(await templatesOf(kube, second)).toBe(3);

      await undo();
      await pastQuietPeriod(kube, ns);
      expect([await hashOn(kube, second), await templatesOf(kube, second)]).toEqual([undefined, 3]);
      expect(await serverSideDiff(kube, second)).toMatchObject({ code: 0, output: "" });
      // That revision is from before it opted in.
      await undo("--to-revision=1");
      await restartedBy(kube, first, () => kube.merge(settings, { data: { key: "3" } }));
      expect(await templatesOf(kube, first)).toBe(4);
    },
  );

  test("keeps its restart-delay through rollout undo", async ({ kube, ns }) => {
    const first = consumer(ns, "web", RESTARTING);
    const second = consumer(ns, "web", { ...RESTARTING, "restart-delay": "1m" }, { image: "app:2" });
    for (const web of [first, second]) await kube.apply(web).then(() => templatesOf(kube, web));
    await ok(kube.kubectl(["rollout", "undo", "deployment/web", "-n", ns]));
    expect(await kube.marks(first)).toMatchObject({ "restart-delay": "1m" });
  });

  test("is restarted neither by an old export nor by opting out", async ({ kube, ns }) => {
    const [settings] = [await kube.create(configMap(ns, "settings")), await kube.create(secret(ns, "db"))];
    const web = await kube.create(consumer(ns, "web", RESTARTING, { env }));
    await restartedBy(kube, web, () => kube.merge(settings, { data: { key: "2" } }));
    const exported = await kube.get(web);
    const hash = await restartedBy(kube, web, () => kube.merge(settings, { data: { key: "3" } }));
    await kube.apply({
      ...exported,
      metadata: { ...exported.metadata, resourceVersion: undefined, managedFields: undefined },
    });
    await pastQuietPeriod(kube, ns);
    await ok(kube.kubectl(["replace", "-f", "-"], listOf(consumer(ns, "web", {}, { env }))));
    expect([await hashOn(kube, web), await kube.marks(web), await templatesOf(kube, web)]).toEqual([hash, {}, 3]);
  });
});
