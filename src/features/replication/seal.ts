import { REPLICA_OF, textOf } from "../../api/annotation.ts";
import type { InstallationKey } from "../../api/installation-key.ts";
import { HUB } from "../../api/registration.ts";
import { isLocal, LOCAL, type PartialObjectMetadata, type Ref } from "../../api/object.ts";
import type { Settings } from "../../api/settings.ts";
import { SEAL } from "./annotations.ts";

/** What `replica-of` calls the cluster that an edge pulls from. */
const PULLED = "hub";

/** Where a replica is or should be. `site` is what sources call its cluster. */
export interface Place {
  site: string;
  ref: Ref;
}

/** `edge-1/team-a`, as messages name a place. */
export const labelOf = ({ site, ref }: Place): string =>
  ref.namespace === undefined ? site : `${site}/${ref.namespace}`;

/** The value of `replica-of`, which names the source's cluster as seen from the replica. */
export function originOf({ clusterName }: Settings, source: Ref, replica: Ref): string {
  const cluster = source.cluster === HUB ? PULLED : isLocal(replica) ? LOCAL : clusterName;
  return `${cluster}/${source.namespace ?? ""}/${source.name}`;
}

/** `KEY-ID:PLACE:MAC`. Nobody else can make one, and a copy of a replica in another place does not fit its seal. */
export const sealFor = (key: InstallationKey, origin: string, place: Place): string =>
  `${key.id}:${labelOf(place)}:${key.sign(`seal ${place.ref.resource} ${origin} ${labelOf(place)}`).slice(0, 32)}`;

/** Whether this installation wrote this replica, for this place. */
export const isSealed = (key: InstallationKey, replica: PartialObjectMetadata, place: Place): boolean =>
  textOf(SEAL, replica) === sealFor(key, textOf(REPLICA_OF, replica) ?? "", place);

/** The key and the place that a seal names, whether or not it is genuine. */
export function claimsOf(replica: PartialObjectMetadata): { keyId?: string; site?: string; namespace?: string } {
  const [keyId, place] = textOf(SEAL, replica)?.split(":") ?? [];
  const [site, namespace] = place?.split("/") ?? [];
  return { keyId, site, namespace };
}

/** The source that a replica says it has, if that is one which this installation looks after. */
export function sourceOf({ pullNamespaces }: Settings, ref: Ref, replica: PartialObjectMetadata): Ref | undefined {
  const [cluster, namespace = "", name] = textOf(REPLICA_OF, replica)?.split("/") ?? [];
  if (name !== ref.name || ref.cluster === HUB) return undefined;
  const source = { resource: ref.resource, namespace: namespace || undefined, name };
  if (!isLocal(ref) || cluster === LOCAL) return source;
  return cluster === PULLED && pullNamespaces.includes(namespace) ? { ...source, cluster: HUB } : undefined;
}
