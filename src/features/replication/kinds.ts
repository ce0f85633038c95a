import { has, SOURCE_UID } from "../../api/annotation.ts";
import { ALLOCATED, contentOf, JOB_LABELS } from "../../api/content.ts";
import { hashOf } from "../../api/hash.ts";
import type { SigningKey } from "../../api/installation-key.ts";
import { valueAt, withValueAt } from "../../api/json.ts";
import { nameOf, type KubeObject } from "../../api/object.ts";
import { RESTARTED_AT } from "../../api/rollout.ts";
import { CLAIMS, DAEMON_SETS, DEPLOYMENTS, INGRESSES, JOBS, PERSISTENT_VOLUMES } from "../../api/resources.ts";
import { SECRETS, SERVICE_ACCOUNTS, SERVICES, STATEFUL_SETS } from "../../api/resources.ts";
import { hasNodePorts, portKey } from "../../api/service-ports.ts";
import { timeOf } from "../../api/time.ts";
import type { Service } from "../../api/types.ts";
import { copiedTo, type Copied } from "./copied.ts";

/** What a kind needs, beyond a copy of its content as stamps see it. */
interface KindRules {
  /** Why an object of the kind is no source. */
  refusal?: string;
  /** Globs of the label and annotation keys that a cluster writes about its own object. */
  ownKeys?: string[];
  /** What a new replica gets. `content` is the source without what its cluster manages. */
  initial?(content: KubeObject, source: KubeObject, isSameCluster: boolean): KubeObject;
  /** What an existing replica gets: that, with what its own cluster and users have a say in. */
  update?(initial: KubeObject, stored: KubeObject): KubeObject;
  /** A replica without what may change there and be no edit, besides what its content leaves out anyway. */
  compared?(replica: KubeObject): KubeObject;
  /** What a replica must remember of what it got, so that `update` can tell that from its own. */
  record?(initial: KubeObject): Partial<Copied>;
  /** Whether the source has changed in a way that its hash does not show. */
  isBehind?(stored: KubeObject, initial: KubeObject): boolean;
  /** `kubectl rollout undo` puts back the annotations that the object had, along with its pod template. */
  undoesAnnotations?: true;
}

/** The object with these fields as `model` has them, or lacks them. */
const withAs = (object: KubeObject, model: KubeObject | undefined, ...paths: string[][]): KubeObject =>
  paths.reduce((result, path) => withValueAt(result, path, valueAt(model, ...path)), object);

/** A class that the source leaves open is filled in at the target, and an update must not take it away again. */
const keepingDefault = (object: KubeObject, stored: KubeObject, path: string[]): KubeObject =>
  valueAt(object, ...path) === undefined ? withAs(object, stored, path) : object;

const POD_COUNT = ["spec", "replicas"];

const restartedAt = (workload: KubeObject): number => timeOf(String(valueAt(workload, ...RESTARTED_AT))) ?? 0;

/** A restart of the source restarts its replicas, and a replica's own is neither an edit nor undone. */
const WORKLOAD: KindRules = {
  initial: (content, source) => withAs(content, source, POD_COUNT),
  update: (initial, stored) =>
    withAs(initial, stored, POD_COUNT, ...(restartedAt(stored) > restartedAt(initial) ? [RESTARTED_AT] : [])),
  compared: (replica) => withAs(replica, undefined, RESTARTED_AT),
};

const TTL = ["spec", "ttlSecondsAfterFinished"];
const GENERATED = [["spec", "selector"], ...JOB_LABELS.map((key) => ["spec", "template", "metadata", "labels", key])];

/** A finished replica is the only record that it has run. If a TTL removed it, it would be made and run again. */
const JOB: KindRules = {
  ownKeys: [...JOB_LABELS, "batch.kubernetes.io/*"],
  initial: (content) => withAs(content, undefined, TTL),
  // Without them, any update would be refused, and the Job made again.
  update: (initial, stored) =>
    valueAt(initial.spec, "manualSelector") ? initial : withAs(initial, stored, ...GENERATED),
  compared: (replica) => withAs(replica, undefined, TTL),
};

const [POLICY, FAMILIES] = [
  ["spec", "ipFamilyPolicy"],
  ["spec", "ipFamilies"],
];

