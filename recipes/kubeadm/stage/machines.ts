// The interface of the OpenTofu module: what it is asked for, and what it must give.
import { isIPv4 } from "node:net";
import { field, refusal, type Report, type StageInput } from "./contract.ts";

interface Machine {
  address: string;
  host_key: string;
}

interface Machines {
  nodes: Record<string, Machine>;
  load_balancers: Record<string, { address: string; machines: Machine[] }>;
}

type Topology = Pick<StageInput["target"], "nodes" | "loadBalancers">;

const byName = <T extends { name: string }, V>(items: T[], valueOf: (item: T) => V): Record<string, V> =>
  Object.fromEntries(items.map((item) => [item.name, valueOf(item)]));

const madeIn = ({ nodes }: Topology): Topology["nodes"] => nodes.filter(({ host }) => host === undefined);

const hasMachines = (topology: Topology | undefined): boolean =>
  topology !== undefined && madeIn(topology).length + topology.loadBalancers.length > 0;

/** Whether the module may have made anything yet. It can own more than machines, so having run once is enough. */
export const mayHaveState = ({ current, outputs }: StageInput): boolean =>
  hasMachines(current) || outputs.infrastructure?.nodes !== undefined;

export const needsModule = (input: StageInput): boolean => hasMachines(input.target) || mayHaveState(input);

export const machinesOf = ({ outputs }: StageInput): Machines => ({
  nodes: {},
  load_balancers: {},
  ...outputs.infrastructure,
});

export function moduleVariables(input: StageInput, credentials: string, publicKey: string): object {
  const { cluster, target, stage, current } = input;
  // Providers may be configured from these, so destroy gets them as they were.
  const wanted = stage === "destroy" ? (current ?? target) : target;
  const hosts = wanted.nodes.filter(({ host }) => host !== undefined);
  return {
    cluster: { ...cluster, params: wanted.params ?? {} },
    nodes: byName(madeIn(wanted), ({ pool, role, params = {} }) => ({ pool, role, params })),
    hosts: byName(hosts, ({ host }) => host),
    load_balancers: byName(wanted.loadBalancers, ({ count, roles, params = {} }) => ({
      count,
      params,
      roles: roles.map(({ targetPort, ...role }) => ({ ...role, target_port: targetPort })),
    })),
    ssh_public_key: publicKey,
    credentials,
  };
}

const DNS_NAME = /^[a-z0-9]([a-z0-9.-]{0,251}[a-z0-9])?$/;
const HOST_KEY = /^[a-z][\w@.-]+ [A-Za-z0-9+/]+=*(?=\s|$)/;

function addressIn(value: unknown, path: string): string {
  const address = field(value, "address");
  if (typeof address === "string" && (isIPv4(address) || DNS_NAME.test(address))) return address;
  throw refusal(`the module's output ${path}.address must be an IPv4 address or a DNS name`);
}

function machineIn(value: unknown, path: string): Machine {
  const address = addressIn(value, path);
  const text = field(value, "host_key");
  const key = typeof text === "string" ? HOST_KEY.exec(text)?.[0] : undefined;
  if (key) return { address, host_key: key };
  throw refusal(`the module's output ${path}.host_key must be a public key, such as "ssh-ed25519 AAAA…"`);
}

/** The machines of a topology, from what `tofu output -json` printed. */
export function machinesIn(printed: unknown, target: Topology): Machines {
  const output = (name: string, key: string): unknown => field(field(field(printed, name), "value"), key);
  return {
    nodes: byName(madeIn(target), ({ name }) => machineIn(output("nodes", name), `nodes["${name}"]`)),
    load_balancers: byName(target.loadBalancers, ({ name }) => {
      const [balancer, path] = [output("load_balancers", name), `load_balancers["${name}"]`];
      const address = addressIn(balancer, path);
      const machines = field(balancer, "machines");
      if (!Array.isArray(machines)) throw refusal(`the module's output ${path}.machines must be a list`);
      return { address, machines: machines.map((one, i) => machineIn(one, `${path}.machines[${i}]`)) };
    }),
  };
}

export function reportOf(target: Topology, machines?: Machines): Report {
  return {
    nodes: target.nodes.map(({ name, host }) => ({ name, address: host ?? machines?.nodes[name]?.address })),
    loadBalancers: target.loadBalancers.map(({ name }) => ({ name, address: machines?.load_balancers[name]?.address })),
    outputs: machines && { ...machines },
  };
}
