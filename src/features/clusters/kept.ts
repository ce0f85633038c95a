import { z } from "zod";
import { isReplica } from "../../api/annotation.ts";
import { parseJsonOrNothing } from "../../api/json.ts";
import { isTerminating, nameOf, refKey, refTo, withAnnotations } from "../../api/object.ts";
import type { PartialObjectMetadata, Ref } from "../../api/object.ts";
import { isNotServed } from "../../api/read.ts";
import { NAMESPACES, SECRETS } from "../../api/resources.ts";
import type { Selector } from "../../api/selector.ts";
import { jobsNamespace, type Settings } from "../../api/settings.ts";
import { count } from "../../api/text.ts";
import { found, isForbidden, type Found, type Unknown } from "../../api/view.ts";
import type { Kept, KeptInput } from "../../framework/feature.ts";
import type { Plan } from "../../framework/plan.ts";
import { CLUSTER_ID, idOf, KEPT, KUBE_CLUSTERS, kubeconfigRef, ownerOf, RECORD, type Scope } from "./names.ts";
import { belongsIn, isEntitled, hasRecordMark } from "./ownership.ts";
import { begun } from "./progress.ts";
import { readRecord, type ClusterRecord } from "./record.ts";
import { isMadeFor } from "./references.ts";

const part = z.object({ name: z.string(), state: z.string(), address: z.string().optional() });
const machinesSchema = z.object({ nodes: z.array(part.extend({ role: z.string() })), loadBalancers: z.array(part) });
type Machines = z.infer<typeof machinesSchema>;

const OF_A_CLUSTER: Selector = [{ key: CLUSTER_ID, operator: "Exists" }];
const KUBECONFIG_SUFFIX = kubeconfigRef({ resource: KUBE_CLUSTERS, name: "" }).name;
const NONE = "none";
const TAKE_BACK = "to take it back, apply a KubeCluster of this name";

/** No more than status showed. A stage that was running when the finalizer was removed may have made anything. */
function machinesOf({ current, run, destroyed }: ClusterRecord): Machines | undefined {
  const { nodes = [], loadBalancers = [] } = (run ? begun(current, run.step) : current) ?? {};
  if (destroyed || nodes.length + loadBalancers.length === 0) return undefined;
  return {
    nodes: nodes.map(({ name, role, state, address, host }) => ({ name, role, state, address: address ?? host })),
    loadBalancers: loadBalancers.map(({ name, state, address }) => ({ name, state, address })),
  };
}

/** Lists a deleted cluster's machines on its kubeconfig Secret, for those who cannot read the record. */
export async function notingKept({ view, ref: owner }: Scope, record?: ClusterRecord): Promise<Plan | undefined> {
  const ref = kubeconfigRef(owner);
  const live = await view.get(ref);
  if (live.is !== "found" || !isMadeFor(owner, live.value) || isReplica(live.value)) return undefined;
  const machines = record && machinesOf(record);
  const object = withAnnotations(live.value, { [KEPT]: machines ? JSON.stringify(machines) : NONE });
  return object === live.value ? undefined : { desired: [{ ref, object, live, isEdit: true }] };
}

function listing(ref: Ref, { nodes, loadBalancers }: Machines, advice: string): Kept {
  const balancers = loadBalancers.length > 0 ? ` and ${count(loadBalancers.length, "load balancer")}` : "";
  const line = (name: string, ...facts: (string | undefined)[]): Kept["parts"][number] => ({
    name,
    message: facts.filter(Boolean).join(", "),
  });
  return {
    ref,
    message: `deleted, leaving ${count(nodes.length, "machine")}${balancers}; ${advice}`,
    parts: [
      ...nodes.map(({ name, role, state, address }) => line(`node/${name}`, role, state, address)),
      ...loadBalancers.map(({ name, state, address }) => line(`loadbalancer/${name}`, state, address)),
    ],
  };
}

const unreadable = (ref: Ref, why: string): Kept => ({ ref, message: `its machines are not known: ${why}`, parts: [] });

