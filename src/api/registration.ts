import { instruction, PREFIX, valueOf } from "./annotation.ts";
import { SECRETS } from "./resources.ts";
import { LOCAL, nameOf, refTo, type PartialObjectMetadata, type Labels, type Ref } from "./object.ts";
import type { Selector } from "./selector.ts";
import { compareText, quote } from "./text.ts";
import { isDnsLabel, listOf, refuse } from "./values.ts";

/** A Secret in Pratique's namespace with this label registers the cluster that the label names. */
export const CLUSTER_LABEL = `${PREFIX}cluster`;

/** The label, set to "true", of a registration whose cluster fetches its own replicas. */
const PULLS_LABEL = `${PREFIX}pulls`;

/** On such a registration: that cluster's `--pull-namespaces`, which the hub has no other way to know. */
export const PULL_NAMESPACES = instruction(
  "pull-namespaces",
  listOf((value) => (isDnsLabel(value) ? { value } : refuse(`${quote(value)} is not the name of a namespace`))),
);

/** What an edge in pull mode calls the cluster that it reads. No registration can have this name. */
export const HUB = "@hub";

export interface Registration {
  name: string;
  labels: Labels;
  secret: Ref;
  pulls: boolean;
  /** The namespaces that it pulls from, if its registration says. */
  pullsFrom?: string[];
  /** Why it cannot be used. */
  problem?: string;
}

export const registrationsIn = (namespace: string): { resource: string; namespace: string; labels: Selector } => ({
  resource: SECRETS,
  namespace,
  labels: [{ key: CLUSTER_LABEL, operator: "Exists" }],
});

export function namesACluster({ metadata }: PartialObjectMetadata): boolean {
  const name = metadata.labels?.[CLUSTER_LABEL] ?? "";
  return name !== LOCAL && isDnsLabel(name);
}

/** One registration a cluster, by name, from the Secrets that `registrationsIn` finds. */
export function registrationsFrom(secrets: PartialObjectMetadata[]): Registration[] {
  const byName = new Map<string, Registration>();
  for (const secret of secrets.toSorted((a, b) => compareText(nameOf(a), nameOf(b)))) {
    const labels = secret.metadata.labels ?? {};
    const name = labels[CLUSTER_LABEL] ?? "";
    if (!namesACluster(secret)) continue;
    const twin = byName.get(name)?.secret.name;
    const problem = twin && `Secrets ${quote(twin)} and ${quote(nameOf(secret))} both register it; delete one`;
    const [pulls, pullsFrom] = [labels[PULLS_LABEL] === "true", valueOf(PULL_NAMESPACES, secret)];
    byName.set(name, { name, labels, secret: refTo(SECRETS, secret), pulls, pullsFrom, problem });
  }
  return [...byName.values()].sort((a, b) => compareText(a.name, b.name));
}
