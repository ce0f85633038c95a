import fc from "fast-check";
import { manifest, namespace } from "../../../test/support/objects.js";
import { differs, inEach, settle, stateProblems } from "../compare.js";
import { oneIn, stepsOf } from "../ledger.js";
import { RECIPE } from "../stages.js";

const NS = "fleet";
const CLUSTERS = ["north", "south"];
const RACK = "example.com/rack";

const STEP = {
  name: fc.constantFrom(...CLUSTERS),
  paused: oneIn(3),
  count: fc.constantFrom(2, 2, 2, 3),
  rack: fc.constantFrom("a", "b", "c", undefined),
};

function clusterFor({ name, paused, count, rack }) {
  const spec = {
    recipe: RECIPE.metadata.name,
    version: "v1.34.3",
    network: "10.244.0.0/16",
    onDelete: "Destroy",
    paused,
    pools: [
      { name: "control", role: "control", count: 1 },
      { name: "work", role: "worker", count, labels: rack && { [RACK]: rack } },
    ],
  };
  return manifest("pratique.dev/v1alpha1", "KubeCluster", NS, name, {}, { spec });
}

/** KubeClusters are paused and resumed, while a pool's labels and size change. */
export function maintenance(ledger, { kube, stages }) {
  const latest = new Map();
  /** For a cluster that was paused at rest: what it was then, and how many stages it had run. */
  const frozen = new Map();
  const stagesOf = (name) => stages.filter(({ cluster }) => cluster.namespace === NS && cluster.name === name);

  async function put(it) {
    latest.set(it.name, it);
    await ledger.put(clusterFor(it));
  }

  /** The rack of each worker, had the stages done what the contract asks of them. */
  function racksOf(name) {
    const racks = new Map();
    for (const { stage, nodes, target } of stagesOf(name)) {
      if (stage === "drain") for (const node of nodes) racks.delete(node);
      for (const node of target?.nodes.filter(({ role, leaving }) => role === "worker" && !leaving) ?? []) {
        if (stage === "kubernetes" || (stage === "label-nodes" && nodes.includes(node.name)))
          racks.set(node.name, node.labels?.[RACK]);
      }
    }
    return [...racks.values()];
  }

  async function problemsOf(name) {
    const [it, before] = [latest.get(name), frozen.get(name)];
    const { count, rack } = before ?? it;
    const racks = differs(`the racks of ${name}`, racksOf(name), Array(count).fill(rack));
    const ran = before ? differs(`the stages of ${name}, now paused`, stagesOf(name).length, before.stages) : [];
    // One that was paused under troubles has stopped wherever it was, which may be at the end of its plan.
    const paused = await stateProblems(kube, clusterFor(it), "paused");
    if (before) return [...paused, ...racks, ...ran];
    return it.paused && paused.length === 0 ? [] : [...(await stateProblems(kube, clusterFor(it), "ready")), ...racks];
  }

  const problems = () => inEach(CLUSTERS, problemsOf);

  return {
    async setUp() {
      await ledger.put(namespace(NS));
      for (const name of CLUSTERS) await put({ name, paused: false, count: 2 });
    },

    async write(run) {
      for await (const it of stepsOf(STEP, run, 3000)) await put(it);
    },

    problems,

    /** Resumes both. Then gives each new labels, and pauses the first in the same write. */
    async conclude() {
      for (const it of latest.values()) await put({ ...it, paused: false });
      const unresumed = await settle(problems);
      if (unresumed.length > 0) return unresumed;
      const [name] = CLUSTERS;
      frozen.set(name, { ...latest.get(name), stages: stagesOf(name).length });
      for (const it of latest.values()) await put({ ...it, rack: "last", paused: it.name === name });
      return settle(problems);
    },
  };
}
