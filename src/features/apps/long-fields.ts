import { isRecord, valueAt } from "../../api/json.ts";
import type { Labels } from "../../api/object.ts";
import { fieldOf, type Origin, type Path } from "../../framework/finding.ts";
import { isOwnKey, MANAGED_BY } from "./ownership.ts";
import { copied, type Request } from "./request.ts";

export interface LongFields {
  labels?: Labels;
  annotations?: Labels;
  /** The rest, as the object's spec has them. */
  spec: Record<string, unknown>;
  origins: Origin[];
}

/** Pratique's own writes are not admitted, so a key of Pratique's that came in this way would escape every check. */
export function refuseOwnKeys(request: Request, map: unknown, path: Path): void {
  for (const key of Object.keys(isRecord(map) ? map : {}).filter(isOwnKey))
    request.refuse("invalid-value", [...path, key], "is Pratique's own key, which an App's objects cannot be given");
}

/** Splits a long field into its object's metadata and spec. */
export function longFields(
  request: Request,
  { labels, annotations, ...spec }: Omit<LongFields, "spec" | "origins"> & Record<string, unknown> = {},
  path: Path,
): LongFields {
  refuseOwnKeys(request, labels, [...path, "labels"]);
  refuseOwnKeys(request, annotations, [...path, "annotations"]);
  if (path.at(-1) !== "pod" && labels?.[MANAGED_BY] !== undefined)
    request.refuse("invalid-value", [...path, "labels", MANAGED_BY], "is set by Pratique; remove it");
  const origins = [
    ...copied(["metadata"], path, ["labels", "annotations"]),
    ...copied(["spec"], path, Object.keys(spec)),
  ];
  return { labels, annotations, spec, origins };
}

export type ExclusiveFields = [short: string, long: string][];

export const givenAt = (fields: unknown, dotted: string): unknown => valueAt(fields, ...dotted.split("."));

/** Refuses what is given both in a short field and in the long one that says the same. */
export function refuseBoth(request: Request, fields: object, at: Path, pairs: ExclusiveFields): void {
  for (const [short, long] of pairs) {
    if (givenAt(fields, short) === undefined || givenAt(fields, long) === undefined) continue;
    const message = `is given by ${fieldOf([...at, ...short.split(".")])} too; keep one`;
    request.refuse("conflicting-fields", [...at, ...long.split(".")], message);
  }
}

/** Refuses the fields of Kubernetes' shapes that an App has in another place, each with the way out. */
export function refuseMisplaced(request: Request, fields: object, at: Path, advice: Record<string, string>): void {
  for (const [field, instead] of Object.entries(advice))
    if (givenAt(fields, field) !== undefined)
      request.refuse("conflicting-fields", [...at, ...field.split(".")], `cannot be set; ${instead}`);
}

export const EXCLUSIVE_FIELDS: ExclusiveFields = [
  ["serviceAccountName", "pod.serviceAccountName"],
  ["imagePullSecrets", "pod.imagePullSecrets"],
  ["nodeSelector", "pod.nodeSelector"],
  ["podSecurityContext", "pod.securityContext"],
  ["scale", "workload.replicas"],
  ["scale.cpu", "scale.metrics"],
  ["volumes", "workload.volumeClaimTemplates"],
  ["expose", "service.type"],
  ["disruption.maxUnavailable", "disruption.minAvailable"],
];
