import { valueOf } from "../../../api/annotation.ts";
import { DATA_RESOURCES } from "../../../api/data.ts";
import type { KubeObject, Labels } from "../../../api/object.ts";
import { matchesAny } from "../../../api/patterns.ts";
import { SECRETS } from "../../../api/resources.ts";
import type { Settings } from "../../../api/settings.ts";
import type { Problem } from "../../../framework/finding.ts";
import { REPLICATE_KEYS, REPLICATE_METADATA } from "../annotations.ts";
import { initialOf } from "../kinds.ts";
import { anchorIn, type Spec } from "../spec.ts";
import { binaryProblems, entriesOf, fieldsFor, lackedKeys, picked, typeProblems, type DataProblem } from "./data.ts";
import { mayHoldData, treatmentOf, type MetadataRules } from "./metadata.ts";

export type ShapeProblem = Problem & Pick<DataProblem, "hint">;

/** A source as its replicas get it, before any override. */
export interface Shape {
  /** A new replica with the labels and annotations that are copied, and with no name. */
  object: KubeObject;
  /** Whether its content is other than the source's. */
  isShaped: boolean;
  /** The source's key for each data key, if keys are picked. */
  origins?: Map<string, string>;
  /** The source's data keys that no replica is to have. */
  withheld: Set<string>;
  /** Operators' labels and annotations. A replica that has them from an earlier version keeps them. */
  operators: Record<"labels" | "annotations", Labels>;
  /** With any, no replica is written. */
  problems: ShapeProblem[];
}

/** A source that is shared limits what it gives with its own annotations, and a request can only narrow that. */
export const metadataRulesOf = ({ excludeKeys }: Settings, spec: Spec, source: KubeObject): MetadataRules => ({
  resource: spec.source.resource,
  excludeKeys,
  lists: [spec.isRequest ? valueOf(REPLICATE_METADATA, source) : undefined, spec.metadata].filter((list) => !!list),
});

/** What a Secret's type forbids of a replica, by the field to change. */
export function typeProblemsOf({ replica, form }: Spec, object: KubeObject): Problem[] {
  if (replica.resource !== SECRETS) return [];
  const wayOut = (): string =>
    form.noun === "source"
      ? `copy to a ConfigMap with ${form.setting("as", `configmap/${replica.name}`)}`
      : `set ${form.nameOf("as")} to {kind: ConfigMap} or {type: Opaque}`;
  return typeProblems(object, wayOut).map((problem) => ({ ...problem, path: anchorIn(form, "keys", "as") }));
}

/** Whether an override could yet give a Secret another type, or a key that its type demands. */
function mayBeOverridden({ overrides }: Spec, secret: KubeObject): boolean {
  const keys = lackedKeys(secret).flat();
  const pointers = ["/type", "/data", ...keys.flatMap((key) => [`/data/${key}`, `/stringData/${key}`])];
  return overrides.some(({ patch }) => patch.some(({ path }) => pointers.includes(path)));
}

function contentFor(spec: Spec, source: KubeObject, isSameCluster: boolean): Omit<Shape, "operators"> {
  const [from, to] = [spec.source.resource, spec.replica.resource];
  const initial = initialOf(from, source, isSameCluster);
  const lists = [spec.isRequest ? valueOf(REPLICATE_KEYS, source) : undefined, spec.keys].filter((list) => !!list);
  if (lists.length === 0 && from === to && spec.type === undefined)
    return { object: initial, isShaped: false, withheld: new Set(), problems: [] };

  const all = entriesOf(from, initial);
  const found: DataProblem[] = [];
  const withheld = new Set<string>();
  let entries = all;
  for (const list of lists) {
    const step = picked(entries, list);
    // A list with a fault may lack a key by a typo, so then only its exceptions take any away.
    const given = new Set([...step.entries.values()].map((entry) => entry.from));
    for (const [key, entry] of entries)
      if (!given.has(entry.from) && (step.problems.length === 0 || matchesAny(list.exceptions, key)))
        withheld.add(entry.from);
    entries = step.entries;
    found.push(...step.problems);
  }
  found.push(...binaryProblems(to, from, entries));
  const type = to === SECRETS ? (spec.type ?? initial.type ?? "Opaque") : undefined;
  const kind = to === SECRETS ? "Secret" : "ConfigMap";
  const object = {
    apiVersion: "v1",
    kind,
    metadata: {},
    type,
    immutable: initial.immutable,
    ...fieldsFor(to, from, entries),
  };
  const problems = found.map((problem) => ({ ...problem, path: anchorIn(spec.form, "keys", "as") }));
  const forbidden = problems.length === 0 && !mayBeOverridden(spec, object) ? typeProblemsOf(spec, object) : [];
  for (const key of forbidden.length > 0 ? lackedKeys(object).flat() : []) withheld.delete(key);
  const origins = new Map([...entries].map(([key, entry]) => [key, entry.from]));
  return { object, isShaped: true, origins, withheld, problems: [...problems, ...forbidden] };
}

/** Each operation copies the maps and lists on its path, for each target. It is counted, so that admission and the controller agree. */
const MAX_PATCHING = 100_000;

const valuesIn = (json: unknown): number =>
  typeof json === "object" && json !== null
    ? Object.values(json).reduce<number>((sum, one) => sum + valuesIn(one), 1)
    : 1;

function tooMuchPatching({ overrides }: Spec, object: KubeObject): Problem[] {
  const operations = overrides.flatMap(({ patch }) => patch);
  const values = operations.length > 0 ? valuesIn(object) + valuesIn(operations.map(({ value }) => value)) : 0;
  if (operations.length * values <= MAX_PATCHING) return [];
  const what = `${operations.length} operations times the replica's ${values} values is more than ${MAX_PATCHING}`;
  return [
    { code: "too-large", path: ["spec", "overrides"], message: `${what}; use fewer operations, or copy fewer keys` },
  ];
}

export function shapeOf(settings: Settings, spec: Spec, source: KubeObject, isSameCluster: boolean): Shape {
  const content = contentFor(spec, source, isSameCluster);
  const rules = metadataRulesOf(settings, spec, source);
  const leavesDataOut =
    content.withheld.size > 0 || (spec.overrides.length > 0 && DATA_RESOURCES.includes(spec.source.resource));
  function treated(field: "labels" | "annotations", ...wanted: string[]): Labels {
    const entries = Object.entries(source.metadata[field] ?? {});
    const isLeak = (key: string, value: string): boolean =>
      field === "annotations" && leavesDataOut && mayHoldData(key, value);
    return Object.fromEntries(
      entries.filter(([key, value]) => wanted.includes(treatmentOf(key, rules)) && !isLeak(key, value)),
    );
  }
  const metadata = {
    labels: treated("labels", "copied", "named"),
    annotations: treated("annotations", "copied", "named"),
  };
  const operators = { labels: treated("labels", "operator"), annotations: treated("annotations", "operator") };
  const object = { ...content.object, metadata };
  return { ...content, object, operators, problems: [...content.problems, ...tooMuchPatching(spec, object)] };
}
