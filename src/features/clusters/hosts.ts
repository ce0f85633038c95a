import { stepsOf } from "./plan-id.ts";
import type { Step } from "./step.ts";
import type { ClusterRecord } from "./record.ts";
import { hostsIn, isMember, named, namesOf, without } from "./topology.ts";

/**
 * Why a cluster holds a host. Naming one is not among the reasons, since anyone can.
 * - `member`: it has joined or may have, or it did and has yet to be cleaned up.
 * - `joining`: a run of `kubernetes` is recorded for it.
 * - `configured`: that run comes next. Two clusters can be this far at once.
 */
export type Hold = "member" | "joining" | "configured";

function membersOf({ current, workflow, neverJoined }: ClusterRecord): string[] {
  const strangers = new Set(neverJoined);
  const members = current?.nodes.filter((node) => {
    if (node.state !== "drained") return isMember(node);
    const { state } = named(workflow?.from?.nodes, node.name) ?? {};
    return state !== "may exist" && state !== "exists" && !strangers.has(node.host ?? "");
  });
  return hostsIn(members);
}

const presentStep = (record: ClusterRecord): Step | undefined =>
  record.run?.step ?? (record.workflow && stepsOf(record, record.workflow)[record.workflow.done]);

export function holdsOf(record: ClusterRecord): Map<string, Hold> {
  const step = presentStep(record);
  // No plan has `kubernetes` join a node unless `configure` has just succeeded on it.
  const next = step?.stage === "kubernetes" ? hostsIn(step.target.nodes.filter(({ leaving }) => !leaving)) : [];
  return new Map<string, Hold>([
    ...next.map((host) => [host, record.run ? "joining" : "configured"] as const),
    ...membersOf(record).map((host) => [host, "member"] as const),
  ]);
}

/** The next record, with a note of the drained hosts that the one before did not hold. */
export function withNeverJoined(before: ClusterRecord, next: ClusterRecord): ClusterRecord {
  const members = new Set(membersOf(before));
  const drained = hostsIn(next.current?.nodes.filter(({ state }) => state === "drained"));
  const hosts = drained.filter((host) => !members.has(host));
  return { ...next, neverJoined: hosts.length > 0 ? hosts : undefined };
}

/**
 * What a cluster does about a host that another holds. Each stores its hold before it looks at the other's, so at least
 * one of two sees both. The one that comes first must still wait, since the other may have looked too early.
 */
export function contest(own: Hold | undefined, theirs: Hold, comesFirst: boolean): "keep" | "wait" | "forget" {
  if (own === "member" || own === "joining") return "keep";
  return own === "configured" && theirs === "configured" && comesFirst ? "wait" : "forget";
}

/** The record without these hosts, and without its plan, whose steps may act on them. */
export function forgetting(record: ClusterRecord, hosts: string[]): ClusterRecord {
  const { current } = record;
  if (!current) return record;
  const lostHosts = new Set(hosts);
  const lost = current.nodes.filter(({ host }) => host !== undefined && lostHosts.has(host));
  const names = new Set(namesOf(lost));
  const loadBalancers = current.loadBalancers.map((balancer) => ({
    ...balancer,
    roles: balancer.roles.map((role) => ({ ...role, targets: role.targets.filter((name) => !names.has(name)) })),
  }));
  const endpoint = names.has(current.endpoint.node ?? "") ? {} : current.endpoint;
  const nodes = without(current.nodes, lost);
  return { ...record, workflow: undefined, current: { ...current, nodes, loadBalancers, endpoint } };
}
