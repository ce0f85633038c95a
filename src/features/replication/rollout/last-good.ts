import { hash } from "node:crypto";
import { promisify } from "node:util";
import { gunzip, gzip } from "node:zlib";
import { PREFIX, withAsOn } from "../../../api/annotation.ts";
import { DATA_RESOURCES } from "../../../api/data.ts";
import { STAMPED_AT } from "../../../api/hash.ts";
import type { InstallationKey } from "../../../api/installation-key.ts";
import { canonicalJson, parseJson, stringifyJson, valueAt } from "../../../api/json.ts";
import { isLocal, type KubeObject, type PartialObjectMetadata, type Ref } from "../../../api/object.ts";
import { SECRETS } from "../../../api/resources.ts";
import type { Settings } from "../../../api/settings.ts";
import type { Owned } from "../../../framework/feature.ts";
import type { Intent } from "../intent.ts";
import { REPLICATIONS } from "../resources.ts";
import { ownerHashOf } from "../seal.ts";

// A Replication's last good content is in a Secret in Pratique's namespace, whatever the source's kind.

const LABEL = `${PREFIX}last-good`;
/** Outside `pratique.dev/`, which would have the Secret reconciled for its own sake. */
const OWNER = "rollouts.pratique.dev/replication";
const KEY = "content.json.gz";

export const lastGoodSecrets = ({ namespace }: Settings): Owned => ({
  resource: SECRETS,
  namespace,
  update: "replace",
  admission: "none",
});

export const lastGoodRef = ({ namespace }: Settings, owner: Ref): Ref => ({
  resource: SECRETS,
  namespace,
  name: `last-good-${ownerHashOf(owner)}`,
});

/** The Replication whose last good content an object holds. */
export function ownerOfLastGood(settings: Settings, ref: Ref, { metadata }: PartialObjectMetadata): Ref | undefined {
  if (ref.namespace !== settings.namespace || ref.resource !== SECRETS || !isLocal(ref)) return undefined;
  const [namespace, name] = metadata.annotations?.[OWNER]?.split("/") ?? [];
  return name ? { resource: REPLICATIONS, namespace, name } : undefined;
}

/** All that replicas are made from. */
export interface Content {
  /** Those fields of the Replication's spec that say what a replica holds. */
  spec: Record<string, unknown>;
  source: KubeObject;
}

const SHAPING = ["source", "as", "keys", "metadata", "overrides"];

/** Keys that no replica gets are kept without their values, and labels and annotations that none gets are not kept. */
export function contentOfIntent({ owner, source, shapeFor }: Intent): Content {
  const { object, operators, withheld } = shapeFor(true);
  const emptied = (map: unknown): unknown =>
    map && Object.fromEntries(Object.entries(map).map(([key, value]) => [key, withheld.has(key) ? "" : value]));
  const { metadata: own, status, ...body } = source;
  const data = withheld.size > 0 ? { data: emptied(body.data), binaryData: emptied(body.binaryData) } : {};
  // The cluster's own annotations on a claim decide how it is copied.
  const binding = Object.entries(own.annotations ?? {}).filter(([key]) => key.startsWith("pv.kubernetes.io/"));
  const metadata = {
    name: own.name,
    namespace: own.namespace,
    labels: { ...operators.labels, ...object.metadata.labels },
    annotations: { ...Object.fromEntries(binding), ...operators.annotations, ...object.metadata.annotations },
  };
  return {
    spec: Object.fromEntries(SHAPING.map((field) => [field, valueAt(owner.spec, field)])),
    source: withAsOn({ ...body, ...data, metadata }, source, [STAMPED_AT]),
  };
}

/** The Replication as it was, as far as its replicas' content goes. */
export const withShapingOf = (owner: KubeObject, { spec }: Content): KubeObject => ({
  ...owner,
  spec: { ...(owner.spec as object), ...Object.fromEntries(SHAPING.map((field) => [field, spec[field]])) },
});

/**
 * Stands for what replicas hold, apart from the labels and annotations that are copied. That of a Secret is keyed. It
 * starts with a letter, or YAML might take it for a number. Content that has one of the `known` revisions under an
 * earlier key keeps it, since replicas, workloads and approvals name it.
 */
export function revisionOf(
  key: InstallationKey,
  { spec, owner, shapeFor }: Intent,
  known: (string | undefined)[],
): string {
  const shapes = (DATA_RESOURCES.includes(spec.source.resource) ? [true] : [true, false]).map(shapeFor);
  const bodies = shapes.map(({ object: { metadata, ...body } }) => body);
  const { namespace, name } = spec.owner;
  const text = canonicalJson([
    "revision",
    namespace,
    name,
    spec.replica,
    bodies,
    valueAt(owner.spec, "overrides") ?? [],
  ]);
  const isSecret = [spec.source, spec.replica].some(({ resource }) => resource === SECRETS);
  const named = (digest: string): string => `r${digest.slice(0, 10)}`;
  if (!isSecret) return named(hash("sha256", text));
  const all = key.all.map((one) => named(one.sign(text)));
  return known.find((revision) => all.includes(revision ?? "")) ?? all[0] ?? "";
}

/** A pass follows each change in a stage, and the Secret changes far more seldom. */
const unpacked = new WeakMap<KubeObject, Promise<Content | undefined>>();

/** Nothing if it is damaged. */
export function contentIn(secret: KubeObject): Promise<Content | undefined> {
  async function unpack(): Promise<Content | undefined> {
    const packed = Buffer.from(String(valueAt(secret, "data", KEY)), "base64");
    const content = parseJson((await promisify(gunzip)(packed)).toString());
    return valueAt(content, "source", "metadata") && valueAt(content, "spec") ? (content as Content) : undefined;
  }
  const content = unpacked.get(secret) ?? unpack().catch(() => undefined);
  unpacked.set(secret, content);
  return content;
}

export async function secretWith(
  ref: Ref,
  owner: Ref,
  content: Content,
  stored: KubeObject | undefined,
): Promise<KubeObject> {
  const packed = await promisify(gzip)(stringifyJson(content));
  const metadata = {
    ...{ name: ref.name, namespace: ref.namespace, resourceVersion: stored?.metadata.resourceVersion },
    labels: { [LABEL]: "true" },
    annotations: { [OWNER]: `${owner.namespace ?? ""}/${owner.name}` },
  };
  return { apiVersion: "v1", kind: "Secret", type: LABEL, metadata, data: { [KEY]: packed.toString("base64") } };
}
