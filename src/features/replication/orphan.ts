import { has, isReplica, REPLICA_OF, SOURCE_UID, textOf } from "../../api/annotation.ts";
import {
  isLocal,
  isTerminating,
  withAnnotations,
  withLabel,
  type KubeObject,
  type Labels,
  type PartialObjectMetadata,
} from "../../api/object.ts";
import { timeOf } from "../../api/time.ts";
import type { View } from "../../api/view.ts";
import { ALLOW_DETACH_LABEL, delayOf, ON_DELETE, onDeleteOf, ORPHANED_AT } from "./annotations.ts";
import { isAsWritten, type ReplicaContext } from "./drift.ts";
import { isSwitchedOff } from "./guard.ts";
import type { Standing } from "./intent.ts";
import { claimedKey, parseSeal, isSealed, originOf, resealed, type Place } from "./seal.ts";
import { changeTo, type Verdict } from "./verdict.ts";
import { withoutWithheld } from "./withdrawal.ts";

/** A place with the labels of its namespace, where those have been read. */
export type Labelled = Place & { labels?: Labels };

export interface Orphaning {
  /** The object that has the owner's name, if there is one. It may have opted out, or be another altogether. */
  owner: KubeObject | undefined;
  standing: Standing;
  /** Whether the grant takes in this place, if that can be told. */
  isGranted(place: Labelled): boolean | undefined;
  /** Asks the API server itself whether all is still as the plan saw it, or the place is not granted. */
  isConfirmed(place: Labelled, view: View): Promise<boolean>;
}

/** The read that failed may have been another target's, and a source may change back before it is planned again. */
export const CONFIRM_AGAIN_MS = 5000;

/** Whether this very object asked for the replica. If that does not say, an object that came after its orphaning is another. */
function isOwnerOf({ metadata: { uid, creationTimestamp } }: KubeObject, replica: PartialObjectMetadata): boolean {
  if (has(SOURCE_UID, replica)) return textOf(SOURCE_UID, replica) === uid;
  return (timeOf(creationTimestamp) ?? Infinity) < (timeOf(textOf(ORPHANED_AT, replica)) ?? Infinity);
}

/** Whether an owner at a standstill holds this replica too. Not if an earlier object left it, or it is not granted. */
export function standsStill(orphaning: Orphaning, place: Labelled, replica: PartialObjectMetadata): boolean {
  const { owner, standing } = orphaning;
  if (standing.keepsOwnCopy && owner && isLocal(place.ref) && place.ref.namespace === owner.metadata.namespace)
    return isOwnerOf(owner, replica);
  const isLeftOver = has(ORPHANED_AT, replica) && !(owner && isOwnerOf(owner, replica));
  return !isLeftOver && orphaning.isGranted(place) !== false;
}

/**
 * The `on-delete` that holds for a replica, or nothing if it must be left as it is. Its owner has a say, since one edit
 * may both narrow the targets and keep the rest, but only within the grant.
 */
function policyFor(orphaning: Orphaning, place: Labelled, replica: KubeObject): string | undefined {
  const { owner, standing } = orphaning;
  const own = onDeleteOf(replica);
  const { onDelete: asked = own, sharedFor = own } = standing;
  // Likewise, one edit may both end sharing and say how soon.
  if (!has(ORPHANED_AT, replica) && delayOf(sharedFor) < Math.min(delayOf(own), delayOf(asked))) return sharedFor;
  if (!owner || asked === own) return own;
  const isGranted = orphaning.isGranted(place);
  if (!isGranted && standing.spec?.isRequest && delayOf(asked) < delayOf(own)) return asked;
  if (!isGranted) return isGranted === false ? own : undefined;
  // A source that was restored from a backup has a new UID, and a replica that it holds has not learnt that.
  const isSparing = !has(ORPHANED_AT, replica) && delayOf(asked) > delayOf(own);
  return isOwnerOf(owner, replica) || isSparing ? asked : own;
}

