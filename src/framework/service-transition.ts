import { sameJson } from "../api/json.ts";
import { hasEnded, isTerminating, type KubeObject, type Labels } from "../api/object.ts";
import type { PodTemplate } from "../api/pod-template.ts";
import type { PODS } from "../api/resources.ts";
import { requirementsOf, selects, withLabels } from "../api/selector.ts";
import { containerPorts, portKey, type Opening, type ServicePort } from "../api/service-ports.ts";
import { workloadSpec, type Pod } from "../api/types.ts";
import { found, type FieldsOf, type Found, type Unknown, type View } from "../api/view.ts";
import { isReady, readPods } from "../api/workload-pods.ts";
import { bridged, declaredBy, declaredIn, lastServed, lingering, targetOf, type Sides } from "./port-transition.ts";

// A Service changes at once, and its pods one by one. This gives what it must be meanwhile to reach those that serve.

export interface Routing {
  selector: Labels;
  ports: ServicePort[];
}

export interface Transition extends Routing {
  /** No one Service could reach both old and new pods, so it selects those of one revision. */
  pinnedTo?: "old" | "new";
}

export interface Rollout {
  /** As it is stored. */
  workload: KubeObject;
  /** What its pods are to become. */
  template: PodTemplate;
  /** The Service as it is stored, and as it should be once they have. */
  live: Routing;
  wanted: Routing;
  /** Its clients ignore targets, and its pods need their DNS names, so no change of a port makes it select fewer. */
  isHeadless?: boolean;
  /** Whether a port that is no longer wanted stays while old pods have this port behind it. Without it, none does. */
  mayStay?: (port: ServicePort, declared: Opening) => boolean;
}

/** Kubernetes' controllers give each pod one of these. */
const REVISION_LABELS = ["pod-template-hash", "controller-revision-hash"];

const isRevision = ([key]: [string, string]): boolean => REVISION_LABELS.includes(key);
const revisionIn = (labels: Labels = {}): Labels => Object.fromEntries(Object.entries(labels).filter(isRevision));

/** The selector without the label that holds it to one revision. */
export const unpinned = (selector: Labels): Labels =>
  Object.fromEntries(Object.entries(selector).filter((label) => !isRevision(label)));

/** A load balancer's readiness gate opens only once the Service selects the pod, so it cannot be waited for. */
const canServe = (pod: Pod): boolean =>
  pod.spec?.readinessGates?.length
    ? pod.status?.conditions?.some(({ type, status }) => type === "ContainersReady" && status === "True") === true
    : isReady(pod);

const routingFields: FieldsOf<typeof PODS> = (pod) => {
  const { labels, deletionTimestamp } = pod.metadata;
  const ports = containerPorts(pod.spec).map(({ name, port, protocol }) => ({ name, containerPort: port, protocol }));
  return {
    apiVersion: pod.apiVersion,
    kind: pod.kind,
    metadata: { labels, deletionTimestamp },
    spec: { containers: [{ ports }] },
    status: {
      phase: hasEnded(pod) ? pod.status?.phase : undefined,
      conditions: canServe(pod) ? [{ type: "Ready", status: "True" }] : [],
    },
  };
};

const hasLabels = ({ metadata }: PodTemplate, selector: Labels): boolean =>
  selects(withLabels(selector), metadata?.labels);

const readyIn = (pods: Pod[], revision: Labels): number =>
  pods.filter((pod) => isReady(pod) && hasLabels(pod, revision)).length;

/** The labels of the revision that has the most ready pods among these. */
const strongestOf = (pods: Pod[]): Labels | undefined =>
  [
    ...new Map(
      pods.map(({ metadata }) => revisionIn(metadata.labels)).map((one) => [JSON.stringify(one), one]),
    ).values(),
  ]
    .sort((a, b) => readyIn(pods, b) - readyIn(pods, a))
    .at(0);

/** The labels that old and new pods share, unless those would let in pods that the workload's own selector keeps out. */
function widened({ workload, live, wanted }: Rollout): Labels | undefined {
  const { selector = {} } = workloadSpec(workload);
  const same = Object.entries(wanted.selector).filter(([key, value]) => live.selector[key] === value);
  const shared = { ...Object.fromEntries(same), ...selector.matchLabels };
  const either = { ...live.selector, ...wanted.selector };
  const isLoosened = requirementsOf(selector).some(
    ({ key }) => Object.hasOwn(either, key) && !Object.hasOwn(shared, key),
  );
  return isLoosened || sameJson(shared, {}) ? undefined : shared;
}