/** `object` is the KubeCluster of that name, if there is one. It may be that of a later namespace. */
async function fromRecord({ view, settings, ref }: Scope, object: PartialObjectMetadata | undefined): Promise<Kept[]> {
  if (object && hasRecordMark(object) && !isTerminating(object)) return [];
  const read = await readRecord(view, settings, ref);
  if (read.is === "unknown") return object || isForbidden(read.why) ? [] : [unreadable(ref, read.why)];
  if (read.is === "missing" || (object && isEntitled(object, read.value))) return [];
  const machines = machinesOf(read.value.record);
  if (!machines) return [];
  const namespace = await view.get({ resource: NAMESPACES, name: ref.namespace ?? "" });
  const isHere = namespace.is === "found" && belongsIn(read.value.secret, namespace.value);
  if (object && (isHere || namespace.is === "unknown")) return [];
  if (isHere) return [listing(ref, machines, TAKE_BACK)];
  const whose = namespace.is === "unknown" ? "" : "its namespace was deleted too; ";
  return [listing(ref, machines, `${whose}${TAKE_BACK} with the annotation ${RECORD.key}=${idOf(ref)}`)];
}

function fromNote(secret: PartialObjectMetadata): Kept[] {
  const { namespace, annotations } = secret.metadata;
  const ref = { resource: KUBE_CLUSTERS, namespace, name: nameOf(secret).slice(0, -KUBECONFIG_SUFFIX.length) };
  const text = annotations?.[KEPT];
  if (text === NONE || !isMadeFor(ref, secret) || kubeconfigRef(ref).name !== nameOf(secret)) return [];
  // Destroying a cluster deletes this Secret, so it was kept by a release that left no list.
  if (text === undefined)
    return [
      { ref, message: `deleted, and an administrator can list the machines that remain; ${TAKE_BACK}`, parts: [] },
    ];
  const { data } = machinesSchema.safeParse(parseJsonOrNothing(text));
  return [data ? listing(ref, data, TAKE_BACK) : unreadable(ref, `the annotation ${KEPT} is damaged`)];
}

/** The clusters whose KubeCluster has gone and whose machines have not: from the records, or else from the kubeconfig Secrets. */
export async function keptClusters(input: KeptInput & { settings: Settings }): Promise<Found<Kept[]> | Unknown> {
  const { view, settings, namespace, name } = input;
  const isWanted = (ref: Ref): boolean =>
    (namespace ?? ref.namespace) === ref.namespace && (name ?? ref.name) === ref.name;
  const records = await view.list({ resource: SECRETS, namespace: jobsNamespace(settings), labels: OF_A_CLUSTER });
  const isTenant = records.is === "unknown" && isForbidden(records.why);
  const secrets = isTenant ? await view.list({ resource: SECRETS, namespace, labels: OF_A_CLUSTER }) : records;
  if (secrets.is === "unknown") return isForbidden(secrets.why) ? found([]) : secrets;
  if (secrets.value.length === 0) return found([]);

  const clusters = await view.list({ resource: KUBE_CLUSTERS, namespace, name });
  // The records outlive an uninstalled CRD too.
  if (clusters.is === "unknown" && !isNotServed(clusters)) return isForbidden(clusters.why) ? found([]) : clusters;
  const stored = clusters.is === "found" ? clusters.value : [];
  const objects = new Map(stored.map((one) => [refKey(refTo(KUBE_CLUSTERS, one)), one]));
  if (isTenant)
    return found(secrets.value.flatMap(fromNote).filter(({ ref }) => isWanted(ref) && !objects.has(refKey(ref))));

  const kept = secrets.value
    .filter((secret) => nameOf(secret) === secret.metadata.labels?.[CLUSTER_ID])
    .map(async (secret): Promise<Kept[]> => {
      const ref = ownerOf(secret);
      if (ref && isMadeFor(ref, secret))
        return isWanted(ref) ? fromRecord({ view, settings, ref }, objects.get(refKey(ref))) : [];
      const nameless = unreadable(refTo(SECRETS, secret), "this record no longer says which KubeCluster it is for");
      return isWanted(nameless.ref) ? [nameless] : [];
    });
  return found((await Promise.all(kept)).flat());
}
