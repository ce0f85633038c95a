import { z } from "zod";
import { sameJson } from "../../api/json.ts";
import { firstFew } from "../../api/text.ts";
import {
  STAGES,
  topology,
  type Endpoint,
  type LoadBalancer,
  type Node,
  type Stage,
  type Topology,
} from "./contract.ts";
import {
  API,
  bareBalancer,
  bareNode,
  isBuilt,
  isMember,
  named,
  namesOf,
  newestVersionOf,
  topologyOf,
  without,
  type Current,
  type KnownNode,
} from "./topology.ts";

/** One Job's worth of work. */
export const stepSchema = z.object({
  stage: z.enum(STAGES),
  description: z.string(),
  target: topology,
  /** The nodes that it drains or resets, or that are new. */
  nodes: z.array(z.string()),
  /** Its failure is only reported. */
  optional: z.boolean().optional(),
});
export type Step = z.infer<typeof stepSchema>;

const listed = (items: { name: string }[]): string => firstFew(namesOf(items), 5);

export const endpointText = ({ node, loadBalancer = "" }: Endpoint): string => node ?? `load balancer ${loadBalancer}`;

function step(stage: Stage, description: string, target: Topology, nodes: Node[] = []): Step {
  return { stage, description, target, nodes: namesOf(nodes) };
}

function build(target: Topology, adding: Node[], deleting: Node[]): Step[] {
  const made = adding.filter(({ host }) => host === undefined);
  const changes = [made.length > 0 && `make ${listed(made)}`, deleting.length > 0 && `delete ${listed(deleting)}`];
  const joining = adding.length > 0 ? `join ${listed(adding)} at` : "run";
  return [
    step("infrastructure", changes.filter(Boolean).join("; ") || "check the machines", target, adding),
    step("configure", `configure ${listed(adding) || "the machines"}`, target, adding),
    step("kubernetes", `${joining} ${target.version}`, target, adding),
    step("addons", "install the add-ons", target, adding),
  ];
}

/** Gives machines back to their owners, who may have switched them off already. */
function release(target: Topology, nodes: Node[]): Step[] {
  const hosts = nodes.filter(({ host }) => host !== undefined);
  if (hosts.length === 0) return [];
  return [
    { ...step("reset", `reset ${listed(hosts)}`, target, hosts), optional: true },
    { ...step("cleanup", `clean up ${listed(hosts)}`, target, hosts), optional: true },
  ];
}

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

/** Until the endpoint has moved, a load balancer that served the API goes on serving it. */
function stillServingApi(balancer: LoadBalancer, current: Current, desired: Topology): LoadBalancer {
  const before = named(current.loadBalancers, balancer.name);
  const api = before && named(lingering(before, current, desired).roles, API);
  if (!api || named(balancer.roles, API)) return balancer;
  return { ...balancer, roles: [api, ...balancer.roles.filter(({ port }) => port !== api.port)] };
}

/** The same load balancer, with the targets that it has now wherever those can serve. */
function notYetRetargeted(balancer: LoadBalancer, current: Current): LoadBalancer {
  const before = named(current.loadBalancers, balancer.name)?.roles;
  const roles = balancer.roles.map((role) => {
    const serving = named(before, role.name)?.targets.filter((name) => named(current.nodes, name)?.state === "joined");
    return serving?.length ? { ...role, targets: serving } : role;
  });
  return { ...balancer, roles };
}

const movesEndpoint = (current: Current, desired: Topology): boolean =>
  current.moving === true || !sameJson(current.endpoint, desired.endpoint);

/** Everything up to the last drain. Old and new nodes are side by side, and no new upgrade begins. */
function handOver(current: Current, desired: Topology, leaving: KnownNode[], coming: Node[]): Step[] {
  const [version, endpoint] = [newestVersionOf(current), current.endpoint];
  const nodes = [...desired.nodes, ...leaving.map((node): Node => ({ ...bareNode(node), leaving: true }))];
  const loadBalancers = desired.loadBalancers.map((balancer) => stillServingApi(balancer, current, desired));
  const retargeted = { ...desired, version, endpoint, nodes, loadBalancers };
  const moved = { ...retargeted, endpoint: desired.endpoint };
  const moves = movesEndpoint(current, desired);
  const steps: Step[] = [];

  if (coming.length > 0) {
    const asNow = loadBalancers.map((balancer) => notYetRetargeted(balancer, current));
    steps.push(...build({ ...retargeted, loadBalancers: asNow }, coming, []));
  }
  const targeted = new Set(current.loadBalancers.flatMap(({ roles }) => roles.flatMap(({ targets }) => targets)));
  if (loadBalancers.length > 0 && (moves || !current.settled || leaving.some(({ name }) => targeted.has(name)))) {
    const description = `retarget load balancer ${listed(loadBalancers)}`;
    steps.push(step("infrastructure", description, retargeted), step("configure", description, retargeted));
  }
  if (moves) {
    steps.push(
      step("move-endpoint", `move the API endpoint to ${endpointText(desired.endpoint)}`, moved),
      step("kubernetes", "issue certificates for the new endpoint", moved),
      step("cluster-info", "publish the new endpoint", moved),
    );
  }
  const workers = leaving.filter(({ role }) => role === "worker");
  // Two etcd members leaving at once could cost the quorum.
  const groups = [workers, ...without(leaving, workers).map((node) => [node])].filter((group) => group.length > 0);
  return [...steps, ...groups.map((group) => step("drain", `drain ${listed(group)}`, moved, group))];
}

/** The steps from what there is to what is wanted, in an order that is safe to stop after any of them. */
export function stepsTo(desired: Topology, current: Current | undefined): Step[] {
  if (!current) return build(desired, desired.nodes, []);
  if (current.settled && sameJson(topologyOf(current), desired)) return [];
  const going = without(current.nodes, desired.nodes);
  const leaving = isBuilt(current) ? going.filter(isMember) : [];
  const stranded = without(going, leaving);
  const returning = without(current.nodes, going).filter(({ state }) => state === "drained");
  const coming = desired.nodes.filter(({ name }) => named(current.nodes, name)?.state !== "joined");
  const deleting = going.filter(({ host }) => host === undefined);
  const tidying = release(topologyOf(current), [...stranded, ...returning]);
  if (!isBuilt(current)) return [...tidying, ...build(desired, coming, deleting)];

  const removed = without(current.loadBalancers, desired.loadBalancers).map(bareBalancer);
  const kept = [...desired.loadBalancers, ...removed.map((balancer) => lingering(balancer, current, desired))];
  const nearly = { ...desired, loadBalancers: kept };
  const handsOver = leaving.length > 0 || movesEndpoint(current, desired);
  return [
    ...tidying,
    ...(handsOver ? handOver(current, nearly, leaving, coming) : []),
    ...release(nearly, leaving),
    ...build(nearly, handsOver ? [] : coming, deleting),
    ...(removed.length > 0 ? [step("infrastructure", `destroy load balancer ${listed(removed)}`, desired)] : []),
  ];
}

/** The steps that leave nothing, of what exists or may. */
export function stepsToDestroy(current: Current | undefined): Step[] {
  if (!current) return [];
  const nothing = { ...topologyOf(current), nodes: [], loadBalancers: [], endpoint: {} };
  // A stage has said that it made no machine. It may have made something else, but that must not hold the object.
  const optional = current.nodes.length + current.loadBalancers.length === 0;
  return [
    ...release(nothing, current.nodes),
    { ...step("destroy", "destroy the cluster", nothing, current.nodes), optional },
  ];
}
