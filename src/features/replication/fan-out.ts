import {
  isLocal,
  isTerminating,
  LOCAL,
  nameOf,
  type KubeObject,
  type PartialObjectMetadata,
} from "../../api/object.ts";
import { valueIfFound } from "../../api/read.ts";
import { shortName } from "../../api/resources.ts";
import { isExcluded, keepsOutOf, ownNamespaces } from "../../api/settings.ts";
import type { View } from "../../api/view.ts";
import { targetIn, type FanOut, type Target, type TargetPlan } from "../../framework/fan-out.ts";
import { originalOf, withOverrides, type Original } from "./copy.ts";
import { rememberingHash } from "./drift.ts";
import { releaseOf } from "./finalizers.ts";
import type { Intent } from "./intent.ts";
import { CONFIRM_AGAIN_MS, orphanVerdict, standsStill, type Labelled, type Orphaning } from "./orphan.ts";
import { replicationsOf } from "./replications/source.ts";
import { REPLICATIONS } from "./resources.ts";
import { stageOf } from "./rollout/stages.ts";
import type { Staging } from "./rollout/staging.ts";
import { isWatched } from "./rollout/machine.ts";
import { stagedVerdict } from "./rollout/target.ts";
import { isCopyOf, type OwnerContext, type Place } from "./seal.ts";
import { overridden } from "./shape/overrides.ts";
import type { Site } from "./sites.ts";
import type { Spec } from "./spec.ts";
import { syncVerdict, type Syncing } from "./sync.ts";
import { reportOn, TERMINATING, type Ungranted } from "./target-report.ts";
import { includesNamespace, namesIn, turnsOnLabels } from "./targeting.ts";
import type { Verdict } from "./verdict.ts";

export interface FanOutContext extends OwnerContext, Orphaning {
  /** Whether the grant still says of a place what the plan read. A hub's is not watched, so this asks the hub. */
  isGrantCurrent(place: Labelled, view: View): Promise<boolean>;
  /** Whether it takes a namespace's labels to tell what is granted. */
  grantsByLabel: boolean;
  /** What all the rest follows from. */
  inputs: unknown;
  staging?: Staging;
}

export interface PlacePlan extends TargetPlan {
  place: Place;
  verdict: Verdict | undefined;
  /** The namespace is asked for, and the grant leaves it out. */
  ungranted: Ungranted;
}

/** Gives what the replica in a namespace of this cluster is to get. Without overrides, that is worked out once. */
function originalsIn(
  context: FanOutContext,
  site: Site,
  intent: Intent,
): (home?: PartialObjectMetadata) => Promise<Syncing["original"]> {
  const { spec } = intent;
  const cluster = { name: site.name === LOCAL ? context.settings.clusterName : site.name, labels: site.labels };
  let plain: Original | undefined;
  return async (home) => {
    const shape = intent.shapeFor(site.name === LOCAL);
    const [problem] = shape.problems;
    if (problem) return { problem };
    plain ??= originalOf(context, intent, shape);
    if (spec.overrides.length === 0) return plain;
    const namespace = { name: home?.metadata.name ?? "", labels: home?.metadata.labels ?? {} };
    const result = await overridden(spec, plain.object, { site: site.name, cluster, namespace }, context.nextSlice);
    if (result.problem) return result;
    return result.object === plain.object ? plain : withOverrides({ ...spec.replica, key: context.key }, plain, result);
  };
}

/** An adoption, unless a Replication there has the object as its source, which is never written to. */
async function sparingSources(
  context: FanOutContext,
  view: View,
  verdict: Verdict,
  stored: KubeObject,
): Promise<Verdict> {
  const { place } = verdict;
  const read = await replicationsOf(context.settings, view, place.ref);
  if (read.is === "unknown") return { place, outcome: "failed", why: `cannot be adopted yet: ${read.why}` };
  const [name] = read.value.map(nameOf);
  if (name === undefined) return verdict;
  const why = `the source of ${shortName({ resource: REPLICATIONS, name })} is in the way`;
  return {
    place,
    outcome: "blocked",
    why,
    fix: "Give the replicas another name, or leave this namespace out.",
    tell: stored,
  };
}

/** Whatever is in an excluded namespace stays as it is. Only an owner that names it is told. */
function excludedPlan(context: FanOutContext, place: Place): PlacePlan {
  const fix = "Take it out of the targets, or have an administrator take it off that list.";
  const told = {
    verdict: { place, outcome: "blocked" as const, why: keepsOutOf(place.ref.namespace), fix },
    ungranted: undefined,
  };
  return { place, ...told, desired: [], report: (changes) => reportOn(context, told, changes) };
}

