import type { z } from "zod";
import { ADOPT } from "../../../api/annotation.ts";
import { isPointer, type Operation } from "../../../api/json-patch.ts";
import { valueAt, withoutNulls } from "../../../api/json.ts";
import { BUILT_IN_KINDS } from "../../../api/kinds.ts";
import { nameList } from "../../../api/name-list.ts";
import type { KubeObject, Ref } from "../../../api/object.ts";
import { resourceOf, SECRETS, shortName } from "../../../api/resources.ts";
import { isLabelKey, isLabelValue, requirementsOf, type Selector } from "../../../api/selector.ts";
import { isAdmittedIn, type Settings } from "../../../api/settings.ts";
import { either, messageOf, quote } from "../../../api/text.ts";
import { isDnsLabel, MAX_ITEMS, type Parser } from "../../../api/values.ts";
import { fieldOf, MAX_SHOWN, type Code, type Path, type Problem } from "../../../framework/finding.ts";
import { problemsOf } from "../../../framework/shape.ts";
import { ON_DELETE, ON_DRIFT } from "../annotations.ts";
import { problemsOfSource, problemsOfSpec } from "../validation.ts";
import { readRollout } from "../rollout/read.ts";
import { expressionsIn } from "../shape/expressions.ts";
import { dataKind, keyList, metadataList, objectName, QUOTE_EXCEPTIONS } from "../shape/lists.ts";
import { takesText, whyNotPatchable } from "../shape/overrides.ts";
import { isRenamed, TARGETING_FIELDS, type Field, type Form, type Override, type Spec } from "../spec.ts";
import { scopeOf, type Targeting } from "../targeting.ts";
import { ReplicationSpec, type Places } from "./schema.ts";
import { resourceFor, sourceNamedBy } from "./source.ts";

/** Each is applied for each target. */
const MAX_OPERATIONS = 200;
/** Each name, glob, requirement and value of the overrides is compared with each target. */
const MAX_TERMS = 5 * MAX_ITEMS;

export const SOURCE_PATH = ["spec", "source"];

const stepsTo = (field: Field): string[] => [...(TARGETING_FIELDS.some((one) => one === field) ? ["to"] : []), field];

const formOf = (given: unknown): Form => ({
  noun: "Replication",
  pathOf: (field) => ["spec", ...stepsTo(field)],
  nameOf: (field) => fieldOf(["spec", ...stepsTo(field)]),
  given: (field) => valueAt(given, ...stepsTo(field)),
  setting: (field, word) => `spec.${field}: ${word.charAt(0).toUpperCase()}${word.slice(1)}`,
});

/** Gathers the problems of one spec. */
class Reader {
  readonly problems: Problem[] = [];

  refuse(code: Code, path: Path, message: string): void {
    if (this.problems.length <= MAX_SHOWN) this.problems.push({ code, path: ["spec", ...path], message });
  }

  /** A list is read as the annotation with the same items is. */
  parse<T>(parser: Parser<T>, given: string | string[] | undefined, ...path: Path): T | undefined {
    // YAML takes `- !password` for a tag on an empty item. To pass over that would copy what was to be left out.
    const blank = Array.isArray(given) ? given.findIndex((item) => item.trim() === "") : -1;
    if (blank !== -1) {
      this.refuse("invalid-value", [...path, blank], `is empty; ${QUOTE_EXCEPTIONS}`);
      return undefined;
    }
    const { value, problems = [] } = given === undefined ? {} : parser([given].flat().join(","));
    for (const problem of problems) this.refuse("invalid-value", path, problem);
    return value;
  }

  selector(given: z.infer<typeof Places>["namespaceSelector"], ...path: Path): Selector | undefined {
    return (given && requirementsOf(given))?.map(({ key, operator, values = [] }) => {
      const takesValues = operator === "In" || operator === "NotIn";
      const invalid = values.find((value) => value !== "" && !isLabelValue(value));
      if (!isLabelKey(key)) this.refuse("invalid-value", path, `${quote(key)} is not a label's key`);
      else if (invalid !== undefined) this.refuse("invalid-value", path, `${quote(invalid)} is not a label's value`);
      else if (takesValues !== values.length > 0)
        this.refuse("invalid-value", path, `${operator} on ${quote(key)} takes ${takesValues ? "some" : "no"} values`);
      return { key, operator, values: takesValues ? values : undefined };
    });
  }

