// What the writer of a safe change is told that it leads to.
import { pathOf, valueOf } from "../../api/annotation.ts";
import { sameJson } from "../../api/json.ts";
import { count, quote } from "../../api/text.ts";
import type { Input } from "../../framework/feature.ts";
import { warning, type Finding } from "../../framework/finding.ts";
import { lossesOf } from "./losses.ts";
import { APPROVE } from "./names.ts";
import { stepsOf } from "./plan-id.ts";
import { stepsFor } from "./planner.ts";
import { optionalStagesOf, type Recipe } from "./recipe.ts";
import type { ClusterRecord } from "./record.ts";
import { accepting, isNew, requestsOf } from "./requests.ts";
import { parsedSpec, type Pool, type Spec } from "./schema.ts";
import type { Facts } from "./step.ts";
import { desiredOf, named, type Current } from "./topology.ts";

interface Outlook {
  spec: Spec;
  recipe?: Recipe;
  record?: ClusterRecord;
  /** What an edit is judged against, and what there is. */
  base?: Current;
  current?: Current;
}

async function approvalFindings({ object, old }: Input, outlook: Outlook, isDestructive: boolean): Promise<Finding[]> {
  const { spec, record, recipe } = outlook;
  const approved = valueOf(APPROVE, object);
  const approves = approved !== undefined && approved !== valueOf(APPROVE, old);
  const needsApproval = spec.approval === "Manual" && isDestructive;
  if (!approves && !needsApproval) return [];
  // While a stage runs, the plan that will follow it is not known.
  const next = record && !record.run ? await accepting(record, spec, { ...requestsOf(object), recipe }) : undefined;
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

function stepNotes(spec: Spec, current: Current | undefined, facts: Facts): Finding[] {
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
  const { spec, recipe, record, base, current } = outlook;
  const facts = { ...record?.facts, ...(recipe && { stages: optionalStagesOf(recipe) }) };
  const reconciles = isNew(requestsOf(input.object).reconcile, record?.reconcile);
  const asked = (state?: Current): Current | undefined =>
    state && reconciles ? { ...state, reconciling: true } : state;
  const from = asked(isEdited ? base : reconciles ? current : undefined);
  const losses = lossesOf(desiredOf(spec, from), from, facts);
  return [
    ...losses,
    ...(await approvalFindings(input, outlook, losses.length > 0)),
    ...(isEdited && recipe ? lackingStages(spec, parsedSpec(input.old?.spec), recipe) : []),
    ...(isEdited || reconciles ? stepNotes(spec, asked(current), facts) : []),
  ];
}
