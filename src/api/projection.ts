import { isRecord, sameJson, valueAt } from "./json.ts";

/** The API server gives these one owner as a whole, so a key that someone adds is a change to what was applied. */
const ATOMIC = ["selector", "nodeSelector"];

/** The part of a stored value that an applied one speaks of: without defaults, and without what others added. */
export function project(stored: unknown, applied: unknown): unknown {
  if (Array.isArray(stored) && Array.isArray(applied)) {
    const names = applied.map((item) => valueAt(item, "name"));
    if (names.length === 0 || names.includes(undefined)) return stored.map((item, i) => project(item, applied[i]));
    const byName = new Map<unknown, unknown>(stored.toReversed().map((item) => [valueAt(item, "name"), item]));
    return names.map((name, i) => project(byName.get(name) ?? null, applied[i]));
  }
  if (!isRecord(stored) || !isRecord(applied)) return stored;
  const keys = Object.keys(applied);
  return Object.fromEntries(
    keys.map((key) => [key, ATOMIC.includes(key) ? stored[key] : project(stored[key], applied[key])]),
  );
}

export const covers = (stored: unknown, applied: unknown): boolean => sameJson(project(stored, applied), applied);
