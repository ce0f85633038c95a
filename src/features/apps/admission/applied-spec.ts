import { isRecord, valueAt } from "../../../api/json.ts";
import type { ManagedFieldsEntry, KubeObject } from "../../../api/object.ts";
import { isOwnApply } from "../../../apply/managed-fields.ts";

/** `ours` and `theirs` are the sets of fields that Pratique and each other manager own here. */
function merged(stored: unknown, applied: unknown, ours: unknown, theirs: unknown[]): unknown {
  if (!isRecord(stored) || (applied !== undefined && !isRecord(applied)))
    return applied ?? (ours === undefined || theirs.length > 0 ? stored : undefined);
  if (applied === undefined && ours === undefined) return stored;
  const members = Object.keys({ ...stored, ...applied }).flatMap((key) => {
    const [field, own] = [`f:${key}`, (map = {}): unknown => (Object.hasOwn(map, key) ? valueAt(map, key) : undefined)];
    const others = theirs.flatMap((fields) => valueAt(fields, field) ?? []);
    const member = merged(own(stored), own(applied), valueAt(ours, field), others);
    return member === undefined ? [] : [[key, member] as const];
  });
  return members.length > 0 || applied || theirs.length > 0 ? Object.fromEntries(members) : undefined;
}

/**
 * A stored App's spec once Pratique has applied another to it. What someone else has set stays, unless it is applied
 * too. An App's lists are atomic, so only its maps are merged.
 */
export function specAfterApply({ spec, metadata: { managedFields = [] } }: KubeObject, applied: unknown): unknown {
  const fieldsOf = (entries: ManagedFieldsEntry[]): unknown[] =>
    entries.flatMap(({ fieldsV1 }) => fieldsV1?.["f:spec"] ?? []);
  const [ours] = fieldsOf(managedFields.filter(isOwnApply));
  return merged(spec, applied, ours, fieldsOf(managedFields.filter((entry) => !isOwnApply(entry))));
}
