import { PREFIX } from "../../../api/annotation.ts";
import { encode } from "../../../api/base64.ts";
import { DATA_RESOURCES, isDataKey } from "../../../api/data.ts";
import { applyOperation, stepsOf, valueAtPointer, type Operation } from "../../../api/json-patch.ts";
import { isRecord, sameJson, stringifyJson } from "../../../api/json.ts";
import { matchesGlob, type NameList } from "../../../api/name-list.ts";
import type { KubeObject } from "../../../api/object.ts";
import { CONFIG_MAPS, SECRETS } from "../../../api/resources.ts";
import { isLabelKey, isLabelValue, selects, type Selector } from "../../../api/selector.ts";
import { either, messageOf, quote } from "../../../api/text.ts";
import type { Code, Problem } from "../../../framework/finding.ts";
import { KINDS } from "../kinds.ts";
import type { Override, Spec } from "../spec.ts";
import { exceptionFor, includes, isEmpty, exactly } from "../targeting.ts";
import { evaluate, expanded, expressionsIn, type Expression, type Named, type Variables } from "./expressions.ts";
import { typeProblemsOf } from "./shape.ts";

/** Each `copy` can double an object. */
const MAX_COPIED = 1024 * 1024;

/** An override that does not name an axis holds for all of it, and one that has only exceptions for all the rest. */
function includesTarget(list: NameList | undefined, selector: Selector | undefined, { name, labels }: Named): boolean {
  if (!list) return !selector || (!!labels && selects(selector, labels));
  const selection = { ...list, selector };
  return isEmpty(selection) ? !exceptionFor(list, name) : includes(selection, name, labels);
}

const usesClusterLabels = ({ patch }: Override): boolean =>
  patch.some(({ value }) => expressionsIn(value).some(({ of, label }) => of === "cluster" && label !== undefined));

/** The index of an override whose outcome in a cluster depends on that cluster's labels, or -1. */
export const firstNeedingLabels = (overrides: Override[], name: string): number =>
  overrides.findIndex((override) => {
    const { clusters = exactly(), clusterSelector } = override;
    if (includesTarget(clusters, clusterSelector, { name, labels: undefined })) return usesClusterLabels(override);
    return clusterSelector !== undefined && !exceptionFor(clusters, name);
  });

export const CANNOT_SEE_LABELS = "an edge that pulls cannot see its labels";

export const coversCluster = ({ clusters, clusterSelector }: Override, { site, cluster }: Variables): boolean =>
  includesTarget(clusters, clusterSelector, { ...cluster, name: site });

const appliesTo = (override: Override, variables: Variables): boolean =>
  coversCluster(override, variables) &&
  includesTarget(override.namespaces, override.namespaceSelector, variables.namespace);

/** The fields that a patch may reach, where that is known. A Secret's `stringData` stands for its `data` as text. */
const FIELDS: Record<string, string[] | undefined> = {
  [CONFIG_MAPS]: ["data", "binaryData", "immutable", "metadata"],
  [SECRETS]: ["data", "stringData", "type", "immutable", "metadata"],
};

/** Why no patch of this kind may use a pointer, if none may. */
export function whyNotPatchable(resource: string, pointer: string): string | undefined {
  const [field = "", map = ""] = stepsOf(pointer);
  if (["apiVersion", "kind", "status"].includes(field)) return `a replica's ${field} cannot be patched`;
  if (field === "metadata" && map !== "labels" && map !== "annotations")
    return "of a replica's metadata, only labels and annotations can be patched";
  if (resource === SECRETS && pointer === "/stringData")
    return "a replica has no such map; patch each key as /stringData/KEY";
  const fields = FIELDS[resource];
  return fields && !fields.includes(field)
    ? `the path must start with ${either(fields.map((one) => `/${one}`))}`
    : undefined;
}

/** Whether a pointer is to an entry in a map of strings. */
export function takesText(resource: string, pointer: string): boolean {
  const [field, ...rest] = stepsOf(pointer);
  return field === "metadata" ? rest.length === 2 : DATA_RESOURCES.includes(resource) && rest.length === 1;
}

const AS_TEXT = "/stringData/";

/** The operation on a Secret's `data` that one on its `stringData` stands for. */
function onData(operation: Operation): Operation {
  const { op, path, from, value } = operation;
  const inData = (pointer: string): string =>
    pointer.startsWith(AS_TEXT) ? `/data/${pointer.slice(AS_TEXT.length)}` : pointer;
  const isText = path.startsWith(AS_TEXT) && typeof value === "string";
  return { op, path: inData(path), from: from && inData(from), value: isText ? encode(value) : value };
}

const isBase64 = (text: string): boolean => /^[A-Za-z0-9+/]*={0,2}$/.test(text) && text.length % 4 === 0;

type TextMap = "/metadata/labels" | "/metadata/annotations" | "/data" | "/binaryData";

