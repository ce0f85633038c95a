import { has, isMalformed, OWNED_BY, textOf, valueOf, withAsOn } from "../../api/annotation.ts";
import { valueAt } from "../../api/json.ts";
import { shortName } from "../../api/resources.ts";
import { isTerminating, withAnnotations, type Ref, type KubeObject } from "../../api/object.ts";
import { isHeadless } from "../../api/service-ports.ts";
import { anError, MESSAGE, STATE, type Health } from "../../api/health.ts";
import { isServiceName } from "../../api/values.ts";
import type { PlanInput } from "../../framework/feature.ts";
import type { Plan, Write } from "../../framework/plan.ts";
import { isAdmittedIn, type Settings } from "../../framework/settings.ts";
import { merging, remaking } from "../../framework/writes.ts";
import { ADOPTED, EXPOSE, exposes, PORTS_FROM, SERVICE_PORTS, SERVICE_SELECTOR } from "./annotations.ts";
import { specPorts } from "./authorship.ts";
import { hasAuthor, obstacle, owns, serviceOf } from "./expose-ownership.ts";
import { healthOf, mutateService } from "./service.ts";

// The Service of `expose` is a `ports-from` Service that the workload owns. Its ports follow as any other's do, so
// this file only makes it, changes its type and removes it.

/** A workload that is being reconciled. */
type Exposing = PlanInput & { object: KubeObject };

/** The Service with the workload as its owner, and of the type that it asks for. */
function claimed(ref: Ref, workload: KubeObject, service: KubeObject): KubeObject {
  const { apiVersion, kind, metadata } = workload;
  const type = valueOf(EXPOSE, workload);
  const owner = { apiVersion, kind, name: ref.name, uid: metadata.uid ?? "", controller: true };
  const ownerReferences = [...(service.metadata.ownerReferences ?? []).filter(({ controller }) => !controller), owner];
  const labels = { ...service.metadata.labels, [OWNED_BY]: ref.name };
  const spec = {
    ...(service.spec as object),
    ...(type === "Headless" ? { type: "ClusterIP", clusterIP: "None" } : { type }),
  };
  // What a Service has when it is taken over is recorded as Pratique's, so that it then follows the workload.
  const takenOver = exposes(service, ref)
    ? {}
    : {
        [ADOPTED.key]: service.metadata.uid && "true",
        [SERVICE_PORTS.key]: JSON.stringify(specPorts(service).map(({ nodePort, ...port }) => port)),
        [SERVICE_SELECTOR.key]: JSON.stringify(valueAt(service.spec, "selector") ?? {}),
      };
  const owned = { ...service, metadata: { ...service.metadata, labels, ownerReferences }, spec };
  return withAnnotations(owned, { ...takenOver, [PORTS_FROM.key]: shortName(ref) });
}

/** The Service as a plain `ports-from` Service, which belongs to nobody. */
function released(service: KubeObject): KubeObject {
  const { [OWNED_BY]: owner, ...labels } = service.metadata.labels ?? {};
  const ownerReferences = service.metadata.ownerReferences?.filter(({ controller }) => !controller);
  return withAsOn({ ...service, metadata: { ...service.metadata, labels, ownerReferences } }, undefined, [ADOPTED]);
}

/** The write that brings the Service into line, if it is not. */
async function writeFor(
  settings: Settings,
  input: Exposing,
  service: KubeObject | undefined,
): Promise<Write | undefined> {
  const { ref, object: workload } = input;
  const target = serviceOf(ref);
  if (service && isHeadless(service) === (valueOf(EXPOSE, workload) === "Headless")) {
    return merging(target, service, claimed(ref, workload, service));
  }
  const blank = { apiVersion: "v1", kind: "Service", metadata: { name: ref.name, namespace: ref.namespace } };
  const object = await mutateService(settings, { ...input, ref: target, object: claimed(ref, workload, blank) });
  const create = { do: "create" as const, ref: target, object };
  return service ? remaking(service, create) : create;
}

/** The Service's condition is the workload's. A refused update of its ports is known only from what it reports. */
async function healthFor(settings: Settings, input: Exposing, service: KubeObject): Promise<Health> {
  const { ref } = input;
  const { state, message } = (await healthOf(settings, { ...input, ref: serviceOf(ref), object: service })) ?? {
    state: "updating",
    message: "",
  };
  const isRefused = state === "updating" && textOf(STATE, service) === "error";
  return {
    state: isRefused ? "error" : state,
    message: `service/${ref.name}: ${isRefused ? (textOf(MESSAGE, service) ?? "") : message}`,
  };
}

const says = (condition: Health): Plan => ({ report: () => ({ conditions: [condition] }) });

/** A plan of one write. If that works, the next plan has the news. */
const writing = (write: Write | undefined, what: string): Plan => ({
  writes: write && [write],
  report(failures) {
    const failure = write && failures.get(write);
    return failure ? { conditions: [anError(`${what}: ${failure.message}`)] } : { provisional: true };
  },
});

/** Removes the Service of a workload that has opted out. Until that is done it may be open, so the workload says so. */
function planOptOut({ ref, object: workload }: Exposing, service: KubeObject | undefined): Plan | undefined {
  if (!service || !exposes(service, ref) || !owns(workload, service)) return undefined;
  const [target, name] = [serviceOf(ref), `service/${ref.name}`];
  if (isTerminating(service))
    return says({ state: "updating", message: `${name} is being deleted; if it stays, look at its finalizers` });
  if (hasAuthor(service)) return writing(merging(target, service, released(service)), `could not let go of ${name}`);
  const { uid, resourceVersion } = service.metadata;
  return writing({ do: "delete", ref: target, uid, resourceVersion }, `${name} stays open, as it could not be deleted`);
}

export async function planExposure(settings: Settings, input: Exposing): Promise<Plan | undefined> {
  const { ref, object: workload, view } = input;
  // `check` reports each of these.
  if (isMalformed(EXPOSE, workload) || !isServiceName(ref.name) || !isAdmittedIn(settings, ref)) return undefined;
  const name = `service/${ref.name}`;
  const read = await view.get(serviceOf(ref));
  const service = read.is === "found" ? read.value : undefined;
  if (!has(EXPOSE, workload)) return planOptOut(input, service);
  if (read.is === "unknown") return says({ state: "pending", message: `could not read ${name}: ${read.why}` });
  if (service && obstacle(ref, workload, service)) return {};
  if (service && isTerminating(service))
    return says({
      state: "updating",
      message: `${name} is being deleted, and will be made again; if it stays, look at its finalizers`,
    });
  const write = await writeFor(settings, input, service);
  return service && !write ? says(await healthFor(settings, input, service)) : writing(write, name);
}
