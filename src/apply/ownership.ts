import { hash } from "node:crypto";
import { ADOPT, PREFIX, valueOf } from "../api/annotation.ts";
import { contentOf } from "../api/content.ts";
import { canonicalJson } from "../api/json.ts";
import {
  controllerOf,
  isLocal,
  nameOf,
  refKey,
  refTo,
  type KubeObject,
  type PartialObjectMetadata,
  type Ref,
} from "../api/object.ts";
import { covers } from "../api/projection.ts";
import { resourceOf } from "../api/resources.ts";
import { withLabels } from "../api/selector.ts";
import { quote } from "../api/text.ts";
import type { View } from "../api/view.ts";
import type { Feature } from "../framework/feature.ts";
import { isRead, type Desired, type Ownership, type Policy } from "../framework/plan.ts";

// How children are marked, recognised and found again, unless their feature has an `ownerOf` of its own.

/** Keeps features that make the same kind for the same owner from pruning each other's. */
const FEATURE_LABEL = `${PREFIX}feature`;
/** It changes when a field is dropped, which comparing the remaining ones would not show. */
const APPLIED_LABEL = `${PREFIX}applied-hash`;

/** The object with the owner as its controller. One that is never pruned has none, so that it outlasts the owner. */
export function withOwner(owner: KubeObject, object: KubeObject, { prune }: Policy): KubeObject {
  const { apiVersion, kind, metadata } = owner;
  if (metadata.uid === undefined || prune === false) return object;
  const others = object.metadata.ownerReferences?.filter(({ controller }) => !controller) ?? [];
  const ownerReferences = [...others, { apiVersion, kind, name: nameOf(owner), uid: metadata.uid, controller: true }];
  return { ...object, metadata: { ...object.metadata, ownerReferences } };
}

/** A stored object that bears no mark of the owner's is its controller's, if it has one. */
export function foreign(live: PartialObjectMetadata, isIdentical: () => boolean): Ownership {
  const controller = controllerOf(live);
  return controller
    ? { is: "taken", by: `${controller.kind} ${quote(controller.name)}` }
    : { is: "unowned", isIdentical: isIdentical() };
}

/** It goes by name, since a restore from backup changes UIDs. */
export function ownerOf(feature: Feature, ref: Ref, partial: PartialObjectMetadata): Ref | undefined {
  if (feature.ownerOf) return feature.ownerOf(ref, partial);
  const controller = partial.metadata.labels?.[FEATURE_LABEL] === feature.name ? controllerOf(partial) : undefined;
  return controller && { ...ref, resource: resourceOf(controller), name: controller.name };
}

export interface Owner {
  feature: Feature;
  ref: Ref;
  object: KubeObject;
}

/** A desired object with its marks, and with whose the stored one is. */
export function asChild(owner: Owner, desired: Desired, policy: Policy, live: KubeObject | undefined): Desired {
  const { feature } = owner;
  const { ref, object } = desired;
  if (ref.namespace !== owner.ref.namespace || !isLocal(ref))
    throw new Error("a child must be in its owner's namespace, unless its feature has ownerOf");
  const admitted = feature.for.find(({ resource }) => resource === owner.ref.resource);
  const adopt = admitted?.annotations?.includes(ADOPT) ? (valueOf(ADOPT, owner.object) ?? "never") : undefined;
  const isMarked = (stored: KubeObject): boolean => {
    const maker = ownerOf(feature, ref, stored);
    if (maker) return refKey(maker) === refKey(owner.ref);
    return policy.prune === false && stored.metadata.labels?.[FEATURE_LABEL] === feature.name;
  };
  const isIdentical = (): boolean => !!object && covers(live, contentOf(ref.resource, object));
  const ownership = live && !isMarked(live) ? foreign(live, isIdentical) : undefined;
  if (!object) return { ...desired, ownership };
  const applied = hash("sha256", canonicalJson(object)).slice(0, 16);
  const labels = { ...object.metadata.labels, [FEATURE_LABEL]: feature.name, [APPLIED_LABEL]: applied };
  const metadata = { ...object.metadata, name: ref.name, namespace: ref.namespace, labels };
  return { ...desired, object: withOwner(owner.object, { ...object, metadata }, policy), ownership, adopt };
}

/** The owner's children that are no longer desired. Only its UID permits a deletion. */
export async function leftoversOf({ feature, ref, object }: Owner, view: View, desired: Desired[]): Promise<Desired[]> {
  const wanted = new Set(desired.map((one) => refKey(one.ref)));
  const labels = withLabels({ [FEATURE_LABEL]: feature.name });
  const lists = (feature.owns ?? []).filter(isRead).map(async ({ resource }) => {
    const items = await view.list({ resource, namespace: ref.namespace, labels });
    const own = items.is === "found" ? items.value.filter((one) => controllerOf(one)?.uid === object.metadata.uid) : [];
    return own.map((partial) => refTo(resource, partial, ref.cluster)).filter((one) => !wanted.has(refKey(one)));
  });
  return (await Promise.all(lists)).flat().map((one) => ({ ref: one, object: undefined }));
}
