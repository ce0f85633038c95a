import { isReplica, textOf } from "../../api/annotation.ts";
import { NAMESPACES } from "../../api/resources.ts";
import { isTerminating, type PartialObjectMetadata, type Ref } from "../../api/object.ts";
import { quote } from "../../api/text.ts";
import { aboutRights, error, type Finding } from "../../framework/finding.ts";
import { idOf, NAMESPACE_UID, NO_RECORD, RECORD, type Scope } from "./names.ts";
import { readRecord, type RecordRead, type Stored } from "./record.ts";

export const hasRecordMark = (object: PartialObjectMetadata | undefined): boolean =>
  (textOf(RECORD, object) ?? NO_RECORD) !== NO_RECORD;

/** Whether a record was made in this namespace, and not in an earlier one of its name. */
export function belongsIn(secret: PartialObjectMetadata, namespace: PartialObjectMetadata): boolean {
  const uid = secret.metadata.annotations?.[NAMESPACE_UID];
  if (uid !== undefined) return uid === namespace.metadata.uid;
  return Date.parse(namespace.metadata.creationTimestamp ?? "") <= Date.parse(secret.metadata.creationTimestamp ?? "");
}

/**
 * Whether a stored KubeCluster has a right to the record, whatever its namespace. The mark of a terminating object
 * does not count, so that deleting one never destroys machines whose record it has not taken over.
 */
export function isEntitled(object: PartialObjectMetadata, { record: { born, run } }: Stored): boolean {
  const { uid } = object.metadata;
  if (uid !== undefined && (uid === born || uid === run?.uid)) return true;
  return hasRecordMark(object) && !isTerminating(object) && !isReplica(object);
}

/** A record that is `foreign` was left by another tenant. Nothing in it may be shown, run or changed. */
export type RecordOwnership = (RecordRead | { is: "foreign"; value: Stored }) & { namespaceUid?: string };

/** The record of this name, and whose it is. `object` is the stored KubeCluster, and never one that is being written. */
export async function recordOwnershipOf(
  { view, settings, ref }: Scope,
  object?: PartialObjectMetadata,
): Promise<RecordOwnership> {
  // A cache could still hold the earlier namespace when the new one's first KubeCluster arrives.
  const [read, namespace] = await Promise.all([
    readRecord(view, settings, ref, true),
    view.get({ resource: NAMESPACES, name: ref.namespace ?? "" }, { live: true }),
  ]);
  const namespaceUid = namespace.is === "found" ? namespace.value.metadata.uid : undefined;
  if (read.is !== "found" || (object && isEntitled(object, read.value))) return { ...read, namespaceUid };
  if (namespace.is === "unknown") return namespace;
  // Pratique's own writes skip admission, so nobody has shown the rights to run a replica.
  const isOwn = namespace.is === "found" && belongsIn(read.value.secret, namespace.value) && !isReplica(object);
  return { is: isOwn ? "found" : "foreign", value: read.value, namespaceUid };
}

export function nameTaken(ref: Ref): Finding {
  const whose = `${quote(ref.name)} is a cluster that an earlier namespace of this name left behind`;
  const reclaim = `have an administrator take it back with the annotation ${RECORD.key}=${idOf(ref)}`;
  return aboutRights(error("already-exists", ["metadata", "name"], `${whose}; use another name, or ${reclaim}`));
}
