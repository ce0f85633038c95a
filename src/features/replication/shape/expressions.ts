import { EXPRESSION } from "../../../api/expression.ts";
import { isRecord } from "../../../api/json.ts";
import type { Labels } from "../../../api/object.ts";
import { isLabelKey } from "../../../api/selector.ts";
import { quote } from "../../../api/text.ts";

/** A cluster or a namespace. An edge that pulls cannot see its own labels. */
export interface Named {
  name: string;
  labels: Labels | undefined;
}

/** What an override knows of its target. */
export interface Variables extends Record<"cluster" | "namespace", Named> {
  /** What lists call the cluster, which for this one is `local` whatever its name. */
  site: string;
}

export interface Expression {
  of: "cluster" | "namespace";
  /** Absent for the name. */
  label?: string;
}

function parsed(body: string): Expression | undefined {
  const [, of, label] = /^(cluster|namespace)\.(?:name|labels\.(.*))$/.exec(body.trim()) ?? [];
  return (of === "cluster" || of === "namespace") && (label === undefined || isLabelKey(label))
    ? { of, label }
    : undefined;
}

const FORM =
  'write @{cluster.name}, @{namespace.name}, @{cluster.labels.KEY} or @{namespace.labels.KEY}, or "@@{" for the text "@{"';

/**
 * The value with each expression in its strings replaced. The result is never searched again, and keys are left alone,
 * so what a label holds is only ever text. Throws at one that is malformed.
 */
export function expanded(value: unknown, evaluate: (expression: Expression) => string): unknown {
  if (Array.isArray(value)) return value.map((item) => expanded(item, evaluate));
  if (isRecord(value))
    return Object.fromEntries(Object.entries(value).map(([key, one]) => [key, expanded(one, evaluate)]));
  if (typeof value !== "string" || !value.includes("@{")) return value;
  return value.replace(EXPRESSION, (whole, body?: string, closing?: string) => {
    if (body === undefined) return "@{";
    const expression = closing ? parsed(body) : undefined;
    if (!expression) throw new Error(`${quote(whole)} is not an expression; ${FORM}`);
    return evaluate(expression);
  });
}

/** Throws at one that is malformed. */
export function expressionsIn(value: unknown): Expression[] {
  const all: Expression[] = [];
  expanded(value, (expression) => (all.push(expression), ""));
  return all;
}

/** Throws if the target lacks the label. */
export function evaluate(variables: Variables, { of, label }: Expression): string {
  const { name, labels = {} } = variables[of];
  const value = label === undefined ? name : Object.hasOwn(labels, label) ? labels[label] : undefined;
  if (value === undefined) throw new Error(`${of} ${quote(name)} has no label ${quote(label ?? "")}`);
  return value;
}
