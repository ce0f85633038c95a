import { readFile } from "node:fs/promises";
import { join } from "node:path";
import { text } from "node:stream/consumers";
import { describe, expect } from "vitest";
import { parse } from "yaml";
import { REQUIRED_STAGES } from "../../dist/features/clusters/contract.js";
import { idOf } from "../../dist/features/clusters/names.js";
import {
  clusterMetrics,
  control,
  eventually,
  GAUGES_AT_REST,
  JOBS_NAMESPACE,
  kubeCluster,
  metal,
  recipeWith,
  saying,
  until,
  untilGone,
  workers,
} from "../support/clusters.js";
import { ok } from "../support/kube.js";
import { configMap, secret } from "../support/objects.js";
import { BUSYBOX, test as base } from "./support/fixtures.js";
import { leaderOf, NAMESPACE, podsOf, untilReady } from "./support/installation.js";

const EXAMPLE = join(import.meta.dirname, "../../recipes/example/recipe.yaml");
const BUILD = ["infrastructure", "configure", "kubernetes", "addons"];
const SUCCEED = `echo '{"outcome":"succeeded"}' >/pratique/output.json`;
const shell = (script, more) => ({ image: BUSYBOX, command: ["sh", "-c", script], ...more });

async function example(defaults) {
  const recipe = parse(await readFile(EXAMPLE, "utf8"));
  Object.assign(recipe.spec.defaults, { image: BUSYBOX, ...defaults });
  return recipe;
}

const test = base.extend({
  /** Gives the Jobs or pods that a cluster has ever had, in order, as `{ stage, name }`. Pruning hides none. */
  history: [
    async ({ kube }, use) => {
      const [stop, seen] = [new AbortController(), []];
      const watches = [];
      for (const kind of ["jobs.batch", "pods"]) {
        const query = { resource: kind, namespace: JOBS_NAMESPACE };
        const resourceVersion = await kube.client.version(query);
        const onEvent = ({ type, object }) => type === "ADDED" && seen.push({ kind, ...object.metadata });
        const options = { resourceVersion, timeoutSeconds: 1800, silenceMs: 1_800_000, signal: stop.signal };
        watches.push(kube.client.watch(query, { ...options, onOpen() {}, onEvent }));
      }
      await use((cluster, wanted = "jobs.batch") => {
        const id = idOf(cluster.metadata);
        return seen
          .filter(({ kind, labels }) => kind === wanted && labels["pratique.dev/kube-cluster"] === id)
          .map(({ name }) => REQUIRED_STAGES.find((stage) => name.slice(id.length).includes(stage)));
      });
      stop.abort();
      await Promise.allSettled(watches);
    },
    { scope: "file", auto: true },
  ],
  /** Makes a recipe and a cluster of the same name. Whatever the test leaves of them goes, machines or no. */
  launch: async ({ kube, ns }, use) => {
    const made = [];
    await use(async (name, recipe, spec) => {
      const stored = await kube.create({ ...recipe, metadata: { name: `${ns}-${name}` } });
      const cluster = await kube.create(kubeCluster(ns, name, { recipe: stored.metadata.name, ...spec }));
      made.push([stored, cluster]);
      return cluster;
    });
    await Promise.all(
      made.map(async ([recipe, cluster]) => {
        if (await kube.get(cluster)) {
          await kube.merge(cluster, { spec: { onDelete: "Keep" } });
          await kube.kubectl(["delete", "-n", ns, "kubecluster", cluster.metadata.name, "--timeout=100s"]);
          await kube.kubectl(["delete", "-n", JOBS_NAMESPACE, "secret", idOf(cluster.metadata), "--ignore-not-found"]);
        }
        await kube.delete(recipe);
      }),
    );
  },
});

async function metricsOf(kube) {
  const path = `/api/v1/namespaces/${NAMESPACE}/pods/${await leaderOf(kube)}:8080/proxy/metrics`;
  return clusterMetrics((await ok(kube.kubectl(["get", "--raw", path]))).stdout);
}

/** Waits until a cluster's stage has said "holding", and gives its pod. */
async function holdingPod(kube, cluster, stage) {
  const { job } = await until(kube, cluster, { stage, job: expect.any(String) });
  const path = `/api/v1/namespaces/${JOBS_NAMESPACE}/pods`;
  return eventually(async () => {
    const query = { labelSelector: `job-name=${job}`, fieldSelector: "status.phase=Running" };
    const { items } = await kube.client.transport.json({ path, query });
    expect(items).toHaveLength(1);
    const log = { path: `${path}/${items[0].metadata.name}/log`, query: { container: "stage" } };
    expect(await kube.client.transport.exchange(log, (response) => text(response))).toContain("holding");
    return { apiVersion: "v1", kind: "Pod", ...items[0] };
  });
}

