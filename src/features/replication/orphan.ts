import { has, isMalformed, isReplica, textOf } from "../../api/annotation.ts";
import { carriedHash } from "../../api/hash.ts";
import { isTerminating, withAnnotations, type PartialObjectMetadata, type KubeObject } from "../../api/object.ts";
import { timeOf } from "../../api/time.ts";
import type { View } from "../../api/view.ts";
import { DEFAULT_ON_DELETE, ON_DELETE, ORPHANED_AT, SOURCE_UID } from "./annotations.ts";
import { isSwitchedOff } from "./guard.ts";
import { isSealed, type Place } from "./seal.ts";
import { isCopyOf, type SourceContext } from "./sync.ts";
import { changeTo, type Verdict } from "./verdict.ts";

export interface Orphaning {
  /** The object that has the source's name, if there is one. It may have opted out, or be another altogether. */
  namesake: KubeObject | undefined;
  /** Whether the source's namespace grants this place, if that can be told. */
  isGranted(place: Place): boolean | undefined;
  /** Asks the API server itself whether the source is still as the plan saw it, or the place is not granted. */
  isConfirmed(place: Place, view: View): Promise<boolean>;
}

/** The read that failed may have been another target's, and a source may change back before it is planned again. */
export const CONFIRM_AGAIN_MS = 5000;

const delayOf = (policy: string): number => ON_DELETE.parse(policy).value ?? Infinity;

/** Whether the replica was copied from this very object. If it does not say, an object that came after its orphaning is another. */
function isSourceOf({ metadata: { uid, creationTimestamp } }: KubeObject, replica: PartialObjectMetadata): boolean {
  if (has(SOURCE_UID, replica)) return textOf(SOURCE_UID, replica) === uid;
  return (timeOf(creationTimestamp) ?? Infinity) < (timeOf(textOf(ORPHANED_AT, replica)) ?? Infinity);
}

/** Whether a source at a standstill holds this replica too. Not if an earlier object left it, or it is not granted. */
export function standsStill(orphaning: Orphaning, place: Place, replica: PartialObjectMetadata): boolean {
  const { namesake } = orphaning;
  const isLeftOver = has(ORPHANED_AT, replica) && !(namesake && isSourceOf(namesake, replica));
  return !isLeftOver && orphaning.isGranted(place) !== false;
}

/**
 * The `on-delete` that holds for a replica, or nothing if it must be left as it is. Its source has a say, since one edit
 * may both narrow the targets and keep the rest, but only within the grant.
 */
function policyFor(orphaning: Orphaning, place: Place, replica: KubeObject): string | undefined {
  const { namesake } = orphaning;
  const own = textOf(ON_DELETE, replica) ?? DEFAULT_ON_DELETE;
  const asked = textOf(ON_DELETE, namesake) ?? own;
  if (!namesake || asked === own || isReplica(namesake) || isMalformed(ON_DELETE, namesake)) return own;
  const isGranted = orphaning.isGranted(place);
  if (!isGranted) return isGranted === false ? own : undefined;
  // A source that was restored from a backup has a new UID, and a replica that it holds has not learnt that.
  const isSparing = !has(ORPHANED_AT, replica) && delayOf(asked) > delayOf(own);
  return isSourceOf(namesake, replica) || isSparing ? asked : own;
}

/** What to do about a replica whose source or targeting is gone. Nothing, unless this installation provably wrote it. */
export async function orphanVerdict(
  context: SourceContext & Orphaning,
  { view, now: date }: { view: View; now: Date },
  place: Place,
  replica: KubeObject,
): Promise<Verdict | undefined> {
  const { key } = context;
  const isOurs = isSealed(key, replica, place) && isCopyOf(context, place, replica);
  if (!isOurs || isSwitchedOff(replica) || isTerminating(replica)) return undefined;

  const policy = policyFor(context, place, replica);
  if (policy === undefined) return undefined;
  await context.nextSlice();
  const now = date.getTime();
  const since = timeOf(textOf(ORPHANED_AT, replica)) ?? now;
  const dueAt = since + delayOf(policy);
  const marked = withAnnotations(replica, {
    [ON_DELETE.key]: policy,
    [ORPHANED_AT.key]: new Date(since).toISOString(),
  });
  const verdict = { place, outcome: "orphaned" as const, tell: replica, change: changeTo(place, replica, marked) };

  const kept = { ...verdict, fix: "Delete it when it is no longer needed." };
  if (dueAt === Infinity) return { ...kept, why: "no longer replicated, and kept" };
  if (carriedHash(place.ref.resource, replica, key) !== context.hash(replica))
    return { ...kept, why: "no longer replicated, but kept because it may have been edited" };
  if (dueAt > now) {
    const why = `no longer replicated, and due to be deleted at ${new Date(dueAt).toISOString()}`;
    return { ...verdict, why, fix: "To keep it, restore the source or its targeting, or detach it.", wakeAt: dueAt };
  }
  const deleting = { ...verdict, why: "no longer replicated, and being deleted" };
  if (await context.isConfirmed(place, view)) return { ...deleting, change: changeTo(place, replica, undefined) };
  return { ...deleting, change: undefined, wakeAt: now + CONFIRM_AGAIN_MS };
}
