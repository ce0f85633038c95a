import { has, isReplica, REPLICA_OF, textOf } from "../../api/annotation.ts";
import { NAMESPACES, shortName } from "../../api/resources.ts";
import { CLUSTER_LABEL } from "../../api/registration.ts";
import { LOCAL, type Labels } from "../../api/object.ts";
import { isSource, REPLICATE_TO } from "../../api/source.ts";
import { compareText, firstFew, quote } from "../../api/text.ts";
import type { PlanInput } from "../../framework/feature.ts";
import { DEFAULTS, ownNamespaces, type Settings } from "../../api/settings.ts";
import { grantCommand } from "./grant.ts";
import { standstillOf, type Intent } from "./intent.ts";
import { labelOf } from "./seal.ts";
import { surveyOf, type Site, type Survey } from "./survey.ts";
import { AXES, exceptionFor, includesCluster, leavesNamespace, namedTargets, namesIn, type Axis } from "./targeting.ts";
import type { Verdict } from "./verdict.ts";
import { dryRunOf } from "../../apply/requests.ts";
import type { Write } from "../../api/write.ts";

export interface Explanation {
  /** `edge-1/team-a`, or the source if this holds for every target. */
  about: string;
  isInSync: boolean;
  why: string;
  fix?: string;
}

export interface Target {
  cluster: string;
  namespace: string | undefined;
}

type Reason = Pick<Explanation, "why" | "fix">;
type TryOut = (write: Write) => Promise<string | undefined>;

const outOfSync = (about: string, reason: Reason): Explanation => ({ about, isInSync: false, ...reason });

const DUE: Reason = {
  why: "a write is due",
  fix: "It would pass as you. If this lasts, check that the controller is running, and that no policy refuses its account.",
};

/** A write that is due may be one that keeps failing. A dry run tells. */
async function fromVerdict({ place, outcome, why, fix, change }: Verdict, tryOut: TryOut): Promise<Explanation> {
  const about = labelOf(place);
  if (outcome !== "in-sync") return outOfSync(about, { why: why ?? outcome, fix });
  if (!change) return { about, isInSync: true, why: "in sync" };
  const refusal = await tryOut(dryRunOf(change));
  if (refusal === undefined) return outOfSync(about, DUE);
  const refused = `the write is refused: ${refusal}`;
  return outOfSync(about, { why: refused, fix: "Remove that cause; the controller keeps trying." });
}

function leftOut(intent: Intent, axis: Axis, name: string, labels?: Labels): Reason | undefined {
  const { asked, granted, home, original } = intent;
  const exception = exceptionFor(asked[axis.axis], name);
  if (exception) {
    const why = `${axis.list.key} excepts ${quote(name)} with ${quote(`!${exception}`)}`;
    return { why, fix: "Take the exception out." };
  }
  if (!axis.includes(asked, name, labels)) {
    const hint = name.startsWith("kube-") || name === LOCAL ? ", which no glob or selector matches" : "";
    // With no list there is a default, which a list of just this name would drop.
    const fix = has(axis.list, original.source)
      ? `Add it to ${axis.list.key} on the source.`
      : `Annotate the source with ${axis.list.key}=${[...namesIn(asked[axis.axis]), name].join(",")}`;
    return { why: `the source does not ask for ${quote(name)}${hint}`, fix };
  }
  if (!home || axis.includes(granted, name)) return undefined;
  const withheld = exceptionFor(granted[axis.axis], name);
  const fix = withheld
    ? `An administrator can take ${quote(`!${withheld}`)} out of ${axis.grant.key}.`
    : `An administrator can run: ${grantCommand(home, axis.grant, [name])}`;
  return { why: `the source's namespace does not grant ${quote(name)}`, fix };
}

/** Why a place is no target. */
async function whyNot(settings: Settings, { ref, view }: PlanInput, survey: Survey, target: Target): Promise<Reason> {
  const { cluster, namespace } = target;
  const { intent, sites, unread } = survey;
  const site = sites.find(({ name }) => name === cluster);
  if (!site) {
    const fix = `Put its kubeconfig in a Secret in ${settings.namespace}, labelled ${CLUSTER_LABEL}=${cluster}.`;
    return { why: "no such cluster is registered", fix };
  }
  const [namespaces, clusters] = AXES;
  const notHere = intent && leftOut(intent, clusters, cluster, site.labels);
  if (notHere) return notHere;
  if (site.pulls) return { why: "the cluster pulls its own replicas", fix: "Look at the Events and the log there." };
  const outage = unread.find((one) => one.site === cluster);
  if (outage)
    return { why: `the cluster cannot be read: ${outage.why}`, fix: "Fix its registration, or the way to it." };
  if (namespace === undefined || (cluster === LOCAL && namespace === ref.namespace))
    return { why: "that is the source's own place" };
  if (ownNamespaces(settings).includes(namespace)) return { why: "Pratique's own namespaces are never targets" };
  const read = await view.get({ cluster, resource: NAMESPACES, name: namespace });
  const labels = read.is === "found" ? (read.value.metadata.labels ?? {}) : undefined;
  const reason = intent && leftOut(intent, namespaces, namespace, labels);
  return reason ?? { why: "no such namespace yet", fix: "The replica follows once it exists." };
}

