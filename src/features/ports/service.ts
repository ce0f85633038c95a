import { has, isReplica, pathOf, withAsOn } from "../../api/annotation.ts";
import { sameJson } from "../../api/json.ts";
import { SERVICES, shortName } from "../../api/resources.ts";
import { MAX_PORTS } from "../../api/port-list.ts";
import { readinessOf } from "../../api/readiness.ts";
import type { KubeObject } from "../../api/object.ts";
import { isHeadless, PLACEHOLDER } from "../../api/service-ports.ts";
import { stateFrom, type Health } from "../../api/health.ts";
import { count, firstFew } from "../../api/text.ts";
import { isWriteOf, type Service } from "../../api/types.ts";
import type { Input } from "../../framework/feature.ts";
import { error, warning, type Finding } from "../../framework/finding.ts";
import type { Settings } from "../../api/settings.ts";
import { exposerOf, OPEN_PORTS, PORTS_FROM, SERVICE_PORTS, SERVICE_SELECTOR, workloadOf } from "./annotations.ts";
import { recordedPorts, recordedSelector, specPorts, type ServiceWrite } from "./authorship.ts";
import { empty, fill } from "./fill.ts";
import { publishingWarnings } from "./workload.ts";
import { supplyFor, type ServiceInput, type Supply } from "./supply.ts";
import { ADD_A_PORT, isScaledToZero, portsOf, serviceSelectorOf } from "./workload-ports.ts";

function filled(write: ServiceWrite, { workload, ports }: Supply): Service {
  const lastGood = recordedPorts(write).filter((port) => !sameJson(port, PLACEHOLDER));
  const toStart = !write.old && workload ? portsOf(workload).value : undefined;
  const selector = workload ? serviceSelectorOf(workload) : recordedSelector(write);
  return fill(write, ports ?? toStart ?? lastGood, selector);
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
    return isExternalName(object) ? object : filled(write, await supplyFor(settings, write));
  }
  return has(SERVICE_PORTS, object) || has(SERVICE_SELECTOR, object) || has(SERVICE_PORTS, old) ? empty(write) : object;
}

export async function checkService(settings: Settings, input: Input): Promise<Finding[]> {
  if (!isWriteOf(SERVICES, input)) return [];
  const { object } = input;
  const path = pathOf(PORTS_FROM);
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
  const { workload, ports, problems = [], waiting } = await supplyFor(settings, input);
  return [
    ...(waiting === undefined ? [] : [warning(waiting.code, path, waiting.message)]),
    // They are another object's to fix, so they do not hold this one up.
    ...problems.map((problem) => warning("bad-reference", path, problem)),
    ...(workload && ports ? publishingWarnings(path, object.spec?.type, workload, ports) : []),
  ];
}

/** How a `ports-from` Service stands: whether its ports are in step, and whether anything answers on them. */
export async function healthOf(settings: Settings, input: ServiceInput): Promise<Health | undefined> {
  if (!isWriteOf(SERVICES, input)) return undefined;
  const { ref, object: service, view } = input;
  const from = workloadOf(ref, service);
  if (!from || isExternalName(service)) return undefined;
  const write = { ...input, old: service };
  const supply = await supplyFor(settings, write);
  const { workload, ports, problems: errors = [], unchecked = [] } = supply;
  const upToDate = ports !== undefined && sameJson(filled(write, supply).spec, service.spec);
  const at = { name: ref.name, namespace: ref.namespace ?? "" };
  const read = upToDate ? await readinessOf(view, at, settings.clusterDomain) : undefined;
  const ready = read?.is === "found" && read.value.ready;
  const state = stateFrom({ defined: workload !== undefined, upToDate, ready, errors });
  if (errors.length > 0) return { state, message: `${errors.join("; ")}; the last good ports stay` };
  if (!read)
    return { state, message: supply.waiting?.message ?? `the ports of ${shortName(from)} are not filled in yet` };

  const following = `${count(ports?.length ?? 0, "port")} from ${shortName(from)}`;
  // It is not ready, and has nothing to wait for.
  const isIdle = !ready && workload !== undefined && isScaledToZero(from, workload);
  const seen = read.is === "found" ? read.value.message : `could not read its endpoints: ${read.why}`;
  const endpoints = isIdle ? "it is scaled to zero" : seen;
  const leadsNowhere = sameJson(recordedPorts(write), [PLACEHOLDER]) && !isHeadless(service);
  const lacksPods = read.is === "found" && !ready && !isIdle;
  const advice = leadsNowhere ? ADD_A_PORT : lacksPods && "check that its pods run and are ready";
  const pods = firstFew(unchecked, 3);
  const ignored =
    pods &&
    `admission did not check the ${OPEN_PORTS.key} of ${pods}, so it opens no new port; remove it, and set it again if it is wanted`;
  return { state, isAtRest: isIdle, message: [following, endpoints, advice, ignored].filter(Boolean).join("; ") };
}
