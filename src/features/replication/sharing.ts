import { hasTypoOf, isMalformed, textOf, valueOf } from "../../api/annotation.ts";
import type { KubeObject } from "../../api/object.ts";
import { NAMESPACES, shortName } from "../../api/resources.ts";
import { quote } from "../../api/text.ts";
import { getMetadata, type View } from "../../api/view.ts";
import { namespaceFields } from "../../framework/fan-out.ts";
import {
  delayOf,
  ON_DELETE,
  onDeleteOf,
  REPLICATE,
  REPLICATE_KEYS,
  REPLICATE_METADATA,
  SHARE_WITH,
} from "./annotations.ts";
import type { Spec } from "./spec.ts";
import { grantedBy, grantFields, includesNamespace, turnsOnLabels } from "./targeting.ts";

/** What a tenant's request comes to. Only a source that is shared leaves this module. */
export type Sharing =
  | { is: "shared"; source: KubeObject }
  /** With `isInDoubt`, what would decide it is malformed. `onDelete` is the source's, if it is within its grant. */
  | { is: "refused"; isInDoubt?: boolean; onDelete?: string }
  | { is: "unknown"; why: string };

/** The annotations of a source that hold for those who ask for it. */
export const FOR_REQUESTS = [SHARE_WITH, REPLICATE, ON_DELETE, REPLICATE_KEYS, REPLICATE_METADATA];

/** The same words whether the namespace, the grant, the source or its annotation is what is missing. */
export const notShared = ({ owner, source }: Spec): string =>
  `${shortName(source)} of namespace ${quote(source.namespace ?? "")} does not exist, or is not shared with ${quote(owner.namespace ?? "")}; ` +
  `ask its owner to name this namespace in ${SHARE_WITH.key} and in the grant`;

export async function sharingOf(
  view: View,
  { owner, source }: Pick<Spec, "owner" | "source">,
  { live = false } = {},
): Promise<Sharing> {
  const tenant = owner.namespace ?? "";
  const home = await getMetadata(view, { resource: NAMESPACES, name: source.namespace ?? "" }, grantFields, { live });
  if (home.is !== "found") return home.is === "missing" ? { is: "refused" } : home;
  const granted = grantedBy(home.value);
  if (!granted) return { is: "refused", isInDoubt: true };
  const own = turnsOnLabels(granted, tenant)
    ? await getMetadata(view, { resource: NAMESPACES, name: tenant }, namespaceFields, { live })
    : undefined;
  if (own?.is === "unknown") return own;
  const labels = own?.is === "found" ? (own.value.metadata.labels ?? {}) : undefined;
  if (!includesNamespace(granted, tenant, labels)) return { is: "refused" };

  const read = await view.get(source, { live });
  if (read.is !== "found") return read.is === "missing" ? { is: "refused" } : read;
  if (hasTypoOf(FOR_REQUESTS, read.value) || FOR_REQUESTS.some((annotation) => isMalformed(annotation, read.value)))
    return { is: "refused", isInDoubt: true };
  const namespaces = valueOf(SHARE_WITH, read.value);
  return namespaces && includesNamespace({ namespaces }, tenant)
    ? { is: "shared", source: read.value }
    : { is: "refused", onDelete: textOf(ON_DELETE, read.value) };
}

/** A tenant can have its copy deleted sooner than the source says, and not later. */
export function cappedOnDelete({ onDelete }: Spec, source: KubeObject): string {
  const limit = onDeleteOf(source);
  return onDelete !== undefined && delayOf(onDelete) < delayOf(limit) ? onDelete : limit;
}
