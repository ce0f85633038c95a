import { valueAt, withValueAt } from "../api/json.ts";
import { WORKLOADS } from "../api/resources.ts";
import type { View } from "../api/view.ts";
import type { Access } from "../framework/finding.ts";
import type { Suite } from "../framework/suite.ts";
import type { Stored } from "./review.ts";

// A write to `/scale` is reviewed as a Scale, and changes a field of the object that the review does not have.

/** The write that it comes to, or why that cannot be told. */
export async function asWriteOfObject(suite: Suite, view: View, review: Stored): Promise<Stored | { why: string }> {
  const { ref, object: scale } = review;
  const admitted = suite.admitting(ref.resource).flatMap((feature) => feature.for);
  const path = admitted.find(({ resource }) => resource === ref.resource)?.replicasAt ?? [];
  const read = await view.get(ref);
  if (read.is !== "found") return read.is === "unknown" ? read : { why: "it is gone" };
  // Go leaves out a zero.
  return { ...review, old: read.value, object: withValueAt(read.value, path, valueAt(scale.spec, "replicas") ?? 0) };
}

/** Whoever may scale a workload may do so through its owner, as autoscalers do. */
export const scaling =
  (isAllowed: (access: Access) => Promise<boolean>) =>
  async (access: Access): Promise<boolean> => {
    const isScaling = access.verb === "patch" && WORKLOADS.includes(access.resource);
    const others = isScaling ? ["update", "patch"].map((verb) => ({ ...access, verb, subresource: "scale" })) : [];
    return (await Promise.all([access, ...others].map(isAllowed))).includes(true);
  };
