import { ADOPT, has, isReplica, REPLICA_OF, textOf, valueOf, withAsOn } from "../../api/annotation.ts";
import { contentOf, type Content } from "../../api/content.ts";
import { carriedHash, hashOf, stampedAt } from "../../api/hash.ts";
import type { InstallationKey } from "../../api/installation-key.ts";
import { sameJson } from "../../api/json.ts";
import { CONFIG_MAPS, SECRETS } from "../../api/resources.ts";
import { covers } from "../../api/projection.ts";
import {
  isLocal,
  isTerminating,
  type PartialObjectMetadata,
  type ObjectMeta,
  type Ref,
  type KubeObject,
} from "../../api/object.ts";
import { isSource } from "../../api/source.ts";
import { quote } from "../../api/text.ts";
import type { Settings } from "../../framework/settings.ts";
import { ON_DRIFT, ORPHANED_AT, REPLICATE, SOURCE_HASH, SOURCE_UID } from "./annotations.ts";
import { bodyFor, metadataFor, type Original } from "./copy.ts";
import { isSwitchedOff } from "./guard.ts";
import { creating, retrial, updating } from "./replica-writes.ts";
import { claimsOf, isSealed, originOf, sealFor, type Place } from "./seal.ts";
import type { Verdict } from "./verdict.ts";

/** What is the same for every target of one source. */
export interface Fanout {
  settings: Settings;
  key: InstallationKey;
  ref: Ref;
  /** The names of the clusters that this installation writes to. */
  sites: string[];
  hash: (object: KubeObject) => string;
  /** To await before the work for each target. */
  nextSlice: () => Promise<void>;
}

