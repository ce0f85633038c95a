// From a stage's input to Ansible's inventory. Every decision that needs no look at a machine is made here.
import { isIPv4 } from "node:net";
import { named, type Node, type StageInput } from "./contract.ts";
import { machinesOf } from "./machines.ts";
import { registrationOf } from "./node-marks.ts";

export const API_PORT = 6443;

type Hosts = Record<string, object>;
type Topology = StageInput["target"];

/** The IPv4 address of each DNS name that has one. */
export type Resolved = Record<string, string | undefined>;

/** A node whose machine has an address. */
export interface Located extends Node {
  address: string;
  ip?: string;
  /** Before this stage. */
  state?: string;
  /** It is in `target`. */
  isWanted: boolean;
}

/** Marks every string, so that Ansible never takes one for a template. */
export const asData = (value: unknown): string =>
  JSON.stringify(value, (key, one: unknown) =>
    typeof one === "string" && key !== "__ansible_unsafe" ? { __ansible_unsafe: one } : one,
  );

const addressOf = (input: StageInput, { name, host }: Node): string | undefined =>
  host ?? machinesOf(input).nodes[name]?.address;

function allNodes({ target, current }: StageInput): Node[] {
  return [...target.nodes, ...(current?.nodes ?? []).filter(({ name }) => !named(target.nodes, name))];
}

export const namesToResolve = (input: StageInput): string[] =>
  allNodes(input).flatMap((node) => [addressOf(input, node) ?? []].flat().filter((address) => !isIPv4(address)));

function endpointOf(input: StageInput, topology: Topology | undefined): { host: string; port: number } | undefined {
  const node = named(allNodes(input), topology?.endpoint.node);
  const balancer = named(topology?.loadBalancers, topology?.endpoint.loadBalancer);
  const host = node ? addressOf(input, node) : balancer && machinesOf(input).load_balancers[balancer.name]?.address;
  return host === undefined ? undefined : { host, port: named(balancer?.roles, "api")?.port ?? API_PORT };
}

export function apiEndpoint(input: StageInput): string {
  const endpoint = endpointOf(input, input.target);
  return endpoint ? `${endpoint.host}:${endpoint.port}` : "";
}

export const movesEndpoint = ({ current, target }: StageInput): boolean =>
  current !== undefined &&
  (current.endpoint.node !== target.endpoint.node || current.endpoint.loadBalancer !== target.endpoint.loadBalancer);

export const wasBuilt = ({ current }: StageInput): boolean =>
  current?.nodes.some(({ role, state }) => role === "control" && state === "joined") ?? false;

export const locatedNodes = (input: StageInput, resolved: Resolved): Located[] =>
  allNodes(input).flatMap((node) => {
    const address = addressOf(input, node);
    if (address === undefined) return [];
    const state = named(input.current?.nodes, node.name)?.state;
    const isWanted = input.target.nodes.includes(node);
    return { ...node, address, ip: isIPv4(address) ? address : resolved[address], state, isWanted };
  });

const isRelease = ({ stage }: StageInput): boolean => stage === "reset" || stage === "cleanup";

/** Of the machines that this stage may find dead, and must then do without. */
export function leavingAddresses(input: StageInput): string[] {
  const { stage, target, nodes } = input;
  if (stage === "configure") {
    const balancers = target.loadBalancers.filter(({ leaving }) => leaving);
    const machines = balancers.flatMap(({ name }) => machinesOf(input).load_balancers[name]?.machines ?? []);
    return machines.map(({ address }) => address);
  }
  const isLeaving = ({ name, leaving }: Located): boolean =>
    isRelease(input) ? nodes.includes(name) : leaving === true;
  return locatedNodes(input, {}).flatMap((node) => (isLeaving(node) ? node.address : []));
}

/** The load balancer that the nodes are about to depend on, if any. */
export function newEndpointBalancer(input: StageInput): { name: string; ip?: string }[] {
  const name = input.target.endpoint.loadBalancer;
  if (name === undefined || (wasBuilt(input) && !movesEndpoint(input))) return [];
  return [{ name: `load balancer ${name}`, ip: machinesOf(input).load_balancers[name]?.address }];
}

/** The module's host keys, and those that the credentials give. */
export function knownHosts(input: StageInput, given: string): string {
  const { nodes, load_balancers } = machinesOf(input);
  const machines = [...Object.values(nodes), ...Object.values(load_balancers).flatMap((one) => one.machines)];
  return [...machines.map(({ address, host_key }) => `${address} ${host_key}`), given].join("\n");
}

/** The stages that work on every node that stays. */
const ON_ALL_NODES = ["configure", "kubernetes", "addons", "move-endpoint"];

export function inventoryOf(
  input: StageInput,
  resolved: Resolved,
  settings: object,
  { groups = {}, silent = [] }: { groups?: Record<string, Located[]>; silent?: string[] } = {},
): object {
  const { target, current, cluster, stage } = input;
  const nodes = locatedNodes(input, resolved);
  const ipOf = (name: string): string | undefined => named(nodes, name)?.ip;
  // The prefix keeps a node called "localhost" or "all" from meaning something to Ansible.
  const group = (members: Located[]): { hosts: Hosts } => ({
    hosts: Object.fromEntries(
      members.map((node) => {
        const { name, role, address, ip = "" } = node;
        const node_registration = isRelease(input) ? {} : registrationOf(node, ip);
        const variables = { node_name: name, node_role: role, node_ip: ip, node_registration };
        return [`node/${name}`, { ansible_host: address, ...variables }];
      }),
    ),
  });

  const unlocated = target.nodes.find(({ name, leaving }) => !leaving && ipOf(name) === undefined);
  if (unlocated && ON_ALL_NODES.includes(stage))
    throw new Error(`${addressOf(input, unlocated) ?? unlocated.name} has no IPv4 address`);
  const staying = nodes.filter(({ isWanted, leaving }) => isWanted && !leaving);

  const balancers = target.loadBalancers.flatMap(({ name, roles }) => {
    const listeners = roles.map(({ targets, ...role }) => ({
      ...role,
      servers: targets.flatMap((one) => ipOf(one) ?? []),
    }));
    const machines = machinesOf(input).load_balancers[name]?.machines ?? [];
    return machines.flatMap(({ address }, i) =>
      silent.includes(address) ? [] : [[`balancer/${name}/${i + 1}`, { ansible_host: address, listeners }] as const],
    );
  });

  const vars = {
    ...settings,
    cluster_id: cluster.id,
    version: target.version,
    pod_network: target.network,
    api_port: API_PORT,
    endpoint: apiEndpoint(input),
    endpoint_host: endpointOf(input, target)?.host ?? "",
    earlier_endpoint_hosts: [endpointOf(input, current)?.host ?? []].flat(),
    cluster_name: cluster.name,
    is_upgrade: wasBuilt(input) && current?.version !== target.version,
    chosen_nodes: input.nodes.map((name) => ({ name, ip: ipOf(name) ?? "" })),
  };
  const members = {
    control: staying.filter(({ role }) => role === "control"),
    worker: staying.filter(({ role }) => role === "worker"),
    leaving: nodes.filter(({ leaving, state }) => leaving && state !== "drained"),
    chosen: nodes.filter(({ name }) => input.nodes.includes(name)),
    silent: nodes.filter(({ address }) => silent.includes(address)),
    ...groups,
  };
  const children = Object.fromEntries(Object.entries(members).map(([name, some]) => [name, group(some)]));
  return { all: { vars, children: { ...children, balancer: { hosts: Object.fromEntries(balancers) } } } };
}