const policyOf = (service: KubeObject): string | undefined => (service as Service).spec?.ipFamilyPolicy;

function serviceUpdate(initial: KubeObject, stored: KubeObject): KubeObject {
  const [{ spec = {} }, { spec: old = {} }] = [initial as Service, stored as Service];
  if (spec.type === "ExternalName") return initial;
  const isAlike = spec.type === old.type && spec.externalTrafficPolicy === old.externalTrafficPolicy;
  const allocated = ALLOCATED.filter((key) => key !== "ipFamilyPolicy" && (isAlike || key !== "healthCheckNodePort"));
  const nodePorts = new Map(hasNodePorts(spec.type) ? old.ports?.map((port) => [portKey(port), port.nodePort]) : []);
  const ports = spec.ports?.map((port) => ({ ...port, nodePort: nodePorts.get(portKey(port)) }));
  // An address that is left out is kept, so a change to or from headless must be sent as one, to be refused.
  const kept = (old.clusterIP === "None") === (spec.clusterIP === "None") ? allocated.map((key) => ["spec", key]) : [];
  const ipFamilyPolicy = spec.ipFamilyPolicy ?? (copiedTo(stored).ipFamilyPolicy ? "SingleStack" : old.ipFamilyPolicy);
  const updated = withAs({ ...initial, spec: { ...spec, ports, ipFamilyPolicy } }, stored, ...kept);
  return spec.type === "LoadBalancer" ? keepingDefault(updated, stored, ["spec", "loadBalancerClass"]) : updated;
}

const SERVICE: KindRules = {
  ownKeys: ["cloud.google.com/neg-status", "metallb.*/ip-allocated-from-pool"],
  // A cluster fills in its own family, which another may lack.
  initial: (content, source, isSameCluster) =>
    withAs(
      content,
      source,
      ...(policyOf(source) === "SingleStack" ? [] : [POLICY]),
      ...(isSameCluster ? [FAMILIES] : []),
    ),
  update: serviceUpdate,
  record: (initial) => ({ ipFamilyPolicy: policyOf(initial) }),
  // A replica with no UID is of the first release, which an upgrade must leave as it is.
  isBehind: (stored, initial) => has(SOURCE_UID, stored) && copiedTo(stored).ipFamilyPolicy !== policyOf(initial),
};

function pullSecretsOf(account: KubeObject): string[] {
  const list = Array.isArray(account.imagePullSecrets) ? account.imagePullSecrets : [];
  return list.map((one) => valueAt(one, "name")).filter((name) => typeof name === "string");
}

const withPullSecrets = (account: KubeObject, names: string[]): KubeObject => ({
  ...account,
  imagePullSecrets: names.length > 0 ? names.map((name) => ({ name })) : undefined,
});

/** Tells whether one of a replica's pull secrets came from its source. */
function isFromSource(replica: KubeObject): (name: string) => boolean {
  const { imagePullSecrets } = copiedTo(replica);
  return (name) => imagePullSecrets?.includes(name) ?? !isOpenShifts(replica, name);
}

/** OpenShift gives each account a pull secret of its own, which no other namespace has. */
const isOpenShifts = (account: KubeObject, name: string): boolean => name.startsWith(`${nameOf(account)}-dockercfg-`);

/** Platforms add pull secrets of their own to every account. */
const SERVICE_ACCOUNT: KindRules = {
  ownKeys: ["openshift.io/internal-registry-pull-secret-ref"],
  initial: (content, source) =>
    withPullSecrets(
      content,
      pullSecretsOf(content).filter((name) => !isOpenShifts(source, name)),
    ),
  update(initial, stored) {
    const isCopied = isFromSource(stored);
    const names = new Set([...pullSecretsOf(initial), ...pullSecretsOf(stored).filter((name) => !isCopied(name))]);
    return withAs(withPullSecrets(initial, [...names]), stored, ["secrets"]);
  },
  compared: (replica) => withPullSecrets(replica, pullSecretsOf(replica).filter(isFromSource(replica)).sort()),
  record: (initial) => ({ imagePullSecrets: pullSecretsOf(initial) }),
};

