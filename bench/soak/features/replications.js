import fc from "fast-check";
import { configMap, namespace, secret } from "../../../test/support/objects.js";
import { replication } from "../../../test/support/replications.js";
import { inEach, stateProblems } from "../compare.js";
import { insist, oneIn, stepsOf } from "../ledger.js";
import { NAMES } from "../users.js";

const LIBRARY = "library";
const READERS = ["reader-a", "reader-b"];

/** Values of `spec.keys`, each with what it makes of a source's texts. */
const SHAPES = [
  { keys: undefined, pick: (texts) => texts },
  { keys: ["user", "password"], pick: ({ user, password }) => ({ user, password }) },
  { keys: ["user", "ca.pem=cert"], pick: ({ user, cert }) => ({ user, "ca.pem": cert }) },
];

const STEP = {
  what: fc.constantFrom("source", "source", "replication", "replication", "replica"),
  name: fc.constantFrom(...NAMES),
  deletes: oneIn(6),
  from: fc.constantFrom(...NAMES),
  kind: fc.constantFrom("Secret", "ConfigMap"),
  renames: oneIn(3),
  shape: fc.constantFrom(...SHAPES),
  overrides: fc.boolean(),
  namespaces: fc.subarray(READERS, { minLength: 1 }),
  clusters: fc.subarray(["local", "edge-1"], { minLength: 1 }),
};

function overridesFor(kind) {
  const add = (key, value) => [{ op: "add", path: `/${kind === "Secret" ? "stringData" : "data"}/${key}`, value }];
  return [
    { patch: add("place", "in @{namespace.name}") },
    { clusters: ["edge-*"], namespaces: [READERS[0]], patch: add("user", "of @{cluster.name}") },
  ];
}

const overridden = (cluster, ns) => ({
  place: `in ${ns}`,
  ...(cluster === "edge-1" && ns === READERS[0] && { user: "of edge-1" }),
});

/** Replications change their source, shape and targets, while they, their sources and their replicas are deleted. */
export function replications(ledger, { kube, edge }) {
  const sourceOf = ({ spec }) => ledger.get(secret(LIBRARY, spec.source.name));
  const putSource = (name, n) =>
    ledger.put(secret(LIBRARY, name, {}, { user: name, password: `password ${n}`, cert: `cert ${n}` }));

  function replicasOf(owner) {
    const [{ as, to, keys, overrides }, source] = [owner.spec, sourceOf(owner)];
    if (!source) return [];
    const texts = Object.fromEntries(Object.entries(source.data).map(([key, value]) => [key, atob(value)]));
    const picked = SHAPES.find((shape) => shape.keys === keys).pick(texts);
    const make = as.kind === "Secret" ? secret : configMap;
    return to.clusters.flatMap((cluster) =>
      to.namespaces.map((ns) => ({
        cluster,
        ...make(ns, as.name, {}, { ...picked, ...(overrides && overridden(cluster, ns)) }),
      })),
    );
  }

  return {
    async setUp() {
      await ledger.put(namespace(LIBRARY, { "allow-replicate-to": "reader-*", "allow-replicate-to-clusters": "*" }));
      for (const one of [kube, edge]) for (const name of READERS) await one.create(namespace(name));
      for (const name of NAMES) await putSource(name, 0);
    },

    async write(run) {
      for await (const { what, name, deletes, kind, namespaces, clusters, ...it } of stepsOf(STEP, run, 400)) {
        const owner = replication(LIBRARY, name, secret(LIBRARY, it.from), {
          to: { namespaces, clusters },
          as: { kind, name: it.renames ? `${name}-renamed` : name },
          keys: it.shape.keys,
          overrides: it.overrides ? overridesFor(kind) : undefined,
          onDelete: "2s",
        });
        if (what === "replica") {
          const replica = (kind === "Secret" ? secret : configMap)(namespaces[0], name);
          await insist(() => (clusters[0] === "local" ? kube : edge).delete(replica));
        } else if (deletes) await ledger.remove(what === "source" ? secret(LIBRARY, name) : owner);
        else if (what === "source") await putSource(name, it.serial);
        // A Secret becomes a ConfigMap only by keys that are named.
        else await ledger.put(owner, { mustBeRefused: kind === "ConfigMap" && !it.shape.keys });
      }
    },

    replicas: () => ledger.all("Replication").flatMap(replicasOf),

    problems: () =>
      inEach(ledger.all("Replication"), (owner) => stateProblems(kube, owner, sourceOf(owner) ? "ready" : "pending")),
  };
}
