import { nameOf, type PartialObjectMetadata, type Ref } from "../api/object.ts";
import { NAMESPACES } from "../api/resources.ts";
import { found, type Found, type Unknown, type View } from "../api/view.ts";
import type { Change, Desired, Event } from "./plan.ts";

/** One place where an object of the fan-out's name is or should be. */
export interface Target {
  /** Empty for a cluster-scoped kind. */
  namespace: string;
  /** That Namespace as `namespaceFields` gives it, if it exists and Namespaces are read. */
  home: PartialObjectMetadata | undefined;
  /** The object there, if lists give it. */
  namesake: PartialObjectMetadata | undefined;
}

/** How one target stands. */
export interface TargetReport {
  /** What it counts as, each with a reason that may be empty. */
  outcomes: Record<string, string>;
  events?: Event[];
}

/** The outcome of a target on which Pratique itself has failed. */
export const FAILED = "failed";

export interface TargetPlan {
  /** Each with `live`. */
  desired: Desired[];
  wakeAt?: number;
  report(changes: Change[]): TargetReport;
}

/**
 * The part of a plan that puts objects of one name in many namespaces of one cluster. Each target is planned and
 * written by itself, so that a change to one costs the same however many others there are.
 */
export interface FanOut<P extends TargetPlan = TargetPlan> {
  query: { cluster: string; resource: string; name: string };
  /** All that `plan` takes from outside its arguments, as JSON. When this changes, every target is planned again. */
  inputs: unknown;
  /** Targets whether or not such a namespace exists. */
  named: ReadonlySet<string>;
  /** Whether Namespaces are read. Both they and the objects must be in the feature's `watches`. */
  readsNamespaces: boolean;
  /** Which other namespaces are targets. */
  matches?(namespace: PartialObjectMetadata): boolean;
  /** Whether an object is one of the fan-out's own, which makes its place a target too. */
  owns(namesake: PartialObjectMetadata): boolean;
  /** Nothing if the place is no longer of interest. */
  plan(target: Target, view: View, now: Date): Promise<P | undefined>;
}

/** The fan-out's object in one namespace. */
export const targetIn = ({ cluster, resource, name }: FanOut["query"], namespace: string | undefined): Ref => ({
  cluster,
  resource,
  namespace: namespace || undefined,
  name,
});

/** The targets of one fan-out by outcome, each as its namespace and the reason. */
export type Outcomes = ReadonlyMap<string, ReadonlyMap<string, string>>;

/** All that a fan-out sees of a Namespace, so that a change to anything else calls for no work. */
export const namespaceFields = ({ metadata }: PartialObjectMetadata): PartialObjectMetadata => ({
  metadata: { name: metadata.name, labels: metadata.labels, deletionTimestamp: metadata.deletionTimestamp },
});

/** Matching one takes well under a millisecond, even against the longest lists. */
const MATCHES_AT_ONCE = 32;

/** The namespace of each target, given all Namespaces and all objects of the fan-out's name. */
export async function targetsAmong(
  fanOut: FanOut,
  listed: { namespaces: PartialObjectMetadata[]; namesakes: PartialObjectMetadata[] },
  nextSlice?: () => Promise<void>,
): Promise<Set<string>> {
  const targets = new Set(fanOut.named);
  for (const [i, namespace] of listed.namespaces.entries()) {
    if (i % MATCHES_AT_ONCE === 0) await nextSlice?.();
    if (fanOut.matches?.(namespaceFields(namespace))) targets.add(nameOf(namespace));
  }
  for (const [i, namesake] of listed.namesakes.entries()) {
    if (i % MATCHES_AT_ONCE === 0) await nextSlice?.();
    if (fanOut.owns(namesake)) targets.add(namesake.metadata.namespace ?? "");
  }
  return targets;
}

/** Every target as it is now, for a driver that keeps nothing from one pass to the next. */
export async function listTargets(fanOut: FanOut, view: View): Promise<Found<Target[]> | Unknown> {
  const { query, readsNamespaces } = fanOut;
  const [namespaces, namesakes] = await Promise.all([
    readsNamespaces ? view.list({ cluster: query.cluster, resource: NAMESPACES }) : found([]),
    view.list(query),
  ]);
  if (namespaces.is === "unknown") return namespaces;
  if (namesakes.is === "unknown") return namesakes;
  const homes = new Map(namespaces.value.map((one) => [nameOf(one), namespaceFields(one)]));
  const stored = new Map(namesakes.value.map((one) => [one.metadata.namespace ?? "", one]));
  const targets = await targetsAmong(fanOut, { namespaces: namespaces.value, namesakes: namesakes.value });
  return found(
    [...targets].map((namespace) => ({ namespace, home: homes.get(namespace), namesake: stored.get(namespace) })),
  );
}
