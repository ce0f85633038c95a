import type { CustomResourceDefinition } from "../api/types.ts";
import { nameOf, withMetadata, type Ref } from "../api/object.ts";
import { resourceNamed, resourceOf } from "../api/resources.ts";
import { overlay, type View } from "../api/view.ts";
import type { Finding, Path } from "../framework/finding.ts";
import { KNOWN_RESOURCES } from "./features.ts";
import type { Located } from "./files/read.ts";
import { builtInKindOf } from "../api/kinds.ts";
import { itemsOf, type Item, type Subject } from "./report/item.ts";

export type Placed = Located & { ref: Ref };

/** Where each object would be stored. A CRD among the files gives its kind's plural and scope. */
export function place(objects: Located[], defaultNamespace: string): Placed[] {
  const definitions = objects.flatMap(({ object }) => (object.kind === "CustomResourceDefinition" ? object : []));
  // Nothing has validated them, so any field may be missing.
  const specs = definitions.map(({ spec }) => spec as Partial<CustomResourceDefinition["spec"]> | undefined);
  const custom = new Map(specs.map((spec) => [resourceNamed(spec?.names?.kind ?? "", spec?.group ?? ""), spec]));
  return objects.map((located) => {
    const { object } = located;
    const [group = ""] = object.apiVersion.split("/");
    const spec = custom.get(resourceNamed(object.kind, group));
    const resource = spec ? resourceNamed(spec.names?.plural ?? "", group) : resourceOf(object);
    const namespaced = spec
      ? spec.scope !== "Cluster"
      : ((KNOWN_RESOURCES.get(resource) ?? builtInKindOf(object))?.namespaced ?? true);
    const namespace = namespaced ? object.metadata.namespace || defaultNamespace : undefined;
    return { ...located, ref: { resource, namespace, name: nameOf(object) } };
  });
}

/** A view in which the objects of the files count as applied. */
export function withFiles(placed: Placed[], beneath: View): View {
  const stored = placed.map(({ ref, object }) => ({ ref, object: withMetadata(object, { namespace: ref.namespace }) }));
  return overlay(stored, beneath);
}

/** The object, and the line of one of its fields, as a report names them. */
export function subjectOf(placed: Placed, path: Path): Subject {
  const { object, ref, file } = placed;
  const name = ref.name || object.metadata.generateName;
  return { kind: object.kind, namespace: ref.namespace, name, file, line: placed.lineOf(path) };
}

/** The errors and warnings among an object's findings, in the order of their lines. */
export const itemsFor = (placed: Placed, findings: Finding[]): Item[] =>
  findings
    .flatMap((finding) => itemsOf(finding, subjectOf(placed, finding.path)))
    .sort((a, b) => (a.line ?? 0) - (b.line ?? 0));
