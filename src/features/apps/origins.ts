import { isRecord } from "../../api/json.ts";
import type { Path } from "../../framework/finding.ts";

/** Says that a part of a rendered object comes from a field of the App. */
export interface Origin {
  at: Path;
  from: Path;
  /** `copy` has the same shape in both. `patch` overrides whatever was there. */
  how?: "copy" | "patch";
}

export const derived = (at: Path, from: Path): Origin => ({ at, from });

/** Fields that have the same name and shape in both. */
export const copied = (at: Path, from: Path, fields: string[]): Origin[] =>
  fields.map((field) => ({ at: [...at, field], from: [...from, field], how: "copy" }));

export const under = (prefix: Path, origins: Origin[]): Origin[] =>
  origins.map((origin) => ({ ...origin, at: [...prefix, ...origin.at] }));

/** A field as a path. Validation writes `containers[0].image`, and server-side apply `containers[name="a"].image`. */
function pathIn(object: unknown, field: string): Path {
  let value = object;
  return [...field.matchAll(/\[([^\]]*)\]|[^.[]+/g)].map(([whole, bracketed]) => {
    const word = bracketed ?? whole;
    const parent = value;
    if (!Array.isArray(parent)) {
      value = isRecord(parent) ? parent[word] : undefined;
      return word;
    }
    const keys = [...word.matchAll(/(\w+)="?([^",]*)/g)];
    const isNamed = (item: unknown): boolean =>
      keys.every(([, key = "", wanted]) => isRecord(item) && String(item[key]) === wanted);
    const index = keys.length > 0 ? parent.findIndex(isNamed) : Number(word);
    value = parent[index];
    return index;
  });
}

const startsWith = (path: Path, prefix: Path): boolean => prefix.every((step, i) => String(step) === String(path[i]));

/** The App's field behind a field of a rendered object. */
export function locate(object: unknown, origins: Origin[], field: string): Path | undefined {
  const path = pathIn(object, field);
  const patch = origins.findLast(({ at, how }) => how === "patch" && (startsWith(path, at) || startsWith(at, path)));
  const [nearest] = origins.filter(({ at }) => startsWith(path, at)).sort((a, b) => b.at.length - a.at.length);
  const origin = patch ?? nearest;
  return origin?.how === "copy" ? [...origin.from, ...path.slice(origin.at.length)] : origin?.from;
}
