import { sameJson } from "../../api/json.ts";
import type { LoadBalancer, Stage, StageOutput } from "./contract.ts";
import type { Step } from "./step.ts";
import {
  bareBalancer,
  isBuilt,
  isMember,
  named,
  without,
  type Current,
  type KnownNode,
  type NodeState,
} from "./topology.ts";
import { VERSION } from "./version.ts";

export type Reported = Pick<StageOutput, "nodes" | "loadBalancers" | "version" | "certificatesExpireAt">;

const marking = (current: Current, state: NodeState, applies: (node: KnownNode) => boolean): Current => ({
  ...current,
  nodes: current.nodes.map((node) => (applies(node) ? { ...node, state } : node)),
});

function actedOnBy(step: Step): (node: KnownNode) => boolean {
  const names = new Set(step.nodes);
  return ({ name }) => names.has(name);
}

function isJoinedBy({ target }: Step, { name }: KnownNode): boolean {
  const wanted = named(target.nodes, name);
  return wanted !== undefined && !wanted.leaving;
}

/** All of a load balancer but its targets, which come and go with the nodes. */
const settingsOf = ({ count, params, roles }: LoadBalancer): object => ({
  count,
  params,
  roles: roles.map(({ targets, ...role }) => role),
});

function untriedIn({ loadBalancers, untried }: Current, { target }: Step): Current["untried"] {
  const earlier = untried?.filter(({ name }) => named(loadBalancers, name)) ?? [];
  const added = without(target.loadBalancers, earlier).flatMap((balancer) => {
    const known = named(loadBalancers, balancer.name);
    if (known && sameJson(settingsOf(known), settingsOf(balancer))) return [];
    return { name: balancer.name, before: known?.state === "exists" ? bareBalancer(known) : undefined };
  });
  return [...earlier, ...added];
}

/** All that the target has may exist from now on, and what it lacks may still. */
function withTarget(current: Current, { target }: Step): Current {
  const nodes = target.nodes.map(({ leaving, ...node }): KnownNode => {
    const { state = "may exist", address, version } = named(current.nodes, node.name) ?? {};
    return { ...node, state, address, version };
  });
  const loadBalancers = target.loadBalancers.map(({ leaving, ...balancer }) => {
    const { state = "may exist", address } = named(current.loadBalancers, balancer.name) ?? {};
    return { ...balancer, state, address };
  });
  return {
    ...current,
    ...(isBuilt(current) ? { params: target.params } : target),
    nodes: [...nodes, ...without(current.nodes, nodes)],
    loadBalancers: [...loadBalancers, ...without(current.loadBalancers, loadBalancers)],
  };
}

/** However far these get, they leave nothing for a build to put right. */
const HARMLESS: Stage[] = ["snapshot", "renew"];

/** What must be assumed once a stage has begun, whatever becomes of it. */
export function begun(before: Current | undefined, step: Step): Current {
  if (before && HARMLESS.includes(step.stage)) return before;
  const current = { ...(before ?? { ...step.target, nodes: [], loadBalancers: [] }), settled: false };
  switch (step.stage) {
    case "infrastructure":
      return { ...withTarget(current, step), untried: untriedIn(current, step) };
    case "kubernetes": {
      const joining = marking(current, "may have joined", (node) => node.state !== "joined" && isJoinedBy(step, node));
      return step.target.version === current.version ? joining : { ...joining, upgrade: step.target.version };
    }
    case "move-endpoint":
      return { ...current, moving: true };
    case "drain":
      return marking(current, "may have joined", actedOnBy(step));
    case "reset":
      return marking(current, "drained", actedOnBy(step));
    case "destroy":
      return marking(current, "may exist", () => true);
    default:
      return current;
  }
}

function withAddresses(current: Current, { nodes, loadBalancers }: Reported): Current {
  const located = <T extends { name: string; address?: string }>(item: T, seen: Reported["loadBalancers"]): T => ({
    ...item,
    address: named(seen, item.name)?.address ?? item.address,
  });
  return {
    ...current,
    nodes: current.nodes.map((node) => located(node, nodes)),
    loadBalancers: current.loadBalancers.map((balancer) => located(balancer, loadBalancers)),
  };
}

