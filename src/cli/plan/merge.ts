import { isRecord, parseJsonOrNothing, valueAt } from "../../api/json.ts";
import { isOwnResource } from "../../api/resources.ts";
import { LAST_APPLIED, type KubeObject, type ManagedFieldsEntry } from "../../api/object.ts";

/** RFC 7386. */
export function mergePatched(target: unknown, patch: unknown): unknown {
  if (!isRecord(patch)) return patch;
  const merged = new Map(Object.entries(isRecord(target) ? target : {}));
  for (const [key, value] of Object.entries(patch)) {
    if (value === null) merged.delete(key);
    else if (value !== undefined) merged.set(key, mergePatched(merged.get(key), value));
  }
  return Object.fromEntries(merged);
}

/** A set of managed fields in the shape of an object. The leaves are empty, and a list's items have just their keys. */
function shapeOf(fields: unknown): unknown {
  const entries = Object.entries(isRecord(fields) ? fields : {});
  const items = entries.filter(([key]) => key.startsWith("k:"));
  if (items.length > 0)
    return items.map(([key, inner]) => mergePatched(shapeOf(inner), parseJsonOrNothing(key.slice(2))));
  return Object.fromEntries(
    entries.flatMap(([key, inner]) => (key.startsWith("f:") ? [[key.slice(2), shapeOf(inner)]] : [])),
  );
}

/** The fields that these managers have applied server-side. */
export function appliedBy(live: KubeObject, isManager: (manager: string | undefined) => boolean): unknown {
  const isTheirs = ({ manager, operation, subresource }: ManagedFieldsEntry): boolean =>
    operation === "Apply" && !subresource && isManager(manager);
  const entries = (live.metadata.managedFields ?? []).filter(isTheirs);
  return shapeOf(entries.reduce<unknown>((all, { fieldsV1 }) => mergePatched(all, fieldsV1), {}));
}

export const lastApplied = (live: KubeObject): unknown => parseJsonOrNothing(live.metadata.annotations?.[LAST_APPLIED]);

/** What Kubernetes' own kinds tell the items of their lists apart by. */
const ITEM_KEYS = ["mountPath", "containerPort", "port", "uid", "name"];

function mergedList(live: unknown[], sent: unknown[], last: unknown): unknown[] {
  const key = ITEM_KEYS.find((one) => sent.length > 0 && sent.every((item) => valueAt(item, one) !== undefined));
  if (key === undefined) return sent;
  const protocolOf = (item: unknown): unknown => valueAt(item, "protocol") ?? "TCP";
  const twinIn = (list: unknown, item: unknown): unknown =>
    [list].flat().find((other) => valueAt(other, key) === valueAt(item, key) && protocolOf(other) === protocolOf(item));
  // A list that was applied as a whole has no items on record, and is replaced as a whole.
  const others = isRecord(last) ? [] : live.filter((item) => !twinIn(sent, item) && !twinIn(last, item));
  return [...sent.map((item) => merged(twinIn(live, item), item, twinIn(last, item), true)), ...others];
}

function merged(live: unknown, sent: unknown, last: unknown, mergesLists: boolean): unknown {
  if (Array.isArray(live) && Array.isArray(sent) && mergesLists) return mergedList(live, sent, last);
  if (!isRecord(sent) || !isRecord(live)) return sent;
  const entries = Object.keys({ ...live, ...sent }).map((key): [string, unknown] => {
    const [before, now, earlier] = [live, sent, last].map((one) => valueAt(one, key));
    if (now !== undefined) return [key, merged(before, now, earlier, mergesLists)];
    if (earlier === undefined) return [key, before];
    // Others may have added to a map that the author has dropped.
    return [key, key === "annotations" || key === "labels" ? merged(before, {}, earlier, mergesLists) : undefined];
  });
  return Object.fromEntries(entries.filter(([, value]) => value !== undefined && value !== null));
}

/**
 * An object as an apply would leave it: what was applied `last` and is not sent again goes, and defaults and others'
 * fields stay. Defaults for new fields are the API server's to add, so they are missing.
 */
export const afterApply = (resource: string, live: KubeObject, sent: KubeObject, last: unknown): KubeObject =>
  merged(live, sent, last, !isOwnResource(resource)) as KubeObject;
