import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { named } from "../support/apps.js";
import { control, madeFor, until, untilGone, workers } from "../support/clusters.js";
import { may, userWith } from "../support/fixtures.js";
import { marksOf, ok } from "../support/kube.js";
import { base64, secret, service } from "../support/objects.js";
import { nextRun, pass, SUCCESS } from "../support/played-kubelet.js";
import { breaksIn } from "./interface/compatibility.js";
import { servedInterfaceOf } from "./interface/served.js";
import { APPS } from "./support/apps.js";
import { startControlPlanes } from "./support/control-planes.js";
import { applyCrds, applyManifests, manifestsOf, startServer, SYSTEM } from "./support/installation.js";
import { BUILD, CLUSTERS, KUBECONFIG, RECIPE, RESULTS } from "./support/kube-clusters.js";
import { fixture, restoreRelease, runRelease, startingPoints } from "./support/released.js";
import { replicaOf, SOURCES, STAMPED } from "./support/replicas.js";
import { podsOf, portsAt, SERVICES, WORKLOADS } from "./support/services.js";
import { atRest, spoilMessages, untilIdle, untilReconciled } from "./support/settled.js";
import { changesBetween } from "./support/stored.js";
import { builtRelease, CURRENT } from "./support/versions.js";

// The tests share one upgrade. The first two need it untouched, and each of the others edits objects of its own.
describe.for(await startingPoints())("after an upgrade from the %s", (from) => {
  let clusters, hub, edge, server, before, stage;

  beforeAll(async () => {
    const release = from === "release" && (await builtRelease());
    clusters = await startControlPlanes();
    ({ hub, edge } = clusters);
    const [manifests, released] = await Promise.all([
      manifestsOf(CURRENT),
      release ? runRelease(clusters, release) : restoreRelease(clusters),
    ]);
    stage = await nextRun(hub, CLUSTERS.building);
    await stage.start();
    before = await atRest(clusters);

    await applyCrds(clusters, manifests);
    await applyManifests(clusters, manifests);
    await released?.stop();
    await spoilMessages(clusters, before);
    server = await startServer(clusters, CURRENT, manifests);
    await untilReconciled(clusters, before);
    await untilIdle(server);
  });
  afterAll(() => clusters?.stop());

  /** The `key` of a replica at the hub and at the edge. */
  const copies = (source, ns, key = "key") =>
    Promise.all([hub, edge].map(async (kube) => (await kube.get(replicaOf(source, ns)))?.data[key]));
  const both = (value) => [value, value];
  const templateOf = async (name) => (await hub.get(named("Deployment", "shop", name))).spec.template;

  test("nothing has been created, deleted or changed", async () => {
    expect(changesBetween(before, await atRest(clusters))).toEqual([]);
  });

  test("the same manifests can be applied again, and that changes nothing", async () => {
    const { registry, selected, adopting, finalized } = SOURCES;
    const untouched = await atRest(clusters);
    await hub.apply([...Object.values(SERVICES), ...Object.values(WORKLOADS)]);
    const others = [
      ...STAMPED,
      registry,
      selected,
      adopting,
      finalized,
      ...APPS,
      RECIPE,
      CLUSTERS.building,
      CLUSTERS.built,
    ];
    // A restore does not say who wrote each field.
    await hub.apply(others, "--server-side", ...(from === "fixtures" ? ["--force-conflicts"] : []));
    await untilIdle(server);
    expect(changesBetween(untouched, await atRest(clusters))).toEqual([]);
  });

  test("a stamp follows its content, and comes back to the hash that the release gave", async () => {
    for (const object of STAMPED.filter(({ data }) => data)) {
      const { hash } = await hub.marks(object);
      expect(marksOf(await hub.merge(object, { data: { more: "bW9yZQ==" } })).hash).not.toBe(hash);
      expect(marksOf(await hub.merge(object, { data: { more: null } })).hash).toBe(hash);
    }
  });

  test("replicas follow their source's content, labels and deletion", async () => {
    const { registry, selected, adopting } = SOURCES;
    await hub.merge(registry, { data: { password: base64("new") }, metadata: { labels: { stale: null } } });
    for (const source of [selected, adopting]) await hub.merge(source, { data: { key: "second" } });
    await expect.poll(() => copies(registry, "team-b", "password")).toEqual(both(base64("new")));
    for (const source of [selected, adopting]) await expect.poll(() => copies(source)).toEqual(both("second"));
    expect((await edge.get(replicaOf(registry, "team-b"))).metadata.labels).toEqual({ team: "platform" });
    await hub.delete(registry);
    for (const ns of ["team-a", "team-b"])
      await expect.poll(() => copies(registry, ns, "password")).toEqual(both(undefined));
  });

  test("held, detached and paused replicas stay until they are told otherwise", async () => {
    const { held, detached, paused } = SOURCES;
    for (const source of [held, detached]) {
      await hub.merge(source, { data: { key: "second" } });
      await expect.poll(async () => (await hub.marks(source)).state).not.toBe("updating");
    }
    expect(await Promise.all([held, detached, paused].map((one) => copies(one)))).toEqual(
      ["edited", "ours now", "first"].map(both),
    );
    await hub.delete(detached);
    await hub.annotate(held, { "on-drift": "overwrite" });
    await hub.annotate(paused, { replicate: null });
    await expect.poll(() => copies(held)).toEqual(both("second"));
    await expect.poll(() => copies(paused)).toEqual(both("while paused"));
    expect(await copies(detached)).toEqual(both("ours now"));
  });

  test("a copied finalizer goes when the source's does", async () => {
    const { finalized } = SOURCES;
    expect((await edge.get(replicaOf(finalized))).metadata.finalizers).toEqual(["example.com/audit"]);
    await hub.merge(finalized, { metadata: { finalizers: null } });
    for (const kube of [hub, edge])
      await expect.poll(async () => (await kube.get(replicaOf(finalized))).metadata.finalizers).toBeUndefined();
    await hub.delete(finalized);
    await expect.poll(() => copies(finalized)).toEqual(both(undefined));
  });

  test("an orphan is deleted when its time is up, and taken back when it is wanted again", async () => {
    const { expiring, narrowed, kept } = SOURCES;
    await edge.annotate(replicaOf(expiring), { "orphaned-at": "1900-01-01T00:00:00.000Z" });
    await expect.poll(() => copies(expiring)).toEqual(["first", undefined]);
    await hub.apply({ ...narrowed, data: { key: "second" } }, "--server-side", "--force-conflicts");
    await expect.poll(() => copies(narrowed, "team-b")).toEqual(both("second"));
    expect(await edge.marks(replicaOf(narrowed, "team-b"))).not.toHaveProperty("orphaned-at");
    expect(await copies(kept)).toEqual(both("first"));
    await hub.create({ ...kept, data: { key: "second" } });
    await expect.poll(() => copies(kept)).toEqual(both("second"));
  });

  test("Services follow their workloads and pods, and keep their addresses", async () => {
    const gateway = (await hub.get(service("web", "gateway"))).spec;
    await hub.annotate(WORKLOADS.site, { "open-ports": "auto, !debug, !metrics" });
    await hub.annotate(WORKLOADS.gateway, { "open-ports": "web=80:http, 8443" });
    await hub.annotate((await podsOf(hub, "web", "app=game"))[0], { "open-ports": "27016/udp" });
    await hub.merge(WORKLOADS.voice, { spec: { replicas: 0 } });
    const http = "http=8080:8080/TCP";
    await expect.poll(() => portsAt(hub, "site")).toEqual(["own=443:8443/TCP", http]);
    await expect.poll(() => portsAt(hub, "game")).toEqual([http, "27016-udp=27016:27016/UDP"]);
    await expect.poll(() => portsAt(hub, "voice")).toEqual([http]);
    await expect
      .poll(async () => (await hub.get(service("web", "gateway"))).spec)
      .toMatchObject({ ...gateway, ports: [...gateway.ports, { port: 8443 }] });
  });

  test("a Service goes with expose unless it was adopted, and needs notices", async () => {
    await hub.annotate(WORKLOADS.legacy, { expose: null, adopt: null });
    await hub.annotate(WORKLOADS.game, { expose: null });
    await hub.delete(WORKLOADS.db);
    for (const name of ["game", "db"]) await untilGone(hub, service("web", name));
    await expect.poll(() => hub.marks(WORKLOADS.gateway)).toMatchObject({ state: "pending" });
    await expect.poll(async () => (await hub.get(service("web", "legacy"))).metadata.ownerReferences).toBeUndefined();
  });

  test("an App's pods roll with the content that they read", async () => {
    for (const [object, data] of [
      [named("ConfigMap", "shop", "settings"), { LOCALE: "en_GB" }],
      [named("Secret", "shop", "login"), { salt: base64("another") }],
    ]) {
      const { annotations } = (await templateOf("shop")).metadata;
      await hub.merge(object, { data });
      await expect.poll(async () => (await templateOf("shop")).metadata.annotations).not.toEqual(annotations);
    }
  });

  test("an App follows edits, and prunes what the release made", async () => {
    const [shop, blog] = ["shop", "blog"].map((name) => named("App", "shop", name));
    await hub.merge(blog, { spec: { image: "registry.example/blog:3" } });
    await expect
      .poll(async () => (await templateOf("blog")).spec.containers)
      .toMatchObject([{ image: "registry.example/blog:3", env: [{ name: "THEME" }] }]);

    const services = { cache: { app: { image: "registry.example/cache:9", services: null } } };
    await hub.merge(shop, { spec: { routes: null, ingressClassName: null, cronJobs: null, patches: null, services } });
    for (const [kind, name] of [
      ["Ingress", "shop"],
      ["CronJob", "shop-report"],
      ["App", "shop-cache-backup"],
    ])
      await untilGone(hub, named(kind, "shop", name));
    expect((await templateOf("shop")).spec).not.toHaveProperty("tolerations");
    expect((await templateOf("shop-cache")).spec.containers[0].image).toBe("registry.example/cache:9");
  });

  test("the running stage is adopted, and its workflow goes on to the end with what earlier stages gave", async () => {
    const { building } = CLUSTERS;
    await until(hub, building, { job: stage.job, stage: "configure", attempt: 1 });
    await stage.end(SUCCESS);
    const runs = [stage, ...(await pass(hub, building, ["kubernetes", "addons"], RESULTS))];
    await until(hub, building, { phase: "Ready" });
    const plan = stage.input.idempotencyKey.replace(/-2$/, "");
    expect(runs.map(({ input }) => [input.idempotencyKey, input.attempt])).toEqual(
      [2, 3, 4].map((step) => [`${plan}-${step}`, 1]),
    );
    expect(runs[2].input).toMatchObject({
      target: stage.input.target,
      outputs: { infrastructure: { network: "net-12" } },
    });
    expect(runs[2].files).toEqual({ ...stage.files, "secrets.kubeconfig": KUBECONFIG });
  });

  test("a cluster that was ready can grow, and be destroyed", async () => {
    const { built } = CLUSTERS;
    await hub.merge(built, { spec: { pools: [control(1), workers(3, { params: { size: "small" } })] } });
    const [{ input }] = await pass(hub, built, BUILD, RESULTS);
    expect(input.current.nodes).toMatchObject(
      ["control-1", "work-1", "work-2"].map((name) => ({ name, state: "joined" })),
    );
    await until(hub, built, { phase: "Ready" });
    await hub.delete(built);
    await pass(hub, built, ["destroy"]);
    await untilGone(hub, built);
    await expect.poll(() => madeFor(hub, "secrets", built)).toEqual([]);
    const registrations = await ok(
      hub.kubectl(["get", "secrets", "-n", SYSTEM, "-l", "pratique.dev/cluster", "-o", "name"]),
    );
    expect(registrations.stdout).toBe("secret/edge-1\n");
    expect(await hub.get(secret("sites", "built-kubeconfig"))).toBeUndefined();
  });

  test("a tenant takes a kept cluster back, and no stage runs", async () => {
    const { kept } = CLUSTERS;
    const jobs = async () => (await madeFor(hub, "jobs.batch", kept)).map(({ metadata }) => metadata.name);
    const earlier = await jobs();
    const { stdout } = await ok(hub.pratique(["status", "kubecluster/kept", "-n", "sites"]));
    expect(stdout).toMatch(/kubecluster\/kept +kept +deleted, leaving 2 machines; to take it back/);
    await ok(
      hub.kubectl(["create", "clusterrolebinding", "tenant", "--clusterrole=pratique-use-recipes", "--user=tenant"]),
    );
    const tenant = await userWith(hub, "sites", "tenant", [
      may("pratique.dev", "kubeclusters"),
      may("", "secrets", ["get", "create"]),
    ]);
    await hub.apply(kept, tenant);
    const { nodes } = await until(hub, kept, { phase: "Ready", kubeconfigSecret: "kept-kubeconfig" });
    expect(nodes.map(({ name, state }) => `${name} ${state}`).sort()).toEqual(["192.0.2.7 joined", "control-1 joined"]);
    expect(await jobs()).toEqual(earlier);
  });

  test("the released routes, metrics and exit codes with a cluster are all there", async () => {
    expect(breaksIn(fixture("served"), await servedInterfaceOf(CURRENT, server, hub))).toEqual([]);
  });

  // It comes last because the garbage collector takes up to 30 s to notice a new CRD.
  test("a deleted App takes its objects and its children's with it, but not their claims", async () => {
    await hub.delete(named("App", "shop", "shop"));
    for (const name of ["shop", "shop-cache"]) await untilGone(hub, named("Deployment", "shop", name));
    for (const name of ["shop-uploads", "shop-cache-data"]) {
      const claim = await hub.get(named("PersistentVolumeClaim", "shop", name));
      expect(claim.metadata).not.toHaveProperty("deletionTimestamp");
    }
  });
});
