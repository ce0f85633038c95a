// What the load balancers look like on the way from what there is to what is wanted.
import type { LoadBalancer, Topology } from "./contract.ts";
import {
  API,
  bareBalancer,
  isControl,
  isJoined,
  named,
  namesOf,
  without,
  type Current,
  type KnownNode,
} from "./topology.ts";

const mayBeEndpoint = ({ name, roles }: LoadBalancer, { endpoint, moving }: Current): boolean =>
  endpoint.loadBalancer === name || (moving === true && named(roles, API) !== undefined);

/** A load balancer that is on its way out, sending to nodes that stay: its own targets, or else their like. */
function lingering(balancer: LoadBalancer, current: Current, desired: Topology): LoadBalancer {
  const roles = balancer.roles.map((role) => {
    const own = role.targets.filter((name) => named(desired.nodes, name));
    const nodeRole = role.name === API ? "control" : named(current.nodes, role.targets[0] ?? "")?.role;
    const alike = desired.nodes.filter((node) => node.role === nodeRole);
    return { ...role, targets: own.length > 0 ? own : namesOf(alike.length > 0 ? alike : desired.nodes) };
  });
  return { ...balancer, roles };
}

/**
 * The removed load balancers that go on serving until the last step. Each is as it last worked, and one that never did
 * is left out, or the stage that failed on it would be asked for the same again.
 */
export function leavingBalancers(current: Current, desired: Topology): LoadBalancer[] {
  return without(current.loadBalancers, desired.loadBalancers).flatMap((known) => {
    const latest = bareBalancer(known);
    const { before } = named(current.untried, known.name) ?? { before: known.state === "exists" ? latest : undefined };
    const balancer = before ?? (mayBeEndpoint(latest, current) ? latest : undefined);
    return balancer ? { ...lingering(balancer, current, desired), leaving: true as const } : [];
  });
}

/** Until the endpoint has moved, a load balancer that served the API goes on serving it. */
export function stillServingApi(current: Current, desired: Topology): LoadBalancer[] {
  return desired.loadBalancers.map((balancer) => {
    const before = named(current.loadBalancers, balancer.name);
    const api = before && mayBeEndpoint(before, current) && named(lingering(before, current, desired).roles, API);
    if (!api || named(balancer.roles, API)) return balancer;
    return { ...balancer, roles: [api, ...balancer.roles.filter(({ port }) => port !== api.port)] };
  });
}

/**
 * The same load balancers while nodes have yet to join, sending only to those that have, other than `going`: to their
 * present targets, or else to their new ones. A role with neither is left out, and so is a new load balancer with no role.
 */
export function beforeJoining(balancers: LoadBalancer[], current: Current, going: KnownNode[] = []): LoadBalancer[] {
  const joined = without(current.nodes, going).filter(isJoined);
  const controls = namesOf(joined.filter(isControl));
  const firstOf = (...choices: string[][]): string[] | undefined =>
    choices.map((names) => names.filter((name) => named(joined, name))).find(({ length }) => length > 0);
  return balancers.flatMap((balancer) => {
    const before = named(current.loadBalancers, balancer.name);
    const roles = balancer.roles.flatMap((role) => {
      const targets = firstOf(
        named(before?.roles, role.name)?.targets ?? [],
        role.targets,
        role.name === API ? controls : [],
      );
      return targets ? { ...role, targets } : [];
    });
    if (roles.length > 0 || !before) return roles.length > 0 ? { ...balancer, roles } : [];
    // It has to be kept, and HAProxy for one does not start with no port to listen on.
    const targets = firstOf([...new Set(before.roles.flatMap((role) => role.targets))], controls) ?? [];
    return { ...balancer, roles: balancer.roles.map((role) => ({ ...role, targets })) };
  });
}
