import { sameJson } from "../../../api/json.ts";
import { hasEnded, nameOf } from "../../../api/object.ts";
import type { PodSpec } from "../../../api/pod-template.ts";
import { milliOf, quantityOf } from "../../../api/quantity.ts";
import { PODS, QUOTAS, shortName } from "../../../api/resources.ts";
import { requirementsOf, selects } from "../../../api/selector.ts";
import { count, quote } from "../../../api/text.ts";
import type { ObjectOf, Pod } from "../../../api/types.ts";
import type { Fault } from "../codes.ts";
import { admit, type Admitted } from "../dry-run.ts";
import { candidatesFor } from "../label-index.ts";
import type { Lookup } from "../lookup.ts";
import { add, amountsOf, totalOf, type Amounts } from "../resources.ts";
import { presentPods, rollingUpdateOf, wantedPods, type Workload } from "../workload.ts";

type Quota = ObjectOf<typeof QUOTAS>;

/** What one pod takes of a quota, by the names that a quota can use. Nothing if it is outside the quota's scopes. */
function usageOf(pod: PodSpec, { spec }: Quota): Amounts {
  const [requests, limits] = [totalOf(pod, "requests"), totalOf(pod, "limits")];
  const scopes = {
    [requests.get("cpu") || requests.get("memory") ? "NotBestEffort" : "BestEffort"]: "",
    [pod.activeDeadlineSeconds === undefined ? "NotTerminating" : "Terminating"]: "",
    ...(pod.priorityClassName ? { PriorityClass: pod.priorityClassName } : {}),
  };
  const selector = [
    ...(spec?.scopes ?? []).map((key) => ({ key, operator: "Exists" })),
    ...(spec?.scopeSelector?.matchExpressions ?? []).map(({ scopeName: key, ...rest }) => ({ key, ...rest })),
  ];
  if (!selects(selector, scopes)) return new Map();
  const prefixed = (prefix: string, amounts: Amounts): [string, number][] =>
    [...amounts].map(([key, n]) => [prefix + key, n]);
  return new Map([
    ...amountsOf({ pods: "1", "count/pods": "1" }),
    ...requests,
    ...prefixed("requests.", requests),
    ...prefixed("limits.", limits),
  ]);
}

/** Each workload of a full namespace asks about the same list. */
const sums = new WeakMap<Pod[], Map<Quota, Amounts>>();

function takenBy(pods: Pod[], quota: Quota): Amounts {
  const known = sums.get(pods) ?? new Map<Quota, Amounts>();
  const cached = known.get(quota);
  if (cached) return cached;
  const total: Amounts = new Map();
  for (const pod of pods) {
    const usage = [...usageOf(pod.spec ?? {}, quota)];
    add(total, hasEnded(pod) ? usage.filter(([resource]) => resource === "count/pods") : usage);
  }
  sums.set(pods, known.set(quota, total));
  return total;
}

/**
 * Whether the workload's pods fit beside everyone else's. Even a rollout that may stop old pods first needs room for
 * its surge: after a few refusals, a ReplicaSet waits up to 1,000 s before it tries again.
 */
export async function overQuota(
  lookup: Lookup,
  workload: Workload,
  admitted: Promise<Admitted>,
  old?: Workload,
): Promise<Fault[]> {
  // Every write of a workload asks. A quota's status lags by more than a cache does, and its findings only warn.
  const quotas = (await lookup.list(QUOTAS, { live: lookup.isSettled })) ?? [];
  const { pod, refusals } = await admitted;
  const wanted = wantedPods(workload);
  if (quotas.length === 0 || refusals.length > 0 || wanted.count === 0) return [];
  const { surge } = rollingUpdateOf(workload);
  const present = presentPods(old ?? workload);
  const oldPod = old && present > 0 && !sameJson(old.pod, workload.pod) ? (await admit(lookup, old)).pod : pod;

  const faultsGiven = (takenByOthers: (quota: Quota, resource: string, eachOld: number) => number): Fault[] =>
    quotas.flatMap((quota) => {
      const [usage, oldUsage] = [usageOf(pod, quota), usageOf(oldPod, quota)];
      const title = shortName({ resource: QUOTAS, name: nameOf(quota) });
      const faults = [...amountsOf(quota.spec?.hard)].flatMap(([resource, hard]): Fault[] => {
        const [each, eachOld] = [usage.get(resource) ?? 0, oldUsage.get(resource) ?? 0];
        if (each === 0) return [];
        // Pods that are there stay, though the quota has been lowered.
        const room = Math.max(hard - takenByOthers(quota, resource, eachOld), present * eachOld);
        if (wanted.count * each > room) {
          const what = `${title} leaves too little of ${quote(resource)} for ${count(wanted.count, "pod")}`;
          const fix = `they take ${quantityOf(resource, wanted.count * each)} where there is ${quantityOf(resource, room)}, so run fewer or smaller pods, or raise the quota`;
          return [{ code: "quota", path: wanted.path, what, fix }];
        }
        // At the first step of a rollout, or at the last.
        const peak = surge * each + Math.max(Math.min(present, wanted.count) * eachOld, wanted.count * each);
        if (surge === 0 || peak <= room) return [];
        const what = `${title} leaves too little of ${quote(resource)} for a rollout's surge of ${count(surge, "pod")}`;
        const fix = "set maxSurge to 0 and maxUnavailable to 1, or raise the quota";
        return [{ code: "quota", path: ["spec", "strategy"], what, fix }];
      });
      return faults.slice(0, 1);
    });

  const faults = faultsGiven(
    ({ status }, resource, eachOld) => (milliOf(status?.used?.[resource]) ?? 0) - present * eachOld,
  );
  // In a rollout the two statuses disagree: the quota's counts pods that are terminating, and each lags by itself.
  const { selector } = workload.spec;
  if (faults.length === 0 || present === 0 || !selector) return faults;
  const pods = (await lookup.list(PODS)) ?? [];
  const requirements = requirementsOf(selector);
  const own = candidatesFor(pods, ({ metadata }) => metadata.labels ?? {}, selector.matchLabels ?? {}).filter(
    ({ metadata }) => selects(requirements, metadata.labels),
  );
  if (own.length === 0) return faults;
  return faultsGiven(
    (quota, resource) => (takenBy(pods, quota).get(resource) ?? 0) - (takenBy(own, quota).get(resource) ?? 0),
  );
}
