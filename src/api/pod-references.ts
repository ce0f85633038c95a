import type { V1KeyToPath, V1Volume } from "@kubernetes/client-node";
import { isRecord } from "./json.ts";
import type { KubeObject } from "./object.ts";
import { containersOf, type Container, type PodSpec } from "./pod-template.ts";
import {
  CLAIMS,
  CONFIG_MAPS,
  PRIORITY_CLASSES,
  RUNTIME_CLASSES,
  SECRETS,
  SERVICE_ACCOUNTS,
  shortName,
  STORAGE_CLASSES,
} from "./resources.ts";
import { quote } from "./text.ts";
import type { Json } from "./types.ts";

type Path = (string | number)[];
type Volume = Json<V1Volume>;

/** An object that a pod needs, or one key of it. */
export interface Reference {
  resource: string;
  name: string;
  key?: string;
  /** The pod starts without it. */
  optional?: boolean;
  /** A `field` names an object whose content no container sees. */
  by: "env" | "volume" | "subPath" | "imagePullSecrets" | "field";
  /** Within the pod's spec. */
  path: Path;
}

type Named = { name?: string; key?: string; optional?: boolean };

const to = (resource: string, named: Named | undefined, by: Reference["by"], path: Path): Reference[] =>
  named?.name ? [{ resource, name: named.name, key: named.key, optional: named.optional, by, path }] : [];

function fromVariables({ env = [], envFrom = [] }: Container, at: Path): Reference[] {
  return [
    ...env.flatMap(({ valueFrom }, i) => [
      ...to(CONFIG_MAPS, valueFrom?.configMapKeyRef, "env", [...at, "env", i]),
      ...to(SECRETS, valueFrom?.secretKeyRef, "env", [...at, "env", i]),
    ]),
    ...envFrom.flatMap(({ configMapRef, secretRef }, i) => [
      ...to(CONFIG_MAPS, configMapRef, "env", [...at, "envFrom", i]),
      ...to(SECRETS, secretRef, "env", [...at, "envFrom", i]),
    ]),
  ];
}

/** A ConfigMap or Secret that a volume shows as files: its `items`, or else all of its keys. */
export interface FileSource extends Named {
  resource: string;
  items?: Json<V1KeyToPath>[];
  /** Within the volume. */
  path: Path;
}

export function fileSourcesOf({ configMap, secret, projected }: Volume): FileSource[] {
  const source = (resource: string, fields: Named | undefined, ...path: Path): FileSource[] =>
    fields ? [{ ...fields, resource, path }] : [];
  return [
    ...source(CONFIG_MAPS, configMap, "configMap"),
    ...source(SECRETS, secret && { ...secret, name: secret.secretName }, "secret"),
    ...(projected?.sources ?? []).flatMap((one, i) => [
      ...source(CONFIG_MAPS, one.configMap, "projected", "sources", i, "configMap"),
      ...source(SECRETS, one.secret, "projected", "sources", i, "secret"),
    ]),
  ];
}

const WITH_CREDENTIALS = ["cephfs", "cinder", "flexVolume", "iscsi", "rbd", "scaleIO", "storageos"] as const;

function fromMountedVolume(volume: Volume, at: Path): Reference[] {
  return [
    ...fileSourcesOf(volume).flatMap(({ resource, items, path, ...named }) =>
      items?.length
        ? items.flatMap(({ key }, i) => to(resource, { ...named, key }, "volume", [...at, ...path, "items", i]))
        : to(resource, named, "volume", [...at, ...path]),
    ),
    ...to(SECRETS, volume.csi?.nodePublishSecretRef, "field", [...at, "csi", "nodePublishSecretRef"]),
    ...to(SECRETS, { name: volume.azureFile?.secretName }, "field", [...at, "azureFile", "secretName"]),
    ...WITH_CREDENTIALS.flatMap((type) => to(SECRETS, volume[type]?.secretRef, "field", [...at, type, "secretRef"])),
  ];
}

function fromClaim({ persistentVolumeClaim: claim, ephemeral }: Volume, at: Path): Reference[] {
  const name = ephemeral?.volumeClaimTemplate?.spec.storageClassName;
  return [
    ...to(CLAIMS, { name: claim?.claimName }, "field", [...at, "persistentVolumeClaim", "claimName"]),
    ...to(STORAGE_CLASSES, { name }, "field", [...at, "ephemeral", "volumeClaimTemplate", "spec", "storageClassName"]),
  ];
}

