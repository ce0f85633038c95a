import { isMalformed, valueOf, withAsOn } from "../../api/annotation.ts";
import { matchesGlob, type NameList } from "../../api/name-list.ts";
import { LOCAL, nameOf, type PartialObjectMetadata, type Labels, type Ref } from "../../api/object.ts";
import { selects, type Selector } from "../../api/selector.ts";
import type { MetadataOf } from "../../api/view.ts";
import { ALLOW_CLUSTERS, ALLOW_NAMESPACES, ALLOW_SELECTOR } from "./annotations.ts";

/** Some namespaces, or some clusters. */
export interface Selection extends NameList {
  selector?: Selector;
}

export interface Scope {
  namespaces: Selection;
  clusters: Selection;
  /** The replicas have another name or kind than their source, so its own namespace can be a target too. */
  isRenamed?: boolean;
}

/** Lists and selectors as they are written, each of which may be absent. */
export interface Targeting {
  namespaces?: NameList;
  namespaceSelector?: Selector;
  clusters?: NameList;
  clusterSelector?: Selector;
}

export const exactly = (...names: string[]): NameList => ({ names: new Set(names), globs: [], exceptions: [] });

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

export function includes(selection: Selection, name: string, labels?: Labels, onlyByName = false): boolean {
  const { names, globs, selector } = selection;
  const matches = (): boolean =>
    globs.some((glob) => matchesGlob(glob, name)) || (!!selector && !!labels && selects(selector, labels));
  return (names.has(name) || (!onlyByName && matches())) && !exceptionFor(selection, name);
}

const isSystem = (namespace: string): boolean => namespace.startsWith("kube-");

export const includesNamespace = ({ namespaces }: Pick<Scope, "namespaces">, name: string, labels?: Labels): boolean =>
  includes(namespaces, name, labels, isSystem(name));

export const includesCluster = ({ clusters }: Scope, name: string, labels?: Labels): boolean =>
  includes(clusters, name, labels, name === LOCAL);

/** Whether it takes the namespace's labels to tell if a scope includes it. */
export const turnsOnLabels = (scope: Scope, name: string): boolean =>
  !!scope.namespaces.selector &&
  !isSystem(name) &&
  !exceptionFor(scope.namespaces, name) &&
  !includesNamespace(scope, name);

/** Where an object in this namespace asks to go, once the defaults are in. */
export function scopeOf({ namespace }: Ref, targeting: Targeting, isRenamed: boolean): Scope {
  const { namespaces, namespaceSelector, clusters = exactly(LOCAL), clusterSelector } = targeting;
  const own = namespace === undefined || namespaceSelector ? exactly() : exactly(namespace);
  return {
    namespaces: { ...(namespaces ?? own), selector: namespaceSelector },
    clusters: { ...clusters, selector: clusterSelector },
    isRenamed,
  };
}

export const GRANTS = [ALLOW_NAMESPACES, ALLOW_SELECTOR, ALLOW_CLUSTERS];

/** What a source's plan sees of a Namespace that it reads. */
export const grantFields: MetadataOf = (namespace) =>
  withAsOn({ metadata: { name: nameOf(namespace) } }, namespace, GRANTS);

/** Where a namespace's sources may go, or `undefined` if its grant is malformed. Its own cluster needs no mention. */
export function grantedBy(namespace: PartialObjectMetadata): Scope | undefined {
  if (GRANTS.some((annotation) => isMalformed(annotation, namespace))) return undefined;
  const clusters = valueOf(ALLOW_CLUSTERS, namespace) ?? exactly();
  return {
    namespaces: {
      ...(valueOf(ALLOW_NAMESPACES, namespace) ?? exactly()),
      selector: valueOf(ALLOW_SELECTOR, namespace),
    },
    clusters: { ...clusters, names: new Set([LOCAL, ...clusters.names]) },
  };
}

export const isEmpty = ({ names, globs, selector }: Selection): boolean =>
  names.size === 0 && globs.length === 0 && !selector;

/** Whether a scope could include a cluster other than the source's own. */
export const reachesOut = ({ clusters }: Scope): boolean =>
  clusters.globs.length > 0 || clusters.selector !== undefined || namesIn(clusters).some((name) => name !== LOCAL);

/** Whether a scope could have a target in the source's own cluster. */
export const hasLocalPlace = ({ namespace }: Ref, { namespaces, isRenamed = false }: Scope): boolean =>
  namespaces.globs.length > 0 ||
  !!namespaces.selector ||
  namesIn(namespaces).some((name) => isRenamed || name !== namespace);

/** Namespaces and clusters are granted by the same rules. */
export const AXES = [
  { axis: "namespaces", selector: "namespaceSelector", grant: ALLOW_NAMESPACES, includes: includesNamespace },
  { axis: "clusters", selector: "clusterSelector", grant: ALLOW_CLUSTERS, includes: includesCluster },
] as const;
export type Axis = (typeof AXES)[number];

/** A source's own namespace is no target unless it goes to another cluster, or under another name. */
export function namedTargets({ axis }: Axis, asked: Scope, namespace: PartialObjectMetadata): string[] {
  const hasOwn = axis === "clusters" || reachesOut(asked) || asked.isRenamed === true;
  return namesIn(asked[axis]).filter((name) => hasOwn || name !== nameOf(namespace));
}
