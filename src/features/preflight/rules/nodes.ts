import type { V1NodeSelectorRequirement, V1Taint, V1Toleration } from "@kubernetes/client-node";
import { nameOf, type Labels } from "../../../api/object.ts";
import { containersOf, type PodSpec } from "../../../api/pod-template.ts";
import { milliOf, quantityOf } from "../../../api/quantity.ts";
import { DAEMON_SETS, NODES, WORKLOADS } from "../../../api/resources.ts";
import { requirementsOf, selects } from "../../../api/selector.ts";
import { count, quote } from "../../../api/text.ts";
import type { Json, ObjectOf } from "../../../api/types.ts";
import type { Path } from "../../../framework/finding.ts";
import { MAX_OF_A_KIND, type Fault } from "../codes.ts";
import type { Admitted } from "../dry-run.ts";
import type { Lookup } from "../lookup.ts";
import { podOf } from "../pod.ts";
import { boundOf, totalOf } from "../resources.ts";
import { wantedPods, type Workload } from "../workload.ts";

type Node = ObjectOf<typeof NODES>;
type Taint = Json<V1Taint>;

/** One thing that a pod asks of a node, and what to say if it rules out the last one. */
interface Filter {
  /** Within the pod's spec. */
  path: Path;
  fits(node: Node): boolean;
  explain(nodes: Node[]): [what: string, fix: string];
}

function holds({ key, operator, values }: Json<V1NodeSelectorRequirement>, labels: Labels = {}): boolean {
  if (operator !== "Gt" && operator !== "Lt") return selects([{ key, operator, values }], labels);
  const difference = Number(labels[key]) - Number(values?.[0]);
  return operator === "Gt" ? difference > 0 : difference < 0;
}

function byLabels({ nodeName, nodeSelector = {}, affinity }: PodSpec): Filter[] {
  const terms = affinity?.nodeAffinity?.requiredDuringSchedulingIgnoredDuringExecution?.nodeSelectorTerms;
  const named: Filter = {
    path: ["nodeName"],
    fits: (node) => !nodeName || nameOf(node) === nodeName,
    explain: () => [`no node is named ${quote(nodeName ?? "")}`, "correct the name"],
  };
  const selected = Object.entries(nodeSelector).map(([key, value], i): Filter => ({
    path: ["nodeSelector", key],
    fits: ({ metadata }) => metadata.labels?.[key] === value,
    explain: () => [
      `no node has the label ${quote(`${key}=${value}`)}${i > 0 ? " and those before it" : ""}`,
      "correct it, or label a node",
    ],
  }));
  const required: Filter = {
    path: ["affinity", "nodeAffinity", "requiredDuringSchedulingIgnoredDuringExecution"],
    fits: (node) =>
      terms?.some(
        ({ matchExpressions = [], matchFields = [] }) =>
          matchExpressions.length + matchFields.length > 0 &&
          matchExpressions.every((one) => holds(one, node.metadata.labels)) &&
          matchFields.every((one) => holds(one, { "metadata.name": nameOf(node) })),
      ) ?? true,
    explain: () => ["no node matches this affinity", "correct it, or label a node"],
  };
  return [named, ...selected, required];
}

/** Taints that come and go with a node's state. */
const PASSING =
  /^(node\.(cloudprovider\.)?kubernetes\.io\/|ToBeDeletedByClusterAutoscaler$|karpenter\.sh\/)|not-ready$/;

const tolerates = ({ key, operator, value = "", effect }: Json<V1Toleration>, taint: Taint): boolean =>
  (!effect || effect === taint.effect) &&
  (!key || key === taint.key) &&
  (operator === "Exists" || value === (taint.value ?? ""));

function byTaints({ tolerations = [], nodeName }: PodSpec): Filter {
  // A pod that names its node does not go through the scheduler.
  const effects = nodeName ? ["NoExecute"] : ["NoExecute", "NoSchedule"];
  const obstacleOn = (node: Node | undefined): Taint | undefined =>
    node?.spec?.taints?.find(
      (taint) =>
        effects.includes(taint.effect) && !PASSING.test(taint.key) && !tolerations.some((one) => tolerates(one, taint)),
    );
  return {
    path: ["tolerations"],
    fits: (node) => !obstacleOn(node),
    explain([node]) {
      const { key = "", value, effect = "" } = obstacleOn(node) ?? {};
      const taint = quote(`${key}${value ? `=${value}` : ""}:${effect}`);
      return [
        `every node that it could run on has a taint that it does not tolerate, such as ${taint}`,
        "add a toleration",
      ];
    },
  };
}

