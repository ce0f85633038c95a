import { describe, expect } from "vitest";
import { recordOf, tenantOf, tryPatch } from "../support/cluster-tenants.js";
import { control, eventually, kubeCluster, recipeWith, saying, until, untilGone } from "../support/clusters.js";
import { may, test, userWith } from "../support/fixtures.js";
import { ok } from "../support/kube.js";
import { base64, namespace, secret } from "../support/objects.js";
import { pass } from "../support/played-kubelet.js";

const UID = "clusters.pratique.dev/namespace-uid";
const KUBECONFIG = "apiVersion: v1\nkind: Config\n";
const SPEC = { onDelete: "Keep", version: "v1.31.7", pools: [control(1, { name: "private" })] };
const UNADMITTED = "system:kube-controller-manager";
const OF_THE_RECORD = /private-1|v1\.31\.7/;

async function built(kube, ns, spec) {
  await kube.create(recipeWith(ns, ["kubernetes"]));
  const cluster = await kube.create(kubeCluster(ns, ns, { ...SPEC, ...spec }));
  await pass(kube, cluster, ["kubernetes"], { kubernetes: { secrets: { kubeconfig: KUBECONFIG } } });
  await until(kube, cluster, { state: "ready" });
  return { cluster, record: await recordOf(kube, cluster) };
}

async function kept(kube, ns) {
  const { cluster, record } = await built(kube, ns);
  await kube.delete(cluster);
  await untilGone(kube, cluster);
  return kube.get(record);
}

async function remake(kube, ns) {
  await kube.delete(namespace(ns));
  await untilGone(kube, namespace(ns));
  return kube.create(namespace(ns));
}

const forgetUid = (kube, record) => kube.merge(record, { metadata: { annotations: { [UID]: null } } });

const backupOf = ({ metadata: { name, namespace, labels, annotations }, ...body }) => ({
  ...body,
  metadata: { name, namespace, labels, annotations },
});

/** A tenant's KubeCluster beside another's record, as when admission could not read that. */
async function pastAdmission(kube, ns) {
  const record = await kept(kube, ns);
  await remake(kube, ns);
  const tenant = await tenantOf(kube, ns, ns);
  const cluster = kubeCluster(ns, ns);
  await userWith(kube, ns, UNADMITTED, [may("pratique.dev", "kubeclusters")]);
  await kube.apply(cluster, `--as=${UNADMITTED}`);
  return { cluster, tenant, record };
}

