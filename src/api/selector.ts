import type { V1LabelSelector, V1LabelSelectorRequirement } from "@kubernetes/client-node";
import type { Labels } from "./object.ts";
import { quote } from "./text.ts";
import type { Json } from "./types.ts";
import { isDnsName, MAX_ITEMS, refuse, type Parser } from "./values.ts";

type Requirement = Json<V1LabelSelectorRequirement>;

/** All of these must hold. */
export type Selector = Requirement[];

export const isLabelValue = (text: string): boolean => /^[a-z0-9]([\w.-]{0,61}[a-z0-9])?$/i.test(text);

export function isLabelKey(text: string): boolean {
  const slash = text.indexOf("/");
  return isLabelValue(text.slice(slash + 1)) && (slash === -1 || isDnsName(text.slice(0, slash)));
}

const EQUALITY = ["=", "==", "!="];

class Unexpected extends Error {}

/** Takes one requirement off the end of `tokens`, which are in reverse order. */
function takeRequirement(tokens: string[]): Requirement {
  const peek = (ahead = 0): string => tokens.at(-1 - ahead) ?? "";
  const skip = (token: string): boolean => peek() === token && tokens.pop() !== undefined;
  const take = (what: string, fits: (token: string) => boolean): string => {
    if (!fits(peek())) throw new Unexpected(`${peek() ? `has ${quote(peek())}` : "ends"} where ${what} should be`);
    return tokens.pop() ?? "";
  };

  if (skip("!")) return { key: take("a label key", isLabelKey), operator: "DoesNotExist" };
  const key = take("a label key", isLabelKey);
  if (EQUALITY.includes(peek())) {
    const operator = tokens.pop() === "!=" ? "NotIn" : "In";
    const isEmpty = peek() === "" || peek() === ",";
    return { key, operator, values: [isEmpty ? "" : take("a label value", isLabelValue)] };
  }
  if (!/^(not)?in$/i.test(peek())) return { key, operator: "Exists" };
  const operator = tokens.pop()?.toLowerCase() === "in" ? "In" : "NotIn";
  take('"("', (token) => token === "(");
  const values: string[] = [];
  do {
    values.push(take("a label value", isLabelValue));
    skip(",");
  } while (!skip(")"));
  return { key, operator, values };
}

/** A label selector as kubectl takes it: `env=prod, tier in (web, api), !legacy`. */
export const selector: Parser<Selector> = (text) => {
  const hint = 'write a label selector such as "env=prod, tier in (web, api)"';
  const tokens = (text.match(/[!=]=|[!=(),]|[^\s!=(),]+/g) ?? []).reverse();
  if (tokens.length > MAX_ITEMS) return refuse(`has more than ${MAX_ITEMS} words and signs; shorten the selector`);
  const requirements: Selector = [];
  try {
    while (tokens.length > 0) {
      if (tokens.at(-1) === ",") tokens.pop();
      else requirements.push(takeRequirement(tokens));
    }
  } catch (error) {
    if (error instanceof Unexpected) return refuse(`${quote(text)} ${error.message}; ${hint}`);
    throw error;
  }
  return requirements.length > 0 ? { value: requirements } : refuse(`is empty, and would match everything; ${hint}`);
};

export const withLabels = (labels: Labels): Selector =>
  Object.entries(labels).map(([key, value]) => ({ key, operator: "In", values: [value] }));

export const requirementsOf = ({ matchLabels = {}, matchExpressions = [] }: Json<V1LabelSelector>): Selector => [
  ...withLabels(matchLabels),
  ...matchExpressions,
];

export function selects(requirements: Selector, labels: Labels = {}): boolean {
  return requirements.every(({ key, operator, values }) => {
    const found = Object.hasOwn(labels, key) && (values?.includes(labels[key] ?? "") ?? true);
    return found === (operator === "In" || operator === "Exists");
  });
}

/** The selector as the API server takes it in a query. */
export function formatSelector(requirements: Selector): string {
  const format = ({ key, operator, values }: Requirement): string => {
    if (values) return `${key} ${operator.toLowerCase()} (${values.join(",")})`;
    return operator === "Exists" ? key : `!${key}`;
  };
  return requirements.map(format).join(",");
}
