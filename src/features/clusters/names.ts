import { hash } from "node:crypto";
import { instruction, PREFIX, record } from "../../api/annotation.ts";
import { resourceOf, ownResource, SECRETS } from "../../api/resources.ts";
import type { PartialObjectMetadata, Ref } from "../../api/object.ts";
import { withLabels, type Selector } from "../../api/selector.ts";
import { quote } from "../../api/text.ts";
import { refuse } from "../../api/values.ts";
import type { View } from "../../api/view.ts";
import { jobsNamespace, type Settings } from "../../api/settings.ts";
import type { Owned } from "../../framework/feature.ts";
import { VERSION } from "./version.ts";

/** One KubeCluster, and where to look for what belongs to it. */
export interface Scope {
  settings: Settings;
  view: View;
  ref: Ref;
}

export const KUBE_CLUSTER = ownResource("KubeCluster");
export const RECIPE = ownResource("ClusterRecipe", { namespaced: false });
export const KUBE_CLUSTERS = resourceOf(KUBE_CLUSTER);
export const RECIPES = resourceOf(RECIPE);
export const ROLES = "roles.rbac.authorization.k8s.io";
export const ROLE_BINDINGS = "rolebindings.rbac.authorization.k8s.io";

export const USE = { verb: "use", resource: RECIPES, role: "pratique-use-recipes" };
export const REGISTER = { verb: "register", resource: KUBE_CLUSTERS, role: "pratique-register-clusters" };
export const RECLAIM = { verb: "reclaim", resource: KUBE_CLUSTERS, role: "pratique-reclaim-clusters" };

export const FINALIZER = `${PREFIX}machines`;

export const APPROVE = instruction("approve", (text) => {
  const value = text.trim().toLowerCase();
  return /^p[0-9a-f]{10}$/.test(value) ? { value } : refuse(`${quote(text)} is not a plan's ID; copy status.plan`);
});
export const RETRY = instruction("retry", (value) => ({ value }));
export const RECONCILE = instruction("reconcile", (value) => ({ value }));
/** Its writer's word that no node runs this version, of an upgrade that began and failed. */
export const ABANDON_UPGRADE = instruction("abandon-upgrade", (text) =>
  VERSION.test(text.trim())
    ? { value: text.trim() }
    : refuse(`${quote(text)} is not a version; write one like "v1.34.3"`),
);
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
export const KEPT = `clusters.${PREFIX}kept`;
export const HOSTS = `clusters.${PREFIX}hosts`;

export const digest = (text: string, length: number): string => hash("sha256", text).slice(0, length);

export const ownerText = ({ namespace = "", name }: Ref): string => `${namespace}/${name}`;

export function ownerOf({ metadata }: PartialObjectMetadata): Ref | undefined {
  const [namespace, name] = metadata.annotations?.[OWNER]?.split("/") ?? [];
  return name ? { resource: KUBE_CLUSTERS, namespace, name } : undefined;
}

/** It follows from the name and not the UID, which a restore changes, and leaves room for the rest of a Job's name. */
export const idOf = (ref: Ref): string =>
  `${ref.name.slice(0, 22).replaceAll(".", "-").replace(/-+$/, "")}-${digest(ownerText(ref), 10)}`;

export const madeFor = (ref: Ref): Selector => withLabels({ [CLUSTER_ID]: idOf(ref) });

export const marksFor = (ref: Ref): Pick<PartialObjectMetadata["metadata"], "labels" | "annotations"> => ({
  labels: { [CLUSTER_ID]: idOf(ref) },
  annotations: { [OWNER]: ownerText(ref) },
});

export const recordRef = (settings: Settings, ref: Ref): Ref<"secrets"> => ({
  resource: SECRETS,
  namespace: jobsNamespace(settings),
  name: idOf(ref),
});

export const kubeconfigRef = ({ namespace, name }: Ref): Ref<"secrets"> => ({
  resource: SECRETS,
  namespace,
  name: `${name}-kubeconfig`,
});

/** Records, kubeconfigs and what a Job mounts. A writer's right to all of them is the right to use the recipe. */
export const OWNED_SECRETS: Owned = { resource: SECRETS, update: "replace", admission: "none" };
