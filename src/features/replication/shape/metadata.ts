import { PREFIX } from "../../../api/annotation.ts";
import { matchesGlob } from "../../../api/name-list.ts";
import { matchesAny } from "../../../api/patterns.ts";
import { KINDS } from "../kinds.ts";
import type { MetadataList } from "./lists.ts";

/** Keys by which other tools claim an object or are told to act on it. On a replica they would prune it or copy it on. */
const TOOL_DOMAINS = [
  "kubectl.kubernetes.io",
  "applyset.kubernetes.io",
  "deployment.kubernetes.io",
  "helm.sh",
  "argoproj.io",
  "fluxcd.io",
  "velero.io",
  "cert-manager.io",
  "external-secrets.io",
  "kyverno.io",
  "emberstack.com",
  "mittwald.de",
  "kubed.appscode.com",
];
const TOOL_KEYS = ["app.kubernetes.io/managed-by", "app.kubernetes.io/instance", "kubernetes.io/change-cause"];

/** Operators list by such keys, and take what they find for their own. */
const OPERATOR_DOMAINS = [
  "strimzi.io",
  "cnpg.io",
  "postgres-operator.crunchydata.com",
  "k8s.elastic.co",
  "rabbitmq.com",
  "sealedsecrets.bitnami.com",
  "secrets.hashicorp.com",
  "secrets-store.csi.k8s.io",
  "cluster.x-k8s.io",
  "crossplane.io",
  "operators.coreos.com",
  "kapp.k14s.io",
  "objectset.rio.cattle.io",
  "configsync.gke.io",
  "configmanagement.gke.io",
  "hnc.x-k8s.io",
  "karmada.io",
];
const OPERATOR_KEYS = [
  ...["olm.managed", "olm.owner", "olm.owner.kind", "olm.owner.namespace"],
  "banzaicloud.com/last-applied",
  "config.k8s.io/owning-inventory",
];

/** Labels that only say what deployed or made an object, so that nobody misses them on a replica. */
const TRACKING = [
  ...["*/managed-by", "*/managed", "*/instance", "helm.sh/*", "*.toolkit.fluxcd.io/*", "applyset.kubernetes.io/*"],
  ...["controller.cert-manager.io/*", "reconcile.external-secrets.io/*", "generate.kyverno.io/*", "velero.io/*-name"],
];

function isAmong(domains: string[], keys: string[], key: string): boolean {
  const domain = key.includes("/") ? `.${key.slice(0, key.indexOf("/"))}` : "";
  return keys.includes(key) || domains.some((one) => domain.endsWith(`.${one}`));
}

export const isOperators = (key: string): boolean => isAmong(OPERATOR_DOMAINS, OPERATOR_KEYS, key);

/**
 * What becomes of a label or an annotation. It is `copied` as a rule, or because it is `named`. It stays behind by
 * default as a `tool`'s or an `operator`'s, or is `excluded` whatever is named.
 */
export type Treatment = "copied" | "named" | "tool" | "operator" | "excluded";

export interface MetadataRules {
  resource: string;
  /** From `--exclude-keys`. */
  excludeKeys: string[];
  /** The source's own, if it is shared, and then that of whoever asks. */
  lists: MetadataList[];
}

export function treatmentOf(key: string, { resource, excludeKeys, lists }: MetadataRules): Treatment {
  const globs = [...excludeKeys, ...(KINDS[resource]?.ownKeys ?? [])];
  if (key.startsWith(PREFIX) || globs.some((glob) => matchesGlob(glob, key))) return "excluded";
  if (lists.some(({ named, exceptions }) => !named.has(key) && matchesAny(exceptions, key))) return "excluded";
  const usual = isAmong(TOOL_DOMAINS, TOOL_KEYS, key) ? "tool" : isOperators(key) && "operator";
  if (!usual) return "copied";
  return lists.some(({ named }) => named.has(key)) ? "named" : usual;
}

/** The labels that stay behind though nobody has said so, and that something at a target may look for. */
export const missedLabels = (labels: string[], rules: MetadataRules): string[] =>
  labels.filter(
    (key) => ["tool", "operator"].includes(treatmentOf(key, rules)) && !TRACKING.some((glob) => matchesGlob(glob, key)),
  );

/** Whether an annotation may hold the whole object, as tools keep it to compare with. Two of them compress it. */
export const mayHoldData = (key: string, value: string): boolean =>
  /(applied|original)/i.test(key) || /\b(data|stringData|binaryData)\\*"?\s*:/.test(value);
