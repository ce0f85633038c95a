import { basename } from "node:path";
import { isRecord, valueAt } from "../../api/json.ts";
import type { KubeObject } from "../../api/object.ts";
import { builtInKindOf } from "../../api/kinds.ts";
import type { Item } from "../report/item.ts";
import { documentsIn } from "./documents.ts";
import type { Text } from "./inputs.ts";
import { isKustomization } from "./kustomization.ts";
import { objectsIn } from "./objects.ts";
import { Lines, type Placed, Unreadable, wholeOf } from "./source.ts";

export interface Located {
  object: KubeObject;
  file: string;
  /** The line, from 1, of a field's key, or of its nearest ancestor that exists. Generated text has none. */
  lineOf(path: (string | number)[]): number | undefined;
}

export function unreadable(file: string, { line, message }: Unreadable): Item {
  return { code: "unreadable", severity: "error", file, line, message };
}

export function unchecked(file: string, message: string, line?: number): Item {
  return { code: "unchecked", severity: "warning", file, line, message };
}

export function* manifestsIn(file: string, isFound: boolean, { text, isDamaged }: Text): Generator<Located | Item> {
  const lines = new Lines();
  for (const document of documentsIn(wholeOf(text), lines)) {
    if (document instanceof Unreadable) {
      yield unreadable(file, document);
    } else if (isKustomization(file, document.value)) {
      const message =
        "a kustomization is not an object; give its folder to -k, or pipe `kubectl kustomize FOLDER` to `-f -`";
      if (!isFound) yield unreadable(file, new Unreadable(message, document.line));
    } else if (isFound && !isMeantAsObject(document.value)) {
      const message = "not checked, since it has no metadata; if it is no Kubernetes object, --exclude it";
      if (mayBeObject(file, document.value)) yield unchecked(file, message, document.line);
    } else if (document.value !== null) {
      for (const placed of objectsIn(lines, document)) {
        const result =
          placed instanceof Unreadable
            ? placed
            : ((isDamaged ? damageIn(lines, placed) : undefined) ?? locate(file, lines, placed));
        yield result instanceof Unreadable ? unreadable(file, result) : result;
      }
    }
  }
}

export function* patchesIn(file: string, { text }: Text): Generator<Located | Item> {
  const lines = new Lines();
  for (const document of documentsIn(wholeOf(text), lines)) {
    if (document instanceof Unreadable) {
      yield unreadable(file, document);
      continue;
    }
    const [apiVersion = "", kind = "", name] = [["apiVersion"], ["kind"], ["metadata", "name"]]
      .map((path) => valueAt(document.value, ...path))
      .map((value) => (typeof value === "string" ? value : undefined));
    const given = valueAt(document.value, "metadata", "annotations");
    // In a patch, null removes a key.
    const set = Object.entries(isRecord(given) ? given : {}).filter(
      (entry): entry is [string, string] => typeof entry[1] === "string",
    );
    const object = { apiVersion, kind, metadata: { name, annotations: Object.fromEntries(set) } };
    yield { object, file, lineOf: (path) => lines.at(document, path).line };
  }
}

function locate(file: string, lines: Lines, placed: Placed & { value: KubeObject }): Located {
  return { object: placed.value, file, lineOf: (path) => lines.at(placed, path).line };
}

const hasType = (value: unknown): value is Record<string, unknown> =>
  isRecord(value) && ("kind" in value || "apiVersion" in value);

/** A folder also holds Helm's values and other tools' configuration, which may have a `kind` or an `apiVersion`. */
function isMeantAsObject(value: unknown): boolean {
  if (!hasType(value)) return false;
  if (["metadata", "spec", "data", "items"].some((field) => field in value)) return true;
  const { apiVersion, kind } = value;
  return (
    typeof apiVersion === "string" && typeof kind === "string" && builtInKindOf({ apiVersion, kind }) !== undefined
  );
}

const mayBeObject = (file: string, value: unknown): boolean =>
  hasType(value) && !/^Chart\.yaml$|values/.test(basename(file));

/** Bytes that are not UTF-8 do no harm in a comment. In a value, kubectl would silently store other characters. */
function damageIn(lines: Lines, placed: Placed): Unreadable | undefined {
  const { value, line } = placed;
  if (typeof value === "string" && value.includes("\uFFFD")) {
    return new Unreadable("this text is not UTF-8; save the file as UTF-8", line);
  }
  for (const key of typeof value === "object" && value !== null ? Object.keys(value) : []) {
    const member = lines.at(placed, [key]);
    const damage = damageIn(lines, { value: key, line: member.line }) ?? damageIn(lines, member);
    if (damage !== undefined) return damage;
  }
  return undefined;
}
