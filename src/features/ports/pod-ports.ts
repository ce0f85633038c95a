import { has, textOf } from "../../api/annotation.ts";
import { timeSliced } from "../../api/event-loop.ts";
import { DEPLOYMENTS, PODS, REPLICA_SETS, shortName } from "../../api/resources.ts";
import {
  controllerOf,
  hasEnded,
  isTerminating,
  nameOf,
  type PartialObjectMetadata,
  type Ref,
  type KubeObject,
} from "../../api/object.ts";
import { selects, type Selector } from "../../api/selector.ts";
import { defaultName, portKey, servicePorts, type ServicePort } from "../../api/service-ports.ts";
import { compareText } from "../../api/text.ts";
import type { Pod } from "../../api/types.ts";
import type { Parsed } from "../../api/values.ts";
import { found, getAll, type FieldsOf, type Found, type Unknown, type View } from "../../api/view.ts";
import { isPodOf } from "../../api/workload-pods.ts";
import type { Context } from "../../framework/feature.ts";
import { OPEN_PORTS } from "./annotations.ts";
import { isSealedFor } from "./pod-seal.ts";
import { openings, podSelectorOf, routeOf, templateOf } from "./workload-ports.ts";

/** Whether the workload made and controls the pod, or someone created the pod by name and so passed admission. */
async function mayKeepOpen(view: View, ref: Ref, workload: KubeObject, pod: Pod): Promise<Found<boolean> | Unknown> {
  const owner = controllerOf(pod);
  if (!owner) return found(pod.metadata.generateName === undefined);
  // One that was adopted has another controller's prefix.
  if (pod.metadata.generateName !== `${owner.name}-`) return found(false);
  if (ref.resource !== DEPLOYMENTS) return found(owner.uid === workload.metadata.uid);
  const read = await view.get({ resource: REPLICA_SETS, namespace: ref.namespace, name: owner.name });
  if (read.is !== "found") return read.is === "missing" ? found(false) : read;
  return found(read.value.metadata.uid === owner.uid && controllerOf(read.value)?.uid === workload.metadata.uid);
}

/** A pod's status changes all the time. All that matters of it here is whether the pod has ended. */
const portFields: FieldsOf<typeof PODS> = (pod) => {
  const { name, uid, generateName, labels, annotations, ownerReferences } = pod.metadata;
  const { containers, initContainers } = pod.spec ?? {};
  return {
    apiVersion: pod.apiVersion,
    kind: pod.kind,
    metadata: { name, uid, generateName, labels, annotations, ownerReferences },
    spec: { containers, initContainers },
    status: hasEnded(pod) ? { phase: pod.status?.phase } : undefined,
  };
};

const MAX_QUERIED = 20;

/** A query goes into a URL, and is tested against each change to a pod. So it takes only so much of a huge selector. */
const abridged = (selector: Selector): Selector =>
  selector.slice(0, MAX_QUERIED).filter(({ values = [] }) => values.length <= MAX_QUERIED);

/** Adds those of the ports that are open already which clash with none of the others, or lets them lend their names. */
function withKept(ports: ServicePort[], kept: ServicePort[]): ServicePort[] {
  const taken = new Set(ports.flatMap((port) => [portKey(port), port.name]));
  const names = new Map(kept.filter(({ name }) => !taken.has(name)).map((port) => [routeOf(port), port.name]));
  const named = ports.map((port) =>
    port.name === defaultName(port) ? { ...port, name: names.get(routeOf(port)) ?? port.name } : port,
  );
  return [...named, ...kept.filter((port) => !taken.has(portKey(port)) && !taken.has(port.name ?? defaultName(port)))];
}

interface AllPorts {
  ports: Parsed<ServicePort[]>;
  /** The pods, as `pod/NAME`, that ask for a port which no checked list has, whether or not it is kept open for them. */
  unchecked: string[];
}

/**
 * The workload's ports together with those of its live pods. A problem names who brought it. A pod opens a port if its
 * list is sealed, or is that of the pod template, whose writer was checked. Any other list, such as an earlier
 * template's, only keeps open what is among `open`.
 */
export async function allPortsOf(
  { view, key }: Pick<Context, "view" | "key">,
  ref: Ref,
  workload: KubeObject,
  open: ServicePort[],
): Promise<AllPorts | Unknown> {
  const blame = (who: string, problems: string[]): AllPorts => ({
    ports: { problems: problems.map((problem) => `${who}: ${problem}`) },
    unchecked: [],
  });
  const own = openings(workload);
  const ownPorts = own.problems ? own : servicePorts(own.value);
  if (!own.value || ownPorts.problems) return blame(shortName(ref), ownPorts.problems ?? []);

  const labels = podSelectorOf(workload);
  if (labels.length === 0) return { ports: ownPorts, unchecked: [] };
  const query = { resource: PODS, namespace: ref.namespace, labels: abridged(labels) } as const;
  const wanted = (pod: PartialObjectMetadata): boolean =>
    has(OPEN_PORTS, pod) && !isTerminating(pod) && (!controllerOf(pod) || isPodOf(ref, pod));
  const pods = await getAll(view, query, { wanted, fieldsOf: portFields });
  if (pods.is === "unknown") return pods;

  const [template, nextSlice] = [templateOf(workload), timeSliced()];
  // `auto` in the template stands for the template's containers, whatever a pod has.
  const byTemplate = has(OPEN_PORTS, template) ? openings(template, template.spec) : { value: [] };
  const ofTemplate = new Set(byTemplate.value?.map(routeOf));
  const routes = new Map(open.map((port) => [routeOf(port), port]));
  const all = new Map(own.value.map((opening) => [JSON.stringify(opening), opening]));
  const [kept, asking] = [new Set<ServicePort>(), new Map<string, string[]>()];
  let union = ownPorts.value;
  for (const pod of pods.value.filter((one) => !hasEnded(one)).sort((a, b) => compareText(nameOf(a), nameOf(b)))) {
    await nextSlice();
    if (!selects(labels, pod.metadata.labels)) continue;
    const isSealed = isSealedFor(key, ref.namespace ?? "", pod, shortName(ref));
    const asked = openings(pod, pod.spec);
    if (!isSealed) {
      const isAsTemplate = textOf(OPEN_PORTS, pod) === textOf(OPEN_PORTS, template);
      const beyond = (asked.value ?? []).map(routeOf).filter((route) => !isAsTemplate || !ofTemplate.has(route));
      const mayKeep = beyond.length > 0 ? await mayKeepOpen(view, ref, workload, pod) : found(false);
      if (mayKeep.is === "unknown") return mayKeep;
      if (mayKeep.value) for (const port of beyond.flatMap((route) => routes.get(route) ?? [])) kept.add(port);
      asking.set(`pod/${nameOf(pod)}`, beyond);
      if (!isAsTemplate) continue;
    }
    const opened = isSealed ? asked : byTemplate;
    const known = all.size;
    for (const opening of opened.value ?? []) all.set(JSON.stringify(opening), opening);
    const merged = opened.problems ? opened : all.size === known ? { value: union } : servicePorts([...all.values()]);
    if (merged.problems) return blame(`pod/${nameOf(pod)}`, merged.problems);
    union = merged.value;
  }
  const ports = withKept(union, [...kept]);
  const given = new Set(union.map(routeOf));
  const unchecked = [...asking].filter(([, wanted]) => wanted.some((route) => !given.has(route))).map(([name]) => name);
  return { ports: { value: ports }, unchecked };
}
