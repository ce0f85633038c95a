import { NAMESPACES, shortName } from "../../api/resources.ts";
import { HUB } from "../../api/registration.ts";
import type { Ref } from "../../api/object.ts";
import { isSource } from "../../api/source.ts";
import { anError, MAX_MESSAGE, stateFrom, type Health } from "../../api/health.ts";
import { clip, compareText, firstFew, shellWord } from "../../api/text.ts";
import type { Unknown } from "../../api/view.ts";
import type { Outcomes } from "../../framework/fan-out.ts";
import type { Metric, PlanInput } from "../../framework/feature.ts";
import type { Plan, Report, TargetOutcomes } from "../../framework/plan.ts";
import type { Settings } from "../../api/settings.ts";
import { UNGRANTED } from "./fan-out.ts";
import { gapsIn } from "./grant.ts";
import { standstillOf } from "./intent.ts";
import { reachOf, withRemedy, type Reach } from "./survey.ts";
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

/** The outcomes in each cluster that could be read, and why not for each other one that has targets. */
interface Standing {
  read: { site: string; outcomes: Outcomes }[];
  unread: (Unknown & { site: string })[];
}

function healthOf({ ref, object }: PlanInput, reach: Reach, { read, unread }: Standing): Health[] {
  const { intent, doubt, sites, ungranted } = reach;
  const count = (...wanted: string[]): number =>
    read.flatMap(({ outcomes }) => wanted.map((one) => outcomes.get(one)?.size ?? 0)).reduce((a, b) => a + b, 0);
  const describe = (...wanted: Verdict["outcome"][]): string[] =>
    read
      .flatMap(({ site, outcomes }) =>
        wanted
          .flatMap((one) => [...(outcomes.get(one) ?? [])])
          .map(([namespace, why]) => `${site}${namespace && `/${namespace}`}: ${withRemedy(sites, site, why)}`),
      )
      .sort(compareText);
  if (!intent) {
    const standing = standstillOf(object) ?? (doubt === undefined ? undefined : anError(doubt));
    const [failed, revoked] = [describe("failed"), standing ? count("orphaned") : 0];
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
    ...unread.map(({ site, why }) => `${site}: ${withRemedy(sites, site, why)}`).sort(compareText),
    ...describe("failed", "blocked", "held"),
  ];
  const unregistered = namesIn(asked.clusters).filter(
    (name) => includesCluster(granted, name) && !sites.some((site) => site.name === name),
  );
  const waiting = unregistered.map((name) => `${name}: no such cluster is registered`).concat(describe("waiting"));
  const total = count(...OUTCOMES) - count("detached", "orphaned");
  const pulling = sites.filter(
    ({ name, labels, pulls }) => pulls && includesCluster(asked, name, labels) && includesCluster(granted, name),
  );
  if (total + count("detached") + pulling.length + errors.length + waiting.length === 0)
    waiting.push("no target matches yet; check its globs and selectors, and the grant");
  const asides: [number, string][] = [
    [count("detached"), "detached"],
    [count("orphaned"), "no longer targeted"],
    [ungranted.length + count(UNGRANTED), "more asked for but not granted"],
    [pulling.length, "left to clusters that pull"],
  ];
  const message = [
    `${count("in-sync")} of ${total} in sync`,
    firstFew([...errors, ...waiting], NAMED, "; "),
    ...asides.filter(([n]) => n > 0).map(([n, what]) => `${n} ${what}`),
  ];
  const state = stateFrom({ errors, defined: true, upToDate: errors.length === 0, ready: waiting.length === 0 });
  const hasMoreToSay = count("held", "blocked") + unregistered.length > 0 || errors.length + waiting.length > NAMED;
  const advice = hasMoreToSay ? `; for what to do, run: ${explainCommand(ref)}` : "";
  return [{ state, message: clip(message.filter(Boolean).join("; "), MAX_MESSAGE - advice.length) + advice }];
}

function reportOf(input: PlanInput, reach: Reach, targets: TargetOutcomes): Report {
  const standing: Standing = { read: [], unread: [] };
  for (const { site, isTarget, fanOut } of reach.fanOuts) {
    const outcomes = targets.get(fanOut);
    if (outcomes?.is === "found") standing.read.push({ site, outcomes: outcomes.value });
    else if (outcomes && isTarget) standing.unread.push({ ...outcomes, site });
  }
  const counts = [
    ...standing.unread.map(({ site }) => ({ labels: { cluster: site, outcome: "failed" }, value: 1 })),
    ...standing.read.flatMap(({ site, outcomes }) =>
      OUTCOMES.map((outcome) => ({ labels: { cluster: site, outcome }, value: outcomes.get(outcome)?.size ?? 0 })),
    ),
  ];
  return {
    conditions: healthOf(input, reach, standing),
    provisional: standing.unread.some(({ soon }) => soon),
    samples: counts.filter(({ value }) => value > 0).map((sample) => ({ metric: TARGETS_GAUGE.name, ...sample })),
  };
}

export async function planReplication(settings: Settings, input: PlanInput): Promise<Plan | undefined> {
  const { resource, cluster, namespace } = input.ref;
  // Only namespaces are pulled from.
  if (resource === NAMESPACES || (cluster === HUB && namespace === undefined)) return undefined;
  const reach = await reachOf(settings, input);
  // Nothing is known of replicas then, which is no fault of an object that is no source.
  if (reach.sites.length === 0 && !isSource(input.object)) return undefined;
  return {
    fanOuts: reach.fanOuts.map(({ fanOut }) => fanOut),
    report: (_, targets) => reportOf(input, reach, targets),
  };
}
