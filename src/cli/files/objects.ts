import { isRecord } from "../../api/json.ts";
import { type Path, type Placed, type Source, Unreadable } from "./source.ts";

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

/** The objects that a document stands for: itself, or the items of a list. Each has the shape of a `KubeObject`. */
export function* objectsIn(source: Source, document: Placed): Generator<Placed | Unreadable> {
  const list = document.value;
  if (!isList(list)) {
    yield* checked(source, document);
  } else if (Array.isArray(list.items)) {
    for (const index of list.items.keys()) {
      const item = source.at(document, ["items", index]);
      // The API server leaves the type out of the items of a ConfigMapList and its like.
      if (list.kind !== "List" && isRecord(item.value) && !item.value.kind && !item.value.apiVersion) {
        Object.assign(item.value, { apiVersion: list.apiVersion, kind: list.kind.replace(/List$/, "") });
      }
      yield* checked(source, item);
    }
  } else if (list.items !== null) {
    yield new Unreadable("items must be a list", source.at(document, ["items"]).line);
  }
}

function checked(source: Source, object: Placed): (Placed | Unreadable)[] {
  const { value, line } = object;
  if (!isRecord(value)) {
    const hint = Array.isArray(value) ? "; separate several with ---, or put them in a List" : "";
    return [new Unreadable(`expected a Kubernetes object, with apiVersion, kind and metadata${hint}`, line)];
  }
  if (isList(value)) return [new Unreadable("kubectl takes no list inside a List; move its items up", line)];
  const faults = [...identityFaults(source, object), ...stringMapsOf(value).flatMap((at) => tidy(source, object, at))];
  return faults.length === 0 ? [object] : faults.sort((a, b) => (a.line ?? 0) - (b.line ?? 0));
}

function* identityFaults(source: Source, object: Placed): Generator<Unreadable> {
  const isGenerated = Boolean(source.at(object, ["metadata", "generateName"]).value);
  const fields = {
    apiVersion: true,
    kind: true,
    "metadata.name": !isGenerated,
    "metadata.generateName": false,
    "metadata.namespace": false,
  };
  for (const [field, isRequired] of Object.entries(fields)) {
    const path = field.split(".");
    const { value, line } = source.at(object, path);
    if (value === null) remove(source, object, path);
    if (typeof (value ?? "") !== "string") yield notString(field, value, line);
    else if (isRequired && !value) yield new Unreadable(`${field} is missing`, line);
  }
}

function stringMapsOf({ apiVersion, kind }: Record<string, unknown>): Path[] {
  const owners = [[], ...(WORKLOAD_VERSIONS.has(apiVersion) ? TEMPLATES : [])];
  const content = apiVersion === "v1" && typeof kind === "string" ? CONTENT_MAPS.get(kind) : undefined;
  return [
    ...owners.flatMap((owner) => ["labels", "annotations"].map((name) => [...owner, "metadata", name])),
    ...(content ?? []).map((name) => [name]),
  ];
}

/** Makes a map of strings what the API server would: a null map is none, a null value is "". Returns its faults. */
function tidy(source: Source, object: Placed, path: Path): Unreadable[] {
  const placed = source.at(object, path);
  const map = placed.value;
  if (map === null) remove(source, object, path);
  if (map === null || map === undefined) return [];
  if (!isRecord(map)) return [new Unreadable(`${path.join(".")} must be a map of "key: value" lines`, placed.line)];
  const faults: Unreadable[] = [];
  for (const key of Object.keys(map)) {
    if (typeof (map[key] ??= "") === "string") continue;
    faults.push(notString(`a value in ${path.join(".")}`, map[key], source.at(placed, [key]).line));
  }
  return faults;
}

function remove(source: Source, object: Placed, path: Path): void {
  Reflect.deleteProperty(source.at(object, path.slice(0, -1)).value as object, path.at(-1) ?? "");
}

function notString(what: string, value: unknown, line: number): Unreadable {
  const collection = Array.isArray(value) ? "list" : "map";
  const type = typeof value === "object" ? collection : typeof value === "boolean" ? "boolean" : "number";
  return new Unreadable(`${what} is read as a ${type}, but must be a string; put it in quotes`, line);
}
