import { instruction } from "../../../api/annotation.ts";
import type { Labels } from "../../../api/object.ts";
import { isLabelValue } from "../../../api/selector.ts";
import { quote } from "../../../api/text.ts";
import { refuse } from "../../../api/values.ts";

/** `spec.rollout`, with its defaults. */
export interface Rollout {
  by: string;
  /** Those of `order`, and then `OTHERS`. */
  stages: string[];
  manual: string[];
  waitMs: number;
  timeoutMs: number;
  reverts: boolean;
}

/** The last stage, of the targets that no other takes. No label can have this value. */
export const OTHERS = "*";

export const titleOf = (stage: string): string => (stage === OTHERS ? "the last stage" : `stage ${stage}`);

/** A cluster's label comes before a namespace's. */
export function stageOf({ by, stages }: Rollout, cluster: Labels | undefined, namespace: Labels | undefined): string {
  const value = [cluster, namespace].find((labels) => labels && Object.hasOwn(labels, by))?.[by];
  return stages.find((stage) => stage === value) ?? OTHERS;
}

/** The stage of all targets in a cluster, if its own label settles that. */
export const stageOfCluster = (rollout: Rollout, labels: Labels | undefined): string | undefined =>
  labels && Object.hasOwn(labels, rollout.by) ? stageOf(rollout, labels, undefined) : undefined;

/** `REVISION`, or `REVISION/STAGE` for that stage alone. */
export const APPROVE = instruction("approve", (text) => {
  const [, revision, stage] = /^(r[0-9a-f]{10})(?:\/(.+))?$/i.exec(text.trim()) ?? [];
  if (revision === undefined || !(stage === undefined || stage === OTHERS || isLabelValue(stage)))
    return refuse(`${quote(text)} is not a revision; copy status.rollout.revision`);
  return { value: `${revision.toLowerCase()}${stage === undefined ? "" : `/${stage}`}` };
});