/** When a replica is due to be deleted, by its own marks. An edit or a paused owner can still save it. */
export function deadlineOf(replica: PartialObjectMetadata): number | undefined {
  const since = timeOf(textOf(ORPHANED_AT, replica));
  if (since === undefined || !isReplica(replica) || isSwitchedOff(replica)) return undefined;
  const dueAt = since + delayOf(onDeleteOf(replica));
  return dueAt === Infinity ? undefined : dueAt;
}

/** Its seal cannot be checked, so it cannot be told from a forgery. It is never deleted, and never passed over in silence. */
function underAnotherKey({ owner }: Orphaning, place: Place, replica: KubeObject, which: string): Verdict | undefined {
  const { site, namespace } = parseSeal(replica);
  if (site !== place.site || namespace !== place.ref.namespace) return undefined;
  const isKept = delayOf(onDeleteOf(replica)) === Infinity;
  return {
    place,
    outcome: owner && !isKept ? "failed" : "orphaned",
    why: `no longer replicated, but not deleted, since it was sealed with ${which} key`,
    fix: "Delete it yourself, unless another hub looks after it.",
    tell: replica,
  };
}

/** The orphan without the keys that its source has withdrawn, if that source still has a say over it. */
function withoutWithdrawn(context: ReplicaContext & Orphaning, place: Labelled, replica: KubeObject): KubeObject {
  const { intent } = context.standing;
  if (!intent || !isOwnerOf(intent.owner, replica) || !context.isGranted(place)) return replica;
  if (textOf(REPLICA_OF, replica) !== originOf(context.settings, intent.spec.source, place.ref)) return replica;
  return withoutWithheld(context, intent.shapeFor(true).withheld, replica);
}

/** What to do about one of this owner's replicas that is no target. Nothing, unless this installation provably wrote it. */
export async function orphanVerdict(
  context: ReplicaContext & Orphaning,
  { view, now: date }: { view: View; now: Date },
  place: Labelled,
  replica: KubeObject,
): Promise<Verdict | undefined> {
  if (isSwitchedOff(replica) || isTerminating(replica)) return undefined;
  const claimed = claimedKey(context.key, replica);
  if (!claimed || claimed.isRevoked) return underAnotherKey(context, place, replica, claimed ? "a revoked" : "another");
  const policy = isSealed(context.key, replica, place) ? policyFor(context, place, replica) : undefined;
  if (policy === undefined) return undefined;
  await context.nextSlice();
  const now = date.getTime();
  const since = timeOf(textOf(ORPHANED_AT, replica)) ?? now;
  const dueAt = since + delayOf(policy);
  // It is no longer a baseline, so its namespace's users may delete it.
  const unlocked = withLabel(resealed(context.key, replica, place), ALLOW_DETACH_LABEL, undefined);
  const marked = withAnnotations(unlocked, {
    [ON_DELETE.key]: policy,
    [ORPHANED_AT.key]: new Date(since).toISOString(),
  });
  // One at a time, since a change of content can be refused, and must not keep the clock from starting.
  const change = changeTo(place, replica, marked === replica ? withoutWithdrawn(context, place, replica) : marked);
  const verdict = { place, outcome: "orphaned" as const, tell: replica, change };

  const kept = { ...verdict, fix: "Delete it when it is no longer needed." };
  if (dueAt === Infinity) return { ...kept, why: "no longer replicated, and kept" };
  if (!isAsWritten(context, replica))
    return { ...kept, why: "no longer replicated, but kept because it may have been edited" };
  const deletesAt = new Date(dueAt).toISOString();
  if (dueAt > now) {
    const why = `no longer replicated, and due to be deleted at ${deletesAt}`;
    const fix = "To keep it, restore the source or its targeting, or detach it.";
    return { ...verdict, why, fix, wakeAt: dueAt, deletesAt };
  }
  const deleting = { ...verdict, why: "no longer replicated, and being deleted" };
  if (await context.isConfirmed(place, view)) return { ...deleting, change: changeTo(place, replica, undefined) };
  return { ...deleting, change: undefined, wakeAt: now + CONFIRM_AGAIN_MS };
}
