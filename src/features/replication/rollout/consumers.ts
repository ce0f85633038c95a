import { valueAt } from "../../../api/json.ts";
import { isTerminating, type KubeObject, type Ref } from "../../../api/object.ts";
import { lackIn, needsOf, referencesOf, type Reference } from "../../../api/pod-references.ts";
import { shortName, WORKLOADS } from "../../../api/resources.ts";
import { isAvailable, strategyOf, unfinished } from "../../../api/rollout.ts";
import { workloadSpec } from "../../../api/types.ts";
import { usedContentOf, type Entry } from "../../../api/used-content.ts";
import { found, getNames, type Found, type Unknown, type View } from "../../../api/view.ts";

/** A workload that uses a replica, or is one. */
export interface Consumer {
  ref: Ref;
  object: KubeObject;
  /** What its new pods need of the replica. */
  needs: Reference[];
  /** What its pods were started with, if Pratique restarts it. */
  entry: Entry | undefined;
}

type Use = Pick<Consumer, "needs" | "entry">;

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
    uses.set(workload, known.set(title, use && { needs: needsOf(pod).filter(isOfIt), entry }));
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
      const use = isItself ? { needs: [], entry: undefined } : useOf(read.value, replica);
      if (use) consumers.push({ ref, object: read.value, ...use });
    }
  }
  return found(consumers);
}

/** It tells workloads apart, and tells nothing of them to a reader of the status. */
export const idOf = ({ object }: Consumer): string => (object.metadata.uid ?? "").slice(0, 8);

export const isBroken = ({ ref, object }: Consumer): boolean => !isAvailable(ref.resource, object);

/** Why a workload does not yet show that a revision is good, if it does not. */
export function holdupBy(consumer: Consumer, revision: string | undefined): string | undefined {
  const { ref, object, entry } = consumer;
  const isPaused = valueAt(object.spec, "paused") === true;
  if (entry && entry.revision !== revision)
    return isPaused ? "is paused, and so has not restarted" : "has yet to restart";
  // Its old pods are its owner's choice, and have nothing to do with the revision.
  const isLeftBehind = isPaused || (!entry && strategyOf(object) === "OnDelete");
  return isLeftBehind && !isBroken(consumer) ? undefined : unfinished(ref.resource, object);
}

/** What a workload's new pods would lack in the next content of a replica, and do not lack now. */
export function lossTo({ needs }: Consumer, stored: KubeObject | undefined, next: KubeObject): string | undefined {
  const met = needs.filter((need) => need.key !== undefined && lackIn(stored, [need]) === undefined);
  const lack = lackIn(next, met);
  return lack && `its new pods could not start, since the revision's ${lack}`;
}
