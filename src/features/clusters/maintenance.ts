// The steps of the optional stages.
import { sameJson } from "../../api/json.ts";
import { beforeJoining } from "./balancers.ts";
import type { Node, Topology } from "./contract.ts";
import { listed, step, type Step } from "./step.ts";
import {
  asLeaving,
  bareBalancer,
  bareNode,
  isControl,
  isJoined,
  isMember,
  named,
  topologyOf,
  without,
  type Current,
  type KnownNode,
} from "./topology.ts";

/** The cluster as it is, without what has yet to become part of it. */
function asItIs(current: Current, desired: Topology): Topology {
  const members = current.nodes.filter(isMember);
  const nodes = members.map((node) => (named(desired.nodes, node.name) ? bareNode(node) : asLeaving(node)));
  const balancers = current.loadBalancers.filter(({ state }) => state === "exists").map(bareBalancer);
  return { ...topologyOf(current), nodes, loadBalancers: beforeJoining(balancers, current) };
}

const losesControlNode = (current: Current, desired: Topology): boolean =>
  without(current.nodes, desired.nodes).some((node) => isControl(node) && isMember(node));

export const unrenewed = ({ nodes, renewing = [] }: Current): KnownNode[] =>
  nodes.filter((node) => isControl(node) && isJoined(node) && renewing.includes(node.name));

/**
 * Renewal comes first, since no other stage works once the certificates have expired. But a control node that leaves
 * may be dead, and then no other can be restarted, so that plan is left to end first.
 */
export function renewal(current: Current, desired: Topology): Step[] {
  const nodes = unrenewed(current);
  if (nodes.length === 0 || losesControlNode(current, desired)) return [];
  const target = asItIs(current, desired);
  return nodes.map((node) => step("renew", `renew the certificates of ${node.name}`, target, [node]));
}

export function snapshot(current: Current, desired: Topology): Step[] {
  if (current.version === desired.version && !losesControlNode(current, desired)) return [];
  const controls = current.nodes.filter((node) => isControl(node) && isJoined(node));
  const leaving = without(controls, desired.nodes);
  return [step("snapshot", "save etcd", asItIs(current, desired), [...without(controls, leaving), ...leaving])];
}

const unlabelled = (topology: Topology): Topology => ({
  ...topology,
  nodes: topology.nodes.map(({ labels, taints, ...node }): Node => node),
});

/** The one step for a change of nothing but labels and taints. */
export function labelling(present: Topology, desired: Topology): Step[] | undefined {
  if (!sameJson(unlabelled(present), unlabelled(desired))) return undefined;
  const nodes = desired.nodes.filter((node) => !sameJson(node, named(present.nodes, node.name)));
  return [step("label-nodes", `label and taint ${listed(nodes)}`, desired, nodes)];
}