/** A node that is not listed runs the cluster's version, for all that is known. */
const withVersions = (current: Current, seen: Reported["nodes"]): Current => ({
  ...current,
  nodes: current.nodes.map((node) => ({ ...node, version: VERSION.exec(named(seen, node.name)?.version ?? "")?.[0] })),
});

/** What there is once a plan has run to its end. */
export const settled = ({ untried, reconciling, ...current }: Current): Current => ({ ...current, settled: true });

/** What there is once a step has succeeded. */
export function succeeded(before: Current | undefined, step: Step, observed: Reported = {}): Current {
  const current = withAddresses(begun(before, step), observed);
  const { target } = step;
  switch (step.stage) {
    case "infrastructure": {
      const { nodes } = marking(current, "exists", ({ state }) => state === "may exist");
      const balancers = current.loadBalancers.filter(({ name }) => named(target.loadBalancers, name));
      return {
        ...current,
        nodes: nodes.filter(({ name }) => named(target.nodes, name)),
        loadBalancers: balancers.map((balancer) => ({ ...balancer, state: "exists" })),
      };
    }
    case "kubernetes": {
      const joined = marking(current, "joined", (node) => isJoinedBy(step, node));
      return { ...withVersions(joined, []), version: target.version, upgrade: undefined, abandoned: undefined };
    }
    case "configure":
      return { ...current, untried: undefined };
    case "renew": {
      const renewing = current.renewing?.filter((name) => !step.nodes.includes(name));
      return renewing?.length ? { ...current, renewing } : { ...current, renewing: undefined, expired: undefined };
    }
    case "label-nodes": {
      const nodes = current.nodes.map((node) => {
        const { labels, taints } = named(target.nodes, node.name) ?? node;
        return { ...node, labels, taints };
      });
      return { ...current, nodes };
    }
    case "cluster-info":
      return { ...current, endpoint: target.endpoint, moving: undefined };
    case "drain":
      return marking(current, "drained", actedOnBy(step));
    case "cleanup":
      return { ...current, nodes: without(current.nodes, current.nodes.filter(actedOnBy(step))) };
    case "destroy":
      return { ...current, nodes: [], loadBalancers: [] };
    default:
      return current;
  }
}

/** What there is once a step has failed. A report settles doubts, but no member is forgotten without a drain. */
export function failed(before: Current | undefined, step: Step, observed: Reported = {}): Current {
  const current = withAddresses(begun(before, step), observed);
  if (step.stage === "kubernetes") {
    const says = (joined: boolean) => (node: KnownNode) =>
      node.state === "may have joined" && named(observed.nodes, node.name)?.joined === joined;
    const known = withVersions(marking(marking(current, "joined", says(true)), "exists", says(false)), observed.nodes);
    if (observed.version === current.version) return { ...known, upgrade: undefined };
    return before?.upgrade && observed.version === before.upgrade ? { ...known, upgrade: before.upgrade } : known;
  }
  if (step.stage !== "infrastructure" && step.stage !== "destroy") return current;
  const { nodes, loadBalancers } = observed;
  const isSeen = ({ name }: KnownNode): boolean => named(nodes, name) !== undefined;
  // These stages need not know of hosts, so their silence about one that has been worked on says nothing.
  const mayRemain = (node: KnownNode): boolean =>
    !nodes || isSeen(node) || isMember(node) || (node.host !== undefined && node.state !== "may exist");
  const confirmed = marking(current, "exists", (node) => node.state === "may exist" && isSeen(node));
  return {
    ...current,
    nodes: confirmed.nodes.filter(mayRemain),
    loadBalancers: current.loadBalancers.flatMap((balancer) => {
      if (named(loadBalancers, balancer.name)) return { ...balancer, state: "exists" as const };
      const isEndpoint = isBuilt(current) && current.endpoint.loadBalancer === balancer.name;
      return !loadBalancers || isEndpoint ? balancer : [];
    }),
  };
}
