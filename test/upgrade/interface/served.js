import { expect } from "vitest";
import { eventually, kubeCluster, recipeWith, until } from "../../support/clusters.js";
import { quotaOfNo } from "../../support/fixtures.js";
import { listOf } from "../../support/kube.js";
import { configMap, namespace } from "../../support/objects.js";
import { nextRun } from "../../support/played-kubelet.js";

const REVIEW = JSON.stringify({
  apiVersion: "admission.k8s.io/v1",
  kind: "AdmissionReview",
  request: {
    uid: "705ab4f5-6393-11e8-b7cc-42010a800002",
    operation: "CREATE",
    resource: { group: "", version: "v1", resource: "configmaps" },
    namespace: "default",
    userInfo: { username: "someone" },
    object: configMap("default", "settings", { stamp: "true" }),
  },
});

async function routesOf(server) {
  const routes = {};
  for (const scheme of ["http", "https"]) {
    for (const path of ["/healthz", "/readyz", "/metrics"])
      routes[`GET ${scheme} ${path}`] = (await server[scheme](path)).status;
  }
  for (const path of ["/mutate", "/validate"]) {
    const { status, body } = await server.https(path, { method: "POST", body: REVIEW });
    const { uid, allowed, patchType } = JSON.parse(body).response;
    routes[`POST https ${path}`] = { status, uid, allowed, patchType };
    routes[`POST https ${path}, with no review`] = (await server.https(path, { method: "POST", body: "{}" })).status;
    routes[`GET https ${path}`] = (await server.https(path)).status;
  }
  return routes;
}

/** A metric shows its labels only once it has counted something, so this makes a write and a stage fail. */
async function causeFailures(hub) {
  await hub.create(namespace("failures", { "allow-replicate-to": "failures-full" }));
  await hub.create(namespace("failures-full"));
  await quotaOfNo(hub, "configmaps", configMap("failures-full", "probe"));
  const source = await hub.create(configMap("failures", "refused", { "replicate-to": "failures-full" }));
  await hub.create(recipeWith("failures", ["infrastructure"]));
  const cluster = await hub.create(kubeCluster("failures", "failing"));
  await (await nextRun(hub, cluster)).end({ outcome: "failed", permanent: true, message: "no machines" });
  await until(hub, cluster, { phase: "Failed" });
  await eventually(async () => expect(await hub.marks(source)).toMatchObject({ state: "error" }));
}

function metricsIn(text) {
  const metrics = {};
  for (const [, name, type] of text.matchAll(/^# TYPE (pratique_\w+) (\w+)$/gm)) {
    const series = [...text.matchAll(new RegExp(`^${name}(?:_bucket)?\\{(.*)\\}`, "gm"))];
    const labels = series.flatMap(([, pairs]) => [...pairs.matchAll(/(\w+)="/g)].map(([, label]) => label));
    metrics[name] = { type, labels: [...new Set(labels)].sort() };
  }
  return metrics;
}

async function exitCodesOf(version, { kubeconfig }) {
  const planned = (marks) => listOf(configMap("default", "planned", marks));
  const cases = {
    "status, with errors to show": [["status", "-A", "-o", "json"]],
    "explain, of a source that is failing": [["explain", "configmap/refused", "-n", "failures"]],
    "explain, of nothing": [["explain", "configmap/absent", "-n", "failures"]],
    "plan, of a change": [["plan", "-f", "-"], planned({ stamp: "true" })],
    "plan, of what would be refused": [["plan", "-f", "-"], planned({ stamp: "perhaps" })],
  };
  const codes = Object.entries(cases).map(async ([name, [args, input]]) => {
    return [name, (await version.pratique([...args, "--kubeconfig", kubeconfig], { input })).code];
  });
  return Object.fromEntries(await Promise.all(codes));
}

/** The part of a version's interface that shows only while it serves a cluster. */
export async function servedInterfaceOf(version, server, hub) {
  await causeFailures(hub);
  const [routes, exitCodes] = await Promise.all([routesOf(server), exitCodesOf(version, hub)]);
  return { routes, exitCodes, metrics: metricsIn(await server.metrics()) };
}
