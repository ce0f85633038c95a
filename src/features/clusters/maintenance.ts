// The steps of the optional stages.
import { sameJson } from "../../api/json.ts";
import { beforeJoining } from "./balancers.ts";
import type { Topology } from "./contract.ts";
import { leavingFirst, type PlanFacts } from "./quorum.ts";
import { listed, step, type Step } from "./step.ts";
import {
  asLeaving,
  bareBalancer,
  bareNode,
  isJoinedControl,
  isMember,
  mayRunEtcd,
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

/** Whether the cluster is as it is wanted, with no build left to run. */
export const isAtRest = (current: Current, desired: Topology): boolean =>
  current.settled === true && !current.reconciling && sameJson(topologyOf(current), desired);

const losesControlNode = (current: Current, desired: Topology): boolean =>
  without(current.nodes, desired.nodes).some(mayRunEtcd);

export const unrenewed = ({ nodes, renewing = [] }: Current): KnownNode[] =>
  nodes.filter((node) => isJoinedControl(node) && renewing.includes(node.name));

/**
 * Renewal restarts each member, so it waits until no change is under way. But once a certificate has expired, no other
 * stage may work, so it comes first, for all nodes but those that may be dead.
 */
export function renewal(current: Current, desired: Topology, facts: PlanFacts): Step[] {
  if (!facts.stages?.includes("renew") || unrenewed(current).length === 0) return [];
  if (!current.expired && !isAtRest(current, desired)) return [];
  const leaving = without(current.nodes, desired.nodes).filter(isMember);
  const nodes = without(unrenewed(current), leavingFirst(current, leaving, facts));
  const target = asItIs(current, desired);
  return nodes.map((node) => step("renew", `renew the certificates of ${node.name}`, target, [node]));
}

export function snapshot(current: Current, desired: Topology): Step[] {
  if (current.version === desired.version && !losesControlNode(current, desired)) return [];
  const controls = current.nodes.filter(isJoinedControl);
  const leaving = without(controls, desired.nodes);
  return [step("snapshot", "save etcd", asItIs(current, desired), [...without(controls, leaving), ...leaving])];
}

const unlabelled = <T extends Topology>(topology: T): T => ({
  ...topology,
  nodes: topology.nodes.map(({ labels, taints, ...node }) => node),
});

/** The one step for a change of nothing but labels and taints. */
export function labelling(current: Current, desired: Topology): Step[] | undefined {
  if (!isAtRest(unlabelled(current), unlabelled(desired))) return undefined;
  const present = current.nodes.map(bareNode);
  const nodes = desired.nodes.filter((node) => !sameJson(node, named(present, node.name)));
  return [step("label-nodes", `label and taint ${listed(nodes)}`, desired, nodes)];
}
