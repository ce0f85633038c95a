import { has, isReplica, REPLICA_OF, SOURCE_UID, textOf, withAsOn } from "../../api/annotation.ts";
import { contentOf } from "../../api/content.ts";
import { DATA_RESOURCES } from "../../api/data.ts";
import { HASH, STAMPED_AT } from "../../api/hash.ts";
import { sameJson } from "../../api/json.ts";
import { SECRETS } from "../../api/resources.ts";
import { covers } from "../../api/projection.ts";
import { isTerminating, withAnnotations, withLabel, type KubeObject, type ObjectMeta } from "../../api/object.ts";
import { isSource } from "../../api/source.ts";
import { either } from "../../api/text.ts";
import { found, MISSING } from "../../api/view.ts";
import { diff, isWrite } from "../../apply/diff.ts";
import { lineOf, type Problem } from "../../framework/finding.ts";
import type { Desired } from "../../framework/plan.ts";
import {
  ALLOW_DETACH_LABEL,
  DEFAULT_ON_DELETE,
  EDITED,
  ON_DELETE,
  ORPHANED_AT,
  REPLICATE,
  SHARE_WITH,
  SOURCE_HASH_LABEL,
} from "./annotations.ts";
import { bodyFor, metadataFor, type Original } from "./copy.ts";
import { holdOn, isAsWritten, isFrom, isIdenticalTo, shortHash, type ReplicaContext } from "./drift.ts";
import { describeReplica, isSwitchedOff } from "./guard.ts";
import type { Intent } from "./intent.ts";
import { comparedOf, KINDS } from "./kinds.ts";
import { claimedKey, parseSeal, isCopyOf, isSealed, originOf, resealed, type Place } from "./seal.ts";
import type { Form } from "./spec.ts";
import { changeTo, REPLICAS, type Verdict } from "./verdict.ts";
import { withoutWithheld } from "./withdrawal.ts";

/** One target. `original` is what it is to get, or why that cannot be made. */
export interface Syncing {
  place: Place;
  original: Original | { problem: Problem };
  stored: KubeObject | undefined;
}

/**
 * Whose the object at a target is. One that is `ours` may be sealed under another key or name. One that is `handed over`
 * is an orphan of the same source, as when a Replication takes the place of annotations.
 */
function standing(
  context: ReplicaContext,
  { spec }: Intent,
  place: Place,
  object: KubeObject,
): "ours" | "handed over" | "taken" | "unowned" {
  if (!isReplica(object)) return isSource(object) || has(SHARE_WITH, object) ? "taken" : "unowned";
  const { site = place.site, namespace = place.ref.namespace } = parseSeal(object);
  // Someone copied a replica here by hand.
  if (namespace !== place.ref.namespace) return "unowned";
  if (!isCopyOf(context, place, object)) {
    if (!has(ORPHANED_AT, object)) return "taken";
    const isSameSource = textOf(REPLICA_OF, object) === originOf(context.settings, spec.source, place.ref);
    return isSameSource && isSealed(context.key, object, place) && isAsWritten(context, object)
      ? "handed over"
      : "unowned";
  }
  const wasRenamed = claimedKey(context.key, object) && !context.sites.includes(site);
  return site === place.site || wasRenamed ? "ours" : "taken";
}

function replicaFor(context: ReplicaContext, intent: Intent, { place, stored }: Syncing, original: Original): Desired {
  const { ref } = place;
  const rules = KINDS[ref.resource];
  const metadataOver = (before: ObjectMeta): ObjectMeta => metadataFor(context, intent, { original, place, before });
  const hashed = (object: KubeObject): KubeObject => withAnnotations(object, { [HASH.key]: context.hash(object) });
  const hasContent = stored && isFrom(context, original, stored) && isAsWritten(context, stored);
  if (hasContent && !rules?.isBehind?.(stored, original.object)) {
    const marked = { ...stored, metadata: metadataOver(stored.metadata) };
    const labelled = withLabel(marked, SOURCE_HASH_LABEL, stored.metadata.labels?.[SOURCE_HASH_LABEL]);
    // A change to a key that is not copied is none of its business.
    const object = hashed(
      original.isShaped && has(STAMPED_AT, labelled) ? withAsOn(labelled, stored, [STAMPED_AT]) : labelled,
    );
    // These wait for the next write. A hub and its restored copy would otherwise take turns at them.
    const waiting = [SOURCE_UID, ...(textOf(EDITED, stored) === "possibly" ? [EDITED] : [])];
    return { ref, object, isCurrent: sameJson(withAsOn(object, stored, waiting).metadata, stored.metadata) };
  }
  function replica(before: ObjectMeta, over?: KubeObject): KubeObject {
    const metadata = metadataOver({ ...before, name: ref.name, namespace: ref.namespace });
    const object = { ...bodyFor(ref.resource, original, over), metadata, status: over?.status };
    if (rules?.undoesAnnotations) return withLabel(object, SOURCE_HASH_LABEL, shortHash(original.hash));
    // With defaults, the hash is written afterwards, since a wrong one left by a crash would look like an edit.
    if (!DATA_RESOURCES.includes(ref.resource)) return object;
    return original.isShaped ? withAnnotations(object, { [HASH.key]: original.hash }) : hashed(object);
  }
  if (!stored) return { ref, object: replica({}) };
  const object = replica(stored.metadata, stored);
  // It is made again with what others have added, but for their finalizers.
  const { name, namespace, labels, annotations, ownerReferences } = object.metadata;
  const finalizers = original.copied.finalizers.length > 0 ? original.copied.finalizers : undefined;
  const metadata = { name, namespace, labels, annotations, ownerReferences, finalizers };
  return { ref, object, initial: { ...bodyFor(ref.resource, original, undefined), metadata }, isCurrent: false };
}

