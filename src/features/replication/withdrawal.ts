import { DATA_RESOURCES } from "../../api/data.ts";
import { HASH } from "../../api/hash.ts";
import { sameJson } from "../../api/json.ts";
import { withAnnotations, type KubeObject } from "../../api/object.ts";
import { SOURCE_HASH } from "./annotations.ts";
import { copiedTo } from "./copied.ts";
import { isAsWritten, type ReplicaContext } from "./drift.ts";
import { lackedKeys } from "./shape/data.ts";

/**
 * A replica without the keys that its source now withholds, for one that gets no other update: it is held or orphaned,
 * or its new content cannot be made. The same object if it has none of them.
 */
export function withoutWithheld(context: ReplicaContext, withheld: Set<string>, replica: KubeObject): KubeObject {
  if (withheld.size === 0 || !DATA_RESOURCES.includes(context.resource)) return replica;
  const { keys } = copiedTo(replica);
  const isWithheld = (key: string): boolean => withheld.has((Object.hasOwn(keys, key) ? keys[key] : undefined) ?? key);
  if (![replica.data, replica.binaryData].some((map) => Object.keys(map ?? {}).some(isWithheld))) return replica;
  const rest = (map: unknown): [string, unknown][] => Object.entries(map ?? {}).filter(([key]) => !isWithheld(key));
  // A key that the Secret's type demands can only be emptied.
  const emptied = lackedKeys({ ...replica, data: Object.fromEntries(rest(replica.data)) }).map(
    ([key = ""]) => [key, ""] as const,
  );
  const [data, binaryData] = [[...rest(replica.data), ...emptied], rest(replica.binaryData)].map((entries) =>
    entries.length > 0 ? Object.fromEntries(entries) : undefined,
  );
  const stripped = { ...replica, data, binaryData };
  if (sameJson(stripped, replica)) return replica;
  const hash = isAsWritten(context, replica) ? { [HASH.key]: context.hash(stripped) } : {};
  // Without `source-hash`, it gets the keys again if they are given back.
  return withAnnotations(stripped, { ...hash, [SOURCE_HASH.key]: undefined });
}
