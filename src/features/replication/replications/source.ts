import { valueAt } from "../../../api/json.ts";
import { BUILT_IN_KINDS, groupVersionOf } from "../../../api/kinds.ts";
import { refTo, type KubeObject, type Ref } from "../../../api/object.ts";
import { isNotServed } from "../../../api/read.ts";
import { resourceNamed, resourceOf } from "../../../api/resources.ts";
import type { Settings } from "../../../api/settings.ts";
import { found, getAll, type Found, type Unknown, type View } from "../../../api/view.ts";
import { REPLICATIONS } from "../resources.ts";

/** The resource of a kind. A built-in one needs no `apiVersion`. */
export function resourceFor({ replicateKinds }: Settings, kind: string, apiVersion: string | undefined): string {
  const builtIn = BUILT_IN_KINDS.find((one) => one.kind.toLowerCase() === kind.toLowerCase());
  const version = apiVersion ?? builtIn?.apiVersion ?? "v1";
  // A kind that is a plural already, such as Redis, is its own resource.
  const unchanged = resourceNamed(kind.toLowerCase(), groupVersionOf(version).group);
  return replicateKinds.includes(unchanged) ? unchanged : resourceOf({ apiVersion: version, kind });
}

/** The source that a Replication names, valid or not. */
export function sourceNamedBy(settings: Settings, ref: Ref, { spec }: KubeObject): Ref {
  const [apiVersion, kind = "", name = "", namespace] = ["apiVersion", "kind", "name", "namespace"].map((field) => {
    const value = valueAt(spec, "source", field);
    return typeof value === "string" && value.trim() !== "" ? value.trim() : undefined;
  });
  return {
    cluster: ref.cluster,
    resource: resourceFor(settings, kind, apiVersion),
    namespace: namespace ?? ref.namespace,
    name,
  };
}

/** The Replications that have an object as their source: those in its own namespace, or in all. */
export async function replicationsOf(
  settings: Settings,
  view: View,
  ref: Ref,
  { isEverywhere = false } = {},
): Promise<Found<KubeObject[]> | Unknown> {
  const { resource, namespace, name } = ref;
  const query = { resource: REPLICATIONS, namespace: isEverywhere ? undefined : namespace };
  const all = namespace === undefined ? found([]) : await getAll(view, query);
  if (all.is === "unknown") return isNotServed(all) ? found([]) : all;
  const namesIt = (one: KubeObject): boolean => {
    const source = sourceNamedBy(settings, refTo(REPLICATIONS, one), one);
    return source.resource === resource && source.namespace === namespace && source.name === name;
  };
  return found(all.value.filter(namesIt));
}
