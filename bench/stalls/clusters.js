import { randomBytes } from "node:crypto";
import { stringifyJson } from "../../dist/api/json.js";
import { waitUntil } from "../../dist/sandbox/processes.js";
import { balancer, control, JOBS_NAMESPACE, kubeCluster, recipeWith, workers } from "../../test/support/clusters.js";
import { refOf } from "../../test/support/kube.js";
import { base64, manifest, secret } from "../../test/support/objects.js";
import { range } from "../rig.js";
import { manyKeys } from "./stamps.js";

const get = ({ cluster }, object) => cluster.client.get(refOf(object));

const merge = ({ cluster }, object, patch) =>
  cluster.client.write({ do: "merge", manager: "bench", ref: refOf(object), patch });

const until = (rig, object, isDone) =>
  waitUntil(
    "a KubeCluster",
    async () => {
      const { metadata, status = {} } = await get(rig, object);
      return status.observedGeneration === metadata.generation && isDone(status);
    },
    [],
  );

/** Builds a cluster with a recipe in which only these stages have Jobs. */
async function built(rig, spec, stages = []) {
  await rig.create(recipeWith(rig.ns, stages));
  const cluster = await rig.create(kubeCluster(rig.ns, "edge", spec));
  await until(rig, cluster, ({ phase }) => phase === "Ready");
  return cluster;
}

const hosts = (n, from = 0) => range(n).map((i) => `2001:db8::${(from + i + 1).toString(16)}`);
const padded = (length, fill = "x") => ({ params: { text: fill.repeat(length) } });

/** Nothing runs a Job here, so this ends the next one as the wrapper and the Job controller would. */
async function endRun(rig, cluster, output) {
  await until(rig, cluster, ({ message }) => message.includes("the wrapper's token"));
  const { job } = (await get(rig, cluster)).status;
  const data = { began: base64("now"), output: base64(stringifyJson(output)) };
  await merge(rig, manifest("v1", "Secret", JOBS_NAMESPACE, `${job}-output`), { data });
  await until(rig, cluster, ({ phase }) => phase === "Failed");
}

async function failing(rig, output, { credentials = {}, ofRecipe = [] } = {}) {
  const { create, ns } = rig;
  await create(secret(ns, "keys", {}, credentials));
  for (const [i, texts] of ofRecipe.entries()) await create(secret(JOBS_NAMESPACE, `${ns}-${i}`, {}, texts));
  const volumes = ofRecipe.map((_, i) => ({ name: `v${i}`, secret: { secretName: `${ns}-${i}` } }));
  await create(recipeWith(ns, ["infrastructure"], { attempts: 1, volumes }));
  await endRun(rig, await create(kubeCluster(ns, "edge", { credentials: { secretName: "keys" } })), output);
}

const lines = (bytes) =>
  range(Math.floor(bytes / 9))
    .map((i) => `a=${i.toString(36).padStart(4, "0")} /`)
    .join("\n");
const FAILED = { outcome: "failed", message: randomBytes(5000).toString("hex") };

export default {
  "500 control nodes replaced": async (rig) => {
    const cluster = await built(rig, { approval: "Manual", pools: [control(500, padded(80))] }, ["drain"]);
    await merge(rig, cluster, { spec: { pools: [control(500, padded(80, "y"))] } });
    await until(rig, cluster, ({ phase }) => phase === "AwaitingApproval");
    const { plan } = (await get(rig, cluster)).status;
    await merge(rig, cluster, { metadata: { annotations: { "pratique.dev/approve": plan } } });
    await until(rig, cluster, ({ job }) => job !== undefined);
  },
  "249 of 500 control nodes leaving first": async (rig) => {
    const cluster = await built(rig, { approval: "Manual", pools: [control(500)] });
    await merge(rig, cluster, {
      spec: { pools: [control(500, { remove: range(249).map((i) => `control-${i + 1}`) })] },
    });
    await until(rig, cluster, ({ phase }) => phase === "AwaitingApproval");
  },
  "1,500 nodes left by unfinished edits": async (rig) => {
    const cluster = await built(rig, { pools: [control(500)] });
    await merge(rig, recipeWith(rig.ns, []), { spec: { stages: { drain: { skip: false } } } });
    for (const name of ["second", "third"]) {
      await merge(rig, cluster, { spec: { pools: [control(500, { name })] } });
      await until(rig, cluster, ({ stage, nodes }) => stage === "drain" && nodes.some(({ pool }) => pool === name));
    }
  },
  "79 KB of params on 500 nodes": ({ create, ns }) =>
    create(kubeCluster(ns, "edge", { pools: [control(500, { params: manyKeys(7000) })] })),
  "200 roles that each send to 50 pools": ({ create, ns }) => {
    const pools = range(50).map((i) => control(10, { name: `p${i}` }));
    const roles = range(20).map((i) => ({ name: `r${i}`, port: i + 1, pools: pools.map(({ name }) => name) }));
    return create(
      kubeCluster(ns, "edge", { pools, loadBalancers: range(10).map((i) => ({ ...balancer(`b${i}`), roles })) }),
    );
  },
  "19,000 wrong names to remove": ({ create, ns }) => {
    const pools = range(38).map((i) => workers(1, { name: `p${i}`, remove: range(500).map(() => "a") }));
    return create(kubeCluster(ns, "edge", { pools }));
  },
  // With many more, the API server itself takes too long to list the faults.
  "3,000 empty pools": ({ create, ns }) => create(kubeCluster(ns, "edge", { pools: range(3000).map(() => ({})) })),
  "a host of 79 KB": ({ create, ns }) =>
    create(kubeCluster(ns, "edge", { pools: [{ name: "a", role: "control", hosts: ["-1".repeat(39_500)] }] })),
  "500 hosts beside 20 clusters of as many": async (rig) => {
    const listing = (i) => ({ pools: [{ name: "a", role: "control", hosts: hosts(500, 500 * i) }] });
    await built(rig, listing(0));
    for (const i of range(20)) await rig.create(kubeCluster(rig.ns, `edge-${i}`, listing(i + 1)));
  },
  "an output with 128,000 faults": (rig) =>
    failing(rig, { ...FAILED, message: "", nodes: range(128_000).map(() => 1) }),
  "an output with 23,000 secrets": (rig) => failing(rig, { ...FAILED, secrets: manyKeys(23_000) }),
  "short lines in credentials, output and a recipe's Secrets": (rig) =>
    failing(
      rig,
      { ...FAILED, secrets: { file: lines(200_000) } },
      { credentials: { file: lines(65_000) }, ofRecipe: [{ file: lines(1_040_000) }, manyKeys()] },
    ),
  "four binary Secrets of 1 MiB in a recipe": (rig) =>
    failing(rig, FAILED, { ofRecipe: range(4).map(() => ({ file: randomBytes(1_040_000) })) }),
  "a review of a recipe with 50,000 variables": ({ review }) =>
    review(recipeWith("large", [], { env: range(50_000).map((i) => ({ name: `v${i}` })) })),
};