/** What is wrong with an entry that a patch has put in one of these maps. */
function faultOf(resource: string, map: TextMap, key: string, value: unknown): string | undefined {
  if (typeof value !== "string") return "must be a string; put it in quotes";
  if (map === "/data" || map === "/binaryData") {
    if (!isDataKey(key)) return "is not a valid key";
    const isText = resource !== SECRETS && map === "/data";
    return isText || isBase64(value)
      ? undefined
      : `must be base64; for text, use ${resource === SECRETS ? "/stringData" : "/data"}`;
  }
  if (!isLabelKey(key)) return "is not a valid key";
  if (key.startsWith(PREFIX)) return "is Pratique's, which a patch must leave alone";
  if (KINDS[resource]?.ownKeys?.some((glob) => matchesGlob(glob, key))) return "is for the target's cluster to write";
  return map === "/metadata/labels" && value !== "" && !isLabelValue(value) ? "is no valid label value" : undefined;
}

/** What is wrong with the maps of text that a patch has changed. */
function faultIn(resource: string, before: KubeObject, after: KubeObject): string | undefined {
  const maps: [TextMap, unknown, unknown][] = [
    ["/metadata/labels", before.metadata.labels, after.metadata.labels],
    ["/metadata/annotations", before.metadata.annotations, after.metadata.annotations],
  ];
  if (DATA_RESOURCES.includes(resource))
    maps.push(["/data", before.data, after.data], ["/binaryData", before.binaryData, after.binaryData]);
  for (const [map, was, is] of maps) {
    if (is === was || is === undefined) continue;
    if (!isRecord(is)) return `${map} must be a map`;
    for (const key in is) {
      const fault = isRecord(was) && was[key] === is[key] ? undefined : faultOf(resource, map, key, is[key]);
      if (fault !== undefined) return `${quote(key)} in ${map} ${fault}`;
    }
  }
  return undefined;
}

/** The API server stores no empty map, so one would look like an edit. */
const withoutEmptyData = (object: KubeObject): KubeObject => ({
  ...object,
  data: sameJson(object.data, {}) ? undefined : object.data,
  binaryData: sameJson(object.binaryData, {}) ? undefined : object.binaryData,
});

export type Patched = { object: KubeObject; pointers: string[]; problem?: undefined } | { problem: Problem };

export interface Patching {
  /** The indexes of the overrides to apply. */
  which: number[];
  valueOf: (expression: Expression) => string;
  nextSlice?: () => Promise<void>;
}

/** The object after some overrides, and the pointers that they set. */
export async function patched(spec: Spec, base: KubeObject, { which, valueOf, nextSlice }: Patching): Promise<Patched> {
  const { resource } = spec.replica;
  const hasData = DATA_RESOURCES.includes(resource);
  let object: KubeObject = hasData ? { ...base, data: base.data ?? {}, binaryData: base.binaryData ?? {} } : base;
  const pointers: string[] = [];
  let copied = 0;
  for (const i of which) {
    for (const [j, given] of (spec.overrides[i]?.patch ?? []).entries()) {
      await nextSlice?.();
      let code: Code = "bad-expression";
      try {
        const filled = { ...given, value: expanded(given.value, valueOf) };
        const operation = resource === SECRETS ? onData(filled) : filled;
        code = "bad-patch";
        const result = applyOperation(object, operation) as KubeObject;
        if (operation.op === "copy") copied += stringifyJson(valueAtPointer(object, operation.from ?? "")).length;
        const fault = copied > MAX_COPIED ? "the overrides copy more than 1 MiB" : faultIn(resource, object, result);
        if (fault !== undefined) throw new Error(fault);
        object = result;
        if (operation.op === "add" || operation.op === "replace") pointers.push(operation.path);
      } catch (error) {
        const path = ["spec", "overrides", i, "patch", j];
        return {
          problem: { code, path, message: `${given.op} ${quote(given.path)} does not apply: ${messageOf(error)}` },
        };
      }
    }
  }
  return { object: hasData ? withoutEmptyData(object) : object, pointers };
}

/** The object as the overrides that match a target leave it. */
export async function overridden(
  spec: Spec,
  base: KubeObject,
  variables: Variables,
  nextSlice?: () => Promise<void>,
): Promise<Patched> {
  const { overrides } = spec;
  const blind = variables.cluster.labels ? -1 : firstNeedingLabels(overrides, variables.site);
  if (blind !== -1)
    return { problem: { code: "bad-expression", path: ["spec", "overrides", blind], message: CANNOT_SEE_LABELS } };
  const which = overrides.flatMap((override, i) => (appliesTo(override, variables) ? i : []));
  const valueOf = (expression: Expression): string => evaluate(variables, expression);
  const result =
    which.length > 0 ? await patched(spec, base, { which, valueOf, nextSlice }) : { object: base, pointers: [] };
  const [problem] = result.problem ? [] : typeProblemsOf(spec, result.object);
  return problem ? { problem } : result;
}
