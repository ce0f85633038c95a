import { sameJson } from "../api/json.ts";
import { hasEnded, isTerminating, type KubeObject, type Labels } from "../api/object.ts";
import type { PodTemplate } from "../api/pod-template.ts";
import type { PODS } from "../api/resources.ts";
import { selects, withLabels } from "../api/selector.ts";
import { containerPorts, portKey, type Opening, type ServicePort } from "../api/service-ports.ts";
import { workloadSpec, type Pod } from "../api/types.ts";
import { found, type FieldsOf, type Found, type Unknown, type View } from "../api/view.ts";
import { isReady, readPods } from "../api/workload-pods.ts";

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
}

/** Kubernetes' controllers give each pod one of these. */
const REVISION_LABELS = ["pod-template-hash", "controller-revision-hash"];

const isRevision = ([key]: [string, string]): boolean => REVISION_LABELS.includes(key);
const revisionOf = ({ metadata }: Pod): Labels =>
  Object.fromEntries(Object.entries(metadata.labels ?? {}).filter(isRevision));
const unpinned = (selector: Labels): Labels =>
  Object.fromEntries(Object.entries(selector).filter((label) => !isRevision(label)));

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
      conditions: isReady(pod) ? [{ type: "Ready", status: "True" }] : [],
    },
  };
};

const targetOf = ({ port, targetPort = port }: ServicePort): number | string => targetPort;

/** The container's port that a Service's port leads to, if the pod declares it. */
function declaredIn({ spec }: { spec?: unknown }, port: ServicePort): Opening | undefined {
  const target = targetOf(port);
  return containerPorts(spec).find(
    (one) => one.protocol === (port.protocol ?? "TCP") && (one.port === target || one.name === target),
  );
}

const hasLabels = ({ metadata }: PodTemplate, selector: Labels): boolean =>
  selects(withLabels(selector), metadata?.labels);

/** The labels of the revision that has the most ready pods among these, and how many it has. */
function strongestOf(pods: Pod[]): { revision: Labels; ready: number } {
  const all = pods.map(revisionOf).map((revision) => ({
    revision,
    ready: pods.filter((pod) => isReady(pod) && sameJson(revisionOf(pod), revision)).length,
  }));
  return all.sort((a, b) => b.ready - a.ready)[0] ?? { revision: {}, ready: 0 };
}

/** It stays with the old pods until as many new ones are ready, and then never goes back while one of those is. */
function pinned({ live, wanted }: Rollout, old: Pod[], fresh: Pod[]): Transition {
  const [before, after] = [strongestOf(old), strongestOf(fresh)];
  const hasMoved = hasLabels({ metadata: { labels: live.selector } }, after.revision);
  if (after.ready >= (hasMoved ? 1 : Math.max(before.ready, 1)))
    return { ports: wanted.ports, selector: { ...wanted.selector, ...after.revision }, pinnedTo: "new" };
  return { ports: live.ports, selector: { ...unpinned(live.selector), ...before.revision }, pinnedTo: "old" };
}

/** A target by name follows each pod, provided that the old ones have that name for the port that they serve on. */
function byName({ template }: Rollout, old: Pod[], port: ServicePort, was?: ServicePort): ServicePort | undefined {
  const name = declaredIn(template, port)?.name;
  const named = { ...port, targetPort: name };
  const follows = (pod: Pod): boolean =>
    !was || declaredIn(pod, named)?.port === (declaredIn(pod, port) ?? declaredIn(pod, was) ?? { port: 0 }).port;
  return name !== undefined && old.every(follows) ? named : undefined;
}

/** It reads no pod unless the selector or a target is to change. */
export async function duringRollout(view: View, rollout: Rollout): Promise<Found<Transition> | Unknown> {
  const { workload, template, live, wanted } = rollout;
  const stored = new Map(live.ports.map((port) => [portKey(port), port]));
  const isPinned = Object.entries(live.selector).some(isRevision);
  // Only where the template declares a target can pods be told apart by it.
  const moved = wanted.ports.filter((port) => {
    const was = stored.get(portKey(port));
    return (isPinned || !was || targetOf(was) !== targetOf(port)) && declaredIn(template, port) !== undefined;
  });
  const isRelabelled = !sameJson(live.selector, wanted.selector) && hasLabels(template, wanted.selector);
  if (moved.length === 0 && !isRelabelled) return found(wanted);

  const read = await readPods(view, workload, routingFields);
  if (read.is === "unknown") return read;
  const pods = read.value.filter((pod) => !hasEnded(pod) && !isTerminating(pod));
  const served = pods.filter((pod) => hasLabels(pod, unpinned(live.selector)));
  const unselected = isRelabelled ? served.filter((pod) => !hasLabels(pod, wanted.selector)) : [];
  const old = new Set(unselected);
  const bridged = new Map<ServicePort, ServicePort | undefined>();
  for (const port of moved) {
    const [lacking, was] = [served.filter((pod) => !declaredIn(pod, port)), stored.get(portKey(port))];
    if (lacking.length === 0) continue;
    // No traffic is lost on a port that is new, and one that has no name cannot be kept from old pods.
    bridged.set(port, byName(rollout, served, port, was) ?? (was ? undefined : port));
    if (was) for (const pod of lacking) old.add(pod);
  }

  // Without the workload's own labels, those that both selectors share could be anyone's.
  const own = workloadSpec(workload).selector?.matchLabels ?? {};
  const needsPin = [...bridged.values()].includes(undefined) || (unselected.length > 0 && sameJson(own, {}));
  if (needsPin) {
    const fresh = pods.filter((pod) => !old.has(pod) && hasLabels(pod, wanted.selector));
    return found(pinned(rollout, [...old], fresh));
  }
  const shared = Object.entries(wanted.selector).filter(([key, value]) => live.selector[key] === value);
  return found({
    selector: unselected.length > 0 ? { ...Object.fromEntries(shared), ...own } : wanted.selector,
    ports: wanted.ports.map((port) => bridged.get(port) ?? port),
  });
}
