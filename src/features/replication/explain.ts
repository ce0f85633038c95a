import { has, isReplica, textOf } from "../../api/annotation.ts";
import { NAMESPACES, shortName } from "../../api/resources.ts";
import { CLUSTER_LABEL } from "../../api/registration.ts";
import { LOCAL, refTo, type Labels } from "../../api/object.ts";
import { isSource, REPLICATE_TO } from "../../api/source.ts";
import { compareText, firstFew, quote } from "../../api/text.ts";
import type { PlanInput } from "../../framework/feature.ts";
import { DEFAULTS, isExcluded, keepsOutOf, ownNamespaces, type Settings } from "../../api/settings.ts";
import { SHARE_WITH } from "./annotations.ts";
import { leftBehind } from "./check-shape.ts";
import { explainRequests } from "./explain-requests.ts";
import { grantCommand } from "./grant.ts";
import { describeReplica } from "./guard.ts";
import type { Intent } from "./intent.ts";
import { replicationsOf } from "./replications/source.ts";
import { clustersAside } from "./report.ts";
import { REPLICATIONS } from "./resources.ts";
import { labelOf } from "./seal.ts";
import { whyNotPulled, type Site } from "./sites.ts";
import { surveyOf, type Survey } from "./survey.ts";
import {
  AXES,
  exceptionFor,
  hasLocalPlace,
  includesCluster,
  namedTargets,
  namesIn,
  turnsOnLabels,
  type Axis,
} from "./targeting.ts";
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
type DryRunner = (write: Write) => Promise<string | undefined>;

const outOfSync = (about: string, reason: Reason): Explanation => ({ about, isInSync: false, ...reason });

const DUE: Reason = {
  why: "a write is due",
  fix: "It would pass as you. If this lasts, check that the controller is running, and that no policy refuses its account.",
};

/** A write that is due may be one that keeps failing. A dry run tells. */
async function fromVerdict({ place, outcome, why, fix, change }: Verdict, dryRun: DryRunner): Promise<Explanation> {
  const about = labelOf(place);
  if (outcome !== "in-sync") return outOfSync(about, { why: why ?? outcome, fix });
  if (!change) return { about, isInSync: true, why: "in sync" };
  const refusal = await dryRun(dryRunOf(change));
  if (refusal === undefined) return outOfSync(about, DUE);
  const refused = `the write is refused: ${refusal}`;
  return outOfSync(about, { why: refused, fix: "Remove that cause; the controller keeps trying." });
}

function leftOut(intent: Intent, axis: Axis, name: string, labels?: Labels): Reason | undefined {
  const { spec, granted, home } = intent;
  const { asked, form } = spec;
  const list = form.nameOf(axis.axis);
  const exception = exceptionFor(asked[axis.axis], name);
  if (exception)
    return { why: `${list} excepts ${quote(name)} with ${quote(`!${exception}`)}`, fix: "Take the exception out." };
  if (!axis.includes(asked, name, labels)) {
    if (spec.isRequest) return { why: "a request is for its own namespace alone", fix: "Make one there too." };
    const hint = name.startsWith("kube-") || name === LOCAL ? ", which no glob or selector matches" : "";
    // With no list there is a default, which a list of just this name would drop.
    const all = [...namesIn(asked[axis.axis]), name].join(",");
    const first = form.noun === "source" ? `Annotate the source with ${list}=${all}` : `Set ${list} to [${all}].`;
    const fix = form.given(axis.axis) === undefined ? first : `Add it to ${list} on the ${form.noun}.`;
    return { why: `the ${form.noun} does not ask for ${quote(name)}${hint}`, fix };
  }
  const isUndecided = !labels && axis.axis === "namespaces" && turnsOnLabels(granted, name);
  if (!home || isUndecided || axis.includes(granted, name, labels)) return undefined;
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
  const unpulled = site.pulls && intent ? whyNotPulled(intent.spec, site) : undefined;
  if (unpulled !== undefined) return { why: unpulled };
  if (site.pulls) return { why: "the cluster pulls its own replicas", fix: "Look at the Events and the log there." };
  const outage = unread.find((one) => one.site === cluster);
  if (outage)
    return { why: `the cluster cannot be read: ${outage.why}`, fix: "Fix its registration, or the way to it." };
  if (namespace === undefined || (cluster === LOCAL && namespace === ref.namespace && !intent?.spec.asked.isRenamed))
    return { why: "that is the source's own place" };
  if (ownNamespaces(settings).includes(namespace)) return { why: "Pratique's own namespaces are never targets" };
  if (isExcluded(settings, target)) return { why: keepsOutOf(namespace) };
  const read = await view.get({ cluster, resource: NAMESPACES, name: namespace });
  const labels = read.is === "found" ? (read.value.metadata.labels ?? {}) : undefined;
  if (!labels && cluster === LOCAL && sites.some(({ name }) => name === namespace))
    return { why: `${quote(namespace)} is a cluster, and no namespace`, fix: `Write --to ${namespace}/NAMESPACE.` };
  const reason = intent && leftOut(intent, namespaces, namespace, labels);
  return reason ?? { why: "no such namespace yet", fix: "The replica follows once it exists." };
}

