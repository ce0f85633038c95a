import { REVISION, textOf } from "../../../api/annotation.ts";
import { STATE } from "../../../api/health.ts";
import { sameJson } from "../../../api/json.ts";
import { isTerminating, type KubeObject, type Ref } from "../../../api/object.ts";
import { lackIn, needsOf, referencesOf, type Reference } from "../../../api/pod-references.ts";
import { shortName, WORKLOADS } from "../../../api/resources.ts";
import { isAvailable, isPaused, podsOf, strategyOf, unfinished } from "../../../api/rollout.ts";
import { workloadSpec } from "../../../api/types.ts";
import { assumed, contentUsedBy, dataOf, pickedFrom, UNDONE, usedContentOf } from "../../../api/used-content.ts";
import type { Entry, Used } from "../../../api/used-content.ts";
import { found, getNames, type Found, type Unknown, type View } from "../../../api/view.ts";

/** A workload that uses a replica, or is one. */
export interface Consumer {
  ref: Ref;
  object: KubeObject;
  /** What its new pods need of the replica. */
  needs: Reference[];
  /** What its pods were started with, if Pratique restarts it. */
  entry: Entry | undefined;
  /** The keys that its containers see. */
  used?: Used;
  /** It is the replica. */
  isItself?: boolean;
}

type Use = Pick<Consumer, "needs" | "entry" | "used" | "isItself">;

/** All of a namespace's workloads are looked over again whenever one of them changes. */
const uses = new WeakMap<KubeObject, Map<string, Use | undefined>>();

function useOf(workload: KubeObject, replica: Ref): Use | undefined {
  const title = shortName(replica);
  const known = uses.get(workload) ?? new Map<string, Use | undefined>();
  if (!known.has(title)) {
    const pod = workloadSpec(workload).template?.spec ?? {};
    const isOfIt = ({ resource, name }: Reference): boolean => resource === replica.resource && name === replica.name;
    const entry = usedContentOf(workload).get(title);
    const use = entry ?? referencesOf(pod).find(isOfIt);
    const used = entry && contentUsedBy(pod).get(title);
    uses.set(workload, known.set(title, use && { needs: needsOf(pod).filter(isOfIt), entry, used }));
  }
  return known.get(title);
}

/** The workloads that use a replica, whether or not they have opted in to anything. */
export async function consumersOf(
  view: View,
  replica: Ref,
  nextSlice: () => Promise<void>,
): Promise<Found<Consumer[]> | Unknown> {
  const { cluster, namespace = "" } = replica;
  const consumers: Consumer[] = [];
  for (const resource of WORKLOADS) {
    const names = await getNames(view, { cluster, resource, namespace });
    if (names.is === "unknown") return names;
    const refs = names.value.sort().map((name) => ({ cluster, resource, namespace, name }));
    const reads = await Promise.all(refs.map(async (ref) => ({ ref, read: await view.get(ref) })));
    for (const { ref, read } of reads) {
      if (read.is === "unknown") return read;
      if (read.is === "missing" || isTerminating(read.value)) continue;
      await nextSlice();
      const isItself = resource === replica.resource && ref.name === replica.name;
      const use = isItself ? { needs: [], entry: undefined, isItself } : useOf(read.value, replica);
      if (use) consumers.push({ ref, object: read.value, ...use });
    }
  }
  return found(consumers);
}

/** Whether Pratique's restart would replace its pods. Under `OnDelete` that is for its owner to do. */
const restarts = ({ object, entry }: Consumer): boolean => entry !== undefined && strategyOf(object) !== "OnDelete";

export const isUp = ({ ref, object }: Consumer): boolean => isAvailable(ref.resource, object);

/** Whether it would hold up a stage whatever the content. One in `error` lacks something, and is not restarted. */
export const isStuck = (consumer: Consumer): boolean =>
  !isUp(consumer) || (restarts(consumer) && (isPaused(consumer.object) || textOf(STATE, consumer.object) === "error"));

/** A replica under the last good revision and under the present one, where those can be made. */
export interface Step {
  ref: Ref;
  lastGood: KubeObject | undefined;
  present: KubeObject | undefined;
}

/** Whether it has pods that the present revision replaces, and so would show a fault. */
export function tries(consumer: Consumer, step: Step): boolean {
  const { ref, object, used = step.ref, isItself } = consumer;
  if (!step.present || podsOf(ref.resource, object).wanted === 0) return false;
  if (!restarts(consumer)) return isItself === true;
  const [before, after] = [step.lastGood, step.present].map((one) => pickedFrom(dataOf(used.resource, one), used));
  return !sameJson(before, after);
}

/** Why a workload does not yet show that a revision is good, if it does not. */
export function holdupBy(consumer: Consumer, step: Step, revision: string | undefined): string | undefined {
  const { ref, object, entry, isItself } = consumer;
  if (isItself && textOf(REVISION, object) !== revision) return "has yet to be written";
  if (restarts(consumer) && ![revision, assumed(revision)].includes(entry?.revision)) {
    if (entry?.revision !== UNDONE)
      return isPaused(object) ? "is paused, and so has not restarted" : "has yet to restart";
    if (tries(consumer, step)) return "was rolled back, so its pods may have earlier content";
  }
  // Its old pods are its owner's choice, and have nothing to do with the revision.
  const isLeftBehind = isPaused(object) || strategyOf(object) === "OnDelete";
  return isLeftBehind && isUp(consumer) ? undefined : unfinished(ref.resource, object);
}

/** What a workload's new pods would lack in the next content of a replica, and do not lack now. */
export function lossTo({ needs }: Consumer, stored: KubeObject | undefined, next: KubeObject): string | undefined {
  const met = needs.filter((need) => need.key !== undefined && lackIn(stored, [need]) === undefined);
  const lack = lackIn(next, met);
  return lack && `its new pods could not start, since the revision's ${lack}`;
}
