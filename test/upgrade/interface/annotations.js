import { app } from "../../support/apps.js";
import { kubeCluster } from "../../support/clusters.js";
import { configMap, manifest, namespace, secret, service, workload } from "../../support/objects.js";

const BOOLEANS = ["true", "False", "t", "f", "1", "0", "yes", "NO"];
const NAMES = ["team-a", "team-a, team-b,", "team-a team-b\nteam-c", "*", "shop-*, !shop-old"];
const SELECTORS = ["env=prod", "env!=dev, tier in (web, api)", "gpu, !spot"];

/** Ways to write each annotation that users set. Those that Pratique sets are pinned by the stored objects. */
const VALUES = {
  stamp: BOOLEANS,
  "replicate-to": NAMES,
  "replicate-to-namespace-selector": SELECTORS,
  "replicate-to-clusters": ["local, edge-1", "edge-*, !edge-2"],
  "replicate-to-cluster-selector": SELECTORS,
  replicate: ["true", "false"],
  "on-drift": ["hold", "Overwrite"],
  "on-delete": ["90s", "1h30m", "7d", "delete", "Keep"],
  adopt: ["never", "identical", "Always"],
  "copy-finalizers": ["true", "false"],
  "allow-replicate-to": NAMES,
  "allow-replicate-to-clusters": ["*", "edge-*, !edge-2"],
  "open-ports": [
    "auto",
    "80 53/udp 9/SCTP",
    "web=80:8080",
    "80:http",
    "7000-7009/udp",
    "auto, !http",
    "!9090",
    "1-1000",
  ],
  expose: ["ClusterIP", "headless", "NodePort", "LoadBalancer"],
  "ports-from": ["deployment/web", "StatefulSet/db", "daemonset/agent"],
  needs: ["db", "db, cache.shared"],
  approve: ["p3f9a01c27e"],
  retry: ["1", "any text"],
  record: ["none"],
};

const ofKind = (kind) => (ns, name, marks) => workload(ns, name, marks, { kind });

const BUILDERS = [
  configMap,
  secret,
  ...["Deployment", "StatefulSet", "DaemonSet"].map(ofKind),
  (ns, name, marks) => service(ns, name, marks, { ports: [{ name: "own", port: 443 }] }),
  (ns, name, marks) => manifest("v1", "Pod", ns, name, marks, { spec: workload(ns, name).spec.template.spec }),
  (_, name, marks) => namespace(name, marks),
  (ns, name, marks) => app(ns, name, {}, marks),
  (ns, name, marks) => kubeCluster(ns, name, {}, marks),
];

/** Which of those values `pratique check` accepts, for each annotation and kind. */
export async function annotationsOf({ pratique }) {
  const samples = Object.entries(VALUES)
    .flatMap(([key, values]) => values.flatMap((value) => BUILDERS.map((build) => ({ key, value, build }))))
    .map(({ key, value, build }, i) => ({ key, value, object: build("default", `sample-${i}`, { [key]: value }) }));
  const input = samples.map(({ object }) => JSON.stringify(object)).join("\n---\n");
  const { code, output } = await pratique(["check", "-f", "-"], { input });
  const refused = new Set([...output.matchAll(/: error: \w+\/(sample-\d+)/g)].map(([, name]) => name));
  // Most samples are on the wrong kind.
  if (code !== 1 || refused.size === 0)
    throw new Error(`cannot tell what pratique check refused: exit ${code}: ${output}`);
  const accepted = {};
  for (const { key, value, object } of samples.filter(({ object }) => !refused.has(object.metadata.name)))
    (accepted[`pratique.dev/${key} on ${object.kind}s`] ??= []).push(value);
  return accepted;
}