  targeting(given: z.infer<typeof Places>, ...path: Path): Targeting {
    return {
      namespaces: this.parse(nameList, given.namespaces, ...path, "namespaces"),
      namespaceSelector: this.selector(given.namespaceSelector, ...path, "namespaceSelector"),
      clusters: this.parse(nameList, given.clusters, ...path, "clusters"),
      clusterSelector: this.selector(given.clusterSelector, ...path, "clusterSelector"),
    };
  }

  operation(resource: string, { op, path, from, value }: Operation, ...at: Path): void {
    const needed = op === "move" || op === "copy" ? "from" : op === "remove" ? undefined : "value";
    if (needed && { from, value }[needed] === undefined)
      this.refuse("required", [...at, needed], `is required for ${op}`);
    for (const [field, pointer] of Object.entries({ path, from })) {
      if (pointer === undefined) continue;
      const why = isPointer(pointer)
        ? whyNotPatchable(resource, pointer)
        : 'write a JSON Pointer, such as "/data/region"';
      if (why !== undefined) this.refuse("bad-patch", [...at, field], `${quote(pointer)}: ${why}`);
      else if (pointer.includes("@{"))
        this.refuse("bad-expression", [...at, field], "an expression can only be in a value");
    }
    if (
      needed === "value" &&
      value !== undefined &&
      typeof value !== "string" &&
      isPointer(path) &&
      takesText(resource, path)
    )
      this.refuse("invalid-value", [...at, "value"], "must be a string; put it in quotes");
    try {
      if (expressionsIn(value).length > 0 && resource === SECRETS && /^\/data\b/.test(path))
        this.refuse("bad-patch", [...at, "path"], "a Secret's /data takes base64; for text, use /stringData");
    } catch (error) {
      this.refuse("bad-expression", [...at, "value"], messageOf(error));
    }
  }

  overrides(resource: string, given: ReplicationSpec["overrides"] = []): Override[] {
    const places = JSON.stringify(given.map(({ patch, ...rest }) => rest));
    if (given.flatMap(({ patch }) => patch).length > MAX_OPERATIONS)
      this.refuse("too-large", ["overrides"], `have more than ${MAX_OPERATIONS} operations in all; use expressions`);
    else if (places.split(/[,*]/, MAX_TERMS + 2).length > MAX_TERMS + 1)
      this.refuse("too-large", ["overrides"], `have more than ${MAX_TERMS} names, globs and labels in all; use fewer`);
    else
      return given.map((override, i) => {
        for (const [j, operation] of override.patch.entries())
          this.operation(resource, operation, "overrides", i, "patch", j);
        return { ...this.targeting(override, "overrides", i), patch: override.patch };
      });
    return [];
  }
}

function checkSource(reader: Reader, settings: Settings, given: ReplicationSpec["source"], source: Ref): void {
  const { resource, namespace = "", name } = source;
  if (BUILT_IN_KINDS.some((one) => !one.namespaced && resourceOf(one) === resource)) {
    reader.refuse("wrong-kind", ["source", "kind"], NOT_NAMESPACED);
  } else if (!settings.replicateKinds.includes(resource)) {
    const isKnown = given.apiVersion !== undefined || BUILT_IN_KINDS.some((one) => resourceOf(one) === resource);
    const what = isKnown
      ? `${resource} are not`
      : `${quote(given.kind)} is no built-in kind, and with no apiVersion is not`;
    const builtIn = resourceFor(settings, given.kind, undefined);
    if (settings.replicateKinds.includes(builtIn))
      reader.refuse("wrong-kind", ["source", "apiVersion"], `is not that of ${builtIn}; a built-in kind needs none`);
    else
      reader.refuse(
        "wrong-kind",
        ["source", "kind"],
        `${what} in --replicate-kinds, which has ${either(settings.replicateKinds)}`,
      );
  }
  if (/[/%]|^\.{0,2}$/.test(name)) {
    const hint = name.includes("/") ? "; a namespace goes in spec.source.namespace" : "";
    reader.refuse("invalid-name", ["source", "name"], `${quote(name)} is not an object's name${hint}`);
  }
  if (!isDnsLabel(namespace))
    reader.refuse("invalid-name", ["source", "namespace"], `${quote(namespace)} is not a namespace's name`);
}

