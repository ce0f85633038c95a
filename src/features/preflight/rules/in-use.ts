import type { KubeObject, Ref } from "../../../api/object.ts";
import { needsOf } from "../../../api/pod-references.ts";
import { shortName } from "../../../api/resources.ts";
import { firstFew, quote } from "../../../api/text.ts";
import type { ConfigMap } from "../../../api/types.ts";
import type { Fault } from "../codes.ts";
import type { Lookup } from "../lookup.ts";
import { isActive, isRun, workloadListsIn } from "../workload.ts";

const keysOf = ({ data, binaryData, stringData }: Partial<ConfigMap>): string[] =>
  Object.keys({ ...data, ...binaryData, ...(stringData as object | undefined) });

/** The workloads whose next pods would lack what this write takes away: the whole object, or some of its keys. */
export async function inUse(
  lookup: Lookup,
  ref: Ref,
  object: KubeObject | undefined,
  old: KubeObject,
): Promise<Fault[]> {
  const kept = new Set(object && keysOf(object));
  const removed = new Set(keysOf(old).filter((key) => !kept.has(key)));
  if (object && removed.size === 0) return [];
  const users = new Map<string | undefined, Set<string>>();
  const workloads = (await workloadListsIn(lookup)).flatMap(
    (list) => list?.filter((one) => isActive(one) && !isRun(one)) ?? [],
  );
  for (const workload of await lookup.filter(workloads, ({ pod }) =>
    needsOf(pod).some(({ name }) => name === ref.name),
  )) {
    for (const { resource, name, key } of needsOf(workload.pod)) {
      if (resource !== ref.resource || name !== ref.name || (object && !removed.has(key ?? ""))) continue;
      const lost = object && key;
      users.set(lost, (users.get(lost) ?? new Set<string>()).add(workload.title));
    }
  }
  return [...users].map(([key, titles]) => ({
    code: "in-use",
    path: key === undefined ? [] : ["data", key],
    what: `${key === undefined ? shortName(ref) : `the key ${quote(key)}`} is needed by new pods of ${firstFew([...titles], 10)}`,
    fix: `put it back, or change ${titles.size > 1 ? "them" : "that"} too`,
  }));
}
