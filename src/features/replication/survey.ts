import { has, isReplica, textOf, withAsOn } from "../../api/annotation.ts";
import { timeSliced } from "../../api/event-loop.ts";
import { MESSAGE, STATE } from "../../api/health.ts";
import { sameJson } from "../../api/json.ts";
import { HUB, registrationsFrom, registrationsIn } from "../../api/registration.ts";
import { LOCAL, withMetadata, type KubeObject, type Labels, type Ref } from "../../api/object.ts";
import { isSource } from "../../api/source.ts";
import { quote } from "../../api/text.ts";
import { found, type Found, type Read, type Unknown, type View } from "../../api/view.ts";
import { listTargets, type FanOut } from "../../framework/fan-out.ts";
import type { PlanInput } from "../../framework/feature.ts";
import type { Settings } from "../../api/settings.ts";
import { ON_DELETE } from "./annotations.ts";
import { fanOutTo, type PlacePlan, type Walk } from "./fan-out.ts";
import { grantOf, intentOf, standstillOf, type Grant, type Intent } from "./intent.ts";
import { labelOf, type Place } from "./seal.ts";
import { rememberingHash } from "./sync.ts";
import { GRANTS, includesCluster, includesNamespace } from "./targeting.ts";
import type { Verdict } from "./verdict.ts";

/** A cluster that replicas may be in: its name in annotations, and its name in the view. */
export interface Site {
  name: string;
  cluster: string;
  labels?: Labels;
  /** The Secret that registers it. */
  secret?: Ref;
  /** It fetches its own replicas, and reports on them itself. */
  pulls?: boolean;
}

/** Where one source's replicas are to be, or to go from. */
export interface Reach {
  intent?: Intent;
  /** Why nothing could be decided. */
  doubt?: string;
  sites: Site[];
  /** One for each cluster that is pushed to, with whether the source has targets there. */
  fanOuts: { site: string; isTarget: boolean; fanOut: FanOut<PlacePlan> }[];
  /** What a glob or a selector asks for, and the grant leaves out: clusters, and in a `Survey` namespaces too. */
  ungranted: string[];
}

/** Everything that is known of one source and its replicas. */
export interface Survey extends Reach {
  verdicts: Verdict[];
  /** Targeted clusters that could not be read. */
  unread: (Unknown & { site: string })[];
}

/** A cluster's reason for refusing Pratique, with what to do if that is about the credentials of its registration. */
export function withRemedy(sites: Site[], site: string, why: string): string {
  const secret = sites.find(({ name }) => name === site)?.secret;
  if (!secret) return why;
  const where = `Secret ${quote(secret.name)} in ${secret.namespace ?? ""}`;
  if (/\bUnauthorized$/.test(why)) return `${why}; renew the credentials in ${where}`;
  // A quota and a policy say "forbidden" too.
  const lacksRight = /\bForbidden$|: User ".*" cannot \w+ resource /.test(why);
  return lacksRight ? `${why}; give the user of ${where} its rights there, or put other credentials in it` : why;
}

async function sitesFor(settings: Settings, { cluster }: Ref, view: View): Promise<Found<Site[]> | Unknown> {
  if (cluster === HUB) return found([{ name: settings.clusterName, cluster: LOCAL }]);
  const secrets = await view.list(registrationsIn(settings.namespace));
  if (secrets.is === "unknown") return secrets;
  const registered = registrationsFrom(secrets.value).map((one) => ({ ...one, cluster: one.name }));
  return found([{ name: LOCAL, cluster: LOCAL }, ...registered]);
}

/** The object without what changes when Pratique reports on it, or its own controller does. */
const essenceOf = (object: KubeObject | undefined): KubeObject | undefined =>
  object && {
    ...withMetadata(withAsOn(object, undefined, [STATE, MESSAGE]), {
      resourceVersion: undefined,
      generation: undefined,
      managedFields: undefined,
    }),
    status: undefined,
  };

/** Whether a grant takes in a place, if that can be told. A cluster-scoped source has no grant to lose. */
function isWithin(grant: Grant | undefined, { site, ref }: Place): boolean | undefined {
  if (!grant) return true;
  if ("doubt" in grant) return undefined;
  return includesCluster(grant.granted, site) && includesNamespace(grant.granted, ref.namespace ?? "");
}

