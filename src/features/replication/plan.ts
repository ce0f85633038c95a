import { NAMESPACES, shortName } from "../../api/resources.ts";
import { HUB } from "../../api/registration.ts";
import type { Ref } from "../../api/object.ts";
import { isSource } from "../../api/source.ts";
import { anError, MAX_MESSAGE, stateFrom, type Health } from "../../api/health.ts";
import { clip, compareText, firstFew, shellWord } from "../../api/text.ts";
import type { Metric, PlanInput } from "../../framework/feature.ts";
import type { Change, Event, Plan, Report } from "../../framework/plan.ts";
import type { Settings } from "../../api/settings.ts";
import { gapsIn } from "./grant.ts";
import { standstillOf } from "./intent.ts";
import { labelOf } from "./seal.ts";
import { surveyOf, withRemedy, type Survey } from "./survey.ts";
import { AXES, includesCluster, namesIn } from "./targeting.ts";
import { OUTCOMES, type Verdict } from "./verdict.ts";

export const TARGETS_GAUGE: Metric = {
  type: "gauge",
  name: "pratique_replication_targets",
  help: `Targets of all sources, by outcome (${OUTCOMES.join(", ")}). A cluster that cannot be read counts as one that failed.`,
  labels: ["cluster", "outcome"],
};

/** How many targets a status message names. `pratique explain` knows of the rest. */
const NAMED = 3;

const explainCommand = (ref: Ref): string =>
  `pratique explain ${shellWord(shortName(ref))}${ref.namespace ? ` -n ${ref.namespace}` : ""}`;

function healthOf({ ref, object }: PlanInput, survey: Survey, verdicts: Verdict[]): Health[] {
  const { intent, doubt, sites, unread, ungranted } = survey;
  const that = (...outcomes: Verdict["outcome"][]): Verdict[] =>
    verdicts.filter(({ outcome }) => outcomes.includes(outcome));
  const describe = (some: Verdict[]): string[] =>
    some.map(({ place, why = "" }) => `${labelOf(place)}: ${withRemedy(sites, place.site, why)}`).sort(compareText);
  if (!intent) {
    const standing = standstillOf(object) ?? (doubt === undefined ? undefined : anError(doubt));
    const [failed, revoked] = [describe(that("failed")), standing ? that("orphaned").length : 0];
    return [
      ...(standing ? [standing] : []),
      ...(standing && revoked > 0 ? [{ ...standing, message: `${revoked} orphaned all the same` }] : []),
      // After an opt-out too, since a replica that should have gone is still there.
      ...(failed.length > 0 ? [anError(firstFew(failed, NAMED, "; "))] : []),
    ];
  }
  const { home, asked, granted } = intent;
  const errors = [
    ...AXES.flatMap((axis) => (home && gapsIn(home, granted, asked, axis)) ?? []),
    ...unread.map(({ site, why }) => `${site}: ${why}`).sort(compareText),
    ...describe(that("failed", "blocked", "held")),
  ];
  const unregistered = namesIn(asked.clusters).filter(
    (name) => includesCluster(granted, name) && !sites.some((site) => site.name === name),
  );
  const waiting = unregistered
    .map((name) => `${name}: no such cluster is registered`)
    .concat(describe(that("waiting")));
  const total = verdicts.length - that("detached", "orphaned").length;
  const pulling = sites.filter(
    ({ name, labels, pulls }) => pulls && includesCluster(asked, name, labels) && includesCluster(granted, name),
  );
  if (total + that("detached").length + pulling.length + errors.length + waiting.length === 0)
    waiting.push("no target matches yet; check its globs and selectors, and the grant");
  const asides: [number, string][] = [
    [that("detached").length, "detached"],
    [that("orphaned").length, "no longer targeted"],
    [ungranted.length, "more asked for but not granted"],
    [pulling.length, "left to clusters that pull"],
  ];
  const message = [
    `${that("in-sync").length} of ${total} in sync`,
    firstFew([...errors, ...waiting], NAMED, "; "),
    ...asides.filter(([n]) => n > 0).map(([n, what]) => `${n} ${what}`),
  ];
  const state = stateFrom({ errors, defined: true, upToDate: errors.length === 0, ready: waiting.length === 0 });
  const hasMoreToSay =
    that("held", "blocked").length + unregistered.length > 0 || errors.length + waiting.length > NAMED;
  const advice = hasMoreToSay ? `; for what to do, run: ${explainCommand(ref)}` : "";
  return [{ state, message: clip(message.filter(Boolean).join("; "), MAX_MESSAGE - advice.length) + advice }];
}