const NOT_NAMESPACED = "a Replication's source must be in a namespace; annotate a cluster-scoped object itself";

/** What is wrong with the object that a Replication turns out to name. */
export function problemsOfStoredSource({ source }: Spec, object: KubeObject): Problem[] {
  if (object.metadata.namespace !== undefined) return problemsOfSource(source.resource, object, SOURCE_PATH);
  return [{ code: "wrong-kind", path: SOURCE_PATH, message: `${shortName(source)}: ${NOT_NAMESPACED}` }];
}

/** The spec of a Replication, or all that is wrong with it whatever else the cluster holds, and the `draft` that could be read. */
export function specOfReplication(
  settings: Settings,
  ref: Ref,
  object: KubeObject,
): { spec?: Spec; problems: Problem[]; draft?: Spec } {
  const { data: given, error } = ReplicationSpec.safeParse(withoutNulls(object.spec), { reportInput: true });
  const reader = new Reader();
  for (const issue of error?.issues ?? []) {
    for (const { code, path, message } of problemsOf(ReplicationSpec, issue)) reader.refuse(code, path, message);
  }
  if (!given) return { problems: reader.problems };

  const source = sourceNamedBy(settings, ref, object);
  checkSource(reader, settings, given.source, source);
  const isRequest = source.namespace !== ref.namespace;
  const forItself = "a request for another namespace's source is for this namespace alone; remove this";
  if (isRequest && given.to) reader.refuse("conflicting-fields", ["to"], forItself);
  if (isRequest && given.allowDetach === false) reader.refuse("conflicting-fields", ["allowDetach"], forItself);
  if (isRequest && given.rollout) reader.refuse("conflicting-fields", ["rollout"], forItself);
  if (!isRequest && !given.to)
    reader.refuse(
      "required",
      ["to"],
      "is required, unless spec.source.namespace asks for a source that another namespace shares",
    );

  const { kind, name, type } = given.as ?? {};
  const isSameKind = kind === undefined || resourceFor(settings, kind, given.source.apiVersion) === source.resource;
  const replica = {
    resource: (isSameKind ? undefined : reader.parse(dataKind, kind, "as", "kind")) ?? source.resource,
    name: reader.parse(objectName, name, "as", "name") ?? source.name,
  };
  const allowsDetach = given.allowDetach ?? true;
  const onDelete = given.onDelete?.trim().toLowerCase();
  reader.parse(ON_DELETE.parse, given.onDelete, "onDelete");
  const spec: Spec = {
    owner: ref,
    source,
    replica,
    type,
    asked: scopeOf(ref, reader.targeting(given.to ?? {}, "to"), isRequest || isRenamed({ source, replica })),
    keys: reader.parse(keyList, given.keys, "keys"),
    metadata: given.metadata?.length ? reader.parse(metadataList, given.metadata, "metadata") : undefined,
    overrides: reader.overrides(replica.resource, given.overrides),
    overwritesDrift: reader.parse(ON_DRIFT.parse, given.onDrift, "onDrift") === "overwrite" || !allowsDetach,
    onDelete,
    adopt: reader.parse(ADOPT.parse, given.adopt, "adopt"),
    copiesFinalizers: false,
    allowsDetach,
    isRequest,
    rollout: given.rollout && readRollout(reader, given.rollout),
    form: formOf(given),
  };
  // With a field that could not be read, the rest may only seem to be wrong.
  const problems = reader.problems.length > 0 ? reader.problems : problemsOfSpec(settings, spec);
  if (!isAdmittedIn(settings, ref)) {
    const why = `writers' rights are not checked in ${quote(ref.namespace ?? "")}, so no Replication runs there`;
    problems.push({
      code: "wrong-namespace",
      path: ["metadata", "namespace"],
      message: `${why}; annotate the source instead`,
    });
  }
  return problems.length > 0 ? { problems, draft: spec } : { spec, problems };
}
