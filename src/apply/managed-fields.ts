import { isRecord, sameJson, valueAt } from "../api/json.ts";
import { claimsSpec, FIELD_MANAGER, withMetadata, type KubeObject, type ManagedFieldsEntry } from "../api/object.ts";
import { isOfRollback } from "../api/rollback.ts";
import { CHOICES } from "./overwrite.ts";

// An apply removes a field only if nobody else owns it, and whoever wrote the same value before still does.

type FieldSet = Record<string, unknown>;

export const isOwnApply = ({ manager, operation }: ManagedFieldsEntry): boolean =>
  manager === FIELD_MANAGER && operation === "Apply";

/** Others own the defaults within these, which would be left behind as half of a probe or a volume. */
const goesWhole = (key: string, within: string): boolean =>
  key.startsWith("k:") ? !/ontainers$/.test(within) : CHOICES.includes(key.slice(2));

function without(theirs: FieldSet, ours: FieldSet, within = ""): FieldSet {
  const rest = Object.entries(theirs).flatMap(([key, fields]) => {
    const own = ours[key];
    if (!isRecord(own) || !isRecord(fields)) return [[key, fields] as const];
    const isList = Object.keys(own).some((one) => one.startsWith("k:"));
    const left = goesWhole(key, within) && !(isList && key.startsWith("f:")) ? {} : without(fields, own, key);
    return Object.keys(left).some((one) => one !== ".") ? [[key, left] as const] : [];
  });
  return Object.fromEntries(rest);
}

function union(a: unknown, b: unknown): FieldSet {
  const [first = {}, second = {}] = [a, b].map((one) => (isRecord(one) ? one : {}));
  return Object.fromEntries(Object.keys({ ...first, ...second }).map((key) => [key, union(first[key], second[key])]));
}

/**
 * The stored object with Pratique's apply as the one owner of the fields that it set, so that a later apply can remove
 * them. With `undoesRollback`, it owns those that a rollback brought into the pod template too.
 */
export function ownedAlone(stored: KubeObject, undoesRollback = false): KubeObject {
  const { managedFields = [] } = stored.metadata;
  const own = managedFields.find(isOwnApply);
  if (!own) return stored;
  const template = undoesRollback && valueAt(managedFields.find(isOfRollback)?.fieldsV1, "f:spec", "f:template");
  const ours = template ? union(own.fieldsV1, { "f:spec": { "f:template": template } }) : (own.fieldsV1 ?? {});
  const entries = managedFields.flatMap((entry) => {
    if (entry === own) return { ...own, fieldsV1: ours };
    if (entry.subresource) return entry;
    const fieldsV1 = without(entry.fieldsV1 ?? {}, ours);
    return claimsSpec(entry) || sameJson(fieldsV1, {}) ? [] : { ...entry, fieldsV1 };
  });
  return sameJson(entries, managedFields) ? stored : withMetadata(stored, { managedFields: entries });
}
