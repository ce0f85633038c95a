import { isMap, isScalar, isSeq, Scalar, visit } from "yaml";
import { stringifyJson } from "../api/json.ts";
import type { KubeObject } from "../api/object.ts";
import { documentOf, textOf, yamlOf } from "../install/yaml.ts";

export type Output = "yaml" | "json";

const COLUMNS = 120;

/** In brackets, kubectl's parser ends a plain word at more signs than YAML does, such as `?`. */
const PLAIN_IN_FLOW = /^[\w./-][\w./:@-]*$/;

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
  const document = documentOf(object);
  const spec = document.get("spec");
  fold(document.get("metadata"), 2, "metadata: ".length);
  for (const { key, value } of isMap(spec) ? spec.items : []) fold(value, 4, widthOf(key) + 4);
  return textOf(document);
}

/** Objects as a command prints them: YAML documents, or one List in JSON. */
export function printed(objects: KubeObject[], output: Output, asYaml = (one: KubeObject) => yamlOf([one])): string {
  if (output === "json") return `${stringifyJson({ apiVersion: "v1", kind: "List", items: objects }, 2)}\n`;
  return objects.map(asYaml).join("---\n");
}
