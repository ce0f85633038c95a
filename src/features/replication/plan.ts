import { isLocal } from "../../api/object.ts";
import { HUB } from "../../api/registration.ts";
import { NAMESPACES } from "../../api/resources.ts";
import type { Settings } from "../../api/settings.ts";
import { troubleWith } from "../../apply/changes.ts";
import type { PlanInput } from "../../framework/feature.ts";
import type { Plan, Report } from "../../framework/plan.ts";
import { clustersAside, reportOf } from "./report.ts";
import { REPLICATIONS } from "./resources.ts";
import { Results } from "./results.ts";
import { factsOf } from "./rollout/facts.ts";
import { dueAt, suspended } from "./rollout/machine.ts";
import { rolloutReport } from "./rollout/report.ts";
import { hasNoRollout, keeping, progressOf } from "./rollout/staging.ts";
import { reachOf, type Reach } from "./survey.ts";

/** A Replication's report, with how its rollout stands. */
function withRollout(report: Report, input: PlanInput, { staging, spec, sites }: Reach, results: Results): Report {
  const { ref, object, now } = input;
  if (!staging) {
    const stored = hasNoRollout(input, spec) ? undefined : progressOf(object);
    return { ...report, status: { ...report.status, rollout: stored && suspended(stored) } };
  }
  const facts = factsOf(staging, results, sites, clustersAside(staging.present, sites).pulling);
  const { progress: rollout, conditions = [], samples = [], ...rest } = rolloutReport(ref, staging, facts, now);
  return {
    ...report,
    ...rest,
    status: { ...report.status, rollout },
    conditions: [...conditions, ...(report.conditions ?? [])],
    samples: [...samples, ...(report.samples ?? [])],
  };
}

export async function planReplication(settings: Settings, input: PlanInput): Promise<Plan | undefined> {
  const { ref } = input;
  // Only namespaces are pulled from.
  if (ref.resource === NAMESPACES || (ref.cluster === HUB && ref.namespace === undefined)) return undefined;
  const reach = await reachOf(settings, input);
  const { sites, health, spec, staging } = reach;
  // Nothing is known of replicas then, which is no fault of an object that asks for none.
  if (sites.length === 0 && !health) return undefined;
  const due = staging ? dueAt(staging.progress, staging.rollout) : Infinity;
  return {
    desired: await keeping(settings, input, spec, staging),
    fanOuts: reach.fanOuts.map(({ fanOut }) => fanOut),
    wakeAt: due > input.now.getTime() ? due : undefined,
    report(changes, targets) {
      const results = new Results(reach, targets);
      const report = reportOf(ref, reach, results);
      report.conditions?.push(...changes.flatMap(troubleWith));
      // The plan that follows the write has the news.
      report.provisional ||= changes.some(({ stored }) => stored);
      return ref.resource === REPLICATIONS && isLocal(ref) ? withRollout(report, input, reach, results) : report;
    },
  };
}
