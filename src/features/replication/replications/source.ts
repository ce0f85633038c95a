import { valueAt } from "../../../api/json.ts";
import { BUILT_IN_KINDS, groupVersionOf } from "../../../api/kinds.ts";
import { nameOf, type KubeObject, type Ref } from "../../../api/object.ts";
import { NOT_SERVED, resourceNamed, resourceOf } from "../../../api/resources.ts";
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

/** The Replications in an object's namespace that have it as their source. */
export async function replicationsOf(settings: Settings, view: View, ref: Ref): Promise<Found<string[]> | Unknown> {
  const { resource, namespace, name } = ref;
  const all = namespace === undefined ? found([]) : await getAll(view, { resource: REPLICATIONS, namespace });
  if (all.is === "unknown") return all.why.includes(NOT_SERVED) ? found([]) : all;
  const namesIt = (one: KubeObject): boolean => {
    const source = sourceNamedBy(settings, ref, one);
    return source.resource === resource && source.namespace === namespace && source.name === name;
  };
  return found(all.value.filter(namesIt).map(nameOf));
}
