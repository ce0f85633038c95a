// What a look at the machines and the cluster finds.
import type { Node } from "./contract.ts";

/** Of one machine, as inspect.py prints them. */
export interface Facts {
  /** The id of the cluster that it belongs to. */
  claim: string;
  /** kubeadm's version. */
  kubeadm: string;
  /** kubeadm has succeeded on it. */
  joined: boolean;
  /** kubeadm has written something. */
  begun: boolean;
  /** Its own API server is ready. */
  serving: boolean;
  /** Those of the API server, the controller manager and the scheduler. */
  images: string[];
  etcdImage: string;
  /** The version of the last upgrade that began here, and etcd's image before it. */
  upgrade: string[];
  /** In PEM, those that kubeadm renews. */
  certificates: string[];
  kubeletCertificate: string;
}

/** By node name. A machine that did not answer has none. */
export type FactsByName = Map<string, Facts>;

export type Taint = NonNullable<Node["taints"]>[number];

export interface NodeObject {
  metadata: { name: string; labels?: Record<string, string>; annotations?: Record<string, string> };
  spec: { taints?: Taint[]; unschedulable?: boolean };
  status: { nodeInfo: { kubeletVersion: string }; conditions?: { type: string; status: string }[] };
}

export interface Cluster {
  nodes: Map<string, NodeObject>;
  /** These are what kubeadm has stored in it. */
  version?: string;
  endpoint?: string;
  hasCoreDns: boolean;
}

/** `Unknown` if its kubelet has stopped reporting. */
export const readinessOf = ({ status }: NodeObject): string =>
  status.conditions?.find(({ type }) => type === "Ready")?.status ?? "Unknown";
