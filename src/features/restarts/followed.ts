import { isReplica, OWNED_BY, valueOf } from "../../api/annotation.ts";
import { DATA_RESOURCES } from "../../api/data.ts";
import { groupBy } from "../../api/group-by.ts";
import type { KubeObject } from "../../api/object.ts";
import { needsOf, type Reference } from "../../api/pod-references.ts";
import type { PodSpec } from "../../api/pod-template.ts";
import { shortName } from "../../api/resources.ts";
import { workloadSpec } from "../../api/types.ts";
import { contentUsedBy, type Used } from "../../api/used-content.ts";
import { isExcepted, RESTART_ON_CHANGE, type RestartList } from "./list.ts";

/** Each is read while the writer waits, and is then held in memory. */
export const MAX_FOLLOWED = 100;

/** An object whose change restarts a workload. */
export interface Followed extends Used {
  /** `secret/db`. */
  title: string;
  /** What new pods cannot start without. */
  needs: Reference[];
  /** Only the annotation names it. */
  isExtra: boolean;
}

export const podOf = (workload: KubeObject): PodSpec => workloadSpec(workload).template?.spec ?? {};

/** Why a workload's pod template is someone else's to change. */
export function otherWriterOf(workload: KubeObject): string | undefined {
  if (isReplica(workload)) return "a replica restarts when its source does";
  const isOwned = workload.metadata.labels?.[OWNED_BY] !== undefined;
  return isOwned ? "an App restarts its own workload" : undefined;
}

const listOn = (workload: KubeObject): RestartList | undefined =>
  (otherWriterOf(workload) === undefined && valueOf(RESTART_ON_CHANGE, workload)) || undefined;

/** What new pods need of each ConfigMap and Secret. They start without a Secret for pulling images. */
export function needsByObject(workload: KubeObject): Map<string, Reference[]> {
  const needs = needsOf(podOf(workload)).filter(
    ({ resource, by }) => DATA_RESOURCES.includes(resource) && by !== "imagePullSecrets",
  );
  return groupBy(needs, shortName);
}

/** Nothing if the workload has not opted in. */
export function followedBy(workload: KubeObject): Followed[] | undefined {
  const list = listOn(workload);
  if (!list) return undefined;
  const [used, needs] = [contentUsedBy(podOf(workload)), needsByObject(workload)];
  const named = list.named.map((one) => [shortName(one), used.get(shortName(one)) ?? one] as const);
  const followed: Followed[] = [];
  for (const [title, one] of new Map([...(list.isAuto ? used : []), ...named])) {
    if (followed.length > MAX_FOLLOWED) break;
    if (!isExcepted(list, title))
      followed.push({ ...one, title, needs: needs.get(title) ?? [], isExtra: !used.has(title) });
  }
  return followed;
}
