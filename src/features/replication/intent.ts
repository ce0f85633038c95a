import { ADOPT, isMalformed, textOf } from "../../api/annotation.ts";
import { HASH } from "../../api/hash.ts";
import { NAMESPACES, SECRETS } from "../../api/resources.ts";
import { HUB } from "../../api/registration.ts";
import type { Health } from "../../api/health.ts";
import { isTerminating, type PartialObjectMetadata, type KubeObject } from "../../api/object.ts";
import { isSource } from "../../api/source.ts";
import { quote } from "../../api/text.ts";
import { getMetadata, type View } from "../../api/view.ts";
import { COPY_FINALIZERS, ON_DELETE, ON_DRIFT, REPLICATE } from "./annotations.ts";
import { bars } from "./check-source.ts";
import { originalOf, type Original } from "./copy.ts";
import { isSwitchedOff } from "./guard.ts";
import type { SourceContext } from "./sync.ts";
import { askedBy, grantedBy, grantFields, type Scope } from "./targeting.ts";

export const POLICIES = [REPLICATE, ON_DRIFT, ON_DELETE, COPY_FINALIZERS];

export const PAUSED: Health = { state: "paused", message: `paused; remove ${REPLICATE.key} to resume` };
const TERMINATING: Health = {
  state: "paused",
  message: "being deleted; its replicas stay as they are until it is gone",
};

/** Why a source's replicas are left as they are, if they are. It holds only within the grant. */
export function standstillOf(object: KubeObject | undefined): Health | undefined {
  if (!object || !isSource(object)) return undefined;
  if (isSwitchedOff(object)) return PAUSED;
  return isTerminating(object) ? TERMINATING : undefined;
}

/** What a source wants, and may have. */
export interface Intent {
  original: Original;
  asked: Scope;
  granted: Scope;
  /** The Namespace that holds the grant. A cluster-scoped source has none, and needs none. */
  home?: PartialObjectMetadata;
}

/** What the namespace of a source grants, or why that cannot be told. */
export type Grant = { granted: Scope; home: PartialObjectMetadata } | { doubt: string };

/** A source's intent, or why it cannot be told. In doubt, nothing is written and nothing is deleted. */
export function intentOf(
  { settings, ref, hash }: SourceContext,
  source: KubeObject,
  grant: Grant | undefined,
): Intent | { doubt: string } {
  const asked = askedBy(ref, source);
  const hasBadPolicy = [...POLICIES, ADOPT].some((policy) => isMalformed(policy, source));
  if (!asked || hasBadPolicy || bars(settings, ref, source, asked).length > 0)
    return { doubt: "nothing is copied or deleted until the source is valid" };
  // A hub's Secrets are hashed under the hub's key.
  const sourceHash =
    (ref.cluster === HUB && ref.resource === SECRETS ? textOf(HASH, source) : undefined) ?? hash(source);
  const original = originalOf(ref.resource, source, sourceHash, settings.excludeKeys);
  if (!grant) return { original, asked, granted: asked };
  return "doubt" in grant ? grant : { original, asked, ...grant };
}

export async function grantOf(
  view: View,
  { cluster, namespace }: { cluster?: string; namespace: string },
  options?: { live: boolean },
): Promise<Grant> {
  const home = await getMetadata(view, { cluster, resource: NAMESPACES, name: namespace }, grantFields, options);
  const what = `the grant of namespace ${quote(namespace)}`;
  if (home.is === "unknown") return { doubt: `${what} cannot be read: ${home.why}` };
  if (home.is === "missing") return { doubt: `${what} is gone` };
  const granted = grantedBy(home.value);
  return granted ? { granted, home: home.value } : { doubt: `${what} is malformed; correct its annotations` };
}