describe.concurrent("side by side", () => {
  test("the example recipe builds and destroys, in order", async ({ kube, ns, launch, history }) => {
    await kube.create(secret(ns, "keys", {}, { token: "not-a-real-token" }));
    const cluster = await launch("demo", await example(), { credentials: { secretName: "keys" } });
    await eventually(() => expect(history(cluster)).toContain("kubernetes"));
    await until(kube, cluster, { phase: "Ready", kubeconfigSecret: "demo-kubeconfig" });
    expect(atob((await kube.get(secret(ns, "demo-kubeconfig"))).data.kubeconfig)).toContain("kind: Config");
    await kube.delete(cluster);
    await untilGone(kube, cluster);
    expect(history(cluster)).toEqual([...BUILD, "destroy"]);
    expect(history(cluster, "pods")).toEqual(history(cluster));
  });

  test("the example recipe makes a change, in order", async ({ kube, ns, launch, history }) => {
    await kube.create(secret(ns, "keys", {}, { token: "not-a-real-token" }));
    const spec = { credentials: { secretName: "keys" }, pools: [control(1), workers(1)] };
    const cluster = await launch("changing", await example({ skip: true }), spec);
    await until(kube, cluster, { phase: "Ready" });
    const recipe = await kube.merge(recipeWith(cluster.spec.recipe, []), { spec: { defaults: { skip: false } } });
    await until(kube, recipe, { observedGeneration: 2 });
    await kube.merge(cluster, { spec: { pools: [control(1)] } });
    await eventually(() => expect(history(cluster)).toContain("configure"));
    await until(kube, cluster, { phase: "Ready", nodes: [{ name: "control-1" }] });
    expect(history(cluster)).toEqual(["drain", ...BUILD]);
    expect(history(cluster, "pods")).toEqual(history(cluster));
  });

  test("a failed move-endpoint drains nothing", async ({ kube, ns, launch, history }) => {
    await kube.create(secret(ns, "keys"));
    const failing = shell("echo logging in with $(cat /pratique/credentials/password); exit 7", { attempts: 1 });
    const recipe = recipeWith("", [["move-endpoint", failing], "drain"], shell(SUCCEED));
    const cluster = await launch("moving", recipe, { credentials: { secretName: "keys" }, pools: [control(2)] });
    await until(kube, cluster, { phase: "Ready" });
    await kube.merge(cluster, { spec: { pools: [control(1, { remove: ["control-1"] })] } });
    await until(kube, cluster, {
      ...{ phase: "Failed", stage: "move-endpoint", endpoint: "control-1", log: "logging in with [hidden]" },
      message: saying("it exited with code 7, and it wrote no output.json"),
      nodes: [{ state: "joined" }, { state: "joined" }],
    });
    expect(history(cluster)).toEqual(["move-endpoint"]);
  });

  test("a failing destroy is tried three times and keeps the finalizer", async ({ kube, launch, history }) => {
    const cluster = await launch(
      "stubborn",
      recipeWith("", ["destroy"], shell("head -c 300000 /dev/zero >/pratique/output.json")),
    );
    await until(kube, cluster, { phase: "Ready" });
    await kube.delete(cluster);
    await until(kube, cluster, { phase: "Failed", attempt: 3, message: saying("its output.json is over 256 KiB") });
    expect(history(cluster, "pods")).toEqual(["destroy", "destroy", "destroy"]);
    expect((await kube.get(cluster)).metadata.finalizers).toEqual(["pratique.dev/machines"]);
  });

  test("a stage that hangs gets SIGTERM at its deadline, and its last word comes back", async ({ kube, launch }) => {
    const lastWord = `echo '{"outcome":"failed","message":"told to stop","nodes":[]}' >/pratique/output.json; exit 1`;
    const script = `bye() { ${lastWord}; }; trap bye TERM; echo holding; sleep 600 & wait`;
    const cluster = await launch(
      "hanging",
      recipeWith("", ["infrastructure"], shell(script, { timeout: "5m", attempts: 1 })),
    );
    const pod = await holdingPod(kube, cluster, "infrastructure");
    expect(pod.spec.activeDeadlineSeconds).toBe(300);
    // A short timeout could pass before the stage starts on a busy node, so the deadline is brought forward.
    await kube.merge(pod, { spec: { activeDeadlineSeconds: 1 } });
    const message = saying("it did not finish in 5m, and told to stop");
    await until(kube, cluster, { phase: "Failed", message, nodes: [{ state: "may exist" }] });
  });

  test("an image that cannot be pulled is named, and deleting runs nothing more", async ({ kube, launch, history }) => {
    const absent = { image: "localhost/no-such-image:1", imagePullPolicy: "Never" };
    const cluster = await launch("imageless", recipeWith("", ["infrastructure", "destroy"], absent));
    await until(kube, cluster, { state: "error", message: saying('"localhost/no-such-image:1" cannot be pulled') });
    await kube.delete(cluster);
    await untilGone(kube, cluster);
    expect(history(cluster)).toEqual(["infrastructure"]);
  });

  test("a stage needs no shell, and can mount what the administrator supplies", async ({ kube, ns, launch }) => {
    const supplied = await kube.create(configMap(JOBS_NAMESPACE, ns, {}, { answer: '{"outcome":"succeeded"}' }));
    const copying = {
      image: BUSYBOX,
      command: ["cp", "/module/answer", "/pratique/output.json"],
      volumes: [{ name: "module", configMap: { name: ns } }],
      volumeMounts: [{ name: "module", mountPath: "/module" }],
    };
    await until(kube, await launch("plain", recipeWith("", ["infrastructure"], copying)), { phase: "Ready" });
    await kube.delete(supplied);
  });
});

