import { instruction, OWNER_HASH, PREFIX, record, REVISION, SOURCE_UID, textOf } from "../../api/annotation.ts";
import { nameList } from "../../api/name-list.ts";
import type { PartialObjectMetadata } from "../../api/object.ts";
import { selector } from "../../api/selector.ts";
import { quote } from "../../api/text.ts";
import { boolean, duration, oneOf, refuse, type Parsed } from "../../api/values.ts";
import { keyList, metadataList, replicaName } from "./shape/lists.ts";

/** `false` pauses a source, and detaches a replica. */
export const REPLICATE = instruction("replicate", boolean);
export const ON_DRIFT = instruction("on-drift", oneOf("hold", "overwrite"));
export const COPY_FINALIZERS = instruction("copy-finalizers", boolean);

/** Milliseconds until a replica that is no longer wanted is deleted. */
export const ON_DELETE = instruction("on-delete", (text): Parsed<number> => {
  const word = oneOf("delete", "keep")(text).value;
  const value = word ? { delete: 0, keep: Infinity }[word] : duration(text).value;
  return value === undefined
    ? refuse(`${quote(text)} is not a policy; write "delete", "keep" or a delay such as "10m"`)
    : { value };
});
export const DEFAULT_ON_DELETE = "10m";

export const onDeleteOf = (object: PartialObjectMetadata): string => textOf(ON_DELETE, object) ?? DEFAULT_ON_DELETE;

/** A policy that cannot be read deletes nothing. */
export const delayOf = (policy: string): number => ON_DELETE.parse(policy).value ?? Infinity;

export const REPLICATE_AS = instruction("replicate-as", replicaName);
export const REPLICATE_KEYS = instruction("replicate-keys", keyList);
export const REPLICATE_METADATA = instruction("replicate-metadata", metadataList);

/** The namespaces whose own Replications may have a copy. */
export const SHARE_WITH = instruction("share-with", nameList);

export const POLICIES = [REPLICATE, ON_DRIFT, ON_DELETE, COPY_FINALIZERS];
export const SHAPING = [REPLICATE_AS, REPLICATE_KEYS, REPLICATE_METADATA];

export const ALLOW_NAMESPACES = instruction("allow-replicate-to", nameList);
export const ALLOW_SELECTOR = instruction("allow-replicate-to-selector", selector);
export const ALLOW_CLUSTERS = instruction("allow-replicate-to-clusters", nameList);

/** The hash of what a replica was written from: its source, or the shape that it was given. */
export const SOURCE_HASH = record("source-hash");
/** `RESOURCE/NAMESPACE/NAME` of that object, unless it is the source and has the replica's own kind and name. */
export const REPLICATED_BY = record("replicated-by");
/** Which installation wrote a replica, and for which place. */
export const SEAL = record("seal");
/** What came from the source, so that its removal can follow. */
export const COPIED = record("copied");
/** When a replica's source or targeting was found gone. */
export const ORPHANED_AT = record("orphaned-at");
/** On a Secret that is held for an edit. Its hash shows that too, but not once the installation's key is replaced. */
export const EDITED = record("edited");

/** What only a replica carries, besides `replica-of`. */
export const REPLICA_RECORDS = [SOURCE_HASH, SOURCE_UID, REPLICATED_BY, SEAL, COPIED, ORPHANED_AT, EDITED, REVISION];

/** The label, set to "false", of a replica that the users of its namespace cannot detach, edit or delete. */
export const ALLOW_DETACH_LABEL = `${PREFIX}allow-detach`;
/** The end of `source-hash` once more, as a label, on a kind whose annotations `kubectl rollout undo` takes back. */
export const SOURCE_HASH_LABEL = SOURCE_HASH.key;

export const REPLICA_LABELS = [OWNER_HASH, ALLOW_DETACH_LABEL, SOURCE_HASH_LABEL];
