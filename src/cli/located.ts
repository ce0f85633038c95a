import { valueAt } from "../api/json.ts";
import { nameOf, type KubeObject, type Ref } from "../api/object.ts";
import { resourceNamed, resourceOf } from "../api/resources.ts";
import { overlay, type View } from "../api/view.ts";
import { error, fieldOf, withCode, type Finding } from "../framework/finding.ts";
import { KNOWN_RESOURCES } from "./features.ts";
import type { Located } from "./files/read.ts";

export type Placed = Located & { ref: Ref };

const typeOf = (group: unknown, kind: unknown): string => `${String(group)}/${String(kind)}`;

/** Where each object would be stored. A CRD among the files gives its kind's plural and scope. */
export function place(objects: Located[], defaultNamespace: string): Placed[] {
  const definitions = objects.map(({ object }) => object).filter(({ kind }) => kind === "CustomResourceDefinition");
  const custom = new Map(
    definitions.map(({ spec }) => [typeOf(valueAt(spec, "group"), valueAt(spec, "names", "kind")), spec]),
  );
  return objects.map((located) => {
    const { object } = located;
    const spec = custom.get(typeOf(object.apiVersion.split("/")[0], object.kind));
    const resource = spec
      ? resourceNamed(String(valueAt(spec, "names", "plural")), String(valueAt(spec, "group")))
      : resourceOf(object);
    const namespaced = spec
      ? valueAt(spec, "scope") !== "Cluster"
      : (KNOWN_RESOURCES.get(resource)?.namespaced ?? true);
    return {
      ...located,
      ref: {
        resource,
        namespace: namespaced ? object.metadata.namespace || defaultNamespace : undefined,
        name: nameOf(object),
      },
    };
  });
}

/** A view in which the objects of the files count as applied. */
export function withFiles(placed: Placed[], beneath: View): View {
  const stored = ({ ref, object }: Placed): KubeObject => ({
    ...object,
    metadata: { ...object.metadata, namespace: ref.namespace },
  });
  return overlay(
    placed.map((one) => ({ ref: one.ref, object: stored(one) })),
    beneath,
  );
}

/** A line of output about a file or an object in it. */
export function lineFor(file: string, line: number | undefined, finding: Finding, object?: string): string {
  const { path, message } = withCode(finding);
  const place = line === undefined ? file : `${file}:${line}`;
  return [place, finding.is, object, fieldOf(path), message].filter(Boolean).join(": ");
}

export const unreadable = ({ file, line, message }: { file: string; line?: number; message: string }): string =>
  lineFor(file, line, error("unreadable", [], message));