function bySize(template: PodSpec, pod: PodSpec): Filter[] {
  return [...totalOf(pod, "requests")].map(([resource, wanted]) => {
    const roomOn = ({ status }: Node): number =>
      status?.allocatable ? (milliOf(status.allocatable[resource]) ?? 0) : Infinity;
    return {
      get path() {
        const asking = containersOf(template).map(({ container, path }) => ({
          path,
          amount: boundOf(container, "requests").get(resource) ?? 0,
        }));
        return [...(asking.sort((a, b) => b.amount - a.amount)[0]?.path ?? []), "resources"];
      },
      fits: (node) => wanted <= roomOn(node),
      explain(nodes) {
        const most = quantityOf(resource, Math.max(...nodes.map(roomOn)));
        const what = `the pod requests ${quantityOf(resource, wanted)} of ${resource}, and no node that it could run on has more than ${most}`;
        return [what, "request less, or add a node that has it"];
      },
    };
  });
}

/** How many of a workload's pods the nodes can hold, because of one field. */
interface Room {
  places: number;
  path: Path;
  why: string;
  /** Whether the pods of another revision take up places too. */
  spansRevisions: boolean;
}

/** Pods that keep each other off a node, or out of a zone, of which there are too few. */
function tooFewNodes(workload: Workload, pod: PodSpec, nodes: Node[], isSurging: boolean): Fault[] {
  const { resource, podPath } = workload;
  const { labels } = podOf(workload, "").metadata;
  if (resource === DAEMON_SETS || !WORKLOADS.includes(resource)) return [];
  const terms = pod.affinity?.podAntiAffinity?.requiredDuringSchedulingIgnoredDuringExecution ?? [];
  const limits = terms
    .slice(0, MAX_OF_A_KIND)
    .flatMap(({ labelSelector, topologyKey, namespaces, namespaceSelector, matchLabelKeys }): Room | Room[] => {
      if (!labelSelector || namespaces || namespaceSelector || !selects(requirementsOf(labelSelector), labels))
        return [];
      const domains = nodes.map(({ metadata }) => metadata.labels?.[topologyKey]);
      const places = domains.includes(undefined) ? Infinity : new Set(domains).size;
      return {
        places,
        path: ["affinity", "podAntiAffinity"],
        why: "their anti-affinity",
        spansRevisions: !matchLabelKeys,
      };
    });
  const bound = containersOf(workload.pod).find(({ container }) =>
    container.ports?.some(({ hostPort }) => hostPort ?? pod.hostNetwork),
  );
  if (bound)
    limits.push({ places: nodes.length, path: [...bound.path, "ports"], why: "their host port", spansRevisions: true });
  const replicas = wantedPods(workload).count;
  return limits.flatMap(({ places, path, why, spansRevisions }): Fault[] => {
    if (replicas + Number(isSurging && spansRevisions) <= places) return [];
    const what = `with ${why}, the nodes have room for ${count(places, "pod")}, and ${replicas > places ? `it wants ${replicas}` : "this rollout needs one more"}`;
    const fix = replicas > places ? "run fewer replicas, or add nodes" : "set maxUnavailable to 1";
    return [{ code: "no-node", path: [...podPath, ...path], what, fix }];
  });
}

/** What no node could meet even if it were empty. With `isSurging`, a rollout starts that needs room for one pod more. */
export async function unschedulable(
  lookup: Lookup,
  workload: Workload,
  admitted: Promise<Admitted>,
  isSurging: boolean,
): Promise<Fault[]> {
  let nodes = (await lookup.list(NODES)) ?? [];
  const { pod } = await admitted;
  // Such a cluster makes its nodes on demand, and another scheduler has rules of its own.
  if (nodes.length === 0 || (pod.schedulerName ?? "default-scheduler") !== "default-scheduler") return [];
  const filters = [...byLabels(pod), byTaints(pod), ...bySize(workload.pod, pod)];
  // Most workloads could run on one node alone, and then the size of the cluster costs nothing.
  const first = await lookup.filter(nodes, (node) => filters.every((filter) => filter.fits(node)), 1);
  if (first.length > 0 && tooFewNodes(workload, pod, first, isSurging).length === 0) return [];
  for (const filter of filters) {
    const fitting = await lookup.filter(nodes, (node) => filter.fits(node));
    if (fitting.length === 0) {
      // Charts ship a DaemonSet for each platform.
      if (workload.resource === DAEMON_SETS && /kubernetes\.io\/(os|arch)$/.test(String(filter.path.at(-1)))) return [];
      const [what, fix] = filter.explain(nodes);
      return [{ code: "no-node", path: [...workload.podPath, ...filter.path], what, fix }];
    }
    nodes = fitting;
  }
  return tooFewNodes(workload, pod, nodes, isSurging);
}
