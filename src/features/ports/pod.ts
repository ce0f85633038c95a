import { has, pathOf, textOf, withAsOn } from "../../api/annotation.ts";
import { timeSliced } from "../../api/event-loop.ts";
import { SERVICES, shortName } from "../../api/resources.ts";
import { nameOf, withAnnotations, withMetadata, type KubeObject } from "../../api/object.ts";
import { selects } from "../../api/selector.ts";
import type { Input } from "../../framework/feature.ts";
import { aboutRights, error, requirement, warning, type Finding } from "../../framework/finding.ts";
import { isAdmittedIn, type Settings } from "../../api/settings.ts";
import { OPEN_PORTS, OPEN_PORTS_SEAL, workloadOf, type WorkloadRef } from "./annotations.ts";
import { ANY_WORKLOAD, sealsFor, workloadsOnSeal } from "./pod-seal.ts";
import { podSelectorOf } from "./workload-ports.ts";
import { checkPorts } from "./workload.ts";

/** The namespace's Services that follow a workload. None, if that cannot be told. */
async function followersIn({ ref, view }: Input): Promise<{ service: string; workload: WorkloadRef }[]> {
  const services = await view.list({ resource: SERVICES, namespace: ref.namespace });
  return (services.is === "found" ? services.value : []).flatMap((service) => {
    const workload = workloadOf(ref, service);
    return workload ? { service: nameOf(service), workload } : [];
  });
}

/** The workloads that select the pod and that a Service follows. With none in sight, it may come under any. */
async function workloadsOf(input: Input): Promise<string[]> {
  const followed = new Map((await followersIn(input)).map(({ workload }) => [shortName(workload), workload]));
  const nextSlice = timeSliced();
  const selecting = await Promise.all(
    [...followed].map(async ([name, workload]) => {
      const read = await input.view.get(workload);
      await nextSlice();
      const mayHave =
        read.is === "unknown" ||
        (read.is === "found" && selects(podSelectorOf(read.value), input.object.metadata.labels));
      return mayHave ? [name] : [];
    }),
  );
  const workloads = selecting.flat().sort();
  return workloads.length > 0 ? workloads : [ANY_WORKLOAD];
}

const changesList = ({ object, old }: Input): boolean => textOf(OPEN_PORTS, object) !== textOf(OPEN_PORTS, old);

/** Seals a new list. `checkPod` then requires the rights that the seal stands for. */
export async function mutatePod(settings: Settings, input: Input): Promise<KubeObject> {
  const { ref, object, old, key } = input;
  if (!has(OPEN_PORTS, object) || !isAdmittedIn(settings, ref)) return withAsOn(object, undefined, [OPEN_PORTS_SEAL]);
  if (!changesList(input)) return withAsOn(object, old, [OPEN_PORTS_SEAL]);
  // The UID in a create is its writer's to choose, and is replaced.
  const pod = withMetadata(object, { uid: old?.metadata.uid });
  const [seal] = sealsFor(key, ref.namespace ?? "", pod, await workloadsOf(input));
  return withAnnotations(object, { [OPEN_PORTS_SEAL.key]: seal });
}

/** A pod with no `generateName` is taken to have been admitted, so one with a list must not lose that. */
export const DROPS_GENERATE_NAME =
  "oldObject != null && has(oldObject.metadata.generateName) && !has(object.metadata.generateName) && " +
  `has(object.metadata.annotations) && '${OPEN_PORTS.key}' in object.metadata.annotations`;

/** Opening a port on a pod changes the Services that follow its workload, so its writer must be allowed to. */
export async function checkPod(input: Input): Promise<Finding[]> {
  const { ref, object, old } = input;
  if (!has(OPEN_PORTS, object)) return [];
  if (old?.metadata.generateName && !object.metadata.generateName) {
    const message = `cannot be removed while the pod has ${OPEN_PORTS.key}; remove that first`;
    return [aboutRights(error("immutable", ["metadata", "generateName"], message))];
  }
  const isResealed = textOf(OPEN_PORTS_SEAL, object) !== textOf(OPEN_PORTS_SEAL, old);
  if (!changesList(input) && !isResealed) return [];
  const path = pathOf(OPEN_PORTS);
  const workloads = workloadsOnSeal(object) ?? (await workloadsOf(input));
  const [sealed, followers] = [new Set(workloads), await followersIn(input)];
  const following = followers.filter(({ workload }) => sealed.has(shortName(workload)));
  const areAllFollowed = new Set(following.map(({ workload }) => shortName(workload))).size === sealed.size;
  const services = areAllFollowed ? following.map(({ service }) => service) : [undefined];
  const patching = { verb: "patch", resource: SERVICES, namespace: ref.namespace };
  const isUnnamed = !old && object.metadata.generateName !== undefined;
  const tooEarly = "opens nothing on a new pod with generateName; set it once the pod exists";
  return [
    ...checkPorts(object, object.spec),
    ...(isUnnamed ? [warning("no-effect", path, tooEarly)] : []),
    ...services.map((name) => requirement(path, { ...patching, name }, "opening ports on a Service")),
  ];
}
