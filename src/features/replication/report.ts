import { anError, MAX_MESSAGE, stateFrom, type Health } from "../../api/health.ts";
import { isLocal, LOCAL, type Ref } from "../../api/object.ts";
import { shortName } from "../../api/resources.ts";
import { clip, compareText, firstFew, printable, shellWord } from "../../api/text.ts";
import { lineOf } from "../../framework/finding.ts";
import type { Report, Sample } from "../../framework/plan.ts";
import { gapsIn } from "./grant.ts";
import type { Intent } from "./intent.ts";
import { GAUGES } from "./metrics.ts";
import type { ReplicationStatus } from "./replications/schema.ts";
import { REPLICATIONS } from "./resources.ts";
import type { Listed, Results } from "./results.ts";
import { whyNotPulled, type Site } from "./sites.ts";
import type { Reach } from "./survey.ts";
import { DELETING, UNGRANTED, UNSELECTED } from "./target-report.ts";
import { AXES, includesCluster, namesIn } from "./targeting.ts";
import { OUTCOMES } from "./verdict.ts";

/** How many targets a status message names, and how many a Replication lists. `pratique explain` knows of the rest. */
const [NAMED, LISTED] = [3, 20];

const lineFor = ({ cluster, namespace, message }: Listed): string =>
  `${cluster}${namespace ? `/${namespace}` : ""}: ${message}`;

function pendingIn(results: Results): string[] {
  const [first, last] = results.deadlines;
  return first === undefined
    ? []
    : [`${results.count(DELETING)} due to be deleted${last ? ", the first" : ""} at ${first}`];
}

/** Those that a spec asks for and that have no outcome here: they are not registered, or fetch their own replicas. */
export function clustersAside({ spec, granted }: Intent, sites: Site[]): { missed: Listed[]; pulling: Site[] } {
  const { asked } = spec;
  const missed = namesIn(asked.clusters)
    .filter((name) => includesCluster(granted, name) && !sites.some((site) => site.name === name))
    .map((cluster) => ({ cluster, outcome: "waiting", message: "no such cluster is registered" }));
  const pulling: Site[] = [];
  for (const site of sites) {
    if (!site.pulls || !includesCluster(asked, site.name, site.labels) || !includesCluster(granted, site.name))
      continue;
    const message = whyNotPulled(spec, site);
    if (message === undefined) pulling.push(site);
    else missed.push({ cluster: site.name, outcome: "waiting", message });
  }
  return { missed: isLocal(spec.owner) ? missed : [], pulling };
}

const explainCommand = (ref: Ref): string =>
  `pratique explain ${shellWord(shortName(ref))}${ref.namespace ? ` -n ${ref.namespace}` : ""}`;

function healthOfIntent(intent: Intent, { sites, ungranted }: Reach, results: Results): Health {
  const { spec, home, granted } = intent;
  const [problem] = intent.shapeFor(true).problems.map(lineOf);
  const errors = [
    // An annotated source's own check has said so already.
    ...(problem !== undefined && spec.form.noun !== "source" ? [problem] : []),
    ...AXES.flatMap((axis) => (home && gapsIn(home, granted, spec.asked, axis)) ?? []),
    ...results.unread.map(({ site, why }) => `${site}: ${why}`).sort(compareText),
    ...results
      .list("failed", "blocked", "held", UNSELECTED)
      .filter(({ message }) => message !== problem)
      .map(lineFor),
  ];
  const { missed, pulling } = clustersAside(intent, sites);
  const waiting = [...missed, ...results.list("waiting")].map(lineFor);
  const others = results.count("detached", "terminating") + pulling.length + errors.length + waiting.length;
  if (results.total + others === 0) waiting.push("no target matches yet; check its globs and selectors, and the grant");
  const asides: [number, string][] = [
    [results.count("staged"), "held back by the rollout"],
    [results.count("detached"), "detached"],
    [results.count("terminating"), "in a namespace that is terminating"],
    [ungranted.length + results.count(UNGRANTED), "more asked for but not granted"],
    [pulling.length, "left to clusters that pull"],
    [results.count("orphaned"), "no longer targeted"],
  ];
  const isAmiss = errors.length > 0 || problem !== undefined;
  const state = stateFrom({
    errors: isAmiss ? [""] : [],
    defined: true,
    upToDate: !isAmiss,
    ready: !isAmiss && waiting.length === 0,
  });
  const hasMoreToSay = results.count("held", "blocked") + missed.length > 0 || errors.length + waiting.length > NAMED;
  const end = [
    ...asides.filter(([n]) => n > 0).map(([n, what]) => `${n} ${what}`),
    ...pendingIn(results),
    ...(hasMoreToSay ? [`for what to do, run: ${explainCommand(spec.owner)}`] : []),
  ]
    .map((part) => `; ${part}`)
    .join("");
  const start = [
    `${results.count("in-sync")} of ${results.total} in sync`,
    firstFew([...errors, ...waiting], NAMED, "; "),
  ];
  return { state, message: clip(start.filter(Boolean).join("; "), MAX_MESSAGE - end.length) + end };
}

