import type { KubeObject, Ref } from "../../api/object.ts";
import { BUILT_IN } from "../../api/resources.ts";
import type { Settings } from "../../api/settings.ts";
import { isSource } from "../../api/source.ts";
import type { View } from "../../api/view.ts";
import { REPLICATIONS } from "./resources.ts";
import { shapeOf } from "./shape/shape.ts";
import { specOfSource, type Spec } from "./spec.ts";

/** A replica that will exist somewhere because of an object. */
export interface Promised extends Pick<Ref, "resource" | "name"> {
  /** The one namespace that gets it, if that is known. */
  namespace?: string;
  /** With `isPromised`, nothing is known of its content. */
  object: KubeObject;
}

async function specOf(settings: Settings, ref: Ref, object: KubeObject): Promise<Spec | undefined> {
  if (ref.resource !== REPLICATIONS) return isSource(object) ? specOfSource(ref, object) : undefined;
  return (await import("./replications/spec.ts")).specOfReplication(settings, ref, object).spec;
}

/** What a source or a Replication among some files leads to, for checks that have no cluster to ask. */
export async function promisedBy(settings: Settings, view: View, ref: Ref, object: KubeObject): Promise<Promised[]> {
  const spec = await specOf(settings, ref, object);
  if (!spec) return [];
  const { replica, keys, overrides, isRequest } = spec;
  const where = { ...replica, namespace: isRequest ? ref.namespace : undefined };
  const read = await view.get(spec.source);
  if (read.is === "found" && overrides.length === 0)
    return [{ ...where, object: shapeOf(settings, spec, read.value, true).object }];
  const { apiVersion = "v1", kind = "" } = BUILT_IN.get(replica.resource) ?? {};
  const areKnown = keys?.globs.length === 0 && overrides.length === 0;
  const data = areKnown ? Object.fromEntries([...keys.named.keys()].map((key) => [key, ""])) : undefined;
  return [{ ...where, object: { apiVersion, kind, metadata: {}, data, isPromised: true } }];
}
