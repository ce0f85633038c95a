// What a plan can destroy or restart. With `approval: Manual`, a plan with any of these waits.
import { sameJson } from "../../api/json.ts";
import { firstFew } from "../../api/text.ts";
import { pathOf } from "../../api/annotation.ts";
import { warning, type Code, type Finding, type Path } from "../../framework/finding.ts";
import type { LoadBalancer, Node, Topology } from "./contract.ts";
import { renewal } from "./maintenance.ts";
import { RECONCILE } from "./names.ts";
import type { PlanFacts } from "./quorum.ts";
import { endpointText } from "./step.ts";
import { isBuilt, isMember, named, namesOf, without, type Current } from "./topology.ts";

const about = (code: Code, path: Path, verb: string, names: string[]): Finding[] =>
  names.length > 0 ? [warning(code, path, `this ${verb} ${firstFew(names, 20)}`)] : [];

/** The items that stay, and that change in this way. */
function changed<T extends { name: string }>(before: T[], after: T[], how: (was: T, is: T) => boolean): string[] {
  return namesOf(before).filter((name) => {
    const [was, is] = [named(before, name), named(after, name)];
    return was && is && how(was, is);
  });
}

/** What a change takes away, by name. */
export function removalsOf(desired: Topology, current: Current | undefined): Finding[] {
  if (!current) return [];
  const going = without(current.nodes, desired.nodes);
  const hosts = going.filter(({ host }) => host !== undefined);
  const isRemade = (was: LoadBalancer, is: LoadBalancer): boolean =>
    is.count < was.count || !sameJson(is.params, was.params);
  const loss = (field: string, verb: string, names: string[]): Finding[] =>
    about("deletes", ["spec", field], verb, names);
  const [from, to] = [endpointText(current.endpoint), endpointText(desired.endpoint)];
  const move = `this moves the API endpoint from ${from} to ${to}; kubeconfigs will change`;
  return [
    ...loss("pools", "drains and deletes", namesOf(without(going, hosts))),
    ...loss("pools", "drains and resets", namesOf(hosts)),
    ...loss("loadBalancers", "destroys", namesOf(without(current.loadBalancers, desired.loadBalancers))),
    ...loss("loadBalancers", "may delete machines of", changed(current.loadBalancers, desired.loadBalancers, isRemade)),
    ...(isBuilt(current) && from !== to ? [warning("endpoint-moves", ["spec"], move)] : []),
  ];
}

const evicts = (was: Node, is: Node): boolean =>
  is.taints?.some((taint) => taint.effect === "NoExecute" && !was.taints?.some((one) => sameJson(one, taint))) ?? false;

/** Whether a port closes, or stops sending to a node that stays. */
const cutsOff =
  ({ nodes }: Topology) =>
  (was: LoadBalancer, is: LoadBalancer): boolean =>
    was.roles.some(({ port, targetPort, targets }) => {
      const role = is.roles.find((one) => one.port === port && one.targetPort === targetPort);
      const kept = new Set(role?.targets);
      return !role || targets.some((name) => !kept.has(name) && named(nodes, name));
    });

/** What a change interrupts in a running cluster, or lets the recipe replace. */
function disruptionsOf(desired: Topology, current: Current, facts: PlanFacts): Finding[] {
  const disrupts = (holds: boolean | undefined, path: Path, message: string): Finding[] =>
    holds ? [warning("disrupts", path, message)] : [];
  const ofPools = (verb: string, how: (was: Node, is: Node) => boolean): Finding[] =>
    about("disrupts", ["spec", "pools"], verb, changed(current.nodes.filter(isMember), desired.nodes, how));
  const renewed = renewal(current, desired, facts).flatMap(({ nodes }) => nodes);
  const cutOff = changed(current.loadBalancers, desired.loadBalancers, cutsOff(desired));
  const unseen = "lets the recipe restart or replace any machine, with no drain";
  return [
    ...disrupts(
      desired.version !== current.version,
      ["spec", "version"],
      `this upgrades every node to ${desired.version}`,
    ),
    ...disrupts(
      current.abandoned !== undefined && desired.version === current.version,
      ["spec", "version"],
      `this puts any node that does run ${current.abandoned ?? ""} back to ${desired.version}, which may break it`,
    ),
    ...disrupts(!sameJson(desired.params, current.params), ["spec", "params"], `this ${unseen}`),
    ...ofPools("lets the recipe restart", (was, is) => !sameJson(was.params, is.params)),
    ...ofPools("evicts pods from", evicts),
    ...about("disrupts", ["spec", "loadBalancers"], "cuts connections through", cutOff),
    ...about("disrupts", ["spec"], "renews the certificates and restarts the control plane of", renewed),
    ...disrupts(current.reconciling, pathOf(RECONCILE), `running the build again ${unseen}`),
  ];
}

export const lossesOf = (desired: Topology, current: Current | undefined, facts: PlanFacts = {}): Finding[] => [
  ...removalsOf(desired, current),
  ...(isBuilt(current) ? disruptionsOf(desired, current, facts) : []),
];
