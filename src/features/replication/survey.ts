import { textOf, withAsOn } from "../../api/annotation.ts";
import { DATA_RESOURCES } from "../../api/data.ts";
import { timeSliced } from "../../api/event-loop.ts";
import { anError, MESSAGE, STATE } from "../../api/health.ts";
import { sameJson } from "../../api/json.ts";
import { HUB } from "../../api/registration.ts";
import { shortName } from "../../api/resources.ts";
import { withMetadata, type KubeObject, type Ref } from "../../api/object.ts";
import { getOwnedNames, type Unknown, type View } from "../../api/view.ts";
import { listTargets, type FanOut } from "../../framework/fan-out.ts";
import type { PlanInput } from "../../framework/feature.ts";
import type { Settings } from "../../api/settings.ts";
import { fanOutTo, type PlacePlan, type FanOutContext } from "./fan-out.ts";
import { standingOf, type Grant, type Standing } from "./intent.ts";
import type { Labelled } from "./orphan.ts";
import { REPLICATIONS } from "./resources.ts";
import { inputsOf, stagingOf, type Staging } from "./rollout/staging.ts";
import { labelOf, ownerHashOf, type Place } from "./seal.ts";
import { sitesFor, withRemedy, type Site } from "./sites.ts";
import type { Spec } from "./spec.ts";
import { GRANTS, includesCluster, includesNamespace } from "./targeting.ts";
import type { Verdict } from "./verdict.ts";

/** Where one owner's replicas are to be, or to go from. */
export interface Reach extends Standing {
  sites: Site[];
  /** One for each name of its replicas in each cluster that is pushed to, with whether it has targets among them. */
  fanOuts: { site: string; isTarget: boolean; fanOut: FanOut<PlacePlan> }[];
  /** What a glob or a selector asks for, and the grant leaves out: clusters, and in a `Survey` namespaces too. */
  ungranted: string[];
  staging?: Staging;
}

/** Everything that is known of one owner and its replicas. */
export interface Survey extends Reach {
  verdicts: Verdict[];
  /** Named namespaces that the grant's selector does not match. */
  unselected: Place[];
  /** Targeted clusters that could not be read. */
  unread: (Unknown & { site: string })[];
}

/** The object without what changes when Pratique reports on it, or its own controller does. */
const withoutStatus = (object: KubeObject | undefined): KubeObject | undefined =>
  object && {
    ...withMetadata(withAsOn(object, undefined, [STATE, MESSAGE]), {
      resourceVersion: undefined,
      generation: undefined,
      managedFields: undefined,
    }),
    status: undefined,
  };

/** Whether a grant takes in a place, if that can be told. A cluster-scoped source has no grant to lose. */
function isWithin(grant: Grant | undefined, { site, ref, labels }: Labelled): boolean | undefined {
  if (!grant) return true;
  if ("doubt" in grant || (grant.granted.namespaces.selector && !labels)) return undefined;
  return includesCluster(grant.granted, site) && includesNamespace(grant.granted, ref.namespace ?? "", labels);
}

/** Targets that ask at the same time share one request. */
function shared<T>(ask: (view: View) => Promise<T>): (view: View) => Promise<T> {
  let asking: Promise<T> | undefined;
  return (view) => (asking ??= ask(view).finally(() => (asking = undefined)));
}

/** The questions that a target puts to the API server itself before it writes. */
function liveChecks(
  { ref, object }: PlanInput,
  standing: Standing,
): Pick<FanOutContext, "isConfirmed" | "isGrantCurrent"> {
  const { grant, spec, source } = standing;
  async function isAsSeen(view: View, what: Ref, seen: KubeObject | undefined): Promise<boolean> {
    const live = await view.get(what, { live: true });
    return live.is === "missing"
      ? !seen
      : live.is === "found" && sameJson(withoutStatus(live.value), withoutStatus(seen));
  }
  // For a request, the grant has read the source. Where there is a source, only the Replication can have dropped a target.
  const missing = ref.resource === REPLICATIONS && spec && !spec.isRequest && !source ? spec.source : undefined;
  const isUnchanged = shared(
    async (view) => (await isAsSeen(view, ref, object)) && (!missing || isAsSeen(view, missing, undefined)),
  );
  const grantNow = shared(async (view) => standing.grantNow?.(view));
  return {
    isGrantCurrent: async (place, view) =>
      ref.cluster !== HUB || !grant || isWithin(await grantNow(view), place) === isWithin(grant, place),
    async isConfirmed(place, view) {
      const isGranted = isWithin(await grantNow(view), place);
      // A source that keeps changing must not put off the end of a grant.
      return isGranted === false || (isGranted === isWithin(grant, place) && isUnchanged(view));
    },
  };
}