/** What a source asks for and has no verdict on: clusters that are out of reach or have no target, and all that is not granted. */
async function missedBy(settings: Settings, input: PlanInput, survey: Survey): Promise<Explanation[]> {
  const { intent, sites, unread, ungranted, unselected } = survey;
  if (!intent) return [];
  const { spec, granted, home } = intent;
  const { asked } = spec;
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
  for (const { cluster, message } of clustersAside(intent, sites).missed)
    if (!absent.includes(cluster)) missed.push(outOfSync(cluster, { why: message }));
  for (const place of unselected) {
    const target = { cluster: place.site, namespace: place.ref.namespace };
    missed.push(outOfSync(labelOf(place), await whyNot(settings, input, survey, target)));
  }
  const isBare = ({ name, labels, pulls }: Site): boolean =>
    home !== undefined &&
    (name !== LOCAL || hasLocalPlace(input.ref, asked)) &&
    includesCluster(asked, name, labels) &&
    includesCluster(granted, name) &&
    !pulls &&
    !missed.some(({ about }) => about === name) &&
    ![...survey.verdicts.map(({ place }) => place), ...unselected].some(({ site }) => site === name);
  for (const { name } of sites.filter(isBare))
    missed.push(outOfSync(name, { why: "no namespace there is both asked for and granted yet" }));
  const withheld = home
    ? namedTargets(namespaces, asked, home).filter((one) => !namespaces.includes(granted, one))
    : [];
  for (const { name: site } of sites.filter(({ name, labels }) => includesCluster(asked, name, labels))) {
    for (const namespace of withheld.filter(
      (one) => site !== LOCAL || one !== input.ref.namespace || asked.isRenamed,
    )) {
      const reason = leftOut(intent, namespaces, namespace);
      if (reason) missed.push(outOfSync(labelOf({ site, ref: { ...input.ref, namespace } }), reason));
    }
  }
  const labels = leftBehind(settings, intent);
  if (labels !== undefined) missed.push({ about: shortName(spec.source), isInSync: true, why: labels });
  if (ungranted.length === 0) return missed;
  const why = `its globs or selectors also match what is not granted: ${firstFew(ungranted.toSorted(compareText), 20)}`;
  const fix = "Ask about one with --to, for the command that grants it.";
  return [...missed, outOfSync(shortName(input.ref), { why, fix })];
}

/** What to say of an object that does not itself ask to be copied. */
async function noSource(settings: Settings, { ref, object, view }: PlanInput): Promise<[why: string, fix?: string]> {
  const read = await replicationsOf(settings, view, ref);
  const names = (read.is === "found" ? read.value : []).map((one) => shortName(refTo(REPLICATIONS, one)));
  if (names.length > 0) return [`is the source of ${firstFew(names, 10)}`, "Ask about that instead."];
  if (has(SHARE_WITH, object)) return [`is shared with ${quote(textOf(SHARE_WITH, object) ?? "")}`];
  const needs = DEFAULTS.replicateKinds.includes(ref.resource)
    ? ""
    : ` That takes ${ref.resource} in --replicate-kinds.`;
  return [
    "is not replicated, and this command explains only replication",
    `For its state, run pratique status ${shortName(ref)}. To replicate it, annotate it with ${REPLICATE_TO.key}.${needs}`,
  ];
}

async function explainOwn(
  settings: Settings,
  input: PlanInput,
  target: Target | undefined,
  dryRun: DryRunner,
): Promise<Explanation[]> {
  const { ref, object } = input;
  const whole = (why: string, fix?: string): Explanation[] => [outOfSync(shortName(ref), { why, fix })];
  if (object && isReplica(object)) return whole(`is ${describeReplica(object)}`, "Ask about that instead.");
  const survey = await surveyOf(settings, input);

  const about = target && labelOf({ site: target.cluster, ref: { ...ref, namespace: target.namespace } });
  const verdicts = survey.verdicts.filter(({ place }) => about === undefined || labelOf(place) === about);
  const wanted = survey.intent && shortName(survey.intent.spec.replica);
  const explanations = await Promise.all(
    verdicts.map(async (verdict) => {
      const [explanation, name] = [await fromVerdict(verdict, dryRun), shortName(verdict.place.ref)];
      return name === (wanted ?? shortName(ref))
        ? explanation
        : { ...explanation, about: `${explanation.about} (${name})` };
    }),
  );
  if (survey.health) {
    const isInvalid = survey.health.message.endsWith(" is valid");
    return [...whole(survey.health.message, isInvalid ? "Its state, above, says more." : undefined), ...explanations];
  }
  if (!object)
    return [...whole(`does not exist${ref.namespace ? ` in namespace ${ref.namespace}` : ""}`), ...explanations];
  if (!isSource(object) && ref.resource !== REPLICATIONS)
    return [...whole(...(await noSource(settings, input))), ...explanations];
  if (!target || about === undefined) return [...(await missedBy(settings, input, survey)), ...explanations];
  const isTarget = verdicts.some(({ outcome }) => outcome !== "orphaned");
  return isTarget ? explanations : [outOfSync(about, await whyNot(settings, input, survey, target)), ...explanations];
}

/** Why a replica is or is not at a target, or at each of them, and what to do. */
export async function explain(
  settings: Settings,
  input: PlanInput,
  target: Target | undefined,
  dryRun: DryRunner,
): Promise<Explanation[]> {
  const lists = await Promise.all([
    explainOwn(settings, input, target, dryRun),
    has(SHARE_WITH, input.object) ? explainRequests(settings, input, target) : [],
  ]);
  return lists.flat();
}
