import { expect } from "vitest";
import { eventually } from "../../support/clusters.js";
import { listOf, marksOf, ok } from "../../support/kube.js";
import { SYSTEM } from "./installation.js";
import { TARGETS } from "./replicas.js";
import { changesBetween, nameOf, storedIn } from "./stored.js";

/** The series of one metric, as `{ labels, value }`. */
export const seriesOf = (text, name) =>
  [...text.matchAll(new RegExp(`^${name}(?:\\{(.*)\\})? (\\S+)$`, "gm"))].map(([, labels = "", value]) => ({
    labels: Object.fromEntries([...labels.matchAll(/(\w+)="(.*?)"/g)].map(([, key, text]) => [key, text])),
    value: Number(value),
  }));

function isRolledOut({ kind, metadata, spec, status }) {
  if (kind === "Pod")
    return !metadata.deletionTimestamp && (spec.restartPolicy !== "Always" || status.phase === "Running");
  if (!["Deployment", "ReplicaSet", "StatefulSet", "DaemonSet"].includes(kind)) return true;
  const ready = status.readyReplicas ?? status.numberReady ?? 0;
  const isWhole = ready === (spec.replicas ?? 1) && (status.updatedReplicas ?? ready) === ready;
  return status.observedGeneration === metadata.generation && isWhole && (status.replicas ?? ready) === ready;
}

/** Gives what is stored, once every rollout is over and two readings in a row agree. */
export async function atRest(clusters) {
  let last;
  return eventually(async () => {
    const earlier = last;
    last = await storedIn(clusters);
    expect(last.hub.filter((one) => !isRolledOut(one)).map(nameOf), "still rolling out").toEqual([]);
    expect(earlier && changesBetween(earlier, last)).toEqual([]);
    return last;
  });
}

const STALE = "written before the upgrade";
const hasOwnStatus = ({ kind }) => kind === "App" || kind === "KubeCluster";
const isWorkload = ({ kind }) => ["Deployment", "StatefulSet", "DaemonSet"].includes(kind);
/** A ReplicaSet only has a copy of its Deployment's. */
const hasStatusAnnotations = (object) => object.kind !== "ReplicaSet" && "state" in marksOf(object);
const messageOf = (object) => (hasOwnStatus(object) ? object.status.message : marksOf(object).message);

/**
 * Gives each object a wrong message while no server runs. A pass writes the status last, so a message that is right
 * again shows that the next server has done all that it means to do about that object.
 */
export async function spoilMessages({ hub }, stored) {
  for (const object of stored.hub.filter(hasOwnStatus))
    await hub.merge(object, { status: { message: STALE } }, { subresource: "status", manager: "pratique" });
  const asPratique = [`--as=system:serviceaccount:${SYSTEM}:pratique`, "--field-manager=pratique"];
  const patch = JSON.stringify({ metadata: { annotations: { "pratique.dev/message": STALE } } });
  const spoil = (objects, ...flags) =>
    ok(hub.kubectl(["patch", "-f", "-", "--type=merge", "-p", patch, ...asPratique, ...flags], listOf(objects)));
  const annotated = stored.hub.filter(hasStatusAnnotations);
  await spoil(annotated.filter((object) => !isWorkload(object)));
  // Any other write to a Deployment's annotations raises its generation.
  await spoil(annotated.filter(isWorkload), "--subresource=status");
}

/** Waits until the leader has counted every target, orphans included, and has nothing left to do. */
export async function untilIdle(server) {
  let passes;
  await eventually(async () => {
    const text = await server.metrics();
    const earlier = passes;
    passes = seriesOf(text, "pratique_controller_reconcile_duration_seconds_count").filter(
      ({ labels }) => labels.kind !== "registrations",
    );
    const targets = {};
    for (const { labels, value } of seriesOf(text, "pratique_replication_targets"))
      if (value > 0) (targets[labels.cluster] ??= {})[labels.outcome] = value;
    expect(targets).toEqual(TARGETS);
    expect(seriesOf(text, "pratique_controller_queue_depth")).toEqual([{ labels: {}, value: 0 }]);
    expect(passes).toEqual(earlier);
  });
}

/** Waits until the server has put right every message that `spoilMessages` changed. */
export async function untilReconciled({ hub }, stored) {
  for (const object of stored.hub.filter((one) => hasOwnStatus(one) || hasStatusAnnotations(one))) {
    await eventually(async () => {
      const now = await hub.get(object);
      expect(now && messageOf(now), nameOf(object)).not.toBe(STALE);
    });
  }
}
