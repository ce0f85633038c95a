import fc from "fast-check";
import { setTimeout as sleep } from "node:timers/promises";
import { at, configMap, manifest, secret, service, workload } from "../../test/support/objects.js";
import { apply, insist } from "./ledger.js";

export const HOME = "home";
export const TARGETS = ["team-a", "team-b", "team-c"];
/** Its namespace has objects of the sources' names that Pratique did not write. */
export const BYSTANDER = "team-c";
export const NAMES = ["x", "y", "z"];

const step = fc.record({
  what: fc.constantFrom(
    "secret",
    "secret",
    "configMap",
    "configMap",
    "workload",
    "service",
    "app",
    "cluster",
    "replica",
    "pod",
  ),
  name: fc.constantFrom(...NAMES),
  deletes: fc.constantFrom(true, false, false, false, false, false),
  n: fc.integer({ min: 1, max: 9 }),
  to: fc.subarray(TARGETS, { minLength: 1 }),
  clusters: fc.constantFrom("local", "edge-1", "local,edge-1"),
  expose: fc.constantFrom("ClusterIP", "NodePort", "Headless", undefined),
});

const own = (kind, name, spec) => manifest("pratique.dev/v1alpha1", kind, HOME, name, {}, { spec });
const targeting = ({ to, clusters }) => ({
  "replicate-to": to.join(),
  "replicate-to-clusters": clusters,
  "on-delete": "2s",
});
const image = (n) => `registry.example/app:${n}`;

/** Makes random writes of annotated objects, plain Apps and KubeClusters until the deadline. Gives what was last accepted for each object. */
export async function write({ kube, edge }, seed, deadline) {
  const accepted = new Map();
  const tally = { writes: 0, refused: 0 };
  /** A deleted KubeCluster lingers until it is destroyed, so its successor has a new name. */
  const lives = Object.fromEntries(NAMES.map((name) => [name, 0]));
  const files = {
    secret: (it) => secret(HOME, it.name, targeting(it), { n: String(it.n) }),
    configMap: (it) => configMap(HOME, it.name, targeting(it), { n: String(it.n) }),
    workload: ({ name, n, expose }) =>
      workload(
        HOME,
        `web-${name}`,
        { stamp: "true", needs: "follows-x", ...(expose && { expose }) },
        { replicas: 1, ports: { http: 8000 + n } },
      ),
    service: ({ name, n }) =>
      service(
        HOME,
        `follows-${name}`,
        { "ports-from": `deployment/web-${name}` },
        { ports: [{ name: "own", port: n }] },
      ),
    app: ({ name, n }) =>
      own("App", `app-${name}`, {
        image: image(n),
        ports: ["80"],
        services: n % 2 ? { cache: { app: { image: image(0), ports: ["6379"] } } } : undefined,
      }),
    cluster: ({ name, n }) => {
      const pools = [
        { name: "control", role: "control", count: 1 },
        { name: "work", role: "worker", count: n },
      ];
      return own("KubeCluster", `${name}${lives[name]}`, {
        recipe: "soak",
        version: "v1.34.3",
        network: "10.244.0.0/16",
        onDelete: "Destroy",
        pools,
      });
    },
  };

  async function annotatePod({ n, deletes }) {
    const [pod] = await kube.client.list({
      resource: "pods",
      namespace: HOME,
      labels: [{ key: "app", operator: "In", values: [`web-${NAMES[n % 3]}`] }],
    });
    if (pod)
      await kube.annotate(manifest("v1", "Pod", HOME, pod.metadata.name), {
        "open-ports": deletes ? null : `${7000 + n}`,
      });
  }

  for (const it of fc.sample(step, { seed, numRuns: 20_000 })) {
    if (Date.now() > deadline) break;
    tally.writes++;
    await sleep(50);
    if (it.what === "pod") await insist(() => annotatePod(it));
    else if (it.what === "replica") await insist(() => (it.n % 2 ? kube : edge).delete(at(files.secret(it), "team-a")));
    else {
      const object = files[it.what](it);
      const key = `${object.kind}/${object.metadata.name}`;
      if (it.deletes) {
        await insist(() => kube.delete(object));
        accepted.delete(key);
        if (it.what === "cluster") lives[it.name]++;
      } else if (await insist(() => apply(kube, object))) accepted.set(key, object);
      else tally.refused++;
    }
  }
  return { accepted: [...accepted.values()], ...tally };
}
