import { ADOPT, isMalformed, textOf } from "../../api/annotation.ts";
import { HASH } from "../../api/hash.ts";
import { NAMESPACES, SECRETS } from "../../api/resources.ts";
import { HUB } from "../../api/registration.ts";
import type { PartialObjectMetadata, KubeObject } from "../../api/object.ts";
import { quote } from "../../api/text.ts";
import type { View } from "../../api/view.ts";
import { COPY_FINALIZERS, ON_DELETE, ON_DRIFT, REPLICATE } from "./annotations.ts";
import { bars } from "./check-source.ts";
import { originalOf, type Original } from "./copy.ts";
import type { Fanout } from "./sync.ts";
import { askedBy, grantedBy, type Scope } from "./targeting.ts";

export const POLICIES = [REPLICATE, ON_DRIFT, ON_DELETE, COPY_FINALIZERS];

/** What a source wants, and may have. */
export interface Intent {
  original: Original;
  asked: Scope;
  granted: Scope;
  /** The Namespace that holds the grant. A cluster-scoped source has none, and needs none. */
  home?: PartialObjectMetadata;
}

/** A source's intent, or why it cannot be told. In doubt, nothing is written and nothing is deleted. */
export async function intentOf(
  { settings, ref, hash }: Fanout,
  source: KubeObject,
  view: View,
): Promise<Intent | { doubt: string }> {
  const asked = askedBy(ref, source);
  if (
    !asked ||
    bars(settings, ref, source, asked).length > 0 ||
    [...POLICIES, ADOPT].some((policy) => isMalformed(policy, source))
  ) {
    return { doubt: "nothing is copied or deleted until the source is valid" };
  }
  // A hub's Secrets are hashed under the hub's key.
  const sourceHash =
    (ref.cluster === HUB && ref.resource === SECRETS ? textOf(HASH, source) : undefined) ?? hash(source);
  const original = originalOf(ref.resource, source, sourceHash, settings.excludeKeys);
  if (ref.namespace === undefined) return { original, asked, granted: asked };
  const grant = await grantOf(view, { ...ref, namespace: ref.namespace });
  return "doubt" in grant ? grant : { original, asked, ...grant };
}

/** What the namespace of a source grants, or why that cannot be told. */
export async function grantOf(
  view: View,
  { cluster, namespace }: { cluster?: string; namespace: string },
  options?: { live: boolean },
): Promise<{ granted: Scope; home: PartialObjectMetadata } | { doubt: string }> {
  const home = await view.get({ cluster, resource: NAMESPACES, name: namespace }, options);
  const granted = home.is === "found" ? grantedBy(home.value) : undefined;
  if (home.is === "found" && granted) return { granted, home: home.value };
  const why =
    home.is === "unknown"
      ? `cannot be read: ${home.why}`
      : home.is === "missing"
        ? "is gone"
        : "is malformed; correct its annotations";
  return { doubt: `the grant of namespace ${quote(namespace)} ${why}` };
}
