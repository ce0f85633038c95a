import { has, isMalformed, valueOf, withAsOn } from "../../api/annotation.ts";
import { matchesGlob, type NameList } from "../../api/name-list.ts";
import { LOCAL, nameOf, type PartialObjectMetadata, type Labels, type Ref } from "../../api/object.ts";
import { selects, type Selector } from "../../api/selector.ts";
import {
  CLUSTER_SELECTOR,
  NAMESPACE_SELECTOR,
  REPLICATE_TO,
  REPLICATE_TO_CLUSTERS,
  TARGETING,
} from "../../api/source.ts";
import type { MetadataOf } from "../../api/view.ts";
import { ALLOW_CLUSTERS, ALLOW_NAMESPACES } from "./annotations.ts";

/** Some namespaces, or some clusters. */
interface Selection extends NameList {
  selector?: Selector;
}

export interface Scope {
  namespaces: Selection;
  clusters: Selection;
}

const only = (...names: string[]): NameList => ({ names: new Set(names), globs: [], exceptions: [] });

/** The exception that takes this name out, if one does. Exceptions win over everything else. */
export const exceptionFor = ({ exceptions }: NameList, name: string): string | undefined =>
  exceptions.find((glob) => matchesGlob(glob, name));

/** It takes a match for each pair of a name and an exception, and is asked for many times. */
const knownNames = new WeakMap<NameList, string[]>();

/** The names that are spelled out, and not taken out again. */
export function namesIn(list: NameList): string[] {
  const names = knownNames.get(list) ?? [...list.names].filter((name) => !exceptionFor(list, name));
  knownNames.set(list, names);
  return names;
}

function includes(selection: Selection, name: string, labels: Labels | undefined, onlyByName: boolean): boolean {
  const { names, globs, selector } = selection;
  const matches = (): boolean =>
    globs.some((glob) => matchesGlob(glob, name)) || (!!selector && !!labels && selects(selector, labels));
  return (names.has(name) || (!onlyByName && matches())) && !exceptionFor(selection, name);
}

export const includesNamespace = ({ namespaces }: Scope, name: string, labels?: Labels): boolean =>
  includes(namespaces, name, labels, name.startsWith("kube-"));

export const includesCluster = ({ clusters }: Scope, name: string, labels?: Labels): boolean =>
  includes(clusters, name, labels, name === LOCAL);

/** Where a source asks to go, or `undefined` if any of that is malformed. */
export function askedBy({ namespace }: Ref, source: PartialObjectMetadata): Scope | undefined {
  if (TARGETING.some((annotation) => isMalformed(annotation, source))) return undefined;
  const own = namespace === undefined || has(NAMESPACE_SELECTOR, source) ? only() : only(namespace);
  const namespaces = valueOf(REPLICATE_TO, source) ?? own;
  const clusters = valueOf(REPLICATE_TO_CLUSTERS, source) ?? only(LOCAL);
  return {
    namespaces: { ...namespaces, selector: valueOf(NAMESPACE_SELECTOR, source) },
    clusters: { ...clusters, selector: valueOf(CLUSTER_SELECTOR, source) },
  };
}

export const GRANTS = [ALLOW_NAMESPACES, ALLOW_CLUSTERS];

/** What a source's plan sees of a Namespace that it reads. */
export const grantFields: MetadataOf = (namespace) =>
  withAsOn({ metadata: { name: nameOf(namespace) } }, namespace, GRANTS);

/** Where a namespace's sources may go, or `undefined` if its grant is malformed. Its own cluster needs no mention. */
export function grantedBy(namespace: PartialObjectMetadata): Scope | undefined {
  if (GRANTS.some((annotation) => isMalformed(annotation, namespace))) return undefined;
  const clusters = valueOf(ALLOW_CLUSTERS, namespace) ?? only();
  return {
    namespaces: valueOf(ALLOW_NAMESPACES, namespace) ?? only(),
    clusters: { ...clusters, names: new Set([LOCAL, ...clusters.names]) },
  };
}

export const isEmpty = ({ names, globs, selector }: Selection): boolean =>
  names.size === 0 && globs.length === 0 && !selector;

/** Whether a scope could include a cluster other than the source's own. */
export const reachesOut = ({ clusters }: Scope): boolean =>
  clusters.globs.length > 0 || clusters.selector !== undefined || namesIn(clusters).some((name) => name !== LOCAL);

/** Whether a scope could include a namespace other than the source's own. */
export const leavesNamespace = ({ namespace }: Ref, { namespaces }: Scope): boolean =>
  namespaces.globs.length > 0 || !!namespaces.selector || namesIn(namespaces).some((name) => name !== namespace);

/** Namespaces and clusters are granted by the same rules. */
export const AXES = [
  {
    axis: "namespaces",
    grant: ALLOW_NAMESPACES,
    list: REPLICATE_TO,
    selector: NAMESPACE_SELECTOR,
    includes: includesNamespace,
  },
  {
    axis: "clusters",
    grant: ALLOW_CLUSTERS,
    list: REPLICATE_TO_CLUSTERS,
    selector: CLUSTER_SELECTOR,
    includes: includesCluster,
  },
] as const;
export type Axis = (typeof AXES)[number];

/** A source's own namespace is no target unless it goes to another cluster. */
export function namedTargets({ axis }: Axis, asked: Scope, namespace: PartialObjectMetadata): string[] {
  return namesIn(asked[axis]).filter((name) => axis === "clusters" || reachesOut(asked) || name !== nameOf(namespace));
}
