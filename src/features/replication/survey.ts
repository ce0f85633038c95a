import { isReplica } from "../../api/annotation.ts";
import { timeSliced } from "../../api/event-loop.ts";
import { NAMESPACES } from "../../api/resources.ts";
import { HUB, registrationsFrom, registrationsIn } from "../../api/registration.ts";
import { isTerminating, LOCAL, nameOf, type PartialObjectMetadata, type Labels, type Ref } from "../../api/object.ts";
import { isSource } from "../../api/source.ts";
import { quote } from "../../api/text.ts";
import { found, type Found, type Unknown, type View } from "../../api/view.ts";
import type { PlanInput } from "../../framework/feature.ts";
import { ownNamespaces, type Settings } from "../../api/settings.ts";
import { releaseOf, type Release } from "./finalizers.ts";
import { grantOf, intentOf, standstillOf, type Intent } from "./intent.ts";
import { orphanVerdict, standsStill, type Orphaning } from "./orphan.ts";
import { claimsOf, labelOf, type Place } from "./seal.ts";
import { rememberingHash, syncVerdict, type Fanout } from "./sync.ts";
import { includesCluster, includesNamespace, namesIn } from "./targeting.ts";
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

/** Everything that is known of one source and its replicas. */
export interface Survey {
  intent?: Intent;
  /** Why nothing could be decided. */
  doubt?: string;
  /** For the replicas that are being deleted. */
  releases: Release[];
  sites: Site[];
  verdicts: Verdict[];
  /** Targeted clusters that could not be read. The reason includes its remedy. */
  unread: (Unknown & { site: string })[];
  /** The namespaces and clusters that a glob or a selector asks for, and the grant leaves out. */
  ungranted: string[];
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

interface Walk extends Fanout, Orphaning {
  view: View;
  survey: Survey;
  /** The source is paused, invalid or being deleted. */
  isAtStandstill: boolean;
}

/** Matching one takes well under a millisecond, even against the longest lists. */
const NAMESPACES_AT_ONCE = 32;

const placeAt = ({ ref }: Fanout, site: Site, namespace: string | undefined): Place => ({
  site: site.name,
  ref: { cluster: site.cluster, resource: ref.resource, namespace, name: ref.name },
});

/** The targets in one cluster, by namespace. Those that cannot take a replica now have their verdict already. */
type Targets = Map<string | undefined, Verdict | undefined>;

async function targetsIn(
  walk: Walk,
  { asked, granted }: Intent,
  site: Site,
  namespaces: PartialObjectMetadata[],
): Promise<Targets> {
  const { ref, settings, survey } = walk;
  if (ref.namespace === undefined) return new Map(site.name === LOCAL ? [] : [[undefined, undefined]]);
  const targets: Targets = new Map();
  const barred = [...ownNamespaces(settings), ...(site.name === LOCAL ? [ref.namespace] : [])];
  const place = (name: string): Place => placeAt(walk, site, name);
  const waiting = (name: string, why: string): Verdict => ({ place: place(name), outcome: "waiting", why });
  for (const name of namesIn(asked.namespaces)) {
    if (includesNamespace(granted, name) && !barred.includes(name))
      targets.set(name, waiting(name, "no such namespace yet"));
  }
  for (const [i, namespace] of namespaces.entries()) {
    if (i % NAMESPACES_AT_ONCE === 0) await walk.nextSlice();
    const name = nameOf(namespace);
    if (barred.includes(name) || !includesNamespace(asked, name, namespace.metadata.labels ?? {})) continue;
    if (includesNamespace(granted, name))
      targets.set(name, isTerminating(namespace) ? waiting(name, "the namespace is terminating") : undefined);
    else if (!asked.namespaces.names.has(name)) survey.ungranted.push(labelOf(place(name)));
  }
  return targets;
}

async function surveySite(walk: Walk, site: Site): Promise<Verdict[]> {
  const { ref, view, key, survey } = walk;
  const { intent } = survey;
  const { cluster } = site;
  const isAsked = intent !== undefined && includesCluster(intent.asked, site.name, site.labels);
  const isTarget = isAsked && includesCluster(intent.granted, site.name, site.labels);
  if (isAsked && !isTarget && !intent.asked.clusters.names.has(site.name)) survey.ungranted.push(site.name);
  const [namesakes, namespaces] = await Promise.all([
    view.list({ cluster, resource: ref.resource, name: ref.name }),
    isTarget && ref.namespace !== undefined ? view.list({ cluster, resource: NAMESPACES }) : found([]),
  ]);
  const giveUp = (read: Unknown): Verdict[] => {
    if (isTarget) survey.unread.push({ ...read, site: site.name, why: withRemedy(survey.sites, site.name, read.why) });
    return [];
  };
  if (namespaces.is === "unknown") return giveUp(namespaces);
  if (namesakes.is === "unknown") return giveUp(namesakes);

  const targets: Targets = isTarget ? await targetsIn(walk, intent, site, namespaces.value) : new Map<never, never>();
  const synced = [...targets].map(async ([namespace, verdict]): Promise<Verdict | undefined> => {
    if (verdict || !intent) return verdict;
    const place = placeAt(walk, site, namespace);
    const read = await view.get(place.ref);
    if (read.is === "unknown") return { place, outcome: "failed", why: `cannot be read: ${read.why}` };
    await walk.nextSlice();
    return syncVerdict(walk, intent.original, place, read.is === "found" ? read.value : undefined);
  });

  // A namespace that has not been seen yet may well be a target, for all that is known of its labels.
  const known = new Set(namespaces.value.map(nameOf));
  const isUnwanted = ({ metadata: { namespace } }: PartialObjectMetadata): boolean =>
    !targets.has(namespace) && (!isTarget || namespace === undefined || known.has(namespace));
  const orphaned = namesakes.value
    .filter((partial) => isUnwanted(partial) && isReplica(partial) && claimsOf(partial).keyId === key.id)
    .map(async (partial) => {
      const place = placeAt(walk, site, partial.metadata.namespace);
      if (walk.isAtStandstill && (await standsStill(walk, place, partial))) return undefined;
      const read = await view.get(place.ref);
      return read.is === "found" ? orphanVerdict(walk, walk, place, read.value) : undefined;
    });
  const releases = namesakes.value.filter(isTerminating).map(async (partial) => {
    const release = await releaseOf(walk, placeAt(walk, site, partial.metadata.namespace), partial);
    if (release) survey.releases.push(release);
  });
  const [verdicts] = await Promise.all([Promise.all([...synced, ...orphaned]), Promise.all(releases)]);
  return verdicts.filter((verdict) => verdict !== undefined);
}

/** Whether the source's namespace grants a place. A cluster-scoped source has no grant to lose. */
function grantChecker(view: View, { ref: source, nextSlice }: Fanout, live = false): Orphaning["isGranted"] {
  const { cluster, namespace } = source;
  let reading: ReturnType<typeof grantOf> | undefined;
  return async ({ site, ref }) => {
    if (namespace === undefined) return true;
    const grant = await (reading ??= grantOf(view, { cluster, namespace }, { live }));
    await nextSlice();
    if ("doubt" in grant) return undefined;
    return includesCluster(grant.granted, site) && includesNamespace(grant.granted, ref.namespace ?? "");
  };
}

/**
 * Looks at every target of a source, and at every replica that it has left behind. `object` may be no source, or gone.
 * A source that is at a standstill or in doubt has no targets, and leaves behind only the replicas that it cannot hold.
 */
export async function surveyOf(settings: Settings, input: PlanInput): Promise<Survey> {
  const { ref, object, view, key, now, nextSlice = timeSliced() } = input;
  const survey: Survey = { sites: [], verdicts: [], releases: [], unread: [], ungranted: [] };
  const sites = await sitesFor(settings, ref, view);
  if (sites.is === "unknown") return { ...survey, doubt: `the registered clusters cannot be read: ${sites.why}` };
  survey.sites = sites.value;
  const pushed = sites.value.filter((site) => !site.pulls);
  const hash = rememberingHash(ref.resource, key);
  const fanout = { settings, key, ref, sites: pushed.map(({ name }) => name), hash, nextSlice };

  if (object && isSource(object) && !standstillOf(object)) {
    await nextSlice();
    const intent = await intentOf(fanout, object, view);
    if ("doubt" in intent) survey.doubt = intent.doubt;
    else survey.intent = intent;
  }

  let confirmation: Promise<boolean> | undefined;
  const confirm = async (): Promise<boolean> => {
    const live = await view.get(ref, { live: true });
    if (live.is === "missing") return !object;
    return live.is === "found" && live.value.metadata.resourceVersion === object?.metadata.resourceVersion;
  };
  const isGrantedNow = grantChecker(view, fanout, true);
  const orphaning: Orphaning = {
    now,
    namesake: object,
    isGranted: grantChecker(view, fanout),
    // A source that keeps changing must not put off the end of a grant.
    isConfirmed: async (place) => (await (confirmation ??= confirm())) || (await isGrantedNow(place)) === false,
  };
  const walk = { ...fanout, ...orphaning, view, survey, isAtStandstill: isSource(object) && !survey.intent };
  survey.verdicts = (await Promise.all(pushed.map((site) => surveySite(walk, site)))).flat();
  return survey;
}
