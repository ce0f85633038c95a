import { ADOPT, has, isMalformed, pathOf, textOf, valueOf, type Annotation } from "../../api/annotation.ts";
import type { Operation } from "../../api/json-patch.ts";
import type { KubeObject, Ref } from "../../api/object.ts";
import { CLUSTER_SELECTOR, NAMESPACE_SELECTOR, REPLICATE_TO, REPLICATE_TO_CLUSTERS } from "../../api/source.ts";
import { TARGETING } from "../../api/source.ts";
import type { Path } from "../../framework/finding.ts";
import { COPY_FINALIZERS, ON_DELETE, ON_DRIFT, POLICIES, REPLICATE, SHAPING } from "./annotations.ts";
import { REPLICATE_AS, REPLICATE_KEYS, REPLICATE_METADATA } from "./annotations.ts";
import type { Rollout } from "./rollout/stages.ts";
import type { KeyList, MetadataList } from "./shape/lists.ts";
import { scopeOf, type Scope, type Targeting } from "./targeting.ts";

export type Field = keyof Targeting | "as" | "keys" | "metadata" | "onDrift" | "onDelete" | "adopt" | "paused";

/** How the user wrote a spec, for messages. */
export interface Form {
  noun: "source" | "Replication";
  pathOf(field: Field): Path;
  /** An annotation's key, or a path in the spec. */
  nameOf(field: Field): string;
  /** The field as it was written, or `undefined`. */
  given(field: Field): unknown;
  /** `pratique.dev/on-drift=overwrite`, or `spec.onDrift: Overwrite`. */
  setting(field: Field, word: string): string;
}

export interface Override extends Targeting {
  patch: Operation[];
}

/** What a source's annotations or a Replication ask for. Nothing past this point tells the two apart but for messages. */
export interface Spec {
  /** The object that asks: the source itself, or the Replication. */
  owner: Ref;
  source: Ref;
  /** What each replica is. */
  replica: { resource: string; name: string };
  /** The type of a Secret's replica, where that is not its source's. */
  type?: string;
  asked: Scope;
  keys?: KeyList;
  metadata?: MetadataList;
  overrides: Override[];
  overwritesDrift: boolean;
  onDelete?: string;
  adopt?: "never" | "identical" | "always";
  copiesFinalizers: boolean;
  allowsDetach: boolean;
  /** A tenant asks for a source of another namespace, which must be shared. */
  isRequest: boolean;
  rollout?: Rollout;
  form: Form;
}

const ANNOTATIONS: Record<Field, Annotation> = {
  namespaces: REPLICATE_TO,
  namespaceSelector: NAMESPACE_SELECTOR,
  clusters: REPLICATE_TO_CLUSTERS,
  clusterSelector: CLUSTER_SELECTOR,
  as: REPLICATE_AS,
  keys: REPLICATE_KEYS,
  metadata: REPLICATE_METADATA,
  onDrift: ON_DRIFT,
  onDelete: ON_DELETE,
  adopt: ADOPT,
  paused: REPLICATE,
};

export const annotationForm = (source: KubeObject): Form => ({
  noun: "source",
  pathOf: (field) => pathOf(ANNOTATIONS[field]),
  nameOf: (field) => ANNOTATIONS[field].key,
  given: (field) => textOf(ANNOTATIONS[field], source),
  setting: (field, word) => `${ANNOTATIONS[field].key}=${word}`,
});

export const TARGETING_FIELDS = ["namespaces", "namespaceSelector", "clusters", "clusterSelector"] as const;

/** The first of these fields that was written or, failing that, the first of the targeting that was. */
export const anchorIn = (form: Form, ...fields: Field[]): Path =>
  form.pathOf([...fields, ...TARGETING_FIELDS].find((field) => form.given(field) !== undefined) ?? "namespaces");

export const isRenamed = ({ source, replica }: Pick<Spec, "source" | "replica">): boolean =>
  source.resource !== replica.resource || source.name !== replica.name;

/** A spec is made without these where they are malformed, so that admission can name every other fault too. */
export const hasMalformedOption = (source: KubeObject): boolean =>
  [...POLICIES, ...SHAPING, ADOPT].some((annotation) => isMalformed(annotation, source));

/** The spec in a source's annotations, or `undefined` if its targeting is malformed. */
export function specOfSource(ref: Ref, source: KubeObject): Spec | undefined {
  const targeting: Targeting = {
    namespaces: valueOf(REPLICATE_TO, source),
    namespaceSelector: valueOf(NAMESPACE_SELECTOR, source),
    clusters: valueOf(REPLICATE_TO_CLUSTERS, source),
    clusterSelector: valueOf(CLUSTER_SELECTOR, source),
  };
  const given = TARGETING.filter((annotation) => has(annotation, source));
  if (given.length > TARGETING_FIELDS.filter((field) => targeting[field]).length) return undefined;
  const { resource = ref.resource, name = ref.name } = valueOf(REPLICATE_AS, source) ?? {};
  const replica = { resource, name };
  return {
    owner: ref,
    source: ref,
    replica,
    asked: scopeOf(ref, targeting, isRenamed({ source: ref, replica })),
    keys: valueOf(REPLICATE_KEYS, source),
    metadata: valueOf(REPLICATE_METADATA, source),
    overrides: [],
    overwritesDrift: valueOf(ON_DRIFT, source) === "overwrite",
    onDelete: textOf(ON_DELETE, source),
    adopt: valueOf(ADOPT, source),
    copiesFinalizers: valueOf(COPY_FINALIZERS, source) ?? false,
    allowsDetach: true,
    isRequest: false,
    form: annotationForm(source),
  };
}
