import { Document, isMap, isScalar, isSeq, Scalar, visit } from "yaml";
import { stringifyJson } from "../api/json.ts";
import type { KubeObject } from "../api/object.ts";
import { printable } from "../api/text.ts";
import { YAML_OPTIONS, yamlOf } from "../install/yaml.ts";

export type Output = "yaml" | "json";

const COLUMNS = 120;

/** In brackets, kubectl's parser ends a plain word at more signs than YAML does, such as `?`. */
const PLAIN_IN_FLOW = /^[\w./-][\w./:@-]*$/;
/** What kubectl alone reads as a number or a line break. */
const MISREAD = /^[-+]?0[xob]|[\x7f-\x9f\u2028\u2029]/i;

/** About how wide a node is on one line. */
function widthOf(node: unknown): number {
  if (isMap(node)) return node.items.reduce((sum, { key, value }) => sum + widthOf(key) + widthOf(value) + 4, 0) || 2;
  if (isSeq(node)) return node.items.reduce<number>((sum, item) => sum + widthOf(item) + 2, 0) || 2;
  const value = isScalar(node) ? node.value : node;
  if (typeof value !== "string") return String(value).length;
  if (value.includes("\n")) return Infinity;
  return /^[a-z/]/i.test(value) && PLAIN_IN_FLOW.test(value) ? value.length : JSON.stringify(value).length;
}

/** Puts each map or list that fits on one line, given its indentation and the column at which it would start. */
function fold(node: unknown, indent: number, column: number): void {
  if (!isMap(node) && !isSeq(node)) return;
  if (column + widthOf(node) <= COLUMNS) {
    node.flow = true;
    visit(node, {
      Scalar(_, scalar) {
        if (typeof scalar.value === "string" && !PLAIN_IN_FLOW.test(scalar.value)) scalar.type = Scalar.QUOTE_DOUBLE;
      },
    });
  } else if (isSeq(node)) for (const item of node.items) fold(item, indent + 2, indent + 2);
  else for (const { key, value } of node.items) fold(value, indent + 2, indent + widthOf(key) + 2);
}

/** YAML as a person writes it, with small maps and lists on one line. The spec has a line for each field. */
export function compactYamlOf(object: KubeObject): string {
  const document = new Document(object, YAML_OPTIONS);
  const spec = document.get("spec");
  fold(document.get("metadata"), 2, "metadata: ".length);
  for (const { key, value } of isMap(spec) ? spec.items : []) fold(value, 4, widthOf(key) + 4);
  visit(document, {
    Scalar(_, scalar) {
      if (typeof scalar.value === "string" && MISREAD.test(scalar.value)) scalar.type = Scalar.QUOTE_DOUBLE;
    },
  });
  const text = document.toString({ ...YAML_OPTIONS, flowCollectionPadding: false });
  return text.replace(/[\x7f-\x9f\u2028\u2029]/g, printable);
}

/** Objects as a command prints them: YAML documents, or one List in JSON. */
export function printed(objects: KubeObject[], output: Output, asYaml = (one: KubeObject) => yamlOf([one])): string {
  if (output === "json") return `${stringifyJson({ apiVersion: "v1", kind: "List", items: objects }, 2)}\n`;
  return objects.map(asYaml).join("---\n");
}
