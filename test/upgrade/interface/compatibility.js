import { isDeepStrictEqual } from "node:util";

const show = JSON.stringify;
const isMap = (value) => typeof value === "object" && value !== null && !Array.isArray(value);
const without = (list = [], others = []) =>
  list.filter((one) => !others.some((other) => isDeepStrictEqual(one, other)));
const changed = (path, was, is) => `${path} was ${show(was) ?? "not set"}, and is ${show(is) ?? "not set"}`;

const UPPER_LIMITS = ["maximum", "exclusiveMaximum", "maxLength", "maxItems", "maxProperties"];
const LOWER_LIMITS = ["minimum", "exclusiveMinimum", "minLength", "minItems", "minProperties"];
/** Whether a change to one of these refuses more cannot be worked out, so they may only stay or go. */
const RULES = ["pattern", "format", "multipleOf", "uniqueItems", "const", "not", "allOf", "oneOf", "propertyNames"];
const PERMISSIONS = ["nullable", "x-kubernetes-preserve-unknown-fields", "x-kubernetes-int-or-string"];
/** They decide what is stored, or how it is merged. */
const MEANINGS = [
  "type",
  "default",
  "$ref",
  "x-kubernetes-list-type",
  "x-kubernetes-list-map-keys",
  "x-kubernetes-map-type",
];

/** How one level of a schema refuses what it accepted. */
function refusals(was, is, path) {
  const takesAnyType = is["x-kubernetes-preserve-unknown-fields"] && is.type === undefined;
  const keywords = [
    ...UPPER_LIMITS.filter((key) => is[key] < (was[key] ?? Infinity)),
    ...LOWER_LIMITS.filter((key) => is[key] > (was[key] ?? -Infinity)),
    ...RULES.filter((key) => key in is && !isDeepStrictEqual(was[key], is[key])),
    ...PERMISSIONS.filter((key) => was[key] && !is[key] && (key === "nullable" || !takesAnyType)),
    ...["enum", "anyOf"].filter((key) => key in is && (!(key in was) || without(was[key], is[key]).length > 0)),
    ...(is.additionalProperties === false && was.additionalProperties !== false ? ["additionalProperties"] : []),
  ];
  const rulesOf = (schema) => schema["x-kubernetes-validations"]?.map(({ rule }) => rule);
  return [
    ...keywords.map((key) => changed(`${path}: ${key}`, was[key], is[key])),
    ...without(is.required, was.required).map((field) => `${path}.${field} is newly required`),
    ...without(rulesOf(is), rulesOf(was)).map((rule) => `${path} has the new rule ${show(rule)}`),
  ];
}

/** How one level of a schema no longer promises what its readers relied on. */
const omissions = (was, is, path) => [
  ...without(was.required, is.required).map((field) => `${path}.${field} may now be left out`),
  ...("const" in was && was.const !== is.const ? [changed(`${path}: const`, was.const, is.const)] : []),
  ...(is.enum ? without(was.enum, is.enum).map((value) => `${path} has lost ${show(value)}`) : []),
];

function schemaBreaks(was, is, path, breaksAtLevel) {
  if (is === undefined) return [`${path} is gone`];
  const within = (before, after, step) => schemaBreaks(before, after, path + step, breaksAtLevel);
  return [
    ...MEANINGS.filter((key) => !isDeepStrictEqual(was[key], is[key])).map((key) =>
      changed(`${path}: ${key}`, was[key], is[key]),
    ),
    ...breaksAtLevel(was, is, path),
    ...["properties", "$defs"].flatMap((key) =>
      Object.entries(was[key] ?? {}).flatMap(([name, field]) => within(field, is[key]?.[name], `.${name}`)),
    ),
    ...(was.items || is.items ? within(was.items ?? {}, is.items ?? {}, "[]") : []),
    ...(isMap(was.additionalProperties) ? within(was.additionalProperties, is.additionalProperties, ".*") : []),
  ];
}

const SCHEMAS = { accepts: refusals, produces: omissions };

/**
 * A line for each way in which the interface `is` breaks what was written against `was`. Maps and lists may grow. The
 * key `accepts` holds the JSON Schema of what others write, and `produces` that of what they read.
 */
export function breaksIn(was, is, path = "") {
  if (is === undefined) return [`${path} is gone`];
  if (Array.isArray(was) && Array.isArray(is)) return without(was, is).map((one) => `${path} has lost ${show(one)}`);
  if (!isMap(was) || !isMap(is)) return was === is ? [] : [changed(path, was, is)];
  return Object.entries(was).flatMap(([key, member]) => {
    const here = path ? `${path} > ${key}` : key;
    if (member === undefined) return [];
    return Object.hasOwn(SCHEMAS, key)
      ? schemaBreaks(member, is[key], here, SCHEMAS[key])
      : breaksIn(member, is[key], here);
  });
}