/** The first part of a `subPath`, which in a ConfigMap's or Secret's volume is a file. */
export function topOf(subPath = ""): string | undefined {
  const top = subPath.split("/").find((part) => part !== "" && part !== ".");
  // The kubelet keeps the files themselves under `..data`.
  return top?.startsWith("..") ? undefined : top;
}

/** A `subPath` names a key only where the volume shows all keys of just one object. */
function fromSubPaths({ volumeMounts = [] }: Container, at: Path, wholes: Map<string, FileSource>): Reference[] {
  return volumeMounts.flatMap(({ name, subPath }, i) => {
    const [source, key] = [wholes.get(name), topOf(subPath)];
    const path = [...at, "volumeMounts", i, "subPath"];
    return source && key !== undefined ? to(source.resource, { ...source, key }, "subPath", path) : [];
  });
}

function wholeOf(volume: Volume): [string, FileSource][] {
  const [source] = (volume.projected?.sources?.length ?? 1) === 1 ? fileSourcesOf(volume) : [];
  return source && !source.items?.length ? [[volume.name, source]] : [];
}

/** Everything that a pod refers to, by any route. */
export function referencesOf(spec: PodSpec): Reference[] {
  const { volumes = [], imagePullSecrets = [], serviceAccountName, serviceAccount } = spec;
  const containers = containersOf(spec);
  const mounts = containers.flatMap(({ container }) => container.volumeMounts ?? []);
  const mounted = new Set(mounts.map(({ name }) => name));
  const wholes = new Map(volumes.flatMap(wholeOf));
  const account = serviceAccountName ? "serviceAccountName" : "serviceAccount";
  return [
    ...containers.flatMap(({ container, path }) => fromVariables(container, path)),
    // The kubelet sets up only the volumes that are mounted. The scheduler waits for any claim.
    ...volumes.flatMap((volume, i) => [
      ...(mounted.has(volume.name) ? fromMountedVolume(volume, ["volumes", i]) : []),
      ...fromClaim(volume, ["volumes", i]),
    ]),
    ...containers.flatMap(({ container, path }) => fromSubPaths(container, path, wholes)),
    ...imagePullSecrets.flatMap((named, i) => to(SECRETS, named, "imagePullSecrets", ["imagePullSecrets", i])),
    ...to(SERVICE_ACCOUNTS, { name: serviceAccountName || serviceAccount }, "field", [account]),
    ...to(PRIORITY_CLASSES, { name: spec.priorityClassName }, "field", ["priorityClassName"]),
    ...to(RUNTIME_CLASSES, { name: spec.runtimeClassName }, "field", ["runtimeClassName"]),
  ];
}

/** Kubernetes makes these, and makes them again. */
const PROVIDED = new Set([
  `${CONFIG_MAPS}/kube-root-ca.crt`,
  `${SERVICE_ACCOUNTS}/default`,
  `${PRIORITY_CLASSES}/system-cluster-critical`,
  `${PRIORITY_CLASSES}/system-node-critical`,
]);

/** Tells which of its references a pod cannot do without, and someone has to provide. */
export function isNeededBy(pod: PodSpec): (reference: Reference) => boolean {
  // This driver makes Secrets as it mounts the pod's volume, and deletes them with the last such pod.
  const makesSecrets = pod.volumes?.some(({ csi }) => csi?.driver === "secrets-store.csi.k8s.io");
  return ({ resource, name, optional, by }) =>
    !optional && !PROVIDED.has(`${resource}/${name}`) && !(makesSecrets && resource === SECRETS && by !== "field");
}

export const needsOf = (pod: PodSpec): Reference[] => referencesOf(pod).filter(isNeededBy(pod));

/** Why a pod that has these needs of one ConfigMap or Secret could not start, if it could not. */
export function lackIn(object: KubeObject | undefined, needs: Reference[]): string | undefined {
  const has = (map: unknown, key: string): boolean => isRecord(map) && Object.hasOwn(map, key);
  const lack = needs.find(
    // Variables cannot read binaryData.
    ({ key, by }) =>
      !object || (key !== undefined && !has(object.data, key) && (by === "env" || !has(object.binaryData, key))),
  );
  return lack && `${shortName(lack)} ${object ? `has no key ${quote(lack.key ?? "")}` : "does not exist"}`;
}
