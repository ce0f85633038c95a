// What the writer of a safe change is told that it leads to.
import { pathOf, valueOf } from "../../api/annotation.ts";
import { sameJson } from "../../api/json.ts";
import { count, quote } from "../../api/text.ts";
import { timeOf } from "../../api/time.ts";
import type { Input } from "../../framework/feature.ts";
import { warning, type Finding } from "../../framework/finding.ts";
import { statusOf } from "./crds.ts";
import { lossesOf } from "./losses.ts";
import { APPROVE } from "./names.ts";
import { stepsOf } from "./plan-id.ts";
import { stepsFor, planFactsOf } from "./planner.ts";
import type { Recipe } from "./recipe.ts";
import type { ClusterRecord } from "./record.ts";
import { isNew, requestsOf, takingUp } from "./requests.ts";
import { parsedSpec, type Pool, type Spec } from "./schema.ts";
import type { Facts } from "./step.ts";
import { desiredOf, isBuilt, named, type Current } from "./topology.ts";
import { planned } from "./workflow.ts";

interface Outlook {
  spec: Spec;
  recipe?: Recipe;
  record?: ClusterRecord;
  /** Whether there is a record could not be found out. */
  isUnknown: boolean;
  /** What an edit is judged against. */
  base?: Current;
}

/** `taken` is the record once it has taken the write up. */
async function approvalFindings(
  { object, old }: Input,
  spec: Spec,
  taken: ClusterRecord | undefined,
  isDestructive: boolean,
): Promise<Finding[]> {
  const approved = valueOf(APPROVE, object);
  const approves = approved !== undefined && approved !== valueOf(APPROVE, old);
  const needsApproval = spec.approval === "Manual" && isDestructive;
  if (!approves && !needsApproval) return [];
  // While a stage runs, the plan that will follow it is not known.
  const next = taken && !taken.run ? await planned(taken, false) : undefined;
  if (approves && next && approved !== next.workflow?.id) {
    const waiting = next.workflow ? `the plan is ${quote(next.workflow.id)}` : "there is no plan";
    return [warning("no-effect", pathOf(APPROVE), `${quote(approved)} approves nothing; ${waiting}`)];
  }
  if (!needsApproval || (approved !== undefined && approved === next?.workflow?.id)) return [];
  const plan = next?.workflow
    ? `this plan of ${count(stepsOf(next, next.workflow).length, "step")} waits for the annotation ${APPROVE.key}=${next.workflow.id}`
    : `this plan will wait for the annotation ${APPROVE.key}, with the ID in status.plan`;
  return [warning("needs-approval", ["spec", "approval"], plan)];
}

/** Warnings share 4 KB. */
const MAX_NOTES = 30;

function stepNotes(spec: Spec, current: Current | undefined, facts?: Facts): Finding[] {
  const steps = stepsFor(spec, current, facts);
  const lines = steps.map(({ stage, description }, i) => `[${i + 1}/${steps.length}] ${stage}: ${description}`);
  return lines.slice(0, MAX_NOTES).map((message) => ({ is: "note", path: ["spec"], message }));
}

/** Fields that this edit sets, and whose stage the recipe lacks. */
function lackingStages(spec: Spec, before: Spec | undefined, recipe: Recipe): Finding[] {
  const lacks = (stage: string): string => `recipe ${quote(spec.recipe)} has no stage ${quote(stage)}`;
  const marksOf = (pool?: Pool): object => ({ labels: pool?.labels ?? {}, taints: pool?.taints ?? [] });
  const i = spec.pools.findIndex((pool) => !sameJson(marksOf(pool), marksOf(named(before?.pools, pool.name))));
  const unlabelled = `${lacks("label-nodes")}, so its labels and taints go to the stages of a build, which may ignore them`;
  const setsRenewal = isNew(spec.maintenance?.renewBefore, before?.maintenance?.renewBefore);
  return [
    ...(i !== -1 && !recipe["label-nodes"] ? [warning("unsupported", ["spec", "pools", i], unlabelled)] : []),
    ...(setsRenewal && !recipe.renew
      ? [warning("no-effect", ["spec", "maintenance", "renewBefore"], `${lacks("renew")}, so nothing is renewed`)]
      : []),
  ];
}

export async function consequencesOf(input: Input, outlook: Outlook, isEdited: boolean): Promise<Finding[]> {
  const { object, old, now } = input;
  const { spec, recipe, record, base } = outlook;
  // Only the controller has seen the API server's own certificate.
  const expiry = timeOf(statusOf(old).certificatesExpireAt);
  const taken = record && takingUp(record, spec, { ...requestsOf(object), recipe, expiry, now: now.getTime() });
  const { current, facts } = taken ?? {};
  const isChanged = isEdited || (current?.reconciling === true && !record?.current?.reconciling);
  const from = isBuilt(current) && !record?.run ? current : base;
  const losses = isChanged ? lossesOf(desiredOf(spec, from), from, planFactsOf(spec, facts)) : [];
  return [
    ...losses,
    ...(await approvalFindings(input, spec, taken, losses.length > 0)),
    ...(isEdited && recipe ? lackingStages(spec, parsedSpec(old?.spec), recipe) : []),
    ...(isChanged ? stepNotes(spec, outlook.isUnknown ? base : current, facts) : []),
  ];
}
