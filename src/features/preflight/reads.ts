import { valueAt } from "../../api/json.ts";
import { LAST_APPLIED, type KubeObject, type PartialObjectMetadata } from "../../api/object.ts";
import { TEMPLATED } from "../../api/pod-template.ts";
import * as resources from "../../api/resources.ts";
import type { Pod } from "../../api/types.ts";
import type { Inspected } from "../../framework/preflight.ts";
import { ignoredBy } from "./ignore.ts";

function whole({ metadata: { managedFields, annotations, ...metadata }, ...rest }: KubeObject): KubeObject {
  const { [LAST_APPLIED]: lastApplied, ...others } = annotations ?? {};
  return { ...rest, metadata: { ...metadata, annotations: others } };
}

const identity = ({ apiVersion, kind, metadata: { namespace, name, labels } }: KubeObject): KubeObject => ({
  apiVersion,
  kind,
  metadata: { namespace, name, labels },
});

/** A ConfigMap or Secret. One that an operator has yet to make has no `type`, and no `data` unless its keys are known. */
export type Keyed = KubeObject & { type?: string; data?: object; binaryData?: object };

/** No value is kept, so none can be shown. */
function keys(object: Keyed & { stringData?: object }): Keyed {
  const blank = (map: object): object => Object.fromEntries(Object.keys(map).map((key) => [key, ""]));
  const { data, binaryData, stringData, type = "Opaque", isPromised } = object;
  if (isPromised === true) return { ...identity(object), data };
  return { ...identity(object), type, data: blank({ ...data, ...stringData }), binaryData: blank({ ...binaryData }) };
}

/** Its ports, and what it takes of a quota. */
function pod(object: KubeObject): KubeObject {
  const {
    containers,
    initContainers,
    resources: own,
    overhead,
    priorityClassName,
    activeDeadlineSeconds,
  } = (object as Pod).spec ?? {};
  const spec = { containers, initContainers, resources: own, overhead, priorityClassName, activeDeadlineSeconds };
  return { ...identity(object), spec, status: { phase: valueAt(object, "status", "phase") } };
}

const node = (object: KubeObject): KubeObject => ({
  ...identity(object),
  spec: { taints: valueAt(object, "spec", "taints") },
  status: { allocatable: valueAt(object, "status", "allocatable") },
});

const volume = (object: KubeObject): KubeObject => ({
  ...identity(object),
  spec: { storageClassName: valueAt(object, "spec", "storageClassName") },
});

const account = (object: KubeObject): KubeObject => ({
  ...identity(object),
  imagePullSecrets: object.imagePullSecrets,
});

const anyWrite = ({ metadata }: PartialObjectMetadata): unknown => metadata.resourceVersion;
const existence = ({ metadata }: PartialObjectMetadata): unknown => metadata.uid;
const labelling = ({ metadata }: PartialObjectMetadata): unknown => [metadata.uid, metadata.labels];

function generation(partial: PartialObjectMetadata): unknown {
  const { uid, generation: number, deletionTimestamp } = partial.metadata;
  return [uid, number, deletionTimestamp, ignoredBy(partial)];
}

/** For a kind with no generation, whose status changes all the time. */
function writesButStatus(partial: PartialObjectMetadata): unknown {
  const entries = (partial.metadata.managedFields ?? []).filter(({ subresource }) => subresource === undefined);
  return [labelling(partial), ignoredBy(partial), entries.map(({ time }) => time)];
}

const each = (list: string[], trim: Inspected["trim"], revisionOf?: Inspected["revisionOf"]): Inspected[] =>
  list.map((resource) => ({ resource, trim, revisionOf }));

export const READS: Inspected[] = [
  ...each(
    [...TEMPLATED.filter((one) => one !== resources.JOBS), resources.INGRESSES, resources.HTTP_ROUTES],
    whole,
    generation,
  ),
  // That a Job has ended, and what is left of a quota, show only in their status.
  ...each([resources.JOBS, resources.QUOTAS], whole, anyWrite),
  ...each([resources.NAMESPACES, resources.SERVICES, resources.CLAIMS, resources.LIMIT_RANGES], whole, anyWrite),
  ...each([resources.AUTOSCALERS], whole, writesButStatus),
  ...each([resources.CONFIG_MAPS, resources.SECRETS], keys, anyWrite),
  ...each([resources.STORAGE_CLASSES, resources.PRIORITY_CLASSES, resources.RUNTIME_CLASSES], identity, existence),
  ...each([resources.SERVICE_ACCOUNTS], account, anyWrite),
  ...each([resources.PERSISTENT_VOLUMES], volume, existence),
  ...each([resources.PODS], pod, labelling),
  ...each([resources.NODES], node, writesButStatus),
  ...each([resources.REPLICA_SETS, resources.CONTROLLER_REVISIONS], whole),
];
