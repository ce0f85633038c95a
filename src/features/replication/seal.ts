import { hash } from "node:crypto";
import { REPLICA_OF, textOf } from "../../api/annotation.ts";
import type { InstallationKey, SigningKey } from "../../api/installation-key.ts";
import { HUB } from "../../api/registration.ts";
import {
  isLocal,
  LOCAL,
  withAnnotations,
  type KubeObject,
  type PartialObjectMetadata,
  type Ref,
} from "../../api/object.ts";
import type { Settings } from "../../api/settings.ts";
import { REPLICATED_BY, SEAL } from "./annotations.ts";
import { REPLICATIONS } from "./resources.ts";

// How a replica says whose it is. Its owner is the object that asks for it: its source, or a Replication.

/** What `replica-of` calls the cluster that an edge pulls from. */
const PULLED = "hub";

/** Where a replica is or should be. `site` is what sources call its cluster. */
export interface Place {
  site: string;
  ref: Ref;
}

/** What is the same for every target of one owner. */
export interface OwnerContext {
  settings: Settings;
  key: InstallationKey;
  /** The owner's. */
  ref: Ref;
  /** The names of the clusters that this installation writes to. */
  sites: string[];
  /** To await before the work for each target. */
  nextSlice: () => Promise<void>;
}

/** `edge-1/team-a`, as messages name a place. */
export const labelOf = ({ site, ref }: Place): string =>
  ref.namespace === undefined ? site : `${site}/${ref.namespace}`;

/** The source's cluster, as seen from the replica. */
const clusterOf = ({ clusterName }: Settings, source: Ref, replica: Ref): string =>
  source.cluster === HUB ? PULLED : isLocal(replica) ? LOCAL : clusterName;

/** The value of `replica-of`. */
export const originOf = (settings: Settings, source: Ref, replica: Ref): string =>
  `${clusterOf(settings, source, replica)}/${source.namespace ?? ""}/${source.name}`;

const nameOfOwner = ({ resource, namespace = "", name }: Ref): string => `${resource}/${namespace}/${name}`;

/** The value of `replicated-by`, which a replica with its owner's own kind and name does without. */
export const replicatedBy = (owner: Ref, replica: Ref): string | undefined =>
  owner.resource === replica.resource && owner.name === replica.name ? undefined : nameOfOwner(owner);

/** The value of the label that goes with `replicated-by`. */
export const ownerHashOf = (owner: Ref): string => hash("sha256", nameOfOwner(owner)).slice(0, 32);

/** `KEY-ID:PLACE:MAC`. Nobody else can make one, and a copy of a replica in another place does not fit its seal. */
export function sealFor(key: SigningKey, place: Place, origin: string, by: string | undefined): string {
  const signed = `seal ${place.ref.resource} ${origin} ${labelOf(place)}${by === undefined ? "" : ` ${place.ref.name} ${by}`}`;
  return `${key.id}:${labelOf(place)}:${key.sign(signed).slice(0, 32)}`;
}

const sealOf = (key: SigningKey, replica: PartialObjectMetadata, place: Place): string =>
  sealFor(key, place, textOf(REPLICA_OF, replica) ?? "", textOf(REPLICATED_BY, replica));

/** Whether this installation wrote this replica, for this place. */
export function isSealed(key: InstallationKey, replica: PartialObjectMetadata, place: Place): boolean {
  const claimed = claimedKey(key, replica);
  return claimed?.isRevoked === false && textOf(SEAL, replica) === sealOf(claimed, replica, place);
}

/** A replica with an earlier key's seal, if that is genuine, made again under the current one. So it outlasts a revocation. */
export const resealed = (key: InstallationKey, replica: KubeObject, place: Place): KubeObject =>
  parseSeal(replica).keyId !== key.id && isSealed(key, replica, place)
    ? withAnnotations(replica, { [SEAL.key]: sealOf(key, replica, place) })
    : replica;

/** The key and the place that a seal names, whether or not it is genuine. */
export function parseSeal(replica: PartialObjectMetadata): { keyId?: string; site?: string; namespace?: string } {
  const [keyId, place] = textOf(SEAL, replica)?.split(":") ?? [];
  const [site, namespace] = place?.split("/") ?? [];
  return { keyId, site, namespace };
}

/** The key that a seal names, if that is one of this installation's. */
export function claimedKey({ all }: InstallationKey, replica: PartialObjectMetadata): SigningKey | undefined {
  const { keyId } = parseSeal(replica);
  return all.find(({ id }) => id === keyId);
}

/** Whether the object is one of this owner's replicas, by its own account. */
export function isCopyOf({ settings, key, ref }: OwnerContext, place: Place, object: PartialObjectMetadata): boolean {
  const [origin, by] = [textOf(REPLICA_OF, object), replicatedBy(ref, place.ref)];
  if (origin === undefined || textOf(REPLICATED_BY, object) !== by) return false;
  const cluster = clusterOf(settings, ref, place.ref);
  // A Replication may have been given another source since.
  if (by === undefined && origin.slice(origin.indexOf("/") + 1) !== `${ref.namespace ?? ""}/${ref.name}`) return false;
  // What this hub pushed under an earlier --cluster-name is still its own.
  return origin.startsWith(`${cluster}/`) || (!isLocal(place.ref) && isSealed(key, object, place));
}

/** The owner that a replica says it has, if that is one which this installation looks after. */
export function ownerOf(settings: Settings, ref: Ref, replica: PartialObjectMetadata): Ref | undefined {
  const { pullNamespaces, replicateKinds } = settings;
  const origin = textOf(REPLICA_OF, replica);
  if (origin === undefined || ref.cluster === HUB) return undefined;
  const by = textOf(REPLICATED_BY, replica);
  const [first = "", namespace = "", name] = (by ?? origin).split("/");
  const [resource, cluster] = [by === undefined ? ref.resource : first, origin.slice(0, origin.indexOf("/"))];
  if (!name || (by === undefined && name !== ref.name)) return undefined;
  if (resource !== REPLICATIONS && !replicateKinds.includes(resource)) return undefined;
  const owner = { resource, namespace: namespace || undefined, name };
  if (!isLocal(ref) || cluster === LOCAL) return owner;
  return cluster === PULLED && pullNamespaces.includes(namespace) ? { ...owner, cluster: HUB } : undefined;
}