function inTheWay(form: Form, { ownership, adopt }: Desired): Pick<Verdict, "why" | "fix"> {
  if (ownership?.is === "taken") {
    const fix = "Delete it, or leave this namespace out of one source's targets.";
    return { why: `${ownership.by} is in the way`, fix };
  }
  const ways = (adopt === "identical" ? ["always"] : ["identical", "always"]).map((word) =>
    form.setting("adopt", word),
  );
  return {
    why: `an object that Pratique did not write${adopt === "identical" ? ", with other content," : ""} is in the way`,
    fix: `Delete it, or set ${either(ways)} on the ${form.noun}.`,
  };
}

/**
 * What a wanted replica gets even while it gets no new content. It loses its clock and the keys that are withheld, and
 * follows its owner's policies. Under another key it may be a live hub's, which would put its own marks back.
 */
function withPoliciesApplied(
  context: ReplicaContext,
  intent: Intent,
  place: Place,
  replica: KubeObject,
  edited?: string,
): KubeObject {
  const mark = edited !== undefined && context.resource === SECRETS ? { [EDITED.key]: edited } : {};
  const stripped = withAnnotations(withoutWithheld(context, intent.shapeFor(true).withheld, replica), mark);
  if (!claimedKey(context.key, replica)) return stripped;
  const { onDelete = DEFAULT_ON_DELETE, allowsDetach } = intent.spec;
  const marked = withAnnotations(stripped, { [ORPHANED_AT.key]: undefined, [ON_DELETE.key]: onDelete });
  return withLabel(resealed(context.key, marked, place), ALLOW_DETACH_LABEL, allowsDetach ? undefined : "false");
}

/** What to do about one target, given what is there. */
export function syncVerdict(context: ReplicaContext, intent: Intent, syncing: Syncing): Verdict {
  const { place, original, stored } = syncing;
  const { spec } = intent;
  if (stored && isTerminating(stored)) {
    const fix = "If it stays, look at its finalizers.";
    return { place, outcome: "waiting", why: "the object there is being deleted", fix };
  }
  const whose = stored && standing(context, intent, place, stored);
  if (stored && whose !== "taken" && isSwitchedOff(stored) && spec.allowsDetach)
    return { place, outcome: "detached", why: "detached", fix: `Remove ${REPLICATE.key} from it to attach it again.` };
  const ours = whose === "ours" ? stored : undefined;
  const upkeep = (edited?: string): Verdict["change"] =>
    ours && changeTo(place, ours, withPoliciesApplied(context, intent, place, ours, edited));
  if ("problem" in original) {
    const fix = `Correct the ${spec.form.noun}, or what it reads.${ours ? " The replica keeps its last content." : ""}`;
    return { place, outcome: "failed", why: lineOf(original.problem), fix, change: upkeep() };
  }

  const desired = replicaFor(context, intent, syncing, original);
  let held: ReturnType<typeof holdOn>;
  if (stored && whose === "taken") {
    const by = isReplica(stored) ? `${describeReplica(stored)} that is not this ${spec.form.noun}'s` : "another source";
    desired.ownership = { is: whose, by };
  } else if (stored && whose === "unowned") {
    desired.ownership = { is: whose, isIdentical: isIdenticalTo(context.resource, original, stored) };
    desired.adopt = spec.adopt;
  } else if (stored) {
    held = holdOn(context, intent, { original, place, stored });
  }
  if (held === "in-sync") return { place, outcome: held };
  // A new default only adds to what was copied.
  const mayBeDefault =
    held?.edited !== undefined &&
    !DATA_RESOURCES.includes(context.resource) &&
    covers(
      stored && comparedOf(context.resource, stored),
      contentOf(context.resource, comparedOf(context.resource, original.object)),
    );
  desired.hold = held && { why: held.why, mayBeDefault };
  desired.live = stored ? found(stored) : MISSING;

  const change = diff(desired, desired.live, REPLICAS);
  if (change.action === "blocked") return { place, outcome: "blocked", ...inTheWay(spec.form, desired), tell: stored };
  if (held) {
    const { why, fix, edited } = held;
    return {
      place,
      outcome: "held",
      why,
      fix,
      tell: stored,
      change: upkeep(edited) ?? (mayBeDefault ? change : undefined),
    };
  }
  if (!isWrite(change)) return { place, outcome: "in-sync" };
  const fallback = ours && withPoliciesApplied(context, intent, place, ours);
  if (fallback !== ours) desired.fallback = fallback;
  return { place, outcome: "in-sync", change };
}
