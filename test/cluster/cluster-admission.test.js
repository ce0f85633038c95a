import { spawn } from "node:child_process";
import { once } from "node:events";
import { readFile, rm, symlink, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { expect, onTestFinished } from "vitest";
import { parse } from "yaml";
import { freePort } from "../../dist/sandbox/free-port.js";
import {
  balancer,
  control,
  eventually,
  JOBS_NAMESPACE,
  kubeCluster,
  metal,
  recipeWith,
  saying,
  until,
  untilGone,
  workers,
} from "../support/clusters.js";
import { may, test, userWith } from "../support/fixtures.js";
import { connect, listOf, ok, PRATIQUE } from "../support/kube.js";
import { base64, secret } from "../support/objects.js";
import { nextRun, pass } from "../support/played-kubelet.js";
import { scratchFolder } from "../support/scratch.js";

async function builtCluster(kube, ns, spec) {
  await kube.create(recipeWith(ns, []));
  const cluster = kubeCluster(ns, "edge", spec);
  await kube.apply(cluster);
  await until(kube, cluster, { phase: "Ready" });
  return cluster;
}

test("a cluster comes back with its defaults and finalizer, and waits for a recipe that is not there yet", async ({
  kube,
  ns,
}) => {
  const spec = { network: undefined, loadBalancers: [{ ...balancer("api", ["control"]), count: undefined }] };
  const { stdout, stderr } = await kube.apply(kubeCluster(ns, "edge", spec), "-o", "json");
  const cluster = JSON.parse(stdout);
  expect(stderr).toContain(`spec.recipe: there is no ClusterRecipe "${ns}"`);
  expect(cluster.metadata.finalizers).toEqual(["pratique.dev/machines"]);
  expect(cluster.spec).toMatchObject({
    ...{ network: "10.244.0.0/16", approval: "Automatic", register: false },
    loadBalancers: [{ count: 1 }],
  });
  await until(kube, cluster, { state: "pending", phase: "Pending" });
  await kube.create(recipeWith(ns, []));
  await until(kube, cluster, { state: "ready" });
  expect((await ok(kube.kubectl(["get", "kubeclusters", "-n", ns]))).stdout).toMatch(/edge +ready +Ready +v1.34.3/);
});

test("kubectl explain describes both kinds", async ({ kube }) => {
  const explain = async (field) => (await ok(kube.kubectl(["explain", field]))).stdout;
  await expect.poll(() => explain("kubecluster.spec.onDelete")).toContain("What deleting this object does");
  await expect.poll(() => explain("clusterrecipe")).toContain("How each stage");
});

test("re-applying an unchanged file changes nothing", async ({ kube, ns }) => {
  const cluster = await builtCluster(kube, ns, { loadBalancers: [balancer("api", ["control"])] });
  const before = await kube.get(cluster);
  await kube.apply(cluster);
  expect((await kube.get(cluster)).metadata.resourceVersion).toBe(before.metadata.resourceVersion);
  await kube.apply(cluster, "--server-side");
  await ok(kube.kubectl(["replace", "-f", "-"], listOf(cluster)));
  const { generation, finalizers, annotations } = (await kube.get(cluster)).metadata;
  expect({ generation, finalizers }).toEqual({ generation: 1, finalizers: ["pratique.dev/machines"] });
  expect(annotations["pratique.dev/record"]).toBe(before.metadata.annotations["pratique.dev/record"]);
});

test("an unsafe change is denied with every field named", async ({ kube, ns }) => {
  await builtCluster(kube, ns, { pools: [control(1), workers(1)] });
  const unsafe = {
    recipe: "other",
    version: "v1.36.0",
    network: "10.0.0.0/16",
    pools: [workers(1, { role: "control" })],
  };
  const { stderr } = await kube.tryApply(kubeCluster(ns, "edge", unsafe));
  for (const field of ["recipe", "network", "pools[0].role"])
    expect(stderr).toContain(`spec.${field}: it cannot change`);
  expect(stderr).toContain('spec.version: "v1.36.0" skips a minor version from "v1.34.3"; go to v1.35 first');
});

test("an upgrade that has begun cannot be taken back, until its stage says that no node has it", async ({
  kube,
  ns,
}) => {
  await kube.create(recipeWith(ns, ["kubernetes"], { attempts: 1 }));
  const cluster = await kube.create(kubeCluster(ns, "edge"));
  await pass(kube, cluster, ["kubernetes"]);
  await until(kube, cluster, { phase: "Ready" });
  const goTo = (version) => kube.merge(cluster, { spec: { version } });
  async function expectHeld() {
    await expect(goTo("v1.34.3")).rejects.toThrow('a downgrade from "v1.35.0", which some nodes may run already');
    await expect(goTo("v1.36.0")).rejects.toThrow('skips a minor version from "v1.34.3"');
  }
  await goTo("v1.35.0");
  const run = await nextRun(kube, cluster);
  await expectHeld();
  await run.end({ outcome: "failed" });
  await until(kube, cluster, { phase: "Failed", version: "v1.34.3" });
  await expectHeld();

  await kube.annotate(cluster, { retry: "1" });
  await (await nextRun(kube, cluster)).end({ outcome: "failed", message: "no such release", version: "v1.34.3" });
  await until(kube, cluster, { phase: "Failed", message: saying("no such release") });
  await eventually(() => goTo("v1.34.3"));
  expect((await nextRun(kube, cluster)).input.target.version).toBe("v1.34.3");
});

test("the mark of a lost record survives any write but record=none, which takes the right to build", async ({
  kube,
  ns,
}) => {
  const cluster = await builtCluster(kube, ns);
  const { record } = await kube.marks(cluster);
  await kube.annotate(cluster, { record: "none" });
  expect(await kube.marks(cluster)).toMatchObject({ record });

  await kube.delete(secret(JOBS_NAMESPACE, record));
  await until(kube, cluster, { state: "error", message: saying("set the annotation pratique.dev/record=none") });
  await ok(kube.kubectl(["replace", "-f", "-"], listOf(cluster)));
  const annotate = (...args) => kube.kubectl(["annotate", "--overwrite", "-n", ns, "kubecluster", "edge", ...args]);
  await ok(annotate("pratique.dev/record-"));
  const user = await userWith(kube, ns, ns, [may("pratique.dev", "kubeclusters")]);
  expect((await annotate("pratique.dev/record=none", user)).stderr).toContain('"use" on clusterrecipes');
  expect(await kube.marks(cluster)).toMatchObject({ record });
  expect(await kube.get(secret(JOBS_NAMESPACE, record))).toBeUndefined();

  await ok(annotate("pratique.dev/record=none"));
  await until(kube, cluster, { state: "ready" });
  expect(await kube.get(secret(JOBS_NAMESPACE, record))).toBeDefined();
});

test("a dry run lists the steps, and warns of what would be lost", async ({ kube, ns }) => {
  await builtCluster(kube, ns, { pools: [control(2)] });
  const { stderr } = await kube.apply(kubeCluster(ns, "edge"), "--dry-run=server");
  expect(stderr).toContain("this drains and deletes control-2");
  expect(stderr).toMatch(/\[1\/5\] drain: drain control-2\n.*\[2\/5\] infrastructure: delete control-2/);
});

test("pratique plan lists the steps, and changes nothing", async ({ kube, ns }) => {
  const cluster = await builtCluster(kube, ns, { pools: [control(2)] });
  const { stdout } = await ok(kube.pratique(["plan", "-f", "-"], listOf(kubeCluster(ns, "edge"))));
  expect(stdout).toContain("warning: KubeCluster/edge: spec.pools: this drains and deletes control-2");
  expect(stdout).toMatch(/\[1\/5\] drain: drain control-2\n.*\[2\/5\] infrastructure: delete control-2/);
  expect(stdout).toContain("0 to create, 1 to update, 0 to delete");
  expect((await kube.get(cluster)).metadata.generation).toBe(1);
});

test("a host cannot be in two clusters, even once the first is deleted and its machines kept", async ({ kube, ns }) => {
  const first = await builtCluster(kube, ns, { onDelete: "Keep", pools: [control(1), metal(`${ns}.example`)] });
  const second = kubeCluster(ns, "other", { pools: [control(1), metal(`${ns}.EXAMPLE`)] });
  const denial = `spec.pools[1].hosts[0]: "${ns}.EXAMPLE" belongs to cluster "edge"`;
  expect((await kube.tryApply(second)).stderr).toContain(denial);
  await ok(kube.kubectl(["delete", "-n", ns, "kubecluster", first.metadata.name]));
  expect((await kube.tryApply(second)).stderr).toContain(denial);
});

test("a registration is never overwritten", async ({ kube, ns }) => {
  const { stderr } = await kube.tryApply(kubeCluster(ns, "edge-1", { register: true }));
  expect(stderr).toContain('spec.register: a cluster named "edge-1" is registered already');
});

test("the writer needs use on the recipe, get on the credentials, and register on the name", async ({ kube, ns }) => {
  const user = await userWith(kube, ns, ns, [may("pratique.dev", "kubeclusters"), may("", "secrets", ["create"])]);
  const cluster = kubeCluster(ns, ns, { register: true, credentials: { secretName: "keys" } });
  const { stderr } = await kube.tryApply(cluster, user);
  expect(stderr).toContain(`"use" on clusterrecipes.pratique.dev "${ns}" cluster-wide`);
  expect(stderr).toContain('"get" on secrets "keys"');
  expect(stderr).toContain("--clusterrole=pratique-register-clusters");

  await userWith(kube, ns, ns, [may("", "secrets", ["get"])]);
  const rules = [may("pratique.dev", "clusterrecipes", ["use"]), may("pratique.dev", "kubeclusters", ["register"])];
  await userWith(
    kube,
    undefined,
    ns,
    rules.map((rule) => ({ ...rule, resourceNames: [ns] })),
  );
  await eventually(() => kube.apply(cluster, user, "--dry-run=server"));
});

test("while a cluster is being deleted, retry and onDelete take the rights to run it", async ({ kube, ns }) => {
  await Promise.all([kube.create(recipeWith(ns, ["destroy"])), kube.create(secret(ns, "keys"))]);
  const cluster = await kube.create(kubeCluster(ns, "edge", { credentials: { secretName: "keys" } }));
  await until(kube, cluster, { phase: "Ready" });
  await kube.delete(cluster);
  await (await nextRun(kube, cluster)).end({ outcome: "failed", permanent: true });
  const user = await userWith(kube, ns, ns, [may("pratique.dev", "kubeclusters")]);
  const patch = (change) =>
    kube.kubectl(["patch", "-n", ns, "kubecluster", "edge", "--type=merge", "-p", JSON.stringify(change), user]);
  const keep = { spec: { onDelete: "Keep" } };
  for (const change of [
    keep,
    { ...keep, metadata: { finalizers: null } },
    { metadata: { annotations: { "pratique.dev/retry": "1" } } },
    { metadata: { annotations: { "pratique.dev/retry": "1" }, finalizers: null } },
  ]) {
    const { stderr } = await patch(change);
    expect(stderr).toContain(`"use" on clusterrecipes.pratique.dev "${ns}"`);
    expect(stderr).toContain('"get" on secrets "keys"');
  }
  await ok(patch({ metadata: { labels: { team: "a" } } }));

  await userWith(kube, ns, ns, [may("pratique.dev", "kubeclusters"), may("", "secrets", ["get"])]);
  await userWith(kube, undefined, ns, [may("pratique.dev", "clusterrecipes", ["use"])]);
  await eventually(() => ok(patch(keep)));
  await untilGone(kube, cluster);
});

test("destroy uses the spec that was admitted, whatever the object has come to say", async ({ kube, ns }) => {
  await kube.create(recipeWith(ns, ["destroy"], { attempts: 2 }));
  await Promise.all([kube.create(secret(ns, "keys")), kube.create(secret(ns, "other", {}, { other: "value" }))]);
  const cluster = kubeCluster(ns, "edge", { credentials: { secretName: "keys" } });
  await kube.create({ ...cluster, metadata: { ...cluster.metadata, finalizers: ["example.com/hold"] } });
  await until(kube, cluster, { phase: "Ready" });
  await kube.delete(cluster);
  const first = await nextRun(kube, cluster);
  const spec = { credentials: { secretName: "other" } };
  await expect(kube.merge(cluster, { spec })).rejects.toThrow("only onDelete can change");
  const unchecked = "--as=system:serviceaccount:kube-system:generic-garbage-collector";
  await ok(
    kube.kubectl(["patch", "-n", ns, "kubecluster", "edge", "--type=merge", "-p", JSON.stringify({ spec }), unchecked]),
  );
  await first.end({ outcome: "failed" });
  expect((await nextRun(kube, cluster)).files).toEqual({ "credentials.password": "hunter2" });
});

test("a cluster where admission does not look is not built", async ({ kube, ns }) => {
  const cluster = await kube.create(kubeCluster("kube-system", ns));
  await until(kube, cluster, { state: "error", message: saying("writes here are not checked") });
  await ok(kube.kubectl(["delete", "-n", "kube-system", "kubecluster", ns]));
});

test("a recipe with a stage that has no image is denied, and the example is not", async ({ kube, ns }) => {
  const { stderr } = await kube.tryApply(recipeWith(ns, ["drain"], { image: undefined }));
  expect(stderr).toContain("spec.defaults.image: there is no image for drain");
  await ok(
    kube.kubectl(["apply", "-n", ns, "--dry-run=server", "-f", join(import.meta.dirname, "../../recipes/example")]),
  );
});

test("the wrapper carries output back with a token that can do nothing else, and follows no link", async ({
  kube,
  ns,
}) => {
  await kube.create(recipeWith(ns, ["infrastructure"]));
  const { resultSecret, job } = await nextRun(kube, await kube.create(kubeCluster(ns, "edge")));
  const dir = scratchFolder();
  const kubeconfig = join(dir, "kubeconfig");
  const config = parse(await readFile(kube.kubeconfig, "utf8"));
  const user = { token: atob((await kube.get(resultSecret)).data.token) };
  await writeFile(kubeconfig, JSON.stringify({ ...config, users: config.users.map(({ name }) => ({ name, user })) }));

  async function wrap(stage) {
    await kube.merge(resultSecret, { data: { began: null } });
    const where = ["--namespace", JOBS_NAMESPACE, "--secret", resultSecret.metadata.name, "--kubeconfig", kubeconfig];
    const wrapper = spawn(process.execPath, [PRATIQUE, "wrapper", ...where, "--dir", dir, "--port", await freePort()]);
    onTestFinished(() => wrapper.kill("SIGKILL"));
    await expect.poll(async () => (await kube.get(resultSecret)).data).toHaveProperty("began");
    await stage();
    wrapper.kill("SIGTERM");
    expect(await once(wrapper, "exit")).toEqual([0, null]);
    return (await kube.get(resultSecret)).data;
  }
  const output = join(dir, "output.json");
  const linked = await wrap(() => symlink(join(dir, "elsewhere"), output));
  expect([linked.problem, linked.output]).toEqual([base64("unreadable"), undefined]);
  expect((await wrap(() => rm(output).then(() => writeFile(output, "{}")))).output).toBe(base64("{}"));

  const asWrapper = await connect(kubeconfig);
  onTestFinished(() => asWrapper.client.close());
  await expect(asWrapper.get(secret(JOBS_NAMESPACE, job))).rejects.toThrow("forbidden");
  await expect(asWrapper.merge(secret(JOBS_NAMESPACE, job), {})).rejects.toThrow("forbidden");
});