const REASONS: Partial<Record<Verdict["outcome"], string>> = {
  held: "ReplicaHeld",
  blocked: "ReplicaBlocked",
  orphaned: "ReplicaOrphaned",
  failed: "ReplicaFailed",
};

/** Tenants cannot read a source in another namespace, so they are told where they can see it. */
function eventOf(ref: Ref, like: PlanInput["object"], { place, outcome, why = "", fix = "", tell }: Verdict): Event[] {
  const reason = REASONS[outcome];
  const object =
    tell ?? (outcome === "failed" && like ? { apiVersion: like.apiVersion, kind: like.kind, metadata: {} } : undefined);
  if (!reason || !object) return [];
  const source = `${shortName(ref)}${ref.namespace ? ` of namespace ${ref.namespace}` : ""}${ref.cluster === HUB ? " at the hub" : ""}`;
  const type = outcome === "orphaned" ? "Normal" : "Warning";
  return [{ about: place.ref, object, reason, type, message: `Replica of ${source}: ${why}. ${fix}`.trim() }];
}

function reportOf(input: PlanInput, survey: Survey, changes: Change[]): Report {
  const { ref, object } = input;
  const tried = new Map(changes.map((change) => [change.desired, change]));
  const verdicts = survey.verdicts.map((verdict): Verdict => {
    const { place, outcome, tell, change } = verdict;
    const { action, failure } = (change && tried.get(change.desired)) ?? {};
    if (action === "hold") return verdict;
    if (!failure) return outcome === "held" && action ? { place, outcome: "in-sync" } : verdict;
    return {
      place,
      outcome: "failed",
      why: action === "delete" ? `could not be deleted: ${failure.message}` : failure.message,
      tell: outcome === "orphaned" ? tell : undefined,
      fix: "Remove that cause; Pratique tries again within 10 minutes.",
    };
  });
  const counts = new Map<string, number>(survey.unread.map(({ site }) => [`${site} failed`, 1]));
  for (const { place, outcome } of verdicts)
    counts.set(`${place.site} ${outcome}`, (counts.get(`${place.site} ${outcome}`) ?? 0) + 1);
  return {
    conditions: healthOf(input, survey, verdicts),
    provisional: survey.unread.some(({ soon }) => soon),
    events: verdicts.flatMap((verdict) => eventOf(ref, object, verdict)),
    samples: [...counts].map(([key, value]) => {
      const [cluster = "", outcome = ""] = key.split(" ");
      return { metric: TARGETS_GAUGE.name, labels: { cluster, outcome }, value };
    }),
  };
}

export async function planReplication(settings: Settings, input: PlanInput): Promise<Plan | undefined> {
  const { resource, cluster, namespace } = input.ref;
  // Only namespaces are pulled from.
  if (resource === NAMESPACES || (cluster === HUB && namespace === undefined)) return undefined;
  const survey = await surveyOf(settings, input);
  const work = [...survey.verdicts, ...survey.releases];
  if (!isSource(input.object) && work.length === 0) return undefined;
  return {
    desired: work.flatMap(({ change }) => change?.desired ?? []),
    wakeAt: work.reduce((soonest, { wakeAt = Infinity }) => Math.min(soonest, wakeAt), Infinity),
    report: (changes) => reportOf(input, survey, changes),
  };
}
