import { ADOPT, has, isReplica, REPLICA_OF, textOf, valueOf, withAsOn } from "../../api/annotation.ts";
import { contentOf, type Content } from "../../api/content.ts";
import { carriedHash, hashOf, stampedAt } from "../../api/hash.ts";
import type { InstallationKey } from "../../api/installation-key.ts";
import { sameJson } from "../../api/json.ts";
import { CONFIG_MAPS, SECRETS } from "../../api/resources.ts";
import { covers } from "../../api/projection.ts";
import { isLocal, isTerminating } from "../../api/object.ts";
import type { PartialObjectMetadata, ObjectMeta, Ref, KubeObject } from "../../api/object.ts";
import { isSource } from "../../api/source.ts";
import { quote } from "../../api/text.ts";
import { found, MISSING } from "../../api/view.ts";
import { diff, isWrite } from "../../apply/diff.ts";
import type { Desired } from "../../framework/plan.ts";
import type { Settings } from "../../api/settings.ts";
import { ON_DRIFT, ORPHANED_AT, REPLICATE, SOURCE_HASH, SOURCE_UID } from "./annotations.ts";
import { bodyFor, metadataFor, type Original } from "./copy.ts";
import { isSwitchedOff } from "./guard.ts";
import { claimsOf, isSealed, originOf, sealFor, type Place } from "./seal.ts";
import { REPLICAS, type Verdict } from "./verdict.ts";

/** What is the same for every target of one source. */
export interface SourceContext {
  settings: Settings;
  key: InstallationKey;
  ref: Ref;
  /** The names of the clusters that this installation writes to. */
  sites: string[];
  hash: (object: KubeObject) => string;
  /** To await before the work for each target. */
  nextSlice: () => Promise<void>;
}

const getsDefaults = ({ resource }: Ref): boolean => resource !== CONFIG_MAPS && resource !== SECRETS;

/** `hashOf`, which remembers its last answers: a thousand replicas hold only one or two contents between them. */
export function rememberingHash(resource: string, key: InstallationKey): SourceContext["hash"] {
  const recent: { content: Content; hash: string }[] = [];
  return (object) => {
    const content = contentOf(resource, object);
    const known = recent.find((one) => sameJson(one.content, content));
    if (known) return known.hash;
    const hash = hashOf(resource, object, key);
    if (recent.unshift({ content, hash }) > 4) recent.pop();
    return hash;
  };
}

/** Whether the object is a replica of this source, by its own account. */
export function isCopyOf({ settings, key, ref }: SourceContext, place: Place, object: PartialObjectMetadata): boolean {
  const origin = textOf(REPLICA_OF, object);
  // What this hub pushed under an earlier --cluster-name is still its own.
  const isRenamed = (): boolean =>
    !isLocal(place.ref) && !!origin?.endsWith(`/${ref.namespace ?? ""}/${ref.name}`) && isSealed(key, object, place);
  return origin === originOf(settings, ref, place.ref) || isRenamed();
}

/** Whose the object at a target is. An `inherited` replica is this source's, but sealed under another key or name. */
function standing(
  context: SourceContext,
  place: Place,
  object: KubeObject,
): "ours" | "inherited" | "taken" | "unowned" {
  if (!isReplica(object)) return isSource(object) ? "taken" : "unowned";
  const { keyId, site = place.site, namespace = place.ref.namespace } = claimsOf(object);
  // Someone copied a replica here by hand, or its source has let it go.
  if (namespace !== place.ref.namespace) return "unowned";
  if (!isCopyOf(context, place, object)) return has(ORPHANED_AT, object) ? "unowned" : "taken";
  if (isSealed(context.key, object, place)) return "ours";
  const wasRenamed = keyId === context.key.id && !context.sites.includes(site);
  return site === place.site || wasRenamed ? "inherited" : "taken";
}

const EDITED = {
  why: "edited by hand",
  fix: `Delete it to get a fresh copy, keep it with ${REPLICATE.key}=false, or set ${ON_DRIFT.key}=overwrite on the source.`,
};
const NEWER = {
  why: "newer than its source, which may come from an old backup",
  fix: "If the source is right, change its content once more, or delete the replica.",
};

