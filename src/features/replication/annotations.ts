import { instruction, record } from "../../api/annotation.ts";
import { nameList } from "../../api/name-list.ts";
import { quote } from "../../api/text.ts";
import { boolean, duration, oneOf, refuse, type Parsed } from "../../api/values.ts";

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

export const ALLOW_NAMESPACES = instruction("allow-replicate-to", nameList);
export const ALLOW_CLUSTERS = instruction("allow-replicate-to-clusters", nameList);

/** The hash of the source that a replica was copied from. */
export const SOURCE_HASH = record("source-hash");
/** The UID of that source, which tells it from a later object of the same name. */
export const SOURCE_UID = record("source-uid");
/** Which installation wrote a replica, and for which place. */
export const SEAL = record("seal");
/** The labels, annotations and finalizers that came from the source, so that their removal can follow. */
export const COPIED = record("copied");
/** When a replica's source or targeting was found gone. */
export const ORPHANED_AT = record("orphaned-at");
