import { LAST_APPLIED, withAnnotations, type KubeObject } from "../api/object.ts";
import type { Problem } from "./finding.ts";

const LIMIT = 256 * 1024;

function sizeOf({ metadata: { annotations = {} } }: KubeObject): number {
  let size = 0;
  for (const key in annotations) size += Buffer.byteLength(key) + Buffer.byteLength(annotations[key] ?? "");
  return size;
}

/** The API server would refuse such an object too, but with no hint that Pratique's additions were the cause. */
export function outgrowsAnnotations(sent: KubeObject, mutated: KubeObject): Problem | undefined {
  const size = sizeOf(mutated);
  if (size <= LIMIT || sizeOf(sent) > LIMIT) return undefined;
  const fix = sent.metadata.annotations?.[LAST_APPLIED]
    ? "use kubectl apply --server-side, which keeps no copy of the object there"
    : "shorten the others";
  return {
    code: "too-large",
    path: ["metadata", "annotations"],
    message: `with Pratique's, they take ${size} bytes, and Kubernetes allows ${LIMIT}; ${fix}`,
  };
}

/**
 * The mutated object without the annotations that it gained. The writer's own values do not come back in their place,
 * or padding an object would be a way to forge Pratique's records.
 */
export function withoutAdditions(sent: KubeObject, mutated: KubeObject, old: KubeObject | undefined): KubeObject {
  const added = Object.entries(mutated.metadata.annotations ?? {}).filter(([key, value]) =>
    [sent, old].every((one) => one?.metadata.annotations?.[key] !== value),
  );
  return withAnnotations(mutated, Object.fromEntries(added.map(([key]) => [key, undefined])));
}