/** The names and kinds that an owner's replicas have in a cluster, or may have from before. */
async function replicasIn(
  { replicateKinds }: Settings,
  { ref, view }: PlanInput,
  { cluster }: Site,
): Promise<Spec["replica"][]> {
  const isReplication = ref.resource === REPLICATIONS;
  const possible = replicateKinds.filter(
    (resource) =>
      isReplication ||
      resource === ref.resource ||
      [resource, ref.resource].every((one) => DATA_RESOURCES.includes(one)),
  );
  const ownerHash = ownerHashOf(ref);
  const lists = possible.map(async (resource) => {
    const names = await getOwnedNames(view, { cluster, resource }, ownerHash);
    return names.is === "found" ? names.value.map((name) => ({ resource, name })) : [];
  });
  return [...(isReplication ? [] : [{ resource: ref.resource, name: ref.name }]), ...(await Promise.all(lists)).flat()];
}

/**
 * Reads all that an owner's targets have in common. `object` may be no source, or gone. An owner that is at a
 * standstill has no targets, and leaves behind only the replicas that it cannot hold. Unless `isStaged`, targets are
 * planned as they will be once a rollout is complete.
 */
export async function reachOf(settings: Settings, input: PlanInput, { isStaged = true } = {}): Promise<Reach> {
  const { ref, object, view, key, nextSlice = timeSliced() } = input;
  const [listed, standing] = [await sitesFor(settings, ref, view), await standingOf(settings, { ...input, nextSlice })];
  const { intent, grant, source } = standing;
  if (listed.is === "unknown") {
    const health = intent ? anError(`the registered clusters cannot be read: ${listed.why}`) : standing.health;
    return { sites: [], fanOuts: [], ungranted: [], health, spec: standing.spec };
  }
  const sites = listed.value;
  const pushed = sites.filter((site) => !site.pulls);
  const known = grant && "granted" in grant ? grant : undefined;
  // A request has no Namespace to show, and is granted if it has a source.
  const granted = known && GRANTS.map((one) => textOf(one, known.home) ?? null);
  const staging = isStaged ? await stagingOf(settings, { ...input, nextSlice }, intent) : undefined;
  const context: FanOutContext = {
    ...{ settings, key, ref, nextSlice, standing, staging, owner: object },
    sites: pushed.map(({ name }) => name),
    isGranted: (place) => isWithin(grant, place),
    grantsByLabel: known?.granted.namespaces.selector !== undefined,
    ...liveChecks(input, standing),
    inputs: [
      withoutStatus(object),
      withoutStatus(source),
      granted,
      standing.isAtStandstill,
      standing.sharedFor,
      pushed.map(({ name }) => name),
      staging && inputsOf(staging),
    ],
  };
  const ungranted: string[] = [];
  const stored = await Promise.all(pushed.map((site) => replicasIn(settings, input, site)));
  const fanOuts: Reach["fanOuts"] = [];
  for (const [i, site] of pushed.entries()) {
    await nextSlice();
    const isAsked = intent !== undefined && includesCluster(intent.spec.asked, site.name, site.labels);
    const wanted = isAsked && includesCluster(intent.granted, site.name, site.labels) ? intent.spec.replica : undefined;
    if (isAsked && !wanted && !intent.spec.asked.clusters.names.has(site.name)) ungranted.push(site.name);
    const byName = new Map([...(stored[i] ?? []), ...(wanted ? [wanted] : [])].map((one) => [shortName(one), one]));
    for (const replica of byName.values()) {
      // Anyone can give objects the label, so there may be many names.
      if (byName.size > 1) await nextSlice();
      const isTarget = replica === wanted;
      fanOuts.push({
        site: site.name,
        isTarget,
        fanOut: fanOutTo(context, site, replica, isTarget ? intent : undefined),
      });
    }
  }
  return { ...standing, sites, fanOuts, ungranted, staging };
}

/** Looks at every target of an owner, and at every replica that it has left behind. */
export async function surveyOf(settings: Settings, input: PlanInput): Promise<Survey> {
  const { view, now } = input;
  const reach = await reachOf(settings, input);
  const unread: Survey["unread"] = [];
  const bySite = reach.fanOuts.map(async ({ site, isTarget, fanOut }) => {
    const targets = await listTargets(fanOut, view);
    if (targets.is === "found") return Promise.all(targets.value.map((target) => fanOut.plan(target, view, now)));
    if (isTarget) unread.push({ ...targets, site, why: withRemedy(reach.sites, site, targets.why) });
    return [];
  });
  const plans = (await Promise.all(bySite)).flat();
  const ungranted = plans.flatMap((plan) => (plan?.ungranted === "matched" ? labelOf(plan.place) : []));
  const unselected = plans.flatMap((plan) => (plan?.ungranted === "named" ? plan.place : []));
  const verdicts = plans.flatMap((plan) => plan?.verdict ?? []);
  return { ...reach, ungranted: [...reach.ungranted, ...ungranted], unselected, verdicts, unread };
}
