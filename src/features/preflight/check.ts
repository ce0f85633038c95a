import { isTerminating, type KubeObject } from "../../api/object.ts";
import { TEMPLATED } from "../../api/pod-template.ts";
import { ALL_CODES, LEVEL_LABEL, levelOf, LEVELS } from "../../api/preflight.ts";
import { valueIfFound } from "../../api/read.ts";
import {
  AUTOSCALERS,
  CLAIMS,
  CONFIG_MAPS,
  CRON_JOBS,
  HTTP_ROUTES,
  INGRESSES,
  NAMESPACES,
  SECRETS,
  SERVICE_ACCOUNTS,
  SERVICES,
} from "../../api/resources.ts";
import { either, quote } from "../../api/text.ts";
import { isOf } from "../../api/types.ts";
import { error, warning } from "../../framework/finding.ts";
import type { Reported, Subject } from "../../framework/preflight.ts";
import { identityOf, isRefusedAt, type Fault } from "./codes.ts";
import { hiddenBy } from "./hidden.ts";
import { ignoredBy, unknownCodes } from "./ignore.ts";
import { Lookup } from "./lookup.ts";
import { mayBeRollback } from "./rollback.ts";
import { autoscalerFaults } from "./rules/autoscaler.ts";
import { ingressBackends, missingBackends, routeBackends } from "./rules/backends.ts";
import { inUse } from "./rules/in-use.ts";
import { serviceFaults } from "./rules/service.ts";
import { claimFaults } from "./rules/storage.ts";
import { workloadFaults } from "./rules/workload.ts";
import { workloadOf } from "./workload.ts";

async function faultsOf(
  lookup: Lookup,
  { ref, object, old }: Pick<Subject, "ref" | "object" | "old">,
): Promise<Fault[]> {
  const { resource } = ref;
  if ([CONFIG_MAPS, SECRETS, SERVICE_ACCOUNTS].includes(resource)) return old ? inUse(lookup, ref, object, old) : [];
  if (!object || isTerminating(object)) return [];
  if (TEMPLATED.includes(resource))
    return workloadFaults(lookup, workloadOf(resource, object), old && workloadOf(resource, old));
  if (isOf(SERVICES, ref, object)) return serviceFaults(lookup, object, isOf(SERVICES, ref, old) ? old : undefined);
  if (isOf(INGRESSES, ref, object)) return missingBackends(lookup, ingressBackends(object));
  if (isOf(AUTOSCALERS, ref, object)) return autoscalerFaults(lookup, object);
  if (isOf(CLAIMS, ref, object)) return claimFaults(lookup, object);
  return resource === HTTP_ROUTES ? missingBackends(lookup, routeBackends(object)) : [];
}

function labelFindings(object: KubeObject | undefined, old: KubeObject | undefined): Reported[] {
  const [value, stored] = [object, old].map((one) => one?.metadata.labels?.[LEVEL_LABEL]);
  if (value === undefined || value === levelOf(object)) return [];
  const message = `${quote(value)} is not a level; write ${either(LEVELS.map(quote))}, or remove the label`;
  return [(value === stored ? warning : error)("invalid-value", ["metadata", "labels", LEVEL_LABEL], message)];
}

/** Of the faults that the level refuses, those that this write is to blame for. In doubt it is not. */
async function newAmong(faults: Fault[], subject: Subject, lookup: Lookup): Promise<Fault[]> {
  const { ref, object, old, reader, readerBefore = reader, isSettled = false } = subject;
  const isHelms = !isSettled && object?.metadata.labels?.["app.kubernetes.io/managed-by"] === "Helm";
  const due = faults.filter(({ comesLaterInHelm }) => !(isHelms && comesLaterInHelm));
  if (due.length === 0 || !object || !old) return due;
  const before = new Lookup(readerBefore, lookup.namespace, isSettled);
  const [stored, isRollback] = await Promise.all([
    faultsOf(before, { ref, object: old }),
    !isSettled && mayBeRollback(before, workloadOf(ref.resource, object)),
  ]);
  if (isRollback || [...before.failures.keys()].some((what) => !lookup.failures.has(what))) return [];
  const known = new Set(stored.map(identityOf));
  // A refusal words all of its causes as one, so a partial repair would look like a new fault.
  const wasRejected = stored.some(({ code, isDoubtful }) => code === "pod-rejected" && !isDoubtful);
  return due.filter((fault) => !known.has(identityOf(fault)) && !(wasRejected && fault.code === "pod-rejected"));
}

/** The CronJob that a Job was made from, as by `kubectl create job --from`. */
async function cronJobOf({ ref, object, reader }: Subject): Promise<KubeObject | undefined> {
  const name = object?.metadata.ownerReferences?.find(({ kind }) => kind === "CronJob")?.name;
  const read = name === undefined ? undefined : await reader.get({ ...ref, resource: CRON_JOBS, name });
  return valueIfFound(read);
}

export async function check(subject: Subject): Promise<Reported[]> {
  const { ref, object, old, reader, isSettled = false } = subject;
  if (ref.resource === NAMESPACES) return [...labelFindings(object, old), ...unknownCodes(object)];
  if (ignoredBy(object ?? old).includes(ALL_CODES)) return [];
  const lookup = new Lookup(reader, ref.namespace ?? "", isSettled);
  const all = await faultsOf(lookup, subject);
  if (all.length + lookup.failures.size === 0) return unknownCodes(object);

  // Most writes are sound, and never need this read.
  const read = await reader.get({ resource: NAMESPACES, name: lookup.namespace });
  const namespace = valueIfFound(read);
  const ignored = new Set([object ?? old, await cronJobOf(subject), namespace].flatMap(ignoredBy));
  if (ignored.has(ALL_CODES)) return [];
  const faults = all.filter(({ code }) => !ignored.has(code));
  const level = subject.level ?? levelOf(namespace) ?? "warn";
  const refused = new Set(
    await newAmong(
      faults.filter((fault) => isRefusedAt(level, fault)),
      subject,
      lookup,
    ),
  );
  const failures = ignored.has("unchecked") ? [] : [...lookup.failures];
  return [
    ...faults.map((fault) =>
      (refused.has(fault) ? error : warning)(fault.code, fault.path, `${fault.what}; ${fault.fix}`),
    ),
    ...failures.map(([what, why]) => ({
      ...warning("unchecked", [], `preflight could not ${what}: ${why}`),
      mayHide: hiddenBy(what).filter((code) => !ignored.has(code)),
    })),
    ...unknownCodes(object),
  ];
}