/** With the marks of its source's binding, a claim would be Lost, and a volume could be deleted from two clusters. */
const BINDING = ["pv.kubernetes.io/*", "volume.kubernetes.io/*", "volume.beta.kubernetes.io/storage-provisioner"];
const STORAGE_CLASS = ["spec", "storageClassName"];
const CLAIM_REF = ["spec", "claimRef"];

const CLAIM: KindRules = {
  ownKeys: BINDING,
  update: (initial, stored) => keepingDefault(withAs(initial, stored, ["spec", "volumeName"]), stored, STORAGE_CLASS),
  // It can only be filled in, which Kubernetes does once there is a default class.
  compared: (replica) => withAs(replica, undefined, STORAGE_CLASS),
};

const VOLUME: KindRules = {
  ownKeys: BINDING,
  // An author may keep a volume for a claim of some name. The claim's UID is of the source's cluster in any case.
  initial: (content, { metadata }) =>
    metadata.annotations?.["pv.kubernetes.io/bound-by-controller"] === undefined
      ? withAs(content, undefined, [...CLAIM_REF, "uid"], [...CLAIM_REF, "resourceVersion"])
      : withAs(content, undefined, CLAIM_REF),
  update: (initial, stored) => (valueAt(stored, ...CLAIM_REF) ? withAs(initial, stored, CLAIM_REF) : initial),
  compared: (replica) => withAs(replica, undefined, CLAIM_REF),
};

const OF_ONE_CLUSTER: KindRules = { refusal: "it records the nodes or addresses of its own cluster" };

/** Any other kind, built in or not, is copied as it is. */
export const KINDS: Readonly<Record<string, KindRules | undefined>> = {
  [DEPLOYMENTS]: { ...WORKLOAD, ownKeys: ["deployment.kubernetes.io/*"], undoesAnnotations: true },
  [STATEFUL_SETS]: WORKLOAD,
  [DAEMON_SETS]: { ...WORKLOAD, ownKeys: ["deprecated.daemonset.template.generation"] },
  [JOBS]: JOB,
  [SECRETS]: { ownKeys: ["clusters.pratique.dev/kept"] },
  [SERVICES]: SERVICE,
  [SERVICE_ACCOUNTS]: SERVICE_ACCOUNT,
  [CLAIMS]: CLAIM,
  [PERSISTENT_VOLUMES]: VOLUME,
  [INGRESSES]: {
    ownKeys: [
      "backends",
      "*forwarding-rule",
      "*target-proxy",
      "url-map",
      "redirect-url-map",
      "ssl-cert",
      "static-ip",
    ].map((name) => `ingress.kubernetes.io/${name}`),
    update: (initial, stored) => keepingDefault(initial, stored, ["spec", "ingressClassName"]),
  },
  "apiservices.apiregistration.k8s.io": { ownKeys: ["kube-aggregator.kubernetes.io/automanaged"] },
  "certificatesigningrequests.certificates.k8s.io": { refusal: "a copy would be a request in Pratique's own name" },
  "csinodes.storage.k8s.io": OF_ONE_CLUSTER,
  "csistoragecapacities.storage.k8s.io": OF_ONE_CLUSTER,
  "volumeattachments.storage.k8s.io": OF_ONE_CLUSTER,
  "resourceslices.resource.k8s.io": OF_ONE_CLUSTER,
  "ipaddresses.networking.k8s.io": OF_ONE_CLUSTER,
};

/** What a new replica of this source gets, with no metadata. */
export function initialOf(resource: string, source: KubeObject, isSameCluster: boolean): KubeObject {
  const content = { apiVersion: source.apiVersion, kind: source.kind, metadata: {}, ...contentOf(resource, source) };
  return KINDS[resource]?.initial?.(content, source, isSameCluster) ?? content;
}

export const comparedOf = (resource: string, replica: KubeObject): KubeObject =>
  KINDS[resource]?.compared?.(replica) ?? replica;

/** The hash that a replica carries. It changes with an edit, and with nothing else. */
export const replicaHashOf = (resource: string, replica: KubeObject, key: SigningKey): string =>
  hashOf(resource, comparedOf(resource, replica), key);
