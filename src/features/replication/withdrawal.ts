import { HASH } from "../../api/hash.ts";
import { isRecord } from "../../api/json.ts";
import { withAnnotations, type KubeObject } from "../../api/object.ts";
import { SOURCE_HASH } from "./annotations.ts";
import { copiedTo } from "./copied.ts";
import { isAsWritten, type ReplicaContext } from "./drift.ts";
import { DATA_RESOURCES } from "./resources.ts";
import { lackedKeys } from "./shape/data.ts";

/**
 * A replica without the keys that its source now withholds, for one that gets no other update: it is held or orphaned,
 * or its new content cannot be made. The same object if it has none of them.
 */
export function withoutWithheld(context: ReplicaContext, withheld: Set<string>, replica: KubeObject): KubeObject {
  if (withheld.size === 0 || !DATA_RESOURCES.includes(context.resource)) return replica;
  const renamed = new Map(Object.entries(copiedTo(replica).keys));
  const [data = [], binaryData = []] = [replica.data, replica.binaryData].map((map) =>
    Object.entries(isRecord(map) ? map : {}),
  );
  const isWithheld = ([key]: [string, unknown]): boolean => withheld.has(renamed.get(key) ?? key);
  const rest = (entries: [string, unknown][]): [string, unknown][] => entries.filter((entry) => !isWithheld(entry));
  // A key that the Secret's type demands can only be emptied.
  const emptied = lackedKeys({ ...replica, data: Object.fromEntries(rest(data)) }).map(([key = ""]) => key);
  const isDone = (entry: [string, unknown]): boolean => !isWithheld(entry) || (emptied.includes(entry[0]) && !entry[1]);
  if ([...data, ...binaryData].every(isDone)) return replica;
  const [kept, keptBinary] = [[...rest(data), ...emptied.map((key) => [key, ""] as const)], rest(binaryData)].map(
    (entries) => (entries.length > 0 ? Object.fromEntries(entries) : undefined),
  );
  const stripped = { ...replica, data: kept, binaryData: keptBinary };
  const hash = isAsWritten(context, replica) ? { [HASH.key]: context.hash(stripped) } : {};
  // Without `source-hash`, it gets the keys again if they are given back.
  return withAnnotations(stripped, { ...hash, [SOURCE_HASH.key]: undefined });
}
