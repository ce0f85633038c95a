import { describe, expect } from "vitest";
import { app, named, settled } from "../support/apps.js";
import { eventually } from "../support/clusters.js";
import { may, namespacesUnder, test, userWith } from "../support/fixtures.js";
import { listOf, ok } from "../support/kube.js";
import { base64, configMap, secret } from "../support/objects.js";
import { says } from "../support/replications.js";
import {
  consumer,
  fromKey,
  hashOn,
  pastQuietPeriod,
  restartedBy,
  restartEvents,
  RESTARTING,
  templatesOf,
  withinQuietPeriod,
} from "../support/restarts.js";

const KINDS = ["Deployment", "StatefulSet", "DaemonSet"];
const USES_KEY = { env: [fromKey("ConfigMap", "settings", "key")] };
const set = (kube, object, data) => () => kube.merge(object, { data });
const hashesOn = (kube, objects) => Promise.all(objects.map((one) => hashOn(kube, one)));

describe.concurrent("restart-on-change", () => {
  test.for(KINDS)(
    "a %s restarts once for changes that come together, and not for opting in",
    async (kind, { kube, ns }) => {
      const [settings, db] = [await kube.create(configMap(ns, "settings")), await kube.create(secret(ns, "db"))];
      const env = [...USES_KEY.env, fromKey("Secret", "db", "password")];
      const web = await kube.create(consumer(ns, "web", {}, { kind, env }));
      await kube.annotate(web, RESTARTING);
      await says(kube, web, "ready", "^restarts when configmap/settings or secret/db changes$");
      await kube.merge(settings, { metadata: { labels: { team: "a" } }, data: { unused: "x" } });
      await pastQuietPeriod(kube, ns);
      expect(await hashOn(kube, web)).toBeUndefined();

      await restartedBy(kube, web, () =>
        withinQuietPeriod(kube, [web], async () => {
          await kube.merge(settings, { data: { key: "2" } });
          await kube.merge(db, { data: { password: base64("s3cret") } });
        }),
      );
      await pastQuietPeriod(kube, ns);
      expect(await templatesOf(kube, web)).toBe(2);
      expect(await restartEvents(kube, web)).toEqual([
        "Restarting: Restarting, since configmap/settings, secret/db changed",
      ]);
      expect(JSON.stringify(await kube.get(web))).not.toMatch(new RegExp(`s3cret|${base64("s3cret")}`));
    },
  );

  test("each route to content counts, and only for the keys that it takes", async ({ kube, ns }) => {
    const settings = await kube.create(configMap(ns, "settings", {}, { key: "1", other: "1" }));
    const mounted = (volume, mount) => ({
      volumeMounts: [{ name: "v", mountPath: "/v", ...mount }],
      pod: { volumes: [{ name: "v", ...volume }] },
    });
    const whole = { configMap: { name: "settings" } };
    const routes = {
      variable: USES_KEY,
      init: { pod: { initContainers: [{ name: "init", image: "init", ...USES_KEY }] } },
      items: mounted({ configMap: { name: "settings", items: [{ key: "key", path: "k" }] } }),
      subpath: mounted(whole, { subPath: "key" }),
      all: { envFrom: [{ configMapRef: { name: "settings" } }] },
      volume: mounted(whole),
      projected: mounted({ projected: { sources: [whole, { downwardAPI: { items: [] } }] } }),
      unmounted: { pod: { volumes: [{ name: "v", ...whole }] } },
    };
    const all = await Promise.all(
      Object.entries(routes).map(([name, fields]) => kube.create(consumer(ns, name, RESTARTING, fields))),
    );
    async function restartedFor(data) {
      const before = await hashesOn(kube, all);
      await kube.merge(settings, { data });
      await pastQuietPeriod(kube, ns);
      const after = await hashesOn(kube, all);
      return Object.keys(routes).filter((_, i) => before[i] !== after[i]);
    }
    expect(await restartedFor({ other: "2" })).toEqual(["all", "volume", "projected"]);
    expect(await restartedFor({ key: "2" })).toEqual(Object.keys(routes).slice(0, -1));
  });

  test("a list leaves some objects out and adds others, and changing it restarts nothing", async ({ kube, ns }) => {
    const [settings, extra] = [await kube.create(configMap(ns, "settings")), secret(ns, "extra")];
    const web = consumer(ns, "web", { "restart-on-change": "auto, !configmap/settings, secret/extra" }, USES_KEY);
    expect((await kube.apply(web)).stderr).toContain("no secret/extra yet, and the pods use none");
    const hash = await restartedBy(kube, web, () => kube.create(extra));
    await kube.merge(settings, { data: { key: "2" } });
    await kube.delete(extra);
    await says(kube, web, "error", "not restarted for secret/extra, which does not exist");
    await kube.annotate(web, RESTARTING);
    await pastQuietPeriod(kube, ns);
    expect(await hashOn(kube, web)).toBe(hash);
  });

  test("what would keep new pods from starting restarts nothing until it is put right", async ({ kube, ns }) => {
    const [settings, db] = [await kube.create(configMap(ns, "settings")), await kube.create(secret(ns, "db"))];
    const env = [...USES_KEY.env, fromKey("Secret", "db", "password")];
    const [web, api] = [
      consumer(ns, "web", RESTARTING, { env }),
      consumer(ns, "api", { "restart-on-change": "configmap/settings" }, { env }),
    ];
    await kube.apply([web, api]);
    await kube.merge(db, { data: { password: null, pasword: base64("x") } });
    await says(kube, web, "error", 'not restarted, since secret/db has no key "password" and new pods could not start');
    await kube.delete(db);
    await kube.merge(settings, { data: { key: "2" } });
    await says(kube, api, "error", "not restarted, since secret/db does not exist");
    await pastQuietPeriod(kube, ns);
    expect(await hashesOn(kube, [web, api])).toEqual([undefined, undefined]);
    expect(await kube.events(web)).toContainEqual(expect.stringMatching(/^Error: not restarted/));

    await restartedBy(kube, web, () => kube.create(secret(ns, "db")));
    await eventually(async () =>
      expect(await restartEvents(kube, web)).toEqual(["Restarting: Restarting, since configmap/settings changed"]),
    );
  });

  test("an object that comes after its workload, or is made again as it was, restarts nothing, unless it is optional", async ({
    kube,
    ns,
  }) => {
    const web = await kube.create(consumer(ns, "web", RESTARTING, USES_KEY));
    const lax = await kube.create(
      consumer(ns, "lax", RESTARTING, { env: [fromKey("ConfigMap", "settings", "key", { optional: true })] }),
    );
    await says(kube, web, "pending", "new pods cannot start while configmap/settings does not exist");
    await restartedBy(kube, lax, () => kube.create(configMap(ns, "settings")));
    await ok(kube.kubectl(["replace", "--force", "-f", "-"], listOf(configMap(ns, "settings"))));
    await pastQuietPeriod(kube, ns);
    expect(await hashOn(kube, web)).toBeUndefined();
    await restartedBy(kube, web, set(kube, configMap(ns, "settings"), { key: "2" }));
  });

  test("content that goes back restarts again, even after the workload's own rollout took the change along", async ({
    kube,
    ns,
  }) => {
    const settings = await kube.create(configMap(ns, "settings"));
    const web = consumer(ns, "web", RESTARTING, USES_KEY);
    await kube.apply(web);
    await restartedBy(kube, web, set(kube, settings, { key: "a" }));
    const files = [
      configMap(ns, "settings", {}, { key: "b" }),
      consumer(ns, "web", RESTARTING, { ...USES_KEY, image: "app:2" }),
    ];
    await withinQuietPeriod(kube, [web], () => kube.apply(files));
    await pastQuietPeriod(kube, ns);
    expect(await templatesOf(kube, web)).toBe(3);
    await restartedBy(kube, web, set(kube, settings, { key: "a" }));
    await eventually(async () => expect(await restartEvents(kube, web)).toHaveLength(2));
  });

  test("with restart-delay, an apply that is slow to reach the workload is one rollout", async ({ kube, ns }) => {
    const settings = await kube.create(configMap(ns, "settings"));
    const delayed = (delay, image) =>
      consumer(ns, "web", { ...RESTARTING, "restart-delay": delay }, { ...USES_KEY, image });
    const web = delayed("5m", "app:1");
    await kube.apply(web);
    await says(kube, web, "ready", "^restarts 5m after configmap/settings changes$");
    await kube.merge(settings, { data: { key: "2" } });
    await pastQuietPeriod(kube, ns);
    await kube.apply(delayed("3s", "app:2"));
    expect([await hashOn(kube, web), await templatesOf(kube, web)]).toEqual([undefined, 2]);

    const began = performance.now();
    await restartedBy(kube, web, set(kube, settings, { key: "3" }));
    // A slow machine only makes it longer.
    expect(performance.now() - began).toBeGreaterThan(3000);
    await eventually(async () => expect(await restartEvents(kube, web)).toHaveLength(1));
  });

  test.for([
    [{ ...RESTARTING, "restart-delay": "30" }, 1, 'write one like "30s"'],
    [{ ...RESTARTING, "restart-delay": "1h" }, 1, "write a duration from 0s to 5m"],
    [{ "restart-delay": "30s" }, 0, "does nothing without pratique.dev/restart-on-change"],
  ])("a mistaken restart-delay is named: %j", async ([marks, code, why], { kube, ns }) => {
    const result = await kube.tryApply(consumer(ns, "web", marks, USES_KEY), "--dry-run=server");
    expect(result).toMatchObject({ code, stderr: expect.stringContaining(why) });
  });

  test("a child App has its parent's restart-delay", async ({ kube, ns }) => {
    const shop = app(ns, "shop", { image: "app:1", services: { db: { app: { image: "db:1" } } } });
    await kube.create(shop);
    const delayOfChild = async () => (await kube.marks(named("App", ns, "shop-db")))["restart-delay"];
    for (const delay of ["1m", null]) {
      await kube.annotate(shop, { "restart-delay": delay });
      await eventually(async () => expect(await delayOfChild()).toBe(delay ?? undefined));
    }
  });

  test("a paused Deployment restarts once it is resumed", async ({ kube, ns }) => {
    const settings = await kube.create(configMap(ns, "settings"));
    const web = await kube.create(consumer(ns, "web", RESTARTING, { ...USES_KEY, replicas: 1 }));
    const rollout = (verb) => ok(kube.kubectl(["rollout", verb, "deployment/web", "-n", ns]));
    await rollout("status");
    await rollout("pause");
    await kube.merge(settings, { data: { key: "2" } });
    await says(kube, web, "paused", "configmap/settings changed; it restarts once it is resumed");
    await pastQuietPeriod(kube, ns);
    expect(await hashOn(kube, web)).toBeUndefined();
    await restartedBy(kube, web, () => rollout("resume"));
  });

  test("under OnDelete no pod goes, and the state says how many are out of date", async ({ kube, ns }) => {
    const settings = await kube.create(configMap(ns, "settings"));
    const db = consumer(ns, "db", RESTARTING, {
      ...USES_KEY,
      kind: "StatefulSet",
      replicas: 1,
      spec: { updateStrategy: { type: "OnDelete" } },
    });
    expect((await kube.apply(db)).stderr).toContain("a pod gets new content only once you delete it");
    const pod = named("Pod", ns, "db-0");
    const { metadata } = await eventually(async () => (await kube.get(pod)) ?? Promise.reject(new Error("no pod")));
    await restartedBy(kube, db, set(kube, settings, { key: "2" }));
    await says(kube, db, "paused", "1 pod must be deleted to get the present content");
    expect(await restartEvents(kube, db)).toEqual([
      expect.stringMatching(/^RestartNeeded: configmap\/settings changed/),
    ]);
    expect((await kube.get(pod)).metadata.uid).toBe(metadata.uid);
    await kube.delete(pod);
    await says(kube, db, "ready");
  });

  test("one source restarts the users of all its replicas, the first ten at once and the rest in turn", async ({
    kube,
    ns,
  }) => {
    const teams = await namespacesUnder(kube, ns, "a", "b");
    const source = await kube.create(configMap(ns, "settings", { "replicate-to": `${ns}-*` }));
    await says(kube, source, "ready", "2 of 2");
    const all = await Promise.all(
      Array.from({ length: 25 }, (_, i) => kube.create(consumer(teams[i % 2], `web-${i}`, RESTARTING, USES_KEY))),
    );
    const began = performance.now();
    await kube.merge(source, { data: { key: "2" } });
    await eventually(async () => expect(await hashesOn(kube, all)).not.toContain(undefined));
    // The quiet period, and a turn for each of fifteen. A slow machine only makes it longer.
    expect(performance.now() - began).toBeGreaterThan(2000 + 15 * 200 - 100);
  });

  test("an App waits for the quiet period too, and its Event names what changed", async ({ kube, ns }) => {
    const [settings, db] = [await kube.create(configMap(ns, "settings")), await kube.create(secret(ns, "db"))];
    const web = app(ns, "web", { image: "app:1", env: [...USES_KEY.env, fromKey("Secret", "db", "password")] });
    await kube.apply(web);
    await settled(kube, web, "ready");
    const deployment = named("Deployment", ns, "web");
    await restartedBy(kube, deployment, () =>
      withinQuietPeriod(kube, [web], async () => {
        await kube.merge(db, { data: { password: base64("2") } });
        await pastQuietPeriod(kube, ns);
        await says(kube, web, "updating", "about to restart, since secret/db changed");
        await kube.merge(db, { data: { password: base64("3") } });
      }),
    );
    await pastQuietPeriod(kube, ns);
    await settled(kube, web, "ready");
    expect(await templatesOf(kube, deployment)).toBe(2);
    expect(await restartEvents(kube, deployment)).toEqual(["Restarting: Restarting, since secret/db changed"]);
    const { stderr } = await kube.apply(
      { ...configMap(ns, settings.metadata.name), data: { key: "2" } },
      "--dry-run=server",
    );
    expect(stderr).toContain("Warning: would restart deployment/web\n");
  });

  test("a server dry run and a plan name what would restart, but only to those who may list it", async ({
    kube,
    ns,
  }) => {
    await kube.apply([
      configMap(ns, "settings", {}, { key: "1", other: "1" }),
      consumer(ns, "web", RESTARTING, USES_KEY),
      consumer(ns, "db", RESTARTING, { ...USES_KEY, kind: "StatefulSet" }),
      consumer(ns, "idle", {}, USES_KEY),
      consumer(ns, "other", RESTARTING, { env: [fromKey("ConfigMap", "settings", "other")] }),
    ]);
    const changed = configMap(ns, "settings", {}, { key: "2" });
    const dryRun = async (...flags) => (await kube.apply(changed, "--dry-run=server", ...flags)).stderr;
    expect(await dryRun()).toBe(
      "Warning: would restart deployment/web, statefulset/db\nWarning: would take away a key that is needed by deployment/other\n",
    );
    const { stdout } = await ok(kube.pratique(["plan", "-f", "-"], listOf(changed)));
    expect(stdout).toContain(`configmap/settings in ${ns}: would restart deployment/web, statefulset/db\n`);
    expect(stdout).toMatch(/update deployment\/web in .*\n[^]*\+ +restarts.pratique.dev\/content-hash/);

    const user = `${ns}-editor`;
    const as = await userWith(kube, ns, user, [may("", "configmaps"), may("apps", "statefulsets", ["list"])]);
    const counted = "would restart statefulset/db, and 1 workload that you cannot list";
    expect(await dryRun(as)).toContain(counted);
    const planned = await ok(
      kube.pratique(["plan", "-f", "-", "--kubeconfig", await kube.kubeconfigAs(user)], listOf(changed)),
    );
    expect(planned.stdout).toContain(counted);
    expect(planned.stdout).not.toContain("deployment/");
  });
});
