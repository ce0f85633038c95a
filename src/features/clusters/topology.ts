import { isIPv6 } from "node:net";
import { z } from "zod";
import { canonicalJson } from "../../api/json.ts";
import type { Path } from "../../framework/finding.ts";
import { inventory, topology, type Endpoint, type LoadBalancer, type Node, type Topology } from "./contract.ts";
import type { Pool, Spec } from "./schema.ts";

/** What there is, as far as the stages have said. A cluster on which no stage has begun has none. */
export const currentSchema = inventory.extend({
  /** A move of the endpoint has begun, so some nodes may use one that is not `endpoint`. */
  moving: z.boolean().optional(),
  /** An upgrade to this version has begun, so some nodes may run it and not `version`. */
  upgrade: z.string().optional(),
  /** The last workflow ran to its end. */
  settled: z.boolean().optional(),
  /** Load balancers that have been made or changed since `configure` last succeeded, each as it was then. */
  untried: z.array(z.object({ name: z.string(), before: topology.shape.loadBalancers.element.optional() })).optional(),
  /** The annotation `reconcile` has asked for a build. */
  reconciling: z.boolean().optional(),
  /** Control nodes whose certificates are due to be renewed. */
  renewing: z.array(z.string()).optional(),
  /** A certificate has expired before they were. */
  expired: z.boolean().optional(),
  /** The version of an upgrade that its writer has abandoned, until `kubernetes` has succeeded. */
  abandoned: z.string().optional(),
  /** The latest entries to have been taken out of a pool's `remove`, so that the manifest which had them can be put back. */
  onceRemoved: z.array(z.string()).optional(),
});

export type Current = z.infer<typeof currentSchema>;
export type KnownNode = Current["nodes"][number];
type KnownBalancer = Current["loadBalancers"][number];

/** How far a node has come. The two doubtful states are left by a stage that began and did not say how far it got. */
export type NodeState = KnownNode["state"];

export const API = "api";

export const namesOf = (items: { name: string }[]): string[] => items.map(({ name }) => name);

/** Lists of nodes are searched once for each node, and none is changed once it is made. */
const indexes = new WeakMap<object, Map<string, unknown>>();

/** The first item of this name. */
export function named<T extends { name: string }>(items: T[] | undefined, name: string): T | undefined {
  if (!items) return undefined;
  const index = indexes.get(items) ?? new Map(items.toReversed().map((item) => [item.name, item]));
  indexes.set(items, index);
  return index.get(name) as T | undefined;
}

/** The items that have no namesake among the others. */
export function without<T extends { name: string }>(items: T[], others: { name: string }[]): T[] {
  const taken = new Set(namesOf(others));
  return items.filter(({ name }) => !taken.has(name));
}

export const isControl = ({ role }: Node): boolean => role === "control";
export const isJoined = ({ state }: KnownNode): boolean => state === "joined";

export const isJoinedControl = (node: KnownNode): boolean => isControl(node) && isJoined(node);
export const isBuilt = (current: Current | undefined): current is Current =>
  current?.nodes.some(isJoinedControl) ?? false;

/** Whether the cluster may have pods or an etcd member on it. */
export const isMember = ({ state }: KnownNode): boolean => state === "joined" || state === "may have joined";
export const mayRunEtcd = (node: KnownNode): boolean => isControl(node) && isMember(node);

export const bareNode = ({ state, address, version, ...node }: KnownNode): Node => node;
export const asLeaving = (node: KnownNode): Node => ({ ...bareNode(node), leaving: true });
export const bareBalancer = ({ state, address, ...balancer }: KnownBalancer): LoadBalancer => balancer;

/** Without what only the planner needs. */
export function inventoryOf({ version, network, params, nodes, loadBalancers, endpoint }: Current): Current {
  return { version, network, params, nodes, loadBalancers, endpoint };
}

export const newestVersionOf = ({ upgrade, version }: Current): string => upgrade ?? version;

export const topologyOf = (current: Current): Topology => ({
  ...inventoryOf(current),
  nodes: current.nodes.map(bareNode),
  loadBalancers: current.loadBalancers.map(bareBalancer),
});

/** One spelling for each machine. */
function canonicalHost(host: string): string {
  const text = host.trim().toLowerCase().replace(/\.$/, "");
  return isIPv6(text) && !text.includes("%") ? new URL(`http://[${text}]`).hostname.slice(1, -1) : text;
}

export const hostsOf = ({ pools }: Spec): string[] => pools.flatMap(({ hosts = [] }) => hosts.map(canonicalHost));

