import { ADOPT, has, isMalformed, pathOf, textOf, valueOf } from "../../api/annotation.ts";
import { sameJson } from "../../api/json.ts";
import { SERVICES } from "../../api/resources.ts";
import { type KubeObject } from "../../api/object.ts";
import { isHeadless } from "../../api/service-ports.ts";
import { quote } from "../../api/text.ts";
import { isServiceName } from "../../api/values.ts";
import type { Input } from "../../framework/feature.ts";
import { error, requirement, warning, type Finding } from "../../framework/finding.ts";
import { isAdmittedIn, type Settings } from "../../framework/settings.ts";
import { EXPOSE, exposes, PORTS_FROM } from "./annotations.ts";
import { hasAuthor, obstacle, serviceOf } from "./expose-ownership.ts";
import { ADD_A_PORT, podSpecOf, portsOf, serviceSelectorOf, templatePortsOf } from "./workload-ports.ts";

/** Anything in the workload that the Service is made from. */
const inputsOf = (workload: KubeObject): unknown[] => [
  ...[EXPOSE, ADOPT].map((annotation) => textOf(annotation, workload)),
  portsOf(workload, podSpecOf(workload)),
  templatePortsOf(workload),
  serviceSelectorOf(workload),
];

export async function checkExposure(settings: Settings, { ref, object, old, view }: Input): Promise<Finding[]> {
  const path = pathOf(EXPOSE);
  const type = valueOf(EXPOSE, object);
  if (isMalformed(EXPOSE, object) || (!type && !has(EXPOSE, old))) return [];
  const needs = (verb: string, what: string): Finding =>
    requirement(
      path,
      { verb, resource: SERVICES, namespace: ref.namespace, name: verb === "create" ? undefined : ref.name },
      `${what} the Service`,
    );
  if (!isAdmittedIn(settings, ref)) {
    const why = `writers' rights are not checked in ${quote(ref.namespace ?? "")}, so it does nothing there`;
    return type ? [error("wrong-namespace", path, `${why}; write a Service with ${PORTS_FROM.key}`)] : [];
  }
  if (type && ref.name !== "" && !isServiceName(ref.name)) {
    const rule = 'up to 63 letters, digits and "-", starting with a letter';
    return [
      error(
        "invalid-name",
        path,
        `${quote(ref.name)} is no name for a Service (${rule}); rename the workload, or write a Service with ${PORTS_FROM.key}`,
      ),
    ];
  }

  const read = await view.get(serviceOf(ref));
  const service = read.is === "found" ? read.value : undefined;
  if (!type) {
    if (read.is === "missing" || (service && !exposes(service, ref))) return [];
    if (service && hasAuthor(service)) return [needs("patch", "letting go of")];
    return [
      warning("deletes", path, `it is gone, so service/${ref.name} will be deleted`),
      needs("delete", "removing"),
    ];
  }
  const problem = service && obstacle(ref, object, service);
  const findings = problem ? [error("already-exists", path, problem)] : [];
  if (old && sameJson(inputsOf(old), inputsOf(object))) return findings;

  const wasHeadless = service ? isHeadless(service) : valueOf(EXPOSE, old ?? object) === "Headless";
  const remakes = !problem && read.is !== "missing" && wasHeadless !== (type === "Headless");
  // What is there now can go, and someone else's can take its place. So opting in takes the right to make a Service,
  // and `adopt` the right to take one over. On an update, even an obstacle is only a warning.
  const optsIn = !has(EXPOSE, old);
  const isOwn = service !== undefined && exposes(service, ref);
  const adopts =
    (valueOf(ADOPT, object) ?? "never") !== "never" &&
    (optsIn || !isOwn || textOf(ADOPT, old) !== textOf(ADOPT, object));
  const rights = [
    ...(optsIn || !service || problem || remakes ? [needs("create", "creating")] : []),
    ...((read.is !== "missing" && !problem) || adopts ? [needs("patch", "changing")] : []),
    ...(remakes || adopts ? [needs("delete", "replacing")] : []),
  ];
  if (problem) return [...findings, ...rights];

  // A headless Service gives its pods names, which takes no port.
  if (type !== "Headless" && portsOf(object, podSpecOf(object)).value?.length === 0)
    findings.push(
      warning("no-ports", path, `the workload opens no port, so its Service leads nowhere yet; ${ADD_A_PORT}`),
    );
  if (read.is === "unknown")
    findings.push(warning("unchecked", path, `could not check whether the Service's name is free: ${read.why}`));
  if (remakes)
    findings.push(
      warning(
        "recreated",
        path,
        "a Service cannot become or stop being headless in place, so it will be deleted and made again",
      ),
    );
  return [...findings, ...rights];
}