/** The stored ports that may have to stay although they are not wanted. */
function droppedIn({ template, live, wanted, mayStay }: Rollout): ServicePort[] {
  const [keys, declared] = [new Set(wanted.ports.map(portKey)), declaredBy(template)];
  const isDeclared = (port: ServicePort): boolean => declaredIn(declared, port)?.port === targetOf(port);
  return mayStay ? live.ports.filter((port) => !keys.has(portKey(port)) && !isDeclared(port)) : [];
}

/** Only where the template declares a target can pods be told apart by it. */
function movedIn({ template, live, wanted, isHeadless }: Rollout): Map<ServicePort, ServicePort | undefined> {
  const [stored, declared] = [new Map(live.ports.map((port) => [portKey(port), port])), declaredBy(template)];
  const pairs = wanted.ports.map((port) => [port, stored.get(portKey(port))] as const);
  return new Map(
    pairs.filter(
      ([port, was]) => !isHeadless && (!was || targetOf(was) !== targetOf(port)) && declaredIn(declared, port),
    ),
  );
}

function transitionAmong(rollout: Rollout, pods: Pod[]): Transition {
  const { template, live, wanted, mayStay } = rollout;
  const pin = sameJson(revisionIn(wanted.selector), {}) ? revisionIn(live.selector) : {};
  const isPinned = !sameJson(pin, {});
  const base = isPinned ? unpinned(live.selector) : live.selector;
  const served = pods.filter((pod) => hasLabels(pod, base));
  const sides: Sides = {
    template: declaredBy(template),
    pods: served.map(declaredBy),
    live: live.ports,
    wanted: wanted.ports,
  };

  const moved = movedIn(rollout);
  const bridges = new Map([...moved].map(([port, was]) => [port, bridged(sides, port, was)]));
  const stuck = new Map([...moved].flatMap(([port, was]) => (was && !bridges.get(port) ? [[port, was]] : [])));
  const staying = droppedIn(rollout).flatMap((port) => {
    const declared = lastServed(sides, port);
    return declared && mayStay?.(port, declared) ? lingering(sides, port, declared) : [];
  });
  const ports = [...wanted.ports.map((port) => bridges.get(port) ?? port), ...staying];
  const unselected = hasLabels(template, wanted.selector)
    ? served.filter((pod) => !hasLabels(pod, wanted.selector))
    : [];
  const selector = unselected.length > 0 ? widened(rollout) : wanted.selector;

  // Once it has moved to the new pods, the Service no longer shows which port it was pinned for.
  const numbered = ports.filter((port) => typeof targetOf(port) === "number" && declaredIn(sides.template, port));
  const telling = [...stuck.keys(), ...(isPinned && !rollout.isHeadless ? numbered : [])];
  const lacks = (pod: Pod, some: ServicePort[]): boolean => {
    const declared = declaredBy(pod);
    return some.some((port) => !declaredIn(declared, port));
  };
  const lacking = served.filter((pod) => lacks(pod, telling));
  const old = selector ? lacking : [...new Set([...lacking, ...unselected])];
  if (selector && old.length === 0) return { selector, ports };

  // It stays with the revision that it reaches until as many new pods are ready.
  const fresh = pods.filter((pod) => !old.includes(pod) && hasLabels(pod, wanted.selector));
  const reached = old.filter((pod) => !lacks(pod, [...stuck.values()]));
  const hasMoved = selector !== undefined && stuck.size === 0;
  const [before, after] = [hasMoved ? pin : (strongestOf(reached) ?? strongestOf(old) ?? {}), strongestOf(fresh)];
  if (after && readyIn(fresh, after) >= Math.max(readyIn(served, before), 1))
    return lacking.length > 0
      ? { selector: { ...wanted.selector, ...after }, ports, pinnedTo: "new" }
      : { selector: wanted.selector, ports };
  return {
    selector: { ...base, ...before },
    ports: ports.map((port) => ({ ...port, targetPort: targetOf(stuck.get(port) ?? port) })),
    pinnedTo: fresh.some((pod) => hasLabels(pod, before)) ? "new" : "old",
  };
}

/** It gives `wanted` itself if nothing is in the way, and reads no pod unless the selector or a port is to change. */
export async function duringRollout(view: View, rollout: Rollout): Promise<Found<Transition> | Unknown> {
  const { workload, template, live, wanted } = rollout;
  const isRelabelled = !sameJson(live.selector, wanted.selector) && hasLabels(template, wanted.selector);
  if (!isRelabelled && movedIn(rollout).size === 0 && droppedIn(rollout).length === 0) return found(wanted);
  // Old pods may have no key of Pratique's, even if the template has.
  const read = await readPods(view, workload, routingFields, { live: true });
  if (read.is === "unknown") return read;
  const pods = read.value.filter((pod) => !hasEnded(pod) && !isTerminating(pod));
  const transition = transitionAmong(rollout, pods);
  return found(sameJson(transition, wanted) ? wanted : transition);
}
