import { nameOf } from "../../../api/object.ts";
import { claimsOf } from "../../../api/pod-template.ts";
import { milliOf, quantityOf } from "../../../api/quantity.ts";
import { CLAIMS, QUOTAS, shortName } from "../../../api/resources.ts";
import { quote } from "../../../api/text.ts";
import type { Fault } from "../codes.ts";
import type { Lookup } from "../lookup.ts";
import { add, amountsOf, type Amounts } from "../resources.ts";
import type { Workload } from "../workload.ts";

/** Whether the claims that a StatefulSet has yet to make fit the quotas. It makes no pod without them. */
export async function claimsOverQuota(lookup: Lookup, { object, spec }: Workload): Promise<Fault[]> {
  const quotas = spec.volumeClaimTemplates?.length ? ((await lookup.list(QUOTAS)) ?? []) : [];
  const claims = quotas.length > 0 ? await lookup.list(CLAIMS) : undefined;
  if (!claims) return [];
  const made = new Set(claims.map(nameOf));
  const wanted: Amounts = new Map();
  for (const { name, spec: claim } of claimsOf(object)) {
    if (made.has(name)) continue;
    const amounts = {
      persistentvolumeclaims: 1000,
      "requests.storage": milliOf(claim?.resources?.requests?.storage) ?? 0,
    };
    for (const prefix of ["", `${claim?.storageClassName ?? ""}.storageclass.storage.k8s.io/`])
      add(
        wanted,
        Object.entries(amounts).map(([key, amount]) => [prefix + key, amount]),
      );
  }
  return quotas.flatMap((quota): Fault[] => {
    const [hard, used] = [amountsOf(quota.spec?.hard), amountsOf(quota.status?.used)];
    const [resource, amount = 0] =
      [...wanted].find(([key, n]) => n > (hard.get(key) ?? Infinity) - (used.get(key) ?? 0)) ?? [];
    if (resource === undefined) return [];
    const what = `${shortName({ resource: QUOTAS, name: nameOf(quota) })} leaves too little of ${quote(resource)} for its claims`;
    const fix = `they take ${quantityOf(resource.replace(/.*\//, ""), amount)} more, so ask for less, or raise the quota`;
    return [{ code: "quota", path: ["spec", "volumeClaimTemplates"], what, fix }];
  });
}
