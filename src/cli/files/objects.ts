import { isRecord } from "../../api/json.ts";
import type { KubeObject } from "../../api/object.ts";
import { type Lines, type Placed, Unreadable } from "./source.ts";

type Result = { value: KubeObject; line: number } | Unreadable;

const CONTENT_MAPS = new Map([
  ["ConfigMap", ["data", "binaryData"]],
  ["Secret", ["data", "stringData"]],
]);
const WORKLOAD_VERSIONS = new Set<unknown>(["apps/v1", "batch/v1"]);
const TEMPLATES = [
  ["spec", "template"],
  ["spec", "jobTemplate"],
  ["spec", "jobTemplate", "spec", "template"],
];

/** A name that ends in `List` does not make one: a custom kind may be an `AllowList`. */
function isList(value: unknown): value is { kind: string; apiVersion?: unknown; items: unknown } {
  return isRecord(value) && typeof value.kind === "string" && value.kind.endsWith("List") && "items" in value;
}

function isKubeObject(value: Record<string, unknown>): value is KubeObject {
  return typeof value.apiVersion === "string" && typeof value.kind === "string" && isRecord(value.metadata);
}

/** The objects that a document stands for: itself, or the items of a list. */
export function* objectsIn(lines: Lines, document: Placed): Generator<Result> {
  const list = document.value;
  if (!isList(list)) {
    yield* checked(lines, document);
  } else if (Array.isArray(list.items)) {
    for (const index of list.items.keys()) {
      const item = lines.at(document, ["items", index]);
      // The API server leaves the type out of the items of a ConfigMapList and its like.
      if (list.kind !== "List" && isRecord(item.value) && !item.value.kind && !item.value.apiVersion) {
        Object.assign(item.value, { apiVersion: list.apiVersion, kind: list.kind.replace(/List$/, "") });
      }
      yield* checked(lines, item);
    }
  } else if (list.items !== null) {
    yield new Unreadable("items must be a list", lines.at(document, ["items"]).line);
  }
}

function checked(lines: Lines, object: Placed): Result[] {
  const { value, line } = object;
  if (!isRecord(value)) {
    const hint = Array.isArray(value) ? "; separate several with ---, or put them in a List" : "";
    return [new Unreadable(`expected a Kubernetes object, with apiVersion, kind and metadata${hint}`, line)];
  }
  if (isList(value)) return [new Unreadable("kubectl takes no list inside a List; move its items up", line)];
  const faults = [...identityFaults(lines, object), ...stringMapsOf(value).flatMap((at) => tidy(lines, object, at))];
  if (faults.length === 0 && isKubeObject(value)) return [{ value, line }];
  return faults.sort((a, b) => (a.line ?? 0) - (b.line ?? 0));
}

function* identityFaults(lines: Lines, object: Placed): Generator<Unreadable> {
  const isGenerated = Boolean(lines.at(object, ["metadata", "generateName"]).value);
  const fields = {
    apiVersion: true,
    kind: true,
    "metadata.name": !isGenerated,
    "metadata.generateName": false,
    "metadata.namespace": false,
  };
  for (const [field, isRequired] of Object.entries(fields)) {
    const path = field.split(".");
    const { value, line } = lines.at(object, path);
    if (value === null) remove(lines, object, path);
    if (typeof (value ?? "") !== "string") yield notString(field, value, line);
    else if (isRequired && !value) yield new Unreadable(`${field} is missing`, line);
  }
}

function stringMapsOf({ apiVersion, kind }: Record<string, unknown>): string[][] {
  const owners = [[], ...(WORKLOAD_VERSIONS.has(apiVersion) ? TEMPLATES : [])];
  const content = apiVersion === "v1" && typeof kind === "string" ? CONTENT_MAPS.get(kind) : undefined;
  return [
    ...owners.flatMap((owner) => ["labels", "annotations"].map((name) => [...owner, "metadata", name])),
    ...(content ?? []).map((name) => [name]),
  ];
}

/** Makes a map of strings what the API server would: a null map is none, a null value is "". Returns its faults. */
function tidy(lines: Lines, object: Placed, path: string[]): Unreadable[] {
  const placed = lines.at(object, path);
  const map = placed.value;
  if (map === null) remove(lines, object, path);
  if (map === null || map === undefined) return [];
  if (!isRecord(map)) return [new Unreadable(`${path.join(".")} must be a map of "key: value" lines`, placed.line)];
  const faults: Unreadable[] = [];
  for (const key of Object.keys(map)) {
    if (typeof (map[key] ??= "") === "string") continue;
    faults.push(notString(`a value in ${path.join(".")}`, map[key], lines.at(placed, [key]).line));
  }
  return faults;
}

function remove(lines: Lines, object: Placed, path: string[]): void {
  const parent = lines.at(object, path.slice(0, -1)).value;
  if (isRecord(parent)) Reflect.deleteProperty(parent, path.at(-1) ?? "");
}

function notString(what: string, value: unknown, line: number): Unreadable {
  const collection = Array.isArray(value) ? "list" : "map";
  const type = typeof value === "object" ? collection : typeof value === "boolean" ? "boolean" : "number";
  return new Unreadable(`${what} is read as a ${type}, but must be a string; put it in quotes`, line);
}