/** An owner's replicas of one name and kind in one cluster. Without an intent, it has no targets among them. */
export function fanOutTo(
  context: FanOutContext,
  site: Site,
  replica: Spec["replica"],
  intent?: Intent,
): FanOut<PlacePlan> {
  const { ref, settings, key, standing, staging } = context;
  const replicaContext = { ...context, resource: replica.resource, hash: rememberingHash(replica.resource, key) };
  const query = { cluster: site.cluster, ...replica };
  const placeAt = (namespace?: string): Place => ({ site: site.name, ref: targetIn(query, namespace) });
  const scope = ref.namespace === undefined ? undefined : intent;
  const isOwnPlace = site.name === LOCAL && !intent?.spec.asked.isRenamed;
  const barred = [...ownNamespaces(settings), ...(isOwnPlace ? [ref.namespace] : [])];
  const isAsked = ({ metadata: { name = "", labels = {} } }: PartialObjectMetadata): boolean =>
    scope !== undefined && !barred.includes(name) && includesNamespace(scope.spec.asked, name, labels);
  const named = new Set(
    scope
      ? namesIn(scope.spec.asked.namespaces).filter(
          (name) =>
            (includesNamespace(scope.granted, name) || turnsOnLabels(scope.granted, name)) && !barred.includes(name),
        )
      : intent && !isOwnPlace
        ? [""]
        : [],
  );
  const readsNamespaces = scope !== undefined || context.grantsByLabel;
  const intents = [intent, staging?.present, staging?.lastGood].filter((one) => one !== undefined);
  const originals = new Map(intents.map((one) => [one, originalsIn(context, site, one)]));

  async function sync(
    place: Labelled,
    given: Intent,
    syncing: Omit<Syncing, "place">,
    view: View,
    now: Date,
  ): Promise<Verdict> {
    await context.nextSlice();
    const verdict = syncVerdict(replicaContext, given, { place, ...syncing });
    if (verdict.change && !(await context.isGrantCurrent(place, view))) {
      const why = "the grant at the hub has changed, or cannot be read";
      return { place, outcome: "waiting", why, wakeAt: now.getTime() + CONFIRM_AGAIN_MS };
    }
    const { stored } = syncing;
    const adopts = stored && verdict.change?.desired.ownership?.is === "unowned" && isLocal(place.ref);
    return adopts ? sparingSources(context, view, verdict, stored) : verdict;
  }

  async function synced(place: Labelled, { home }: Target, view: View, now: Date): Promise<Verdict | undefined> {
    if (!intent) return undefined;
    if (scope && !home) return { place, outcome: "waiting", why: "no such namespace yet" };
    if (home && isTerminating(home)) return { place, ...TERMINATING };
    const read = await view.get(place.ref);
    if (read.is === "unknown") {
      const stage = staging && stageOf(staging.rollout, site.labels, place.labels);
      const evidence =
        staging && stage !== undefined ? { stage, isTried: isWatched(staging.progress, stage) } : undefined;
      return { place, outcome: "failed", why: `cannot be read: ${read.why}`, evidence };
    }
    const stored = valueIfFound(read);
    const originalFor = (given: Intent): Promise<Syncing["original"]> =>
      (originals.get(given) ?? originalsIn(context, site, given))(home);
    if (!staging) return sync(place, intent, { original: await originalFor(intent), stored }, view, now);
    return stagedVerdict(staging, {
      ...{ place, stored, view, originalOf: originalFor, clusterLabels: site.labels, nextSlice: context.nextSlice },
      sync: (given, original) => sync(place, given, { original, stored }, view, now),
    });
  }

  async function orphaned(
    place: Labelled,
    { home, namesake }: Target,
    view: View,
    now: Date,
  ): Promise<Verdict | undefined> {
    // A namespace that has not been seen yet may well be a target, for all that is known of its labels.
    if (!namesake || (readsNamespaces && !home)) return undefined;
    if (standing.isAtStandstill && standsStill(context, place, namesake)) return undefined;
    const read = await view.get(place.ref);
    if (read.is !== "found" || !isCopyOf(context, place, read.value)) return undefined;
    return orphanVerdict(replicaContext, { view, now }, place, read.value);
  }

  async function plan(target: Target, view: View, now: Date): Promise<PlacePlan | undefined> {
    const { namespace, home, namesake } = target;
    const place = { ...placeAt(namespace), labels: home && (home.metadata.labels ?? {}) };
    if (isExcluded(settings, place.ref)) return named.has(namespace) ? excludedPlan(context, place) : undefined;
    await context.nextSlice();
    const isMatched = home !== undefined && isAsked(home);
    const isTarget =
      home && scope ? isMatched && includesNamespace(scope.granted, namespace, place.labels) : named.has(namespace);
    // Of a name that the grant could never take in, the owner tells by itself.
    const isByName = scope?.spec.asked.namespaces.names.has(namespace);
    const ungranted =
      !isMatched || isTarget ? undefined : named.has(namespace) ? "named" : isByName ? undefined : "matched";
    const isOwn = namesake !== undefined && isCopyOf(context, place, namesake);
    if (!isTarget && !ungranted && !isOwn) return undefined;
    const verdict = isTarget
      ? await synced(place, target, view, now)
      : isOwn
        ? await orphaned(place, target, view, now)
        : undefined;
    const release =
      isOwn && isTerminating(namesake) ? await releaseOf(context, { view, now }, place, namesake) : undefined;
    const desired = [verdict, release].flatMap((work) => work?.change?.desired ?? []);
    const wakeAt = Math.min(verdict?.wakeAt ?? Infinity, release?.wakeAt ?? Infinity);
    return {
      place,
      verdict,
      ungranted,
      desired,
      wakeAt,
      report: (changes) => reportOn(context, { verdict, ungranted }, changes),
    };
  }

  const { globs = [], selector } = scope?.spec.asked.namespaces ?? {};
  return {
    query,
    inputs: [context.inputs, intent !== undefined, staging || intent?.spec.overrides.length ? site.labels : undefined],
    named,
    readsNamespaces,
    matches: globs.length > 0 || selector ? isAsked : undefined,
    owns: (namesake) => isCopyOf(context, placeAt(namesake.metadata.namespace), namesake),
    plan,
  };
}