test("controllers killed during each stage resume with no stage repeated and no second Job", async ({
  kube,
  ns,
  launch,
  history,
}) => {
  const held = shell(`echo holding; until test -e /pratique/go; do sleep 0.5; done; ${SUCCEED}`);
  // Ten clusters are held at once, each in the one stage of its recipe that has a Job.
  const runs = await Promise.all(
    REQUIRED_STAGES.map(async (stage, i) => {
      const pools = [control(1), metal(`${i}.${ns}.example`)];
      const cluster = await launch(`c${i}`, recipeWith("", [stage], held), { pools });
      if (!BUILD.includes(stage)) {
        await until(kube, cluster, { phase: "Ready" });
        if (["move-endpoint", "cluster-info"].includes(stage))
          await kube.merge(cluster, { spec: { pools: [control(1, { name: "new" }), pools[1]] } });
        else if (stage === "destroy") await kube.delete(cluster);
        else await kube.merge(cluster, { spec: { pools: [control(1)] } });
      }
      const { name } = (await holdingPod(kube, cluster, stage)).metadata;
      const finish = () =>
        ok(kube.kubectl(["exec", "-n", JOBS_NAMESPACE, name, "-c", "stage", "--", "touch", "/pratique/go"]));
      return { stage, cluster, finish };
    }),
  );
  const gauges = { ...GAUGES_AT_REST, nodes_adding: 6, nodes_deleting: 6 };
  await eventually(async () => expect(await metricsOf(kube)).toMatchObject(gauges));

  const names = (await podsOf(kube)).map(({ metadata }) => metadata.name);
  await ok(kube.kubectl(["delete", "pod", "-n", NAMESPACE, ...names, "--force", "--grace-period=0"]));
  await untilReady(kube);
  await eventually(async () => expect(await metricsOf(kube)).toMatchObject({ ...gauges, builds_total: 0 }));

  const [{ cluster: first, stage: firstStage }] = runs;
  const logs = kube.pratique(["logs", `kubecluster/${first.metadata.name}`, "-n", ns]);
  await until(kube, first, { log: "holding" });
  expect(await logs).toMatchObject({ code: 0, stdout: "holding\n", stderr: saying(`stage ${firstStage} (Job `) });

  await Promise.all(runs.map(({ finish }) => finish()));
  for (const { stage, cluster } of runs) {
    await (stage === "destroy" ? untilGone(kube, cluster) : until(kube, cluster, { phase: "Ready" }));
    expect(history(cluster)).toEqual([stage]);
    expect(history(cluster, "pods")).toEqual([stage]);
  }
  const totals = { builds_total: 4, changes_total: 5, deletions_total: 1 };
  await eventually(async () => expect(await metricsOf(kube)).toEqual({ ...GAUGES_AT_REST, ...totals }));
});
