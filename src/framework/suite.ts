import type { Annotation } from "../api/annotation.ts";
import type { KubeObject } from "../api/object.ts";
import { MESSAGE, STATE } from "../api/health.ts";
import type { Feature, Watched } from "./feature.ts";

interface Declared {
  annotation: Annotation;
  /** The kinds that it works on. Empty if its feature is switched off. */
  resources: Set<string>;
  feature: string;
}

/** The features that are switched on, indexed for the questions that each write asks. */
export interface Suite {
  features: Feature[];
  annotations: ReadonlyMap<string, Declared>;
  /** The kinds whose objects are mutated and reconciled. */
  subjects: string[];
  watches: Watched[];
  admitting(resource: string): Feature[];
}

export const crdsOf = async ({ features }: Suite): Promise<KubeObject[]> =>
  (await Promise.all(features.map(async (feature) => (await feature.crds?.()) ?? []))).flat();

export function suiteOf(all: Feature[], names = all.map((feature) => feature.name)): Suite {
  const required = all.filter(({ name }) => names.includes(name)).flatMap(({ requires }) => requires ?? []);
  const features = all.filter(({ name }) => names.includes(name) || required.includes(name));
  const admitted = features.flatMap((feature) => feature.admits);
  const subjects = [
    ...new Set(admitted.filter(({ onChangeOf }) => onChangeOf === undefined).map(({ resource }) => resource)),
  ];

  const annotations = new Map<string, Declared>(
    [STATE, MESSAGE].map((annotation) => [annotation.key, { annotation, resources: new Set(subjects), feature: "" }]),
  );
  for (const feature of all) {
    for (const { annotation, resources } of feature.annotations) {
      const declared = annotations.get(annotation.key) ?? { annotation, resources: new Set(), feature: feature.name };
      if (features.includes(feature)) for (const resource of resources) declared.resources.add(resource);
      annotations.set(annotation.key, declared);
    }
  }

  const byResource = new Map(
    admitted.map(({ resource }) => [
      resource,
      features.filter(({ admits }) => admits.some((one) => one.resource === resource)),
    ]),
  );
  return {
    features,
    annotations,
    subjects,
    watches: [...subjects.map((resource) => ({ resource })), ...features.flatMap(({ watches }) => watches ?? [])],
    admitting: (resource) => byResource.get(resource) ?? [],
  };
}