/** Why a replica of this source is not to be written, if it is not. */
function holdOn(
  context: SourceContext,
  { source, hash }: Original,
  stored: KubeObject,
  isOthers: boolean,
): typeof EDITED | "in-sync" | undefined {
  const isIdentical = (): boolean => context.hash(stored) === context.hash(source);
  const carried = carriedHash(context.ref.resource, stored, context.key);
  const isEdited = carried !== undefined && carried !== context.hash(stored) && !isIdentical();
  if (isEdited && valueOf(ON_DRIFT, source) !== "overwrite") return EDITED;
  const age = (stampedAt(source) ?? Infinity) - (stampedAt(stored) ?? 0);
  const isCurrent = textOf(SOURCE_HASH, stored) === hash || isIdentical();
  if (age < 0 && !isCurrent) return NEWER;
  // Of two live installations with the same source, only the restored one takes over, so that they do not take turns.
  const isRestored = (source.metadata.creationTimestamp ?? "") > (stored.metadata.creationTimestamp ?? "");
  return isOthers && isCurrent && age <= 0 && !isRestored && !isEdited ? "in-sync" : undefined;
}

function replicaFor(context: SourceContext, original: Original, place: Place, stored: KubeObject | undefined): Desired {
  const { ref } = place;
  const { source } = original;
  const origin = originOf(context.settings, context.ref, ref);
  const marks = { origin, seal: sealFor(context.key, origin, place) };
  const carried = stored && carriedHash(ref.resource, stored, context.key);
  if (stored && textOf(SOURCE_HASH, stored) === original.hash && carried === context.hash(stored)) {
    const metadata = metadataFor(original, stored.metadata, { ...marks, hash: carried });
    // The source's UID waits for the next write. A hub and its restored copy would otherwise take turns at it.
    const compared = withAsOn<PartialObjectMetadata>({ metadata }, stored, [SOURCE_UID]).metadata;
    return { ref, object: { ...stored, metadata }, isCurrent: sameJson(compared, stored.metadata) };
  }
  // With defaults, the hash is written afterwards, since a wrong one left by a crash would look like an edit.
  const hash = getsDefaults(ref) ? undefined : context.hash(source);
  const replica = (before: ObjectMeta, over?: KubeObject): KubeObject => ({
    apiVersion: source.apiVersion,
    kind: source.kind,
    metadata: metadataFor(original, { ...before, name: ref.name, namespace: ref.namespace }, { ...marks, hash }),
    ...bodyFor(ref.resource, original, over),
    status: over?.status,
  });
  if (!stored) return { ref, object: replica({}) };
  const { labels, annotations, ownerReferences } = stored.metadata;
  const initial = replica({ labels, annotations, ownerReferences });
  return { ref, object: replica(stored.metadata, stored), initial, isCurrent: false };
}

function inTheWay({ ownership, adopt }: Desired): Pick<Verdict, "why" | "fix"> {
  if (ownership?.is === "taken") {
    const fix = "Delete it, or leave this namespace out of one source's targets.";
    return { why: `${ownership.by} is in the way`, fix };
  }
  return {
    why: `an object that Pratique did not write${adopt === "identical" ? ", with other content," : ""} is in the way`,
    fix: `Delete it, or set ${ADOPT.key} to "identical" or "always" on the source.`,
  };
}

/** What to do about one target, given what is there. */
export function syncVerdict(
  context: SourceContext,
  original: Original,
  place: Place,
  stored: KubeObject | undefined,
): Verdict {
  if (stored && isTerminating(stored)) {
    const fix = "If it stays, look at its finalizers.";
    return { place, outcome: "waiting", why: "the object there is being deleted", fix };
  }
  const whose = stored && standing(context, place, stored);
  if (stored && whose !== "taken" && isSwitchedOff(stored))
    return { place, outcome: "detached", why: "detached", fix: `Remove ${REPLICATE.key} from it to attach it again.` };

  const desired = replicaFor(context, original, place, stored);
  let held: ReturnType<typeof holdOn>;
  if (stored && whose === "taken") {
    const origin = textOf(REPLICA_OF, stored);
    const by = origin === undefined ? "another source" : `a replica of ${quote(origin)} that is not this source's`;
    desired.ownership = { is: whose, by };
  } else if (stored && whose === "unowned") {
    desired.ownership = { is: whose, isIdentical: context.hash(stored) === context.hash(original.source) };
    desired.adopt = valueOf(ADOPT, original.source);
  } else if (stored) {
    held = holdOn(context, original, stored, whose === "inherited" && claimsOf(stored).keyId !== context.key.id);
  }
  if (held === "in-sync") return { place, outcome: held };
  // A new default only adds to what was copied.
  const mayBeDefault = held === EDITED && getsDefaults(place.ref) && covers(stored, original.content);
  desired.hold = held && { why: held.why, mayBeDefault };
  desired.live = stored ? found(stored) : MISSING;

  const change = diff(desired, desired.live, REPLICAS);
  if (change.action === "blocked") return { place, outcome: "blocked", ...inTheWay(desired), tell: stored };
  if (held) return { place, outcome: "held", ...held, tell: stored, change: mayBeDefault ? change : undefined };
  return { place, outcome: "in-sync", change: isWrite(change) ? change : undefined };
}