/** `hashOf`, which remembers its last answers: a thousand replicas hold only one or two contents between them. */
export function rememberingHash(resource: string, key: InstallationKey): Fanout["hash"] {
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
export function isCopyOf({ settings, key, ref }: Fanout, place: Place, object: PartialObjectMetadata): boolean {
  const origin = textOf(REPLICA_OF, object);
  // What this hub pushed under an earlier --cluster-name is still its own.
  const isRenamed = (): boolean =>
    !isLocal(place.ref) && !!origin?.endsWith(`/${ref.namespace ?? ""}/${ref.name}`) && isSealed(key, object, place);
  return origin === originOf(settings, ref, place.ref) || isRenamed();
}

/** Whose the object at a target is. */
function standing(fanout: Fanout, place: Place, object: KubeObject): "ours" | "inherited" | "another's" | "foreign" {
  if (!isReplica(object)) return isSource(object) ? "another's" : "foreign";
  const { keyId, site = place.site, namespace = place.ref.namespace } = claimsOf(object);
  // Someone copied a replica here by hand, or its source has let it go.
  if (namespace !== place.ref.namespace) return "foreign";
  if (!isCopyOf(fanout, place, object)) return has(ORPHANED_AT, object) ? "foreign" : "another's";
  if (isSealed(fanout.key, object, place)) return "ours";
  const wasRenamed = keyId === fanout.key.id && !fanout.sites.includes(site);
  return site === place.site || wasRenamed ? "inherited" : "another's";
}

const EDITED = "edited by hand";

/** Why the object at a target must be left as it is, if it must. */
function objection(
  fanout: Fanout,
  { source, hash }: Original,
  place: Place,
  stored: KubeObject,
): Omit<Verdict, "place"> | undefined {
  const whose = standing(fanout, place, stored);
  const isIdentical = (): boolean => fanout.hash(stored) === fanout.hash(source);
  if (whose === "another's") {
    const owner = isReplica(stored)
      ? `a replica of ${quote(textOf(REPLICA_OF, stored) ?? "")} that is not this source's`
      : "another source";
    return {
      outcome: "blocked",
      why: `${owner} is in the way`,
      fix: "Delete it, or leave this namespace out of one source's targets.",
      tell: stored,
    };
  }
  if (isSwitchedOff(stored)) {
    return { outcome: "detached", why: "detached", fix: `Remove ${REPLICATE.key} from it to attach it again.` };
  }
  if (whose === "foreign") {
    const adopt = valueOf(ADOPT, source) ?? "never";
    if (adopt === "always" || (adopt === "identical" && isIdentical())) return undefined;
    const why = `an object that Pratique did not write${adopt === "identical" ? ", with other content," : ""} is in the way`;
    return {
      outcome: "blocked",
      why,
      fix: `Delete it, or set ${ADOPT.key} to "identical" or "always" on the source.`,
      tell: stored,
    };
  }

  const carried = carriedHash(place.ref.resource, stored, fanout.key);
  const isEdited = carried !== undefined && carried !== fanout.hash(stored) && !isIdentical();
  if (isEdited && valueOf(ON_DRIFT, source) !== "overwrite") {
    const fix = `Delete it to get a fresh copy, keep it with ${REPLICATE.key}=false, or set ${ON_DRIFT.key}=overwrite on the source.`;
    return { outcome: "held", why: EDITED, fix, tell: stored };
  }
  const age = (stampedAt(source) ?? Infinity) - (stampedAt(stored) ?? 0);
  const isCurrent = textOf(SOURCE_HASH, stored) === hash || isIdentical();
  if (age < 0 && !isCurrent) {
    const fix = "If the source is right, change its content once more, or delete the replica.";
    return { outcome: "held", why: "newer than its source, which may come from an old backup", fix, tell: stored };
  }
  // Of two live installations with the same source, only the restored one takes over, so that they do not take turns.
  const isRestored = (source.metadata.creationTimestamp ?? "") > (stored.metadata.creationTimestamp ?? "");
  const isOthers = whose === "inherited" && claimsOf(stored).keyId !== fanout.key.id;
  return isOthers && isCurrent && age <= 0 && !isRestored && !isEdited ? { outcome: "in-sync" } : undefined;
}

/** What to do about one target, given what is there. */
export function syncVerdict(fanout: Fanout, original: Original, place: Place, stored: KubeObject | undefined): Verdict {
  const { settings, key } = fanout;
  const { ref } = place;
  const { source } = original;
  if (stored && isTerminating(stored)) {
    return {
      place,
      outcome: "waiting",
      why: "the object there is being deleted",
      fix: "If it stays, look at its finalizers.",
    };
  }
  const objected = stored && objection(fanout, original, place, stored);
  const getsDefaults = ref.resource !== CONFIG_MAPS && ref.resource !== SECRETS;
  // A new default only adds to what was copied.
  const mayBeDefault = objected?.why === EDITED && getsDefaults && covers(stored, original.content);
  if (objected && !mayBeDefault) return { place, ...objected };

  const origin = originOf(settings, fanout.ref, ref);
  const marks = { origin, seal: sealFor(key, origin, place) };
  const carried = stored && carriedHash(ref.resource, stored, key);
  if (stored && textOf(SOURCE_HASH, stored) === original.hash && carried === fanout.hash(stored)) {
    const metadata = metadataFor(original, stored.metadata, { ...marks, hash: carried });
    // The source's UID waits for the next write. A hub and its restored copy would otherwise take turns at it.
    const compared = withAsOn<PartialObjectMetadata>({ metadata }, stored, [SOURCE_UID]).metadata;
    const write = sameJson(compared, stored.metadata)
      ? undefined
      : { do: "replace" as const, ref, object: { ...stored, metadata } };
    return { place, outcome: "in-sync", write };
  }

  // With defaults, the hash is written afterwards, since a wrong one left by a crash would look like an edit.
  const hash = getsDefaults ? undefined : fanout.hash(source);
  const replica = (before: ObjectMeta, over?: KubeObject): KubeObject => ({
    apiVersion: source.apiVersion,
    kind: source.kind,
    metadata: metadataFor(original, { ...before, name: ref.name, namespace: ref.namespace }, { ...marks, hash }),
    ...bodyFor(ref.resource, original, over),
    status: over?.status,
  });
  if (!stored) return { place, outcome: "in-sync", write: creating(key, ref, replica({})) };
  if (objected) return { place, ...objected, ...retrial(key, ref, stored, replica(stored.metadata, stored)) };
  const { labels, annotations, ownerReferences } = stored.metadata;
  const afresh = (): KubeObject => replica({ labels, annotations, ownerReferences });
  return { place, outcome: "in-sync", write: updating(key, ref, stored, replica(stored.metadata, stored), afresh) };
}
