// Refuses what this recipe cannot build. A cluster that exists is refused only for what a change would add.
import { isIPv4 } from "node:net";
import { named, refusal, type StageInput } from "./contract.ts";
import { API_PORT, wasBuilt } from "./inventory.ts";
import { nodeManifests, taintsOf } from "./node-marks.ts";
import type { Ranges } from "./site.ts";
import { compareVersions } from "./versions.ts";

/** The first kubeadm that reads v1beta4. */
const OLDEST = "v1.31.0";
/** kubeadm allows no more than 2^16 nodes' ranges in a pod network. */
const MOST_NODE_BITS = 16;

const prefixOf = (cidr: string): number => Number(cidr.split("/")[1] ?? 32);

/** Of two CIDRs or addresses. */
function overlap(a: string, b: string): boolean {
  const size = 2 ** (32 - Math.min(prefixOf(a), prefixOf(b)));
  const [first, second] = [a, b].map((cidr) => {
    const bytes = cidr.split(/[./]/, 4).map(Number);
    return Math.floor(bytes.reduce((sum, byte) => sum * 256 + byte) / size);
  });
  return first === second;
}

function checkNetwork(input: StageInput, { services, nodeMask }: Ranges): void {
  const { network, nodes } = input.target;
  const stateOf = (name: string): string | undefined => named(input.current?.nodes, name)?.state;
  const bits = nodeMask - prefixOf(network);
  if (!wasBuilt(input)) {
    if (overlap(network, services))
      throw refusal(`the network ${network} overlaps the Services' ${services}; choose another`);
    if (bits > MOST_NODE_BITS)
      throw refusal(`the network ${network} is too large for kubeadm; use a /${nodeMask - MOST_NODE_BITS} or smaller`);
  }
  const needed = nodes.filter(({ name }) => stateOf(name) !== "drained").length;
  const grows = nodes.some(({ name, leaving }) => !leaving && stateOf(name) !== "joined");
  const room = Math.floor(2 ** bits);
  if (grows && needed > room)
    throw refusal(`the network ${network} has room for ${room} nodes of a /${nodeMask} each, and this needs ${needed}`);
}

/** `machines` are those whose addresses are known by now. */
export function checkAddresses(input: StageInput, ranges: Ranges, machines: { name: string; ip?: string }[]): void {
  const hasJoined = ({ name }: { name: string }): boolean => named(input.current?.nodes, name)?.state === "joined";
  const isGoing = (name: string): boolean =>
    named(input.current?.nodes, name) !== undefined &&
    (named(input.target.nodes, name)?.leaving ?? !named(input.target.nodes, name));
  for (const [what, cidr] of Object.entries({ pods: input.target.network, Services: ranges.services })) {
    const inside = machines.filter(({ ip = "" }) => isIPv4(ip) && overlap(ip, cidr));
    // A cluster that was built so must still be able to replace a node.
    const first = inside.some(hasJoined) ? undefined : inside.find(({ name }) => !isGoing(name));
    if (first)
      throw refusal(`${first.name} has the address ${first.ip ?? ""}, which is in the ${what}' network ${cidr}`);
  }
}

/** Before anything is made. */
export function checkSupported(input: StageInput, ranges: Ranges): void {
  const { target } = input;
  if (compareVersions(target.version, OLDEST) < 0)
    throw refusal(`${target.version} is too old; this recipe needs ${OLDEST} or later`);
  if (target.network.includes(":")) throw refusal(`the network ${target.network} is IPv6; this recipe needs IPv4`);
  const staying = target.nodes.filter(({ leaving }) => !leaving);
  const ipv6 = staying.find(({ host }) => host?.includes(":"));
  if (ipv6) throw refusal(`the host ${ipv6.host ?? ""} is IPv6; this recipe needs IPv4`);
  const api = target.loadBalancers.map(({ roles }) => named(roles, "api")).find(Boolean);
  if (api && api.targetPort !== API_PORT)
    throw refusal(`the role api has the targetPort ${api.targetPort}; set it to ${API_PORT}`);
  nodeManifests(staying);
  staying.forEach(taintsOf);
  checkNetwork(input, ranges);
  const hosts = target.nodes.map(({ name, host }) => ({ name, ip: host }));
  checkAddresses(input, ranges, hosts);
}
