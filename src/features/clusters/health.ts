// How a built cluster is doing, from what its own API server says.
import { decode } from "../../api/base64.ts";
import type { ClusterProbe, NodeHealth } from "../../api/cluster-probe.ts";
import type { Health } from "../../api/health.ts";
import { firstFew } from "../../api/text.ts";
import type { View } from "../../api/view.ts";
import { publishedKubeconfig } from "./publish.ts";
import type { ClusterRecord } from "./record.ts";
import type { Facts } from "./step.ts";
import {
  isControl,
  isJoined,
  isMember,
  mayRunEtcd,
  named,
  namesOf,
  without,
  type Current,
  type KnownNode,
} from "./topology.ts";

/** Nothing where no check is wanted or possible. None is made while a stage runs, since it may restart anything. */
export function probeOf(view: View, { spec, run, serial, ...rest }: ClusterRecord): ClusterProbe | undefined {
  const kubeconfig = publishedKubeconfig(rest);
  if (kubeconfig === undefined || run || spec.maintenance?.skipHealthCheck) return undefined;
  // Without the right to register, whoever has the machines must not get a kubeconfig's commands run.
  return view.probe?.({ kubeconfig: decode(kubeconfig), mayBeTrusted: spec.register, after: `${rest.born}/${serial}` });
}

/** A recipe may give Nodes other names, or have a control plane with none. Then it means nothing that one is missing. */
function missingOf(known: KnownNode[], nodes: NodeHealth[]): KnownNode[] {
  const listed = known.filter(({ name }) => named(nodes, name));
  const missing = without(known, nodes).filter(isMember);
  return missing.filter((node) => listed.some(isControl(node) ? isControl : Boolean));
}

/** Control nodes whose kubelet is silent. One that says it is not ready may only lack a pod network, and etcd needs none. */
function downIn({ nodes: known }: Current, nodes: NodeHealth[]): string[] {
  const missing = missingOf(known, nodes);
  const isDown = ({ name }: KnownNode): boolean => !!named(missing, name) || named(nodes, name)?.ready === "Unknown";
  return namesOf(known.filter((node) => mayRunEtcd(node) && isDown(node)));
}

export type Liveness = Omit<Facts, "stages">;

/** What a check says of etcd's members. Nothing while it is pending. One that fails does not bring a node back. */
export function livenessOf(
  { current, facts }: Pick<ClusterRecord, "current" | "facts">,
  probe?: ClusterProbe,
): Liveness | undefined {
  if (probe?.is === "pending") return undefined;
  if (!current || !probe || probe.is === "unusable") return {};
  const controls = namesOf(current.nodes.filter(mayRunEtcd));
  if (probe.is === "failed")
    return {
      down: controls.filter((name) => facts?.down?.includes(name)),
      unreachable: current.moving ? undefined : current.endpoint.node,
    };
  return {
    up: controls.filter((name) => named(probe.nodes, name)?.ready === "True"),
    down: downIn(current, probe.nodes),
  };
}

/** Whether each node that has joined is ready, as far as that is known. */
export function nodeReadinessOf({ nodes: known }: Current, nodes: NodeHealth[]): Map<string, boolean> {
  const missing = missingOf(known, nodes).filter(isJoined);
  return new Map([
    ...missing.map(({ name }) => [name, false] as const),
    ...nodes.map(({ name, ready }) => [name, ready === "True"] as const),
  ]);
}

/** What a check adds to the state of a cluster that has no plan under way. */
export function healthOf(current: Current, probe: ClusterProbe | undefined): Health[] {
  const notReady = (message: string): Health[] => [{ state: "not ready", message }];
  if (!probe || probe.is === "pending") return [];
  if (probe.is === "unusable") return [{ state: "ready", message: `its health is not checked: ${probe.why}` }];
  if (probe.is === "failed") return notReady(`its API server is not ready: ${probe.why}`);
  if (probe.nodes.length === 0) return notReady("its API server lists no Node");
  const names = [...nodeReadinessOf(current, probe.nodes)].flatMap(([name, isReady]) => (isReady ? [] : name));
  return names.length === 0 ? [] : notReady(`${firstFew(names, 10)} ${names.length === 1 ? "is" : "are"} not ready`);
}