describe.concurrent("whose a record is", () => {
  test.for(["with", "without"])(
    "a tenant takes back a record %s a UID in the same namespace",
    async (has, { kube, ns }) => {
      const record = await kept(kube, ns);
      if (has === "without") await forgetUid(kube, record);
      const cluster = kubeCluster(ns, ns, SPEC);
      await kube.apply(cluster, await tenantOf(kube, ns, ns));
      await until(kube, cluster, { state: "ready", nodes: [{ name: "private-1", state: "joined" }] });
      const { data, metadata } = await kube.get(record);
      expect([data, metadata.annotations[UID]]).toEqual([record.data, (await kube.get(namespace(ns))).metadata.uid]);
    },
  );

  test.for(["with", "without"])("a new namespace learns nothing of a record %s a UID", async (has, { kube, ns }) => {
    const record = await kept(kube, ns);
    if (has === "without") await forgetUid(kube, record);
    await remake(kube, ns);
    const tenant = await tenantOf(kube, ns, ns);
    for (const [marks, denial] of [
      [{}, "use another name, or have an administrator take it back"],
      [{ record: "none" }, "use another name"],
      [{ record: record.metadata.name }, "--clusterrole=pratique-reclaim-clusters"],
    ]) {
      for (const version of ["v1.31.8", "v1.34.3"]) {
        const { code, output } = await kube.tryApply(
          kubeCluster(ns, ns, { version }, marks),
          tenant,
          "--dry-run=server",
        );
        expect({ code, output }).toEqual({ code: 1, output: saying(denial) });
        expect(output).not.toMatch(OF_THE_RECORD);
      }
    }
    await kube.apply(kubeCluster(ns, "another"), tenant, "--dry-run=server");
  });

  test("a KubeCluster that got past admission is only reported, and its deletion destroys nothing", async ({
    kube,
    ns,
  }) => {
    const { cluster, tenant, record } = await pastAdmission(kube, ns);
    const status = await until(kube, cluster, { state: "error", message: saying("an earlier namespace") });
    expect(JSON.stringify(status)).not.toMatch(OF_THE_RECORD);
    const mark = { metadata: { annotations: { "pratique.dev/record": record.metadata.name } } };
    expect((await tryPatch(kube, cluster, mark, tenant)).stderr).toContain('"reclaim" on kubeclusters');
    await ok(tryPatch(kube, cluster, { metadata: { labels: { team: "b" } } }, tenant));
    expect(await kube.marks(cluster)).toEqual({});
    expect(await kube.get(secret(ns, `${ns}-kubeconfig`))).toBeUndefined();
    await ok(kube.kubectl(["delete", "-n", ns, "kubecluster", ns, tenant]));
    expect(await kube.get(record)).toEqual(record);
  });

  test("a restored KubeCluster that is deleted before its record is back destroys it only if an administrator says so", async ({
    kube,
    ns,
  }) => {
    const record = await kept(kube, ns);
    const { metadata } = await remake(kube, ns);
    await kube.delete(record);
    const cluster = await kube.create(
      kubeCluster(ns, ns, { ...SPEC, onDelete: "Destroy" }, { record: record.metadata.name }),
    );
    await kube.delete(cluster);
    const restored = await kube.create(backupOf(record));
    await until(kube, cluster, { state: "error", message: saying(`${UID}=${metadata.uid}`) });
    expect(await kube.get(record)).toEqual(restored);
    await kube.merge(record, { metadata: { annotations: { [UID]: metadata.uid } } });
    await untilGone(kube, cluster);
    await untilGone(kube, record);
  });

  test.for(["before", "after"])("reclaim restores a KubeCluster %s its record", async (order, { kube, ns }) => {
    const record = await kept(kube, ns);
    const { metadata } = await remake(kube, ns);
    if (order === "before") await kube.delete(record);
    const tenant = await tenantOf(kube, ns, ns);
    const cluster = kubeCluster(ns, ns, SPEC, { record: record.metadata.name });
    expect((await kube.tryApply(cluster, tenant)).stderr).toContain('"reclaim" on kubeclusters');
    await userWith(kube, undefined, `${ns}-tenant`, [
      { ...may("pratique.dev", "kubeclusters", ["reclaim"]), resourceNames: [ns] },
    ]);
    await eventually(() => kube.apply(cluster, tenant));
    if (order === "before") await kube.create(backupOf(record));
    await until(kube, cluster, { state: "ready", nodes: [{ name: "private-1" }] });
    expect((await kube.get(secret(ns, `${ns}-kubeconfig`))).data.kubeconfig).toBe(base64(KUBECONFIG));
    const after = await kube.get(record);
    expect([after.data, after.metadata.annotations[UID]]).toEqual([record.data, metadata.uid]);
  });

  test("a finalizer that is removed by force leaves no registration, and no record for the next namespace", async ({
    kube,
    ns,
  }) => {
    const { cluster, record } = await built(kube, ns, { register: true, onDelete: "Destroy" });
    const registration = secret("pratique-system", record.metadata.name);
    expect(await kube.get(registration)).toBeDefined();
    // While the record cannot be read, the controller destroys nothing.
    await kube.merge(record, { data: { "record.json": base64("{") } });
    await until(kube, cluster, { message: saying("is damaged") });
    await kube.delete(cluster);
    await ok(tryPatch(kube, cluster, { metadata: { finalizers: null } }, await tenantOf(kube, ns, ns)));
    await kube.merge(record, { data: record.data });
    await untilGone(kube, registration);
    await remake(kube, ns);
    expect((await kube.tryApply(kubeCluster(ns, ns), await tenantOf(kube, ns, ns))).stderr).toContain(
      "an earlier namespace",
    );
  });
});
