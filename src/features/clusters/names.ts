import { hash } from "node:crypto";
import { instruction, PREFIX, record } from "../../rules/annotation.ts";
import { kindOf, ownKind, SECRETS } from "../../rules/kinds.ts";
import type { Head, Ref } from "../../rules/resource.ts";
import type { Selector } from "../../rules/selector.ts";
import { quote } from "../../rules/text.ts";
import { refuse } from "../../rules/values.ts";
import { jobsNamespace, type Settings } from "../../seam/settings.ts";

export const KUBE_CLUSTER = ownKind("KubeCluster");
export const RECIPE = ownKind("ClusterRecipe", { namespaced: false });
export const KUBE_CLUSTERS = kindOf(KUBE_CLUSTER);
export const RECIPES = kindOf(RECIPE);
export const ROLES = "roles.rbac.authorization.k8s.io";
export const ROLE_BINDINGS = "rolebindings.rbac.authorization.k8s.io";

export const USE = { verb: "use", kind: RECIPES, role: "pratique-use-recipes" };
export const REGISTER = { verb: "register", kind: KUBE_CLUSTERS, role: "pratique-register-clusters" };
export const RECLAIM = { verb: "reclaim", kind: KUBE_CLUSTERS, role: "pratique-reclaim-clusters" };

export const FINALIZER = `${PREFIX}machines`;

export const APPROVE = instruction("approve", (text) => {
  const value = text.trim().toLowerCase();
  return /^p[0-9a-f]{10}$/.test(value) ? { value } : refuse(`${quote(text)} is not a plan's ID; copy status.plan`);
});
export const RETRY = instruction("retry", (value) => ({ value }));
/**
 * The mark, which says that the cluster has a record, so that losing it is not mistaken for never having begun. It also
 * gives a KubeCluster the record of an earlier namespace, so admission guards who adds it.
 */
export const RECORD = record("record");
/** Written in the mark's place, it gives up a lost record. No ID is this short. */
export const NO_RECORD = "none";

/** The label on all that is made for a cluster. Its value is the cluster's ID. */
export const CLUSTER_ID = `${PREFIX}kube-cluster`;
// An annotation under Pratique's own prefix would have the other features look after these objects.
export const OWNER = `clusters.${PREFIX}owner`;
export const NAMESPACE_UID = `clusters.${PREFIX}namespace-uid`;
export const HOSTS = `clusters.${PREFIX}hosts`;

export const digest = (text: string, length: number): string => hash("sha256", text).slice(0, length);

export const ownerText = ({ namespace = "", name }: Ref): string => `${namespace}/${name}`;

export function ownerOf({ metadata }: Head): Ref | undefined {
  const [namespace, name] = metadata.annotations?.[OWNER]?.split("/") ?? [];
  return name ? { kind: KUBE_CLUSTERS, namespace, name } : undefined;
}

/** It follows from the name and not the UID, which a restore changes, and leaves room for the rest of a Job's name. */
export const idOf = (ref: Ref): string =>
  `${ref.name.slice(0, 22).replaceAll(".", "-").replace(/-+$/, "")}-${digest(ownerText(ref), 10)}`;

export const madeFor = (ref: Ref): Selector => [{ key: CLUSTER_ID, operator: "In", values: [idOf(ref)] }];

export const marksFor = (ref: Ref): Pick<Head["metadata"], "labels" | "annotations"> => ({
  labels: { [CLUSTER_ID]: idOf(ref) },
  annotations: { [OWNER]: ownerText(ref) },
});

export const recordRef = (settings: Settings, ref: Ref): Ref => ({
  kind: SECRETS,
  namespace: jobsNamespace(settings),
  name: idOf(ref),
});

export const kubeconfigRef = ({ namespace, name }: Ref): Ref => ({
  kind: SECRETS,
  namespace,
  name: `${name}-kubeconfig`,
});
