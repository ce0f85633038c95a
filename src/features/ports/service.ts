import { has, isReplica, pathOf, textOf, withAsOn } from "../../api/annotation.ts";
import { sameJson } from "../../api/json.ts";
import { SERVICES, shortName } from "../../api/resources.ts";
import { MAX_PORTS } from "../../api/port-list.ts";
import { readinessOf } from "../../api/readiness.ts";
import type { KubeObject } from "../../api/object.ts";
import { isHeadless, isPlaceholder, PLACEHOLDER, type ServicePort } from "../../api/service-ports.ts";
import { stateFrom, type Health } from "../../api/health.ts";
import { count, firstFew } from "../../api/text.ts";
import { isWriteOf, type Service, type Workload } from "../../api/types.ts";
import type { Input } from "../../framework/feature.ts";
import { error, warning, type Finding } from "../../framework/finding.ts";
import type { Transition } from "../../framework/service-transition.ts";
import type { Settings } from "../../api/settings.ts";
import { exposerOf, OPEN_PORTS, PORTS_FROM, SERVICE_PORTS, SERVICE_SELECTOR, workloadOf } from "./annotations.ts";
import { recordedPorts, recordedSelector, specPorts, type ServiceWrite } from "./authorship.ts";
import { empty, fill } from "./fill.ts";
import { checkOnlyPorts, chosenBy, ONLY_PORTS } from "./only-ports.ts";
import { routingFor, storedInRollout } from "./rollout.ts";
import { publishingWarnings } from "./workload.ts";
import { desiredPortsFor, type ServiceInput, type DesiredPorts } from "./desired-ports.ts";
import { ADD_A_PORT, isScaledToZero, opensAuto, portsOf, serviceSelectorOf } from "./workload-ports.ts";

/** What stays while the workload's ports cannot be had. A new `only-ports` closes ports all the same. */
function lastGood(write: ServiceWrite, workload: Workload | undefined): ServicePort[] {
  const { object, old } = write;
  const toStart = !old && workload ? portsOf(workload).value : undefined;
  const ports = toStart ?? recordedPorts(write).filter((port) => !isPlaceholder(port));
  return textOf(ONLY_PORTS, object) === textOf(ONLY_PORTS, old) ? ports : chosenBy(object, ports);
}

interface Filled extends Pick<Transition, "pinnedTo"> {
  service: Service;
  /** Why a rollout could not be followed. */
  why?: string;
}

async function filled(write: ServiceInput & ServiceWrite, { workload, ports }: DesiredPorts): Promise<Filled> {
  const from = workloadOf(write.ref, write.object);
  const read = from && workload && ports && (await routingFor(write, from, workload, ports));
  if (read?.is === "found")
    return { service: fill(write, read.value.ports, read.value.selector), pinnedTo: read.value.pinnedTo };
  const follows = from && workload && !storedInRollout(write, from, workload);
  const selector = (follows ? undefined : recordedSelector(write)) ?? (workload && serviceSelectorOf(workload));
  return { service: fill(write, lastGood(write, workload), selector), why: read?.why };
}

const isExternalName = ({ spec }: Service): boolean => spec?.type === "ExternalName";

export async function mutateService(settings: Settings, input: ServiceInput): Promise<KubeObject> {
  if (!isWriteOf(SERVICES, input)) return input.object;
  const { ref, old } = input;
  // Even its author's ports are past the limit, which `check` says.
  if (specPorts(input.object).length > 2 * MAX_PORTS) return input.object;
  // Only the workload can opt its Service out.
  const isExposed = old && exposerOf(ref, old) && input.object.metadata.ownerReferences;
  const object = isExposed ? withAsOn(input.object, old, [PORTS_FROM]) : input.object;
  const write = { ...input, object };
  if (has(PORTS_FROM, object)) {
    // Even a malformed value gets the placeholder, or the API server would refuse the Service before the validator could say why.
    return isExternalName(object) ? object : (await filled(write, await desiredPortsFor(settings, write))).service;
  }
  return has(SERVICE_PORTS, object) || has(SERVICE_SELECTOR, object) || has(SERVICE_PORTS, old) ? empty(write) : object;
}