/** What a source asks for and has no verdict on: clusters that are out of reach or have no target, and all that is not granted. */
async function missedBy(settings: Settings, input: PlanInput, survey: Survey): Promise<Explanation[]> {
  const { intent, sites, unread, ungranted } = survey;
  if (!intent) return [];
  const { asked, granted, home } = intent;
  const [namespaces, clusters] = AXES;
  const missed: Explanation[] = [];
  const absent = namesIn(asked.clusters).filter(
    (name) => !includesCluster(granted, name) || !sites.some((site) => site.name === name),
  );
  for (const cluster of [...absent, ...unread.map(({ site }) => site)]) {
    const reason =
      (absent.includes(cluster) ? leftOut(intent, clusters, cluster) : undefined) ??
      (await whyNot(settings, input, survey, { cluster, namespace: undefined }));
    missed.push(outOfSync(cluster, reason));
  }
  const isBare = ({ name, labels, pulls }: Site): boolean =>
    home !== undefined &&
    (name !== LOCAL || leavesNamespace(input.ref, asked)) &&
    includesCluster(asked, name, labels) &&
    includesCluster(granted, name) &&
    !pulls &&
    !missed.some(({ about }) => about === name) &&
    !survey.verdicts.some(({ place }) => place.site === name);
  for (const { name } of sites.filter(isBare))
    missed.push(outOfSync(name, { why: "no namespace there is both asked for and granted yet" }));
  const withheld = home
    ? namedTargets(namespaces, asked, home).filter((one) => !namespaces.includes(granted, one))
    : [];
  for (const { name: site } of sites.filter(({ name, labels }) => includesCluster(asked, name, labels))) {
    for (const namespace of withheld.filter((one) => site !== LOCAL || one !== input.ref.namespace)) {
      const reason = leftOut(intent, namespaces, namespace);
      if (reason) missed.push(outOfSync(labelOf({ site, ref: { ...input.ref, namespace } }), reason));
    }
  }
  if (ungranted.length === 0) return missed;
  const why = `its globs or selectors also match what is not granted: ${firstFew(ungranted.toSorted(compareText), 20)}`;
  const fix = "Ask about one with --to, for the command that grants it.";
  return [...missed, outOfSync(shortName(input.ref), { why, fix })];
}

/** Why a replica is or is not at a target, or at each of them, and what to do. */
export async function explain(
  settings: Settings,
  input: PlanInput,
  target: Target | undefined,
  tryOut: TryOut,
): Promise<Explanation[]> {
  const { ref, object } = input;
  const whole = (why: string, fix?: string): Explanation[] => [outOfSync(shortName(ref), { why, fix })];
  if (isReplica(object))
    return whole(`is a replica of ${quote(textOf(REPLICA_OF, object) ?? "")}`, "Ask about that source.");
  const standstill = standstillOf(object);
  if (standstill) return whole(standstill.message);
  const survey = await surveyOf(settings, input);
  if (survey.doubt !== undefined) return whole(survey.doubt, "Its pratique.dev/message annotation says more.");

  const about = target && labelOf({ site: target.cluster, ref: { ...ref, namespace: target.namespace } });
  const verdicts = survey.verdicts.filter(({ place }) => about === undefined || labelOf(place) === about);
  const explanations = await Promise.all(verdicts.map((verdict) => fromVerdict(verdict, tryOut)));
  if (!object)
    return [...whole(`does not exist${ref.namespace ? ` in namespace ${ref.namespace}` : ""}`), ...explanations];
  if (!isSource(object)) {
    const isDefault = DEFAULTS.replicateKinds.includes(ref.resource);
    const needs = isDefault ? "" : ` That takes ${ref.resource} in --replicate-kinds.`;
    const fix = `To replicate it, annotate it with ${REPLICATE_TO.key}.${needs} For all else, see pratique status.`;
    return [...whole("is not a source", fix), ...explanations];
  }
  if (!target || about === undefined) return [...(await missedBy(settings, input, survey)), ...explanations];
  const isTarget = verdicts.some(({ outcome }) => outcome !== "orphaned");
  return isTarget ? explanations : [outOfSync(about, await whyNot(settings, input, survey, target)), ...explanations];
}
