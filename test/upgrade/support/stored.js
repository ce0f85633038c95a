import { ok } from "../../support/kube.js";
import { SYSTEM } from "./installation.js";

const RESOURCES = [
  ...["namespaces", "serviceaccounts", "configmaps", "secrets", "roles", "rolebindings", "persistentvolumeclaims"],
  ...["pods", "replicasets", "deployments", "statefulsets", "daemonsets", "jobs", "cronjobs"],
  ...["services", "horizontalpodautoscalers", "ingresses"],
];
const OWN_RESOURCES = ["apps", "kubeclusters", "clusterrecipes"].map((plural) => `${plural}.pratique.dev`);

/** Whether it is neither Kubernetes' own nor a part of the installation, which an upgrade replaces. */
function isUsers({ kind, metadata: { name, namespace, labels = {} } }) {
  const home = kind === "Namespace" ? name : (namespace ?? "");
  if (home === SYSTEM) return name === "pratique-key" || "pratique.dev/kube-cluster" in labels;
  if (home === "default" || home.startsWith("kube-") || labels["app.kubernetes.io/name"] === "pratique") return false;
  return !["default", "kube-root-ca.crt", `${SYSTEM}-jobs`].includes(name);
}

/** Kubernetes fills these in, each cluster with its own. */
function withoutToken(object) {
  if (object.type !== "kubernetes.io/service-account-token") return object;
  for (const key of ["token", "ca.crt", "namespace"]) delete object.data?.[key];
  delete object.metadata.annotations["kubernetes.io/service-account.uid"];
  return object;
}

async function objectsIn(kube, resources) {
  const { stdout } = await ok(kube.kubectl(["get", resources.join(","), "-A", "-o", "json", "--show-managed-fields"]));
  return JSON.parse(stdout).items.filter(isUsers).map(withoutToken);
}

/** All that users, or Pratique for them, have stored in each cluster. */
export async function storedIn(clusters) {
  const [hub, edge] = await Promise.all([
    objectsIn(clusters.hub, [...RESOURCES, ...OWN_RESOURCES]),
    objectsIn(clusters.edge, ["namespaces", "configmaps", "secrets"]),
  ]);
  return { hub, edge };
}

export const nameOf = ({ kind, metadata: { namespace, name } }) => `${kind} ${namespace ? `${namespace}/` : ""}${name}`;

const STATUS = ["pratique.dev/state", "pratique.dev/message"];

/** What must stay of an object, given what it was. It may gain labels and annotations, and its status may change. */
function lastingPartOf(object, was) {
  const { uid, generation, ownerReferences, finalizers, deletionTimestamp } = object.metadata;
  const formerKeysOf = (field) =>
    Object.fromEntries(
      Object.keys(was.metadata[field] ?? {})
        .filter((key) => !STATUS.includes(key))
        .map((key) => [key, object.metadata[field]?.[key]]),
    );
  const [labels, annotations] = ["labels", "annotations"].map(formerKeysOf);
  const metadata = { uid, generation, ownerReferences, finalizers, deletionTimestamp, labels, annotations };
  return { ...object, metadata, status: undefined };
}

function differences(was, is, path = "") {
  if (![was, is].every((value) => typeof value === "object" && value !== null))
    return was === is ? [] : [`${path} was ${JSON.stringify(was)}, and is ${JSON.stringify(is)}`];
  return [...new Set([was, is].flatMap(Object.keys))].flatMap((key) =>
    differences(was[key], is[key], `${path}.${key}`),
  );
}

function changesTo(was, is) {
  if (!was || !is) return [was ? "was deleted" : "was created"];
  return differences(lastingPartOf(was, was), lastingPartOf(is, was));
}

/** A line for each thing that has been created, deleted or changed between two results of `storedIn`. */
export function changesBetween(before, after) {
  return Object.keys(before).flatMap((cluster) => {
    const [was, is] = [before, after].map((stored) => new Map(stored[cluster].map((one) => [nameOf(one), one])));
    return [...new Set([...was.keys(), ...is.keys()])].flatMap((name) =>
      changesTo(was.get(name), is.get(name)).map((change) => `${cluster}: ${name} ${change}`),
    );
  });
}