function healthOf(reach: Reach, results: Results): Health[] {
  const { intent, health, isAtStandstill } = reach;
  if (intent) return [healthOfIntent(intent, reach, results)];
  const [failed, orphaned] = [results.list("failed").map(lineFor), results.count("orphaned")];
  const orphans =
    orphaned > 0 ? [`${orphaned} orphaned${isAtStandstill ? " all the same" : ""}`, ...pendingIn(results)] : [];
  return [
    ...(health ? [{ ...health, message: [health.message, ...orphans].join("; ") }] : []),
    // After an opt-out too, since a replica that should have gone is still there.
    ...(failed.length > 0 ? [anError(firstFew(failed, NAMED, "; "))] : []),
  ];
}

function statusOf({ intent, sites }: Reach, results: Results): ReplicationStatus {
  const notInSync = [
    ...results.unread.map(({ site, why }) => ({ cluster: site, outcome: "failed", message: why })),
    ...results.list("failed", UNSELECTED).map((one) => ({ ...one, outcome: "failed" })),
    ...results.list("blocked", "held"),
    ...(intent ? clustersAside(intent, sites).missed : []),
    ...results.list("waiting"),
    ...results.list("orphaned", "detached", "staged"),
  ].slice(0, LISTED);
  const counts = Object.fromEntries(
    OUTCOMES.map((outcome) => [outcome === "in-sync" ? "inSync" : outcome, results.count(outcome)]),
  );
  return {
    inSync: intent && `${results.count("in-sync")}/${results.total}`,
    targets: { ...counts, failed: results.count("failed", UNSELECTED) + results.unread.length },
    notInSync:
      notInSync.length > 0
        ? notInSync.map((one) => ({ ...one, message: clip(printable(one.message), 300) }))
        : undefined,
    pendingDeletions: results.count(DELETING) || undefined,
    nextDeletionTime: results.deadlines[0],
  };
}

function samplesOf(ref: Ref, results: Results, conditions: Health[]): Sample[] {
  const labels = {
    source_cluster: isLocal(ref) ? LOCAL : "hub",
    kind: ref.resource,
    source_namespace: ref.namespace ?? "",
    name: ref.name,
  };
  const targets = (cluster: string, outcome: string, value: number): Sample => ({
    metric: GAUGES.targets.name,
    labels: { cluster, outcome },
    value,
  });
  const isAmiss = conditions.some(({ state }) => state !== "ready" && state !== "paused");
  // An edge is told of every source in the namespaces that it pulls from, and only some are for it.
  const isOutOfSync = isAmiss && (isLocal(ref) || results.total > results.count("in-sync"));
  const [deadline] = results.deadlines;
  return [
    ...results.unread.map(({ site }) => targets(site, "failed", 1)),
    ...results.read.flatMap(({ site, outcomes }) => [
      ...OUTCOMES.map((outcome) => targets(site, outcome, outcomes.get(outcome)?.size ?? 0)),
      targets(site, "failed", outcomes.get(UNSELECTED)?.size ?? 0),
    ]),
    { metric: GAUGES.outOfSync.name, labels, value: Number(isOutOfSync) },
    { metric: GAUGES.pendingDeletions.name, labels, value: results.count(DELETING) },
    { metric: GAUGES.nextDeletion.name, labels, value: deadline === undefined ? 0 : Date.parse(deadline) / 1000 },
  ].filter(({ value }) => value > 0);
}

/** How an owner stands, once each of its targets has an outcome. */
export function reportOf(ref: Ref, reach: Reach, results: Results): Report {
  const conditions = healthOf(reach, results);
  return {
    conditions,
    provisional: results.unread.some(({ soon }) => soon),
    status: ref.resource === REPLICATIONS ? statusOf(reach, results) : undefined,
    samples: samplesOf(ref, results, conditions),
  };
}
