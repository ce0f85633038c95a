// The labels, annotations and taints that a pool gives its Nodes.
import { isRecord, refusal, type Node } from "./contract.ts";
import type { NodeObject, Taint } from "./facts.ts";

/** Lists the taints that the recipe set. The API server cannot say, since it has one owner for the whole list. */
const OWN_TAINTS = "kubeadm.pratique.dev/taints";
export const CONTROL_PLANE = "node-role.kubernetes.io/control-plane";

const KEY = /^([a-z0-9.-]+\/)?[\w.-]+$/;
const VALUE = /^[\w.-]*$/;

function stringsIn({ pool, params }: Node, param: string): object {
  const given = params?.[param] ?? {};
  if (isRecord(given) && Object.values(given).every((value) => typeof value === "string")) return given;
  throw refusal(`params.${param} of pool ${pool} must be a map of strings`);
}

/** For a server-side apply, which removes what the recipe applied before. */
export const nodeManifests = (nodes: Node[]): object[] =>
  nodes.map((node) => {
    const labels = { ...stringsIn(node, "labels"), ...node.labels };
    const annotations = stringsIn(node, "annotations");
    return { apiVersion: "v1", kind: "Node", metadata: { name: node.name, labels, annotations } };
  });

/** They end up among the kubelet's flags, where a space would start another. */
export function taintsOf({ pool, taints = [] }: Node): Taint[] {
  const wrong = taints.find(({ key, value = "" }) => !KEY.test(key) || !VALUE.test(value));
  if (wrong) throw refusal(`the taint ${JSON.stringify(wrong.key)} of pool ${pool} has an invalid key or value`);
  return taints;
}

/** kubeadm's `nodeRegistration`. It taints a control node only once that is up, so there the kubelet is told as well. */
export function registrationOf(node: Node, ip: string): object {
  const taints = node.leaving ? [] : taintsOf(node);
  const kubeletExtraArgs = [{ name: "node-ip", value: ip }];
  if (taints.length === 0) return { name: node.name, kubeletExtraArgs };
  if (node.role === "worker") return { name: node.name, kubeletExtraArgs, taints };
  const value = taints.map(({ key, value, effect }) => `${key}${value ? `=${value}` : ""}:${effect}`).join();
  return { name: node.name, kubeletExtraArgs: [...kubeletExtraArgs, { name: "register-with-taints", value }] };
}

const idOf = ({ key, effect }: Taint): string => `${key}:${effect}`;
const isSame = (a: Taint, b: Taint): boolean => idOf(a) === idOf(b) && (a.value ?? "") === (b.value ?? "");

/** The Node with these taints in place of those that the recipe set before, or nothing if it is so already. */
export function retainted(object: NodeObject, wanted: Taint[]): NodeObject | undefined {
  const { metadata, spec } = object;
  const present = spec.taints ?? [];
  const noted = metadata.annotations?.[OWN_TAINTS];
  // A Node that has no note yet has registered with its pool's taints.
  const before = noted?.split(",") ?? wanted.filter(({ key }) => key !== CONTROL_PLANE).map(idOf);
  const isPresent = (taint: Taint): boolean => present.some((one) => isSame(one, taint));
  const own = wanted.filter((taint) => before.includes(idOf(taint)) || !isPresent(taint)).map(idOf);
  const stays = (taint: Taint): boolean =>
    wanted.some((one) => isSame(one, taint)) || ![...before, ...own].includes(idOf(taint));
  if (present.every(stays) && wanted.every(isPresent) && noted === own.join()) return undefined;
  return {
    ...object,
    metadata: { ...metadata, annotations: { ...metadata.annotations, [OWN_TAINTS]: own.join() } },
    spec: { ...spec, taints: [...present.filter(stays), ...wanted.filter((taint) => !isPresent(taint))] },
  };
}
