import { PREFIX } from "../../api/annotation.ts";
import { isRecord, valueAt } from "../../api/json.ts";
import type { Labels } from "../../api/object.ts";
import { SECRETS } from "../../api/resources.ts";
import type { Input } from "../../framework/feature.ts";
import { error, warning, type Finding } from "../../framework/finding.ts";
import type { Suite } from "../../framework/suite.ts";
import { secretTemplateOf } from "../secret-makers.ts";
import { mutateObject, validateObject } from "./admit.ts";
import { typosInSecretMaker } from "./unknown-kinds.ts";

const entriesOf = (map: unknown): [string, unknown][] => Object.entries(isRecord(map) ? map : {});

const asLabels = (entries: [string, unknown][]): Labels =>
  Object.fromEntries(entries.map(([key, value]) => [key, typeof value === "string" ? value : ""]));

/** What admission would find in the Secret that another controller writes for this object, by the object's fields. */
export async function validateSecretTemplate(suite: Suite, input: Input): Promise<Finding[]> {
  const template = secretTemplateOf(input.object);
  if (!template) return typosInSecretMaker(input.object);
  const { name, metadataAt, isRendered, keys, isMerged } = template;
  const [annotations = [], labels = []] = ["annotations", "labels"].map((field) =>
    entriesOf(valueAt(input.object, ...metadataAt, field)),
  );

  /** Findings about values that cannot be judged as they stand, by key. */
  const unjudged = new Map<unknown, Finding>();
  for (const [key, value] of annotations.filter(([one]) => one.startsWith(PREFIX))) {
    const path = [...metadataAt, "annotations", key];
    if (typeof value !== "string")
      unjudged.set(key, error("invalid-value", path, "must be a string; put it in quotes"));
    else if (isRendered && value.includes("{{"))
      unjudged.set(key, warning("unchecked", path, "is a template, so its value is not checked"));
  }

  const ref = { resource: SECRETS, namespace: input.ref.namespace, name };
  const metadata = { name, namespace: ref.namespace, annotations: asLabels(annotations), labels: asLabels(labels) };
  const data = keys && !isMerged ? Object.fromEntries(keys.map((key) => [key, ""])) : undefined;
  const secret = { ...input, ref, object: { apiVersion: "v1", kind: "Secret", metadata, data } };
  const { mutated, refusals } = await mutateObject(suite, secret);
  const findings = [...(mutated ? await validateObject(suite, { ...secret, object: mutated }) : []), ...refusals];
  const isAboutKey = (finding: Finding): boolean => "code" in finding && finding.code === "unknown-annotation";
  return [
    ...unjudged.values(),
    ...findings
      .filter((finding) => data !== undefined || !("code" in finding && finding.code === "missing-key"))
      .filter((finding) => !unjudged.has(finding.path[2]) || isAboutKey(finding))
      .map(({ path: [root, ...rest], ...finding }) => ({
        ...finding,
        path: [...metadataAt, ...(root === "metadata" ? rest : [])],
      })),
  ];
}
