import { CLAIMS, NAMESPACES } from "../../api/resources.ts";
import { matchesGlob } from "../../api/name-list.ts";
import { isTerminating, withMetadata, type PartialObjectMetadata } from "../../api/object.ts";
import { timeOf } from "../../api/time.ts";
import type { View } from "../../api/view.ts";
import { copiedTo } from "./copied.ts";
import type { OwnerContext, Place } from "./seal.ts";
import { changeTo, type Verdict } from "./verdict.ts";

/** The time that a controller at the target has to remove its finalizer. */
const GRACE_MS = 10_000;

/** Kubernetes removes this itself, once no pod uses the claim. */
const PROTECTS_A_CLAIM = "kubernetes.io/pvc-protection";

/** What is to be done about the copied finalizers of one replica. */
export type Release = Pick<Verdict, "change" | "wakeAt">;

/**
 * A source's writer chooses its finalizers, and may have no right at all in a target. So those that were copied do not
 * keep that namespace from being deleted, whatever has become of the source.
 */
export async function releaseOf(
  context: OwnerContext,
  { view, now }: { view: View; now: Date },
  place: Place,
  replica: PartialObjectMetadata,
): Promise<Release | undefined> {
  const { cluster, resource, namespace } = place.ref;
  const { finalizers = [] } = replica.metadata;
  if (namespace === undefined) return undefined;
  const copied = new Set(copiedTo(replica).finalizers);
  const kept = finalizers.filter(
    (name) =>
      !copied.has(name) ||
      (name === PROTECTS_A_CLAIM && resource === CLAIMS) ||
      context.settings.waitForFinalizers.some((glob) => matchesGlob(glob, name)),
  );
  if (kept.length === finalizers.length) return undefined;

  const home = await view.get({ cluster, resource: NAMESPACES, name: namespace });
  if (home.is !== "found" || !isTerminating(home.value)) return {};
  const dueAt =
    Math.max(...[replica, home.value].map(({ metadata }) => timeOf(metadata.deletionTimestamp) ?? 0)) + GRACE_MS;
  if (dueAt > now.getTime()) return { wakeAt: dueAt };
  const read = await view.get(place.ref);
  if (read.is !== "found" || read.value.metadata.resourceVersion !== replica.metadata.resourceVersion) return {};
  const released = withMetadata(read.value, { finalizers: kept });
  return { change: changeTo(place, read.value, released) };
}
