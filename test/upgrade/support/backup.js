import { isDeepStrictEqual } from "node:util";
import { eventually } from "../../support/clusters.js";
import { marksOf } from "../../support/kube.js";
import { base64 } from "../../support/objects.js";

const ownerOf = ({ metadata }) => metadata.ownerReferences?.[0];
const isKubernetesOwned = ({ kind }) => kind === "Pod" || kind === "ReplicaSet";

/**
 * Kubernetes makes pods and ReplicaSets again, except for an annotation that was put on a running pod. A Job that has
 * finished would run again.
 */
function worthKeeping(objects) {
  const byUid = new Map(objects.map((object) => [object.metadata.uid, object]));
  const annotated = objects.filter((one) => one.kind === "Pod" && "open-ports" in marksOf(one));
  const kept = annotated.flatMap((pod) => [pod, byUid.get(ownerOf(pod).uid)]);
  const finished = objects.filter(({ kind, status }) => kind === "Job" && !status.active);
  const isOfFinishedJob = ({ metadata }) => finished.some((job) => metadata.name.startsWith(job.metadata.name));
  return objects.filter((one) => (isKubernetesOwned(one) ? kept.includes(one) : !isOfFinishedJob(one)));
}

/** Pratique reads who wrote which field of a Service or a workload, and server-side apply removes fields by it. */
const needsManagedFields = ({ kind, metadata }) =>
  ["Service", "Deployment", "StatefulSet", "DaemonSet", "Pod"].includes(kind) ||
  metadata.managedFields?.some(({ manager, operation }) => manager === "pratique" && operation === "Apply");

function trimmed(original) {
  const object = structuredClone(original);
  const { kind, apiVersion, metadata, spec } = object;
  metadata.managedFields = needsManagedFields(object)
    ? metadata.managedFields.filter((one) => one.subresource !== "status")
    : undefined;
  for (const field of ["resourceVersion", "creationTimestamp", "generation"]) delete metadata[field];
  if (!apiVersion.startsWith("pratique.dev/") && kind !== "Service") delete object.status;
  // Their controllers adopt them by label. With an owner that is not there yet, they would be collected.
  if (isKubernetesOwned(object)) delete metadata.ownerReferences;
  if (kind === "Pod") delete spec.nodeName;
  if (kind === "Job") {
    delete spec.selector;
    for (const { labels } of [metadata, spec.template.metadata])
      for (const key of ["controller-uid", "batch.kubernetes.io/controller-uid"]) delete labels[key];
  }
  return object;
}

/** A ReplicaSet must find its pods, a Deployment its ReplicaSet, a record its KubeCluster, and a token its account. */
const FIRST = ["Namespace", "Pod", "ClusterRecipe", "KubeCluster", "ServiceAccount", "ReplicaSet"];
const rankOf = ({ kind }) => (FIRST.includes(kind) ? FIRST.indexOf(kind) : FIRST.length);

/** One cluster's objects in a form that another can take, and in the order in which they must be created. */
export function backupOf(objects) {
  const kept = worthKeeping(objects)
    .map(trimmed)
    .sort((a, b) => rankOf(a) - rankOf(b));
  const ordered = new Set();
  function add(object) {
    if (ownerOf(object)) add(kept.find(({ metadata }) => metadata.uid === ownerOf(object).uid));
    ordered.add(object);
  }
  kept.forEach(add);
  return [...ordered];
}

const remapped = (value, uids) =>
  JSON.parse(JSON.stringify(value).replace(/[\da-f-]{36}/g, (uid) => uids.get(uid) ?? uid));

/** A run under another UID would be taken for one whose Job a restore has lost, which is not what an upgrade finds. */
function withRunRemapped(secret, uids) {
  const record = JSON.parse(Buffer.from(secret.data["record.json"], "base64").toString());
  record.run &&= remapped(record.run, uids);
  return { ...secret, data: { ...secret.data, "record.json": base64(JSON.stringify(record)) } };
}

/** Creates what `backupOf` gave, as if it had always been in this cluster. No webhook may be installed yet. */
export async function restore(kube, backup) {
  const uids = new Map();
  for (const saved of backup) {
    const object = remapped({ ...saved, status: undefined }, uids);
    const { uid, managedFields, ...metadata } = object.metadata;
    const body = object.data?.["record.json"] ? withRunRemapped(object, uids) : object;
    // A pod is refused until Kubernetes has made its namespace's ServiceAccount.
    const created = await eventually(() => kube.create({ ...body, metadata }));
    uids.set(uid, created.metadata.uid);
    // A creation makes its writer the manager of every field.
    if (managedFields) await kube.merge(created, { metadata: { managedFields } });
    // Another version of Kubernetes may store a pod template differently, and the release would have hashed that.
    if (marksOf(saved).hash && !isDeepStrictEqual(created.spec?.template, saved.spec?.template))
      await kube.annotate(created, { hash: null, "stamped-at": null });
  }
  for (const saved of backup.filter(({ status }) => status))
    await kube.merge(saved, { status: remapped(saved.status, uids) }, { subresource: "status", manager: "pratique" });
}