/** Targets that ask at the same time share one request. */
function shared<T>(ask: (view: View) => Promise<T>): (view: View) => Promise<T> {
  let asking: Promise<T> | undefined;
  return (view) => (asking ??= ask(view).finally(() => (asking = undefined)));
}

/** The questions that a target puts to the API server itself before it writes. */
function liveChecks(
  { ref, object }: PlanInput,
  grant: Grant | undefined,
): Pick<Walk, "isConfirmed" | "isGrantCurrent"> {
  const { cluster, namespace } = ref;
  const isAsSeen = (live: Read<KubeObject>): boolean =>
    live.is === "missing" ? !object : live.is === "found" && sameJson(essenceOf(live.value), essenceOf(object));
  const isUnchanged = shared(async (view) => isAsSeen(await view.get(ref, { live: true })));
  const grantNow = shared(async (view) =>
    namespace === undefined ? undefined : grantOf(view, { cluster, namespace }, { live: true }),
  );
  const isGrantCurrent: Walk["isGrantCurrent"] = async (place, view) =>
    cluster !== HUB || !grant || isWithin(await grantNow(view), place) === isWithin(grant, place);
  return {
    isGrantCurrent,
    // A source that keeps changing must not put off the end of a grant.
    isConfirmed: async (place, view) =>
      ((await isUnchanged(view)) && (await isGrantCurrent(place, view))) ||
      isWithin(await grantNow(view), place) === false,
  };
}

/**
 * Reads all that a source's targets have in common. `object` may be no source, or gone. A source that is at a
 * standstill or in doubt has no targets, and leaves behind only the replicas that it cannot hold.
 */
export async function reachOf(settings: Settings, input: PlanInput): Promise<Reach> {
  const { ref, object, view, key, nextSlice = timeSliced() } = input;
  const sites = await sitesFor(settings, ref, view);
  if (sites.is === "unknown")
    return { sites: [], fanOuts: [], ungranted: [], doubt: `the registered clusters cannot be read: ${sites.why}` };
  const pushed = sites.value.filter((site) => !site.pulls);
  const hash = rememberingHash(ref.resource, key);
  const context = { settings, key, ref, sites: pushed.map(({ name }) => name), hash, nextSlice };

  const { cluster, namespace } = ref;
  const hasSay = isSource(object) || (has(ON_DELETE, object) && !isReplica(object));
  const grant = hasSay && namespace !== undefined ? await grantOf(view, { cluster, namespace }) : undefined;
  await nextSlice();
  const wish = object && isSource(object) && !standstillOf(object) ? intentOf(context, object, grant) : undefined;
  const [intent, doubt] = wish && "doubt" in wish ? [undefined, wish.doubt] : [wish, undefined];

  const granted = grant && "home" in grant && GRANTS.map((one) => textOf(one, grant.home) ?? null);
  const walk: Walk = {
    ...context,
    namesake: object,
    isAtStandstill: isSource(object) && !intent,
    isGranted: (place) => isWithin(grant, place),
    ...liveChecks(input, grant),
    inputs: [essenceOf(object), granted, context.sites],
  };
  const ungranted: string[] = [];
  const fanOuts = [];
  for (const site of pushed) {
    await nextSlice();
    const isAsked = intent !== undefined && includesCluster(intent.asked, site.name, site.labels);
    const isTarget = isAsked && includesCluster(intent.granted, site.name, site.labels);
    if (isAsked && !isTarget && !intent.asked.clusters.names.has(site.name)) ungranted.push(site.name);
    fanOuts.push({ site: site.name, isTarget, fanOut: fanOutTo(walk, site, isTarget ? intent : undefined) });
  }
  return { intent, doubt, sites: sites.value, fanOuts, ungranted };
}

/** Looks at every target of a source, and at every replica that it has left behind. */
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
  const ungranted = plans.flatMap((plan) => (plan?.isUngranted ? labelOf(plan.place) : []));
  const verdicts = plans.flatMap((plan) => plan?.verdict ?? []);
  return { ...reach, ungranted: [...reach.ungranted, ...ungranted], verdicts, unread };
}
