import { JOBS_NAMESPACE } from "./clusters.js";
import { may, userWith } from "./fixtures.js";
import { secret } from "./objects.js";

/** A user with a Role in one namespace, who may use one recipe. Gives kubectl's flag to act as them. */
export async function tenantOf(kube, ns, recipe, name = `${ns}-tenant`) {
  await userWith(kube, ns, name, [
    may("pratique.dev", "kubeclusters"),
    may("", "secrets"),
    may("", "events", ["list"]),
  ]);
  return userWith(kube, undefined, name, [
    { ...may("pratique.dev", "clusterrecipes", ["use"]), resourceNames: [recipe] },
  ]);
}

/** The stored Secret that holds the record of a KubeCluster which exists. */
export const recordOf = async (kube, cluster) => kube.get(secret(JOBS_NAMESPACE, (await kube.marks(cluster)).record));

/** Runs `kubectl patch` on a KubeCluster, which may fail. */
export const tryPatch = (kube, { metadata: { namespace, name } }, patch, ...flags) =>
  kube.kubectl(["patch", "-n", namespace, "kubecluster", name, "--type=merge", "-p", JSON.stringify(patch), ...flags]);
