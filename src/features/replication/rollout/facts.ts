import { clip, compareText, printable } from "../../../api/text.ts";
import { FAILED } from "../../../framework/fan-out.ts";
import type { Results } from "../results.ts";
import type { Site } from "../sites.ts";
import { EVIDENCE } from "../target-report.ts";
import type { Evidence } from "./evidence.ts";
import { isWatched, type Facts } from "./machine.ts";
import type { Holdup } from "./schema.ts";
import { OTHERS, stageOfCluster, titleOf } from "./stages.ts";
import type { Staging } from "./staging.ts";

const inOrder = (holdups: Holdup[]): Holdup[] =>
  holdups
    .map((holdup) => ({ ...holdup, message: clip(printable(holdup.message), 300) }))
    .sort((a, b) => compareText(a.cluster ?? "", b.cluster ?? "") || compareText(a.namespace ?? "", b.namespace ?? ""));

/** Sums up what each target has said. `pulling` are the clusters that fetch a revision once it is complete. */
export function factsOf({ progress, rollout }: Staging, results: Results, sites: Site[], pulling: Site[]): Facts {
  const populated = new Set(pulling.length > 0 ? [OTHERS] : []);
  const [holdups, lacks, excused, recovered]: [Holdup[], Holdup[], string[], string[]] = [[], [], [], []];
  const forbidden = new Set<string>();
  // Most targets say the same.
  const parsed = new Map<string, Evidence>();
  // Those that pull can try nothing, so a last stage that has only them must not wait for that.
  let [isTried, sees, availablePods] = [progress.stage === OTHERS && pulling.length > 0, false, 0];
  for (const { site: cluster, outcomes } of results.read) {
    const said = outcomes.get(EVIDENCE) ?? new Map<string, string>();
    for (const [namespace, text] of said) {
      if (text === "") continue;
      const evidence = parsed.get(text) ?? (JSON.parse(text) as Evidence);
      parsed.set(text, evidence);
      populated.add(evidence.stage);
      for (const remark of evidence.holdups ?? []) holdups.push({ cluster, namespace, ...remark });
      for (const remark of evidence.lacks ?? []) lacks.push({ cluster, namespace, ...remark });
      for (const id of evidence.excused ?? []) excused.push(id);
      for (const id of evidence.recovered ?? []) recovered.push(id);
      availablePods += evidence.availablePods ?? 0;
      if (evidence.sees === "forbidden") forbidden.add(cluster);
      isTried ||= evidence.isTried === true;
      sees ||= evidence.sees === true;
    }
    // Pratique itself has failed on these, so they may be of any stage.
    for (const [namespace, message] of outcomes.get(FAILED) ?? [])
      if (!said.has(namespace)) holdups.push({ cluster, namespace, message });
  }
  for (const { site: cluster, why } of results.unread) {
    const own = stageOfCluster(rollout, sites.find(({ name }) => name === cluster)?.labels);
    const possible = own === undefined ? rollout.stages : [own];
    for (const stage of possible) populated.add(stage);
    if (possible.some((stage) => isWatched(progress, stage)))
      holdups.push({ cluster, message: `cannot be read: ${why}` });
  }
  const timeOnly = [...forbidden].sort().map((cluster) => `${cluster}, whose workloads the hub may not read`);
  if (!sees && timeOnly.length === 0)
    timeOnly.push(`${titleOf(progress.stage ?? OTHERS)}, where no available workload restarts for it`);
  return {
    populated,
    holdups: inOrder(holdups),
    lacks: inOrder(lacks),
    excused: excused.sort(),
    recovered: new Set(recovered),
    availablePods,
    isTried,
    sees,
    timeOnly,
  };
}
