import { PREFIX, REPLICA_OF, textOf, valueOf } from "../../api/annotation.ts";
import { ALLOCATED, contentOf, edit, MANAGED_FIELD, type Content } from "../../api/content.ts";
import { HASH, STAMPED_AT } from "../../api/hash.ts";
import { isRecord, parseJsonOrNothing, valueAt } from "../../api/json.ts";
import { JOBS, SERVICES } from "../../api/resources.ts";
import { matchesGlob } from "../../api/name-list.ts";
import type { PartialObjectMetadata, Labels, ObjectMeta, KubeObject } from "../../api/object.ts";
import { hasNodePorts, portKey } from "../../api/service-ports.ts";
import { isOf, type Service } from "../../api/types.ts";
import {
  COPIED,
  COPY_FINALIZERS,
  DEFAULT_ON_DELETE,
  ON_DELETE,
  ORPHANED_AT,
  SEAL,
  SOURCE_HASH,
  SOURCE_UID,
} from "./annotations.ts";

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
const GARBAGE_COLLECTORS = ["foregroundDeletion", "orphan"];

export function isCopied(key: string, excludeKeys: string[]): boolean {
  const domain = key.includes("/") ? `.${key.slice(0, key.indexOf("/"))}` : "";
  const isTools = TOOL_KEYS.includes(key) || TOOL_DOMAINS.some((tool) => domain.endsWith(`.${tool}`));
  return !key.startsWith(PREFIX) && !isTools && !excludeKeys.some((glob) => matchesGlob(glob, key));
}

/** All that replicas take from a source. */
export interface Original {
  source: KubeObject;
  content: Content;
  /** The source's hash, as the replicas record it. */
  hash: string;
  labels: Labels;
  annotations: Labels;
  finalizers: string[];
}

export function originalOf(resource: string, source: KubeObject, hash: string, excludeKeys: string[]): Original {
  const copied = (map: Labels = {}): Labels =>
    Object.fromEntries(Object.entries(map).filter(([key]) => isCopied(key, excludeKeys)));
  const labels = copied(source.metadata.labels);
  const annotations = copied(source.metadata.annotations);
  const wanted = valueOf(COPY_FINALIZERS, source) ? (source.metadata.finalizers ?? []) : [];
  const finalizers = wanted.filter((name) => !GARBAGE_COLLECTORS.includes(name));
  const keys = Object.entries({ labels: Object.keys(labels), annotations: Object.keys(annotations), finalizers });
  const listed = keys.filter(([, names]) => names.length > 0).map(([what, names]) => [what, names.toSorted()]);
  const marks = {
    [SOURCE_HASH.key]: hash,
    [SOURCE_UID.key]: source.metadata.uid,
    [STAMPED_AT.key]: textOf(STAMPED_AT, source),
    [ON_DELETE.key]: textOf(ON_DELETE, source) ?? DEFAULT_ON_DELETE,
    [COPIED.key]: listed.length > 0 ? JSON.stringify(Object.fromEntries(listed)) : undefined,
  };
  for (const [key, value] of Object.entries(marks)) if (value !== undefined) annotations[key] = value;
  return { source, content: contentOf(resource, source), hash, labels, annotations, finalizers };
}

const REWRITTEN = [HASH, STAMPED_AT, COPIED, ORPHANED_AT].map(({ key }) => key);

/** The keys and finalizers that a replica has from its source. */
export function copiedTo(
  replica: PartialObjectMetadata,
): Record<"labels" | "annotations" | "finalizers", Set<unknown>> {
  const record = parseJsonOrNothing(textOf(COPIED, replica));
  const listed = (what: string): Set<unknown> => new Set([valueAt(record, what)].flat());
  return { labels: listed("labels"), annotations: listed("annotations"), finalizers: listed("finalizers") };
}

/** A replica's metadata: the source's, over whatever others have added, less what the source has dropped. */
export function metadataFor(
  original: Original,
  before: ObjectMeta,
  marks: { origin: string; seal: string; hash: string | undefined },
): ObjectMeta {
  const earlier = copiedTo({ metadata: before });
  const others = (map: Labels = {}, copied: Set<unknown>): Labels =>
    Object.fromEntries(Object.entries(map).filter(([key]) => !copied.has(key) && !REWRITTEN.includes(key)));
  const labels = { ...others(before.labels, earlier.labels), ...original.labels };
  const wanted = new Set(original.finalizers);
  const kept = (before.finalizers ?? []).filter((name) => wanted.has(name) || !earlier.finalizers.has(name));
  const finalizers = [...new Set([...kept, ...original.finalizers])];
  return {
    ...before,
    labels: Object.keys(labels).length > 0 ? labels : undefined,
    finalizers: finalizers.length > 0 ? finalizers : undefined,
    annotations: {
      ...others(before.annotations, earlier.annotations),
      ...original.annotations,
      [REPLICA_OF.key]: marks.origin,
      [SEAL.key]: marks.seal,
      ...(marks.hash === undefined ? {} : { [HASH.key]: marks.hash }),
    },
  };
}

const pick = (from: unknown, keys: string[]): object =>
  Object.fromEntries(keys.flatMap((key) => (valueAt(from, key) === undefined ? [] : [[key, valueAt(from, key)]])));

function serviceSpec(spec: NonNullable<Service["spec"]>, stored: Service["spec"]): object {
  if (spec.type === "ExternalName") return spec;
  const isAlike = spec.type === stored?.type && spec.externalTrafficPolicy === stored?.externalTrafficPolicy;
  const allocated = ALLOCATED.filter((key) => isAlike || key !== "healthCheckNodePort");
  // An address that is left out is kept, so a change to or from headless must be sent as one, to be refused.
  const addresses = (stored?.clusterIP === "None") === (spec.clusterIP === "None") ? pick(stored, allocated) : {};
  const keepsNodePorts = hasNodePorts(spec.type);
  const nodePorts = new Map(stored?.ports?.map((port) => [portKey(port), port.nodePort]));
  const ports = spec.ports?.map((port) => ({
    ...port,
    nodePort: keepsNodePorts ? nodePorts.get(portKey(port)) : undefined,
  }));
  return { ...addresses, ...spec, ports };
}

/** The source's content, with what the target's cluster manages left as it is there. */
export function bodyFor(resource: string, { source, content }: Original, stored: KubeObject | undefined): Content {
  const managed = MANAGED_FIELD[resource];
  if (managed) {
    const { within, key } = managed;
    // A new workload starts with as many pods as its source.
    const kept = pick(valueAt(stored ?? (key === "replicas" ? source : {}), ...within), [key]);
    return edit(content, within, (found) => (isRecord(found) ? { ...found, ...kept } : found)) as Content;
  }
  const { spec } = content;
  if (!isRecord(spec)) return content;
  const storedService = isOf(SERVICES, { resource }, stored) ? stored : undefined;
  if (resource === SERVICES) return { ...content, spec: serviceSpec(spec, storedService?.spec) };
  return resource === JOBS ? { ...content, spec: { ...pick(stored?.spec, ["selector"]), ...spec } } : content;
}
