import { isRecord, valueAt, withValueAt } from "../../../api/json.ts";
import type { Origin, Path } from "../../../framework/finding.ts";
import { givenAt, EXCLUSIVE_FIELDS } from "../long-fields.ts";
import type { Spec } from "../schema/app.ts";
import { hasExclusiveClaim } from "../steps/claims.ts";
import { isUsable } from "../steps/own-rules.ts";
import { profilePath, type Profile } from "./profile.ts";

/** The lists that a profile adds to, and what tells their items apart. Any other is the App's whole, if it has one. */
const KEYS: Record<string, string | undefined> = {
  ...Object.fromEntries(["env", "sidecars", "init", "imagePullSecrets", "volumes"].map((list) => [list, "name"])),
  ...Object.fromEntries(["cronJobs", "beforeRollout", "extraServices"].map((list) => [list, "name"])),
  ...{ files: "path", mounts: "path", tolerations: "key" },
};

/** Each is a choice among its members, so a part of the App's and a part of a profile's would not be valid together. */
const WHOLE = /Probe$|^(strategy|updateStrategy|seccompProfile|appArmorProfile|preStop|postStart|selector)$/;

type Taken = (at: Path, from: Path) => void;

function merged(own: unknown, given: unknown, at: Path, taken: Taken): unknown {
  const field = String(at.at(-1));
  if (own === undefined) {
    taken(at, at);
    return given;
  }
  const key = Object.hasOwn(KEYS, field) ? KEYS[field] : undefined;
  if (Array.isArray(own) && Array.isArray(given) && key !== undefined) {
    const [items, known] = [[...(own as unknown[])], new Set(own.map((item) => valueAt(item, key)))];
    for (const [i, item] of given.entries())
      if (!known.has(valueAt(item, key))) taken([...at, items.push(item) - 1], [...at, i]);
    return items;
  }
  if (!isRecord(own) || !isRecord(given) || WHOLE.test(field)) return own;
  const members = Object.entries(given).map(([name, member]) => [
    name,
    merged(Object.hasOwn(own, name) ? own[name] : undefined, member, [...at, name], taken),
  ]);
  return { ...own, ...Object.fromEntries(members) } as unknown;
}

const OF_STATEFUL_SETS = [
  "podManagementPolicy",
  "serviceName",
  "ordinals",
  "volumeClaimTemplates",
  "persistentVolumeClaimRetentionPolicy",
];
const OF_DEPLOYMENTS = ["strategy", "paused", "progressDeadlineSeconds"];
const NOT_IN = {
  Deployment: [...OF_STATEFUL_SETS, "updateStrategy"],
  StatefulSet: OF_DEPLOYMENTS,
  DaemonSet: [...OF_STATEFUL_SETS, ...OF_DEPLOYMENTS, "replicas"],
};

/** The fields that are right for many Apps, and would break this one. */
function unsuitedTo(spec: Spec, defaults: Spec): string[] {
  const { kind = "Deployment" } = spec.workload ?? {};
  const hasPorts = [spec, defaults].some(({ ports, sidecars = [] }) =>
    [ports, ...sidecars.map((one) => one.ports)].some((list) => list?.length),
  );
  return [
    ...NOT_IN[kind].map((field) => `workload.${field}`),
    ...(kind === "DaemonSet" ? ["scale"] : []),
    ...(hasExclusiveClaim(spec) ? ["workload.strategy"] : []),
    ...(hasPorts ? [] : ["expose", "service", "extraServices", "routes"]),
  ];
}

/** Those defaults that the App can use, each in the place where the App has chosen to say such things. */
function fitted(spec: Spec, defaults: Spec): Spec {
  let usable: Spec = Object.fromEntries(Object.entries(defaults).filter(([field]) => isUsable(spec, field)));
  for (const field of unsuitedTo(spec, defaults)) usable = withValueAt(usable, field.split("."), undefined);
  for (const [used, unused] of EXCLUSIVE_FIELDS.flatMap(([short, long]) => [
    [short, long] as const,
    [long, short] as const,
  ])) {
    const value = givenAt(usable, unused);
    if (value === undefined || givenAt(spec, used) === undefined) continue;
    usable = withValueAt(usable, unused.split("."), undefined);
    // Only the fields of a pod have the same shape in both places.
    if ([used, unused].some((field) => field.startsWith("pod."))) usable = withValueAt(usable, used.split("."), value);
  }
  return usable;
}

/** The spec over its profiles' defaults, of which a later one's win, and the profile's field behind each that it took. */
export function withDefaults(own: Spec, profiles: Profile[]): { spec: Spec; origins: Origin[] } {
  const origins: Origin[] = [];
  let spec = own;
  for (const profile of profiles.toReversed()) {
    const taken: Taken = (at, from) =>
      origins.push({ at: ["spec", ...at], from: profilePath(profile, "defaults", ...from), how: "copy" });
    spec = merged(spec, fitted(spec, profile.defaults), [], taken) as Spec;
  }
  return { spec, origins };
}
