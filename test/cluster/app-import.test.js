import fc from "fast-check";
import { expect } from "vitest";
import { withMetadata } from "../../dist/api/object.js";
import { application } from "../support/arbitrary-workloads.js";
import { blocksIn } from "../support/docs.js";
import { test } from "../support/fixtures.js";
import { listOf, ok } from "../support/kube.js";

const GUIDE = "docs/guides/import-workloads.md";
const itemsOf = async (running) => JSON.parse((await ok(running)).stdout).items;
const at = (object, namespace) => withMetadata(object, { namespace });
const titleOf = ({ kind, metadata }) => `${kind}/${metadata.name}`;

test("the guide's application is adopted with no new pod and no changed Service", async ({ kube, ns }) => {
  const get = (kinds) => itemsOf(kube.kubectl(["get", kinds, "-n", ns, "-o", "json"]));
  const snapshot = async () =>
    (await get("deploy,sts,svc,hpa,pdb,rs,controllerrevisions,pods,pvc")).map((one) => [
      titleOf(one),
      one.metadata.uid,
      one.spec,
    ]);
  await ok(kube.kubectl(["apply", "-f", "-", "-n", ns], blocksIn(GUIDE, "yaml")[0]));
  await ok(kube.kubectl(["rollout", "status", "deploy,sts", "-n", ns]));
  const before = await snapshot();

  const exported = listOf(await get("deploy,sts,svc,hpa,pdb"));
  const { stdout: apps } = await ok(kube.pratique(["import", "--adopt", "-f", "-"], exported));
  await ok(kube.kubectl(["apply", "-f", "-"], apps));
  await ok(kube.kubectl(["wait", "--for=condition=Ready", "--timeout=2m", "-f", "-"], apps));
  expect(await snapshot()).toEqual(before);
  const owners = (await get("deploy,sts,svc,hpa,pdb")).map(({ metadata }) => metadata.ownerReferences?.[0].kind);
  expect(owners).toEqual(Array(6).fill("App"));
});

/** What the API server would store, less what it allocates and what Pratique is known to add. */
function essenceOf({ metadata: { labels, annotations }, spec }, isAutoscaled) {
  return {
    labels: { ...labels, "pratique.dev/owned-by": undefined, "app.kubernetes.io/managed-by": undefined },
    annotations,
    ...spec,
    clusterIP: spec.clusterIP === "None",
    clusterIPs: spec.clusterIPs?.length,
    healthCheckNodePort: spec.healthCheckNodePort !== undefined,
    ports: spec.ports?.map((port) => ({ ...port, nodePort: port.nodePort !== undefined })),
    replicas: isAutoscaled ? undefined : spec.replicas,
  };
}

test("any workload imports, as written or as exported, and renders to what the API server stores alike", async ({
  kube,
  ns,
}) => {
  const { SEED = 1, RUNS = 40 } = process.env;
  // Each gets names and labels of its own, so that one run of each command takes them all.
  const applications = fc
    .sample(application, { seed: Number(SEED), numRuns: Number(RUNS) })
    .map((objects, i) =>
      JSON.stringify(objects).replace(/(?<!"image":)"(web|peers|public|scaler|budget|front|back)"(?!:)/g, `"$1-${i}"`),
    )
    .map((text) => JSON.parse(text).map((object) => at(object, ns)));
  const originals = applications.flat();
  const autoscaled = new Set(originals.map(({ spec }) => spec.scaleTargetRef?.name));
  const store = (objects) => Promise.all(objects.map((object) => kube.create(object, { dryRun: true })));
  const essencesOf = (stored) =>
    Object.fromEntries(stored.map((one) => [titleOf(one), essenceOf(one, autoscaled.has(one.metadata.name))]));
  const exported = await store(originals);

  for (const objects of [originals, exported]) {
    const { stdout, stderr } = await ok(kube.pratique(["import", "-f", "-"], listOf(objects)));
    expect(stderr).toBe(`${RUNS} Apps from ${objects.length} objects, 0 left alone\n`);
    // With kubectl between them, the YAML is read as a cluster would get it.
    const asRead = await ok(kube.kubectl(["label", "--local", "-f", "-", "read=yes", "-o", "json"], stdout));
    const rendered = await itemsOf(kube.pratique(["render", "-f", "-", "-o", "json"], asRead.stdout));
    expect(essencesOf(await store(rendered))).toEqual(essencesOf(exported));
  }
});

test("an export's App spells out no default", async ({ kube, ns }) => {
  const applications = fc.sample(application, { seed: 2, numRuns: 12 });
  const imported = async (all) => {
    const apart = all.flatMap((objects, i) => objects.map((object) => at(object, `ns-${i}`)));
    return itemsOf(kube.pratique(["import", "-f", "-", "-o", "json"], listOf(apart)));
  };
  // An invalid image keeps its pull policy, quantities are respelt, and an assigned node port looks like a chosen one.
  const written = JSON.parse(
    JSON.stringify(applications)
      .replaceAll('"Web"', '"web"')
      .replaceAll("0.5", '"500m"')
      .replaceAll("1024Mi", "1Gi")
      .replaceAll("NodePort", "LoadBalancer"),
  );
  const exported = await Promise.all(
    written.map((objects) => Promise.all(objects.map((object) => kube.create(at(object, ns), { dryRun: true })))),
  );
  expect(await imported(exported)).toEqual(await imported(written));
});