export async function checkService(settings: Settings, input: Input): Promise<Finding[]> {
  if (!isWriteOf(SERVICES, input)) return [];
  const { object } = input;
  const path = pathOf(PORTS_FROM);
  const misplaced = checkOnlyPorts(input.ref, object);
  if (misplaced.length > 0) return misplaced;
  if (!has(PORTS_FROM, object)) {
    if (!has(SERVICE_SELECTOR, input.old) || isExternalName(object) || object.spec?.selector !== undefined) return [];
    const message = "it was Pratique's and is removed; write one, or no pod gets traffic";
    return [warning("selects-nothing", ["spec", "selector"], message)];
  }
  if (isExternalName(object)) {
    const message = "an ExternalName Service has no pods to send to; remove this, or change spec.type";
    return [error("conflicting-fields", path, message)];
  }
  if (isReplica(object)) return [error("replica", path, "a replica's ports come from its source; remove this")];
  const { workload, ports, problems = [], waiting, unmatched } = await desiredPortsFor(settings, input);
  const isAuto = workload !== undefined && opensAuto(workload) && !has(ONLY_PORTS, object);
  return [
    ...(waiting === undefined ? [] : [warning(waiting.code, path, waiting.message)]),
    // They are another object's to fix, so they do not hold this one up.
    ...problems.map((problem) => warning("bad-reference", path, problem)),
    ...(unmatched === undefined ? [] : [warning("unknown-port", pathOf(ONLY_PORTS), unmatched)]),
    ...(ports ? publishingWarnings(path, object.spec?.type, isAuto, ports) : []),
  ];
}

/** How a `ports-from` Service stands: whether its ports are in step, and whether anything answers on them. */
export async function healthOf(settings: Settings, input: ServiceInput): Promise<Health | undefined> {
  if (!isWriteOf(SERVICES, input)) return undefined;
  const { ref, object: service, view } = input;
  const from = workloadOf(ref, service);
  if (!from || isExternalName(service)) return undefined;
  const write = { ...input, old: service };
  const desired = await desiredPortsFor(settings, write);
  const { workload, ports, problems: errors = [], unchecked = [], unmatched } = desired;
  const { service: due, pinnedTo, why } = await filled(write, desired);
  if (why !== undefined) return { state: "updating", message: `could not read the pods of ${shortName(from)}: ${why}` };
  const upToDate = ports !== undefined && sameJson(due.spec, service.spec);
  const at = { name: ref.name, namespace: ref.namespace ?? "" };
  const read = upToDate ? await readinessOf(view, at, settings.clusterDomain) : undefined;
  const ready = read?.is === "found" && read.value.ready;
  const state = stateFrom({ defined: workload !== undefined, upToDate, ready: ready && !unmatched, errors });
  if (errors.length > 0) return { state, message: `${errors.join("; ")}; the last good ports stay` };
  if (!read)
    return { state, message: desired.waiting?.message ?? `the ports of ${shortName(from)} are not filled in yet` };

  const following = `${count(ports?.length ?? 0, "port")} from ${shortName(from)}`;
  // It is not ready, and has nothing to wait for.
  const isIdle = !ready && workload !== undefined && isScaledToZero(from, workload);
  const seen = read.is === "found" ? read.value.message : `could not read its endpoints: ${read.why}`;
  const endpoints = isIdle ? "it is scaled to zero" : seen;
  const leadsNowhere = sameJson(recordedPorts(write), [PLACEHOLDER]) && !isHeadless(service);
  const lacksPods = read.is === "found" && !ready && !isIdle;
  const lacksPort = unmatched ? `${unmatched}; open it there, or change ${ONLY_PORTS.key}` : leadsNowhere && ADD_A_PORT;
  const advice = lacksPort || (lacksPods && "check that its pods run and are ready");
  const pinned = pinnedTo && `it selects only the ${pinnedTo} pods for now, since it cannot reach old and new at once`;
  const pods = firstFew(unchecked, 3);
  const ignored =
    pods &&
    `admission did not check the ${OPEN_PORTS.key} of ${pods}, so it opens no new port; remove it, and set it again if it is wanted`;
  const message = [following, endpoints, pinned, advice, ignored].filter(Boolean).join("; ");
  return { state, isAtRest: isIdle && !unmatched, message };
}
