// Which nodes must join or be upgraded, and what can be reported of them.
import { named, type Node, type Report, type StageInput } from "./contract.ts";
import { readinessOf, type Cluster, type Facts, type FactsByName } from "./facts.ts";
import { wasBuilt } from "./inventory.ts";
import { CONTROL_PLANE } from "./node-marks.ts";
import type { Member } from "./quorum.ts";
import { compareVersions, versionOfImage } from "./versions.ts";

const kubeletOf = (cluster: Cluster | undefined, { name }: Node): string | undefined =>
  cluster?.nodes.get(name)?.status.nodeInfo.kubeletVersion;

const controlPlaneVersions = (facts: Facts | undefined): string[] =>
  facts?.images.flatMap((image) => versionOfImage(image) ?? []) ?? [];

export interface Work<T> {
  joining: T[];
  /** In the order of their upgrades. */
  outdated: T[];
  /** Control nodes that registered anew, as after a restore, and so lack kubeadm's label and taint. */
  unmarked: T[];
}

/** `nodes` are those that stay. The primary is a member whatever has become of its Node, since the others join through it. */
export function workFor<T extends Node>(
  nodes: T[],
  version: string,
  { facts, cluster, primary }: { facts: FactsByName; cluster: Cluster; primary: string },
): Work<T> {
  const isMember = ({ name }: T): boolean =>
    name === primary || (facts.get(name)?.joined === true && cluster.nodes.has(name));
  const controls = nodes.filter((node) => isMember(node) && node.role === "control");
  const workers = nodes.filter((node) => isMember(node) && node.role === "worker");
  // New control nodes get the version that kubeadm has stored, and a restore can leave that behind.
  const versionsOf = (node: T): (string | undefined)[] => [
    kubeletOf(cluster, node),
    ...controlPlaneVersions(facts.get(node.name)),
    node === controls[0] ? cluster.version : undefined,
  ];
  const lacksMark = ({ name }: T): boolean =>
    cluster.nodes.has(name) && cluster.nodes.get(name)?.metadata.labels?.[CONTROL_PLANE] === undefined;
  return {
    joining: nodes.filter((node) => !isMember(node)),
    outdated: [...controls, ...workers].filter((node) => versionsOf(node).some((one = version) => one !== version)),
    unmarked: controls.filter(lacksMark),
  };
}

/** Those of the nodes that are not Ready. */
export const notReady = (nodes: Node[], cluster: Cluster): string[] =>
  nodes.flatMap(({ name }) => {
    const object = cluster.nodes.get(name);
    return object && readinessOf(object) === "True" ? [] : [name];
  });

/** Those of the leaving control nodes that SSH, etcd and Kubernetes all find dead. */
export function deadAmong<T extends Node>(silent: T[], members: Member[], cluster: Cluster): T[] {
  return silent.filter(({ name, leaving }) => {
    const object = cluster.nodes.get(name);
    return leaving && named(members, name)?.healthy === false && (!object || readinessOf(object) === "Unknown");
  });
}

/** A node that is said not to have joined is later removed with no drain, so a half-joined one gets no answer. */
function hasJoined(facts: Facts | undefined, isListed: boolean | undefined): boolean | undefined {
  if (facts?.joined && isListed) return true;
  return facts && !facts.joined && !facts.begun && isListed === false ? false : undefined;
}

function newestVersion(members: Node[], facts: FactsByName, cluster: Cluster): string | undefined {
  const versions = [cluster.version, ...members.map((node) => kubeletOf(cluster, node))];
  for (const { name } of members.filter(({ role }) => role === "control")) {
    const found = facts.get(name);
    if (!found || controlPlaneVersions(found).length < found.images.length) return undefined;
    // kubeadm upgrades etcd first, and leaves it so if a later part fails.
    const [upgrade, etcdBefore] = found.upgrade;
    versions.push(...controlPlaneVersions(found), etcdBefore === found.etcdImage ? undefined : upgrade);
  }
  return versions
    .flatMap((one) => one ?? [])
    .sort(compareVersions)
    .at(-1);
}

/** Says only what is known. `cluster` is missing if no API server answered. */
export function reportOn(input: StageInput, facts: FactsByName, cluster: Cluster | undefined): Report {
  const { nodes } = input.target;
  const controls = nodes.filter(({ role }) => role === "control");
  const isUnbuilt = !wasBuilt(input) && controls.every(({ name }) => facts.get(name)?.joined === false);
  const isListed = (name: string): boolean | undefined => cluster?.nodes.has(name) ?? (isUnbuilt ? false : undefined);
  const members = nodes.filter(({ name }) => named(input.current?.nodes, name)?.state !== "drained");
  return {
    nodes: nodes.map((node) => ({
      name: node.name,
      joined: hasJoined(facts.get(node.name), isListed(node.name)),
      version: kubeletOf(cluster, node),
    })),
    version: cluster && newestVersion(members, facts, cluster),
  };
}
