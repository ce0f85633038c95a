// What the site's kubeadm.yaml settles.
import { field } from "./contract.ts";

const setting = (documents: unknown[], ...path: string[]): unknown =>
  documents
    .filter((document) => field(document, "kind") === "ClusterConfiguration")
    .map((document) => path.reduce(field, document))
    .findLast((value) => value !== undefined);

export interface Ranges {
  services: string;
  /** The prefix length of each node's part of the pod network. */
  nodeMask: number;
}

export function rangesOf(documents: unknown[]): Ranges {
  const services = setting(documents, "networking", "serviceSubnet");
  const args = setting(documents, "controllerManager", "extraArgs");
  const isMask = (arg: unknown): boolean => /^node-cidr-mask-size(-ipv4)?$/.test(String(field(arg, "name")));
  const mask = Array.isArray(args) ? field(args.findLast(isMask), "value") : undefined;
  return {
    services: typeof services === "string" && services ? services : "10.96.0.0/12",
    nodeMask: Number(mask ?? 24),
  };
}

/** kubeadm looks for coredns/coredns only in its own registry, though a mirror of that has it there too. */
export function dnsSettings(documents: unknown[], repository: string, layout: string | undefined): object {
  const isMirror = repository !== "" && layout === "mirror";
  return isMirror && !setting(documents, "dns", "imageRepository") ? { imageRepository: `${repository}/coredns` } : {};
}
