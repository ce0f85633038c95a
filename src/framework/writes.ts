import { mergePatch } from "../api/json.ts";
import { withoutVersion, type Ref, type KubeObject } from "../api/object.ts";
import type { Write } from "./plan.ts";

/** The merge patch from a stored object to what it should be, if they differ. It fails if the object has moved on. */
export function merging(ref: Ref, stored: KubeObject, wanted: KubeObject): (Write & { do: "merge" }) | undefined {
  const patch = mergePatch(stored, wanted);
  if (Object.keys(patch).length === 0) return undefined;
  const metadata = { ...(patch.metadata as object), resourceVersion: stored.metadata.resourceVersion };
  return { do: "merge", ref, patch: { ...patch, metadata } };
}

/** Deletes an object and creates another in its place, once a dry run has found no fault with that but its taken name. */
export function remaking(
  { metadata: { uid, resourceVersion } }: KubeObject,
  create: Write & { do: "create" | "apply" },
): Write {
  const { ref, object } = create;
  const remove: Write = {
    do: "delete",
    ref,
    uid,
    resourceVersion,
    next: (outcome) => (outcome.is === "done" ? create : undefined),
  };
  return {
    do: "create",
    ref,
    object: withoutVersion(object),
    strict: create.do === "apply",
    dryRun: true,
    next: (outcome) => (outcome.is === "done" || outcome.code === 409 ? remove : undefined),
  };
}
