import fc from "fast-check";
import { expect, vi } from "vitest";
import { refKey, refTo } from "../../dist/api/object.js";
import { KUBE_CLUSTERS } from "../../dist/features/clusters/names.js";
import { RENDERED } from "../../dist/features/apps/resources.js";
import { HTTP_ROUTES, shortName } from "../../dist/api/resources.js";
import { diffOf } from "../../dist/cli/plan/diff.js";
import { app, IMAGE } from "../support/apps.js";
import { kubeCluster, recipeWith, workers, control } from "../support/clusters.js";
import { namespacesUnder, test } from "../support/fixtures.js";
import { listOf } from "../support/kube.js";
import { configMap, namespace, secret, service, workload } from "../support/objects.js";

const SEED = Number(process.env.SEED ?? 20261227);
const RUNS = Number(process.env.RUNS ?? 4);
const STEPS = 4;

const maybe = (...values) => fc.constantFrom(undefined, ...values);
const oneOf = fc.constantFrom;

/** For each object, all that it can be. Between them they use every feature. */
function filesIn(ns) {
  const replication = {
    stamp: maybe("true"),
    "replicate-to": maybe(`${ns}-*`, `${ns}-a`),
    "on-delete": oneOf("delete", "delete", undefined),
  };
  const marks = fc.record(replication).map((all) => (all["replicate-to"] ? all : { stamp: all.stamp }));
  const data = fc.record({ key: oneOf("one", "two"), more: maybe("three") });
  const ports = oneOf({ http: 8080 }, { http: 8081 }, { http: 8080, admin: 9090 });
  const web = fc.record({
    image: oneOf(IMAGE, "registry.example/app:2"),
    scale: fc.constant({ min: 0 }),
    ports: oneOf([80], ["80:8080", 81]),
    expose: maybe("ClusterIP", "NodePort", "Headless"),
    files: maybe([{ path: "/key", configMap: "settings" }]),
    resources: maybe({ requests: { cpu: "0.5", memory: "1024Mi" } }),
    volumes: maybe([{ name: "data", path: "/data", size: "1Gi" }]),
    cronJobs: maybe([{ name: "report", schedule: "0 0 30 2 *" }]),
    services: maybe({ cache: { app: { image: IMAGE, ports: [6379], scale: { min: 0 } } } }),
  });
  return [
    oneOf(`${ns}-*`, `${ns}-a`).map((grant) => namespace(ns, { "allow-replicate-to": grant })),
    fc.tuple(marks, data).map(([them, texts]) => configMap(ns, "settings", them, texts)),
    fc.tuple(marks, data).map(([them, { key }]) => secret(ns, "password", them, { key })),
    fc
      .tuple(maybe("ClusterIP", "NodePort", "Headless"), maybe("true"), ports, maybe({ metrics: 9100 }))
      .map(([expose, stamp, own, sidecar]) => workload(ns, "api", { expose, stamp }, { ports: own, sidecar })),
    maybe("NodePort").map((type) => service(ns, "front", { "ports-from": "deployment/api" }, { type })),
    web.map((spec) => app(ns, "web", spec)),
    oneOf(1, 2).map((count) => kubeCluster(ns, "edge", { recipe: ns, pools: [control(1), workers(count)] })),
  ];
}

const KINDS = [...RENDERED.filter((one) => one !== HTTP_ROUTES), KUBE_CLUSTERS, "configmaps"];

async function snapshot(kube, namespaces) {
  const lists = KINDS.flatMap((resource) =>
    namespaces.map(async (ns) =>
      (await kube.client.list({ resource, namespace: ns })).map((one) => refTo(resource, one)),
    ),
  );
  const refs = [{ resource: "namespaces", name: namespaces[0] }, ...(await Promise.all(lists)).flat()];
  const own = refs.filter(({ name }) => name !== "default" && name !== "kube-root-ca.crt");
  const entries = await Promise.all(own.map(async (ref) => [refKey(ref), { ref, object: await kube.client.get(ref) }]));
  // One may have gone since it was listed.
  return new Map(entries.filter(([, { object }]) => object));
}

/** What the API server assigns, the time, and what kube-controller-manager writes. */
const UNFORESEEN =
  /clusterIPs?:|- (\d+\.){3}\d+$|- None$|nodePort:|(stamped|orphaned)-at:|kubernetes\.io\/revision:|^(metadata|annotations):$/;

/** The lines that a diff adds and removes on balance, which does not depend on how it is laid out. */
function balanceOf(lines) {
  const counts = {};
  for (const line of lines.filter((one) => /^[+-] /.test(one) && !UNFORESEEN.test(one.slice(2).trim()))) {
    const text = line
      .slice(2)
      .replace(/^[ -]+/, "")
      .replace(/(source-uid:).*/, "$1");
    counts[text] = (counts[text] ?? 0) + (line[0] === "+" ? 1 : -1);
  }
  return Object.fromEntries(Object.entries(counts).filter(([, count]) => count !== 0));
}

const withoutIdle = (entries) =>
  Object.fromEntries(entries.filter(([title, lines]) => !title.startsWith("update") || Object.keys(lines).length > 0));

function happened(earlier, later) {
  const changes = [...new Map([...earlier, ...later])].map(([key, { ref }]) => {
    const [before, after] = [earlier.get(key)?.object, later.get(key)?.object];
    const title = `${!after ? "delete" : before ? "update" : "create"} ${shortName(ref)}`;
    return [
      ref.namespace ? `${title} in ${ref.namespace}` : title,
      after ? balanceOf(diffOf({ ref, before, after })) : {},
    ];
  });
  return withoutIdle(changes);
}

async function planned(kube, ns, objects) {
  const { code, output } = await kube.pratique(["plan", "-f", "-"], listOf(objects));
  expect(code, output).toBe(0);
  const paragraphs = output.split("\n\n").map((text) => text.split("\n"));
  // Other tests' sources change while it reads.
  const isOwn = new RegExp(`^(create|update|delete) .*${ns}`);
  const changes = paragraphs.filter(([title]) => isOwn.test(title));
  return { output, changes: withoutIdle(changes.map(([title, ...lines]) => [title, balanceOf(lines)])) };
}

const runs = Array.from({ length: RUNS }, (_, run) => SEED + run);

test.concurrent.for(runs)(
  "plan prints what applying then does, seed %i",
  { timeout: 240_000 },
  async (seed, { kube, ns }) => {
    const namespaces = [ns, ...(await namespacesUnder(kube, ns, "a", "b"))];
    await kube.apply(recipeWith(ns, []));
    const files = filesIn(ns);
    // The first step has every object, since the others refer to them. Each later one has some.
    const later = fc.subarray(files, { minLength: 1 }).chain((some) => fc.tuple(...some));
    const [steps] = fc.sample(fc.tuple(fc.tuple(...files), ...Array(STEPS - 1).fill(later)), { seed, numRuns: 1 });
    const flags = seed % 2 === 0 ? [] : ["--server-side", "--force-conflicts"];
    let earlier = await snapshot(kube, namespaces);
    for (const objects of steps) {
      const { changes, output } = await planned(kube, ns, objects);
      await kube.apply(objects, ...flags);
      // A write that comes late shows in the next step, whose plan would not have it.
      // The garbage collector takes up to a minute to learn of a new CRD.
      earlier = await vi.waitFor(
        async () => {
          const now = await snapshot(kube, namespaces);
          expect(happened(earlier, now), output).toEqual(changes);
          return now;
        },
        { timeout: 90_000, interval: 500 },
      );
    }
    expect((await planned(kube, ns, steps.at(-1))).changes).toEqual({});
  },
);