export const removedIn = ({ pools }: Spec): string[] => pools.flatMap(({ remove = [] }) => remove);

export const hostsIn = (nodes: { host?: string }[] = []): string[] => nodes.flatMap(({ host }) => host ?? []);

/** A pool's hosts, each as it is written, in its one spelling, and with its place in the KubeCluster. */
export const listedIn = ({ hosts = [] }: Pool, index: number): { text: string; host: string; path: Path }[] =>
  hosts.map((text, i) => ({ text, host: canonicalHost(text), path: ["spec", "pools", index, "hosts", i] }));

/** A node's name cannot have a colon. */
export const nameOfHost = (host: string): string => (host.includes(":") ? `ip-${host.replaceAll(":", "-")}-6` : host);

const indexOf = ({ name }: Node): number => Number(name.slice(name.lastIndexOf("-") + 1));

const doubtOf = (node: KnownNode): number => (node.state === "joined" ? 0 : isMember(node) ? 1 : 2);

/**
 * Of the pool's nodes that can stay as they are, keeps the soundest and then the oldest, so that taking an edit back
 * drops what it added. That is why new nodes are numbered after the last, and fill no gap.
 */
function machinesOf({ name: pool, role, count = 0, remove = [], params }: Pool, known: KnownNode[]): Node[] {
  const [removed, wanted] = [new Set(remove), canonicalJson(params)];
  const canStay = (node: KnownNode): boolean =>
    node.state !== "drained" && !removed.has(node.name) && (!isMember(node) || canonicalJson(node.params) === wanted);
  const own = known.filter((node) => node.pool === pool && node.host === undefined);
  const staying = own.filter(canStay).sort((a, b) => doubtOf(a) - doubtOf(b) || indexOf(a) - indexOf(b));
  const names = namesOf(staying).slice(0, count);
  const isFree = (name: string): boolean => !removed.has(name) && !named(known, name);
  const last = Math.max(0, ...own.map(indexOf));
  for (let i = last + 1; names.length < count; i++) if (isFree(`${pool}-${i}`)) names.push(`${pool}-${i}`);
  return names.map((name) => ({ name, pool, role, params })).sort((a, b) => indexOf(a) - indexOf(b));
}

function nodesOf(pool: Pool, known: KnownNode[]): Node[] {
  const { name, role, params, hosts, labels = {}, taints = [] } = pool;
  const marks = { ...(Object.keys(labels).length > 0 && { labels }), ...(taints.length > 0 && { taints }) };
  const own = hosts?.map(canonicalHost).map((host) => ({ name: nameOfHost(host), pool: name, role, host, params }));
  return (own ?? machinesOf(pool, known)).map((node) => ({ ...node, ...marks }));
}

/** The API load balancer; else the control node that is the endpoint now, if it stays; else another, joined for choice. */
function endpointOf(nodes: Node[], balancers: LoadBalancer[], current: Current | undefined): Endpoint {
  const balancer = balancers.find(({ roles }) => named(roles, API));
  if (balancer) return { loadBalancer: balancer.name };
  const controls = nodes.filter(isControl);
  const joined = controls.find(({ name }) => named(current?.nodes, name)?.state === "joined");
  return { node: (named(controls, current?.endpoint.node ?? "") ?? joined ?? controls[0])?.name };
}

const namesIn = (nodes: Node[], pools: Set<string>): string[] => namesOf(nodes.filter(({ pool }) => pools.has(pool)));

/** What a spec asks for, node by node. Which nodes those are depends on which there are now. */
export function desiredOf(spec: Spec, current: Current | undefined): Topology {
  const nodes = spec.pools.flatMap((pool) => nodesOf(pool, current?.nodes ?? []));
  const loadBalancers = (spec.loadBalancers ?? []).map(({ roles, ...balancer }) => ({
    ...balancer,
    roles: roles.map(({ name, port, targetPort = port, pools }) => ({
      name,
      port,
      targetPort,
      targets: namesIn(nodes, new Set(pools)),
    })),
  }));
  const { version, network, params } = spec;
  return { version, network, params, nodes, loadBalancers, endpoint: endpointOf(nodes, loadBalancers, current) };
}

/** What there is once a topology has been built. */
export const asBuilt = (topology: Topology): Current => ({
  ...topology,
  nodes: topology.nodes.map((node) => ({ ...node, state: "joined" })),
  loadBalancers: topology.loadBalancers.map((balancer) => ({ ...balancer, state: "exists" })),
  settled: true,
});
