import { has, instruction, isReplica } from "./annotation.ts";
import { nameList } from "./name-list.ts";
import type { PartialObjectMetadata } from "./object.ts";
import { selector } from "./selector.ts";

export const REPLICATE_TO = instruction("replicate-to", nameList);
export const NAMESPACE_SELECTOR = instruction("replicate-to-namespace-selector", selector);
export const REPLICATE_TO_CLUSTERS = instruction("replicate-to-clusters", nameList);
export const CLUSTER_SELECTOR = instruction("replicate-to-cluster-selector", selector);

export const TARGETING = [REPLICATE_TO, NAMESPACE_SELECTOR, REPLICATE_TO_CLUSTERS, CLUSTER_SELECTOR];

/** Whether the object asks to be replicated. A replica is never a source. */
export const isSource = (object: PartialObjectMetadata | undefined): boolean =>
  TARGETING.some((annotation) => has(annotation, object)) && !isReplica(object);
