import { distance } from "fastest-levenshtein";
import { GROUP, PREFIX } from "../../api/annotation.ts";
import { isRecord, valueAt } from "../../api/json.ts";
import type { KubeObject } from "../../api/object.ts";
import { PODS } from "../../api/resources.ts";
import { either, quote } from "../../api/text.ts";
import type { Input } from "../../framework/feature.ts";
import { error, warning, type Finding } from "../../framework/finding.ts";
import type { Suite } from "../../framework/suite.ts";
import { KNOWN_RESOURCES, OWN_RESOURCES } from "../features.ts";
import { secretTemplateOf } from "../secret-makers.ts";

/** A domain that is a typo of Pratique's. */
const isNearMiss = (domain: string): boolean =>
  domain !== GROUP && domain.length < 20 && (/^pratique(\.\w+)?$/i.test(domain) || distance(domain, GROUP) <= 2);

/** A misspelt kind or apiVersion would otherwise pass for one that is none of Pratique's business. */
export function typosInType({ ref, object }: Input): Finding[] {
  const { apiVersion, kind } = object;
  const [group = ""] = apiVersion.split("/");
  const own = OWN_RESOURCES.find((one) => one.kind === kind);
  if (own && own.apiVersion !== apiVersion && (group === GROUP || isNearMiss(group)))
    return [
      error("unknown-kind", ["apiVersion"], `${quote(apiVersion)} has no ${kind}; write ${quote(own.apiVersion)}`),
    ];
  const served = KNOWN_RESOURCES.get(ref.resource);
  if (served ? served.kind === kind : group !== GROUP) return [];
  const known = (served ? [served] : OWN_RESOURCES).map((one) => quote(one.kind));
  return [error("unknown-kind", ["kind"], `${quote(kind)} is not a kind; write ${either(known)}`)];
}

const TEMPLATES = [
  ["spec", "template"],
  ["spec", "jobTemplate", "spec", "template"],
];

/** Instructions that do nothing where they are, and that admission never sees, since they opt nothing in. */
export function typosInKeys({ annotations }: Suite, object: KubeObject): Finding[] {
  const isInstruction = (key: string): boolean => annotations.get(key)?.annotation.role === "instruction";
  function warnOf(path: string[], problemWith: (key: string) => string | false): Finding[] {
    const map = valueAt(object, ...path);
    return Object.keys(isRecord(map) ? map : {}).flatMap((key) => {
      const problem = problemWith(key);
      return problem ? warning("no-effect", [...path, key], problem) : [];
    });
  }
  return [
    ...warnOf(["metadata", "annotations"], (key) => {
      const [domain = "", name = ""] = key.split("/");
      return isInstruction(PREFIX + name) && isNearMiss(domain) && `is not Pratique's; write ${quote(PREFIX + name)}`;
    }),
    ...warnOf(["metadata", "labels"], (key) => isInstruction(key) && "does nothing as a label; make it an annotation"),
    ...(secretTemplateOf(object) ? [] : TEMPLATES).flatMap((template) =>
      warnOf(
        [...template, "metadata", "annotations"],
        (key) =>
          isInstruction(key) &&
          !annotations.get(key)?.resources.has(PODS) &&
          "does nothing on a pod template; move it to the object's own metadata.annotations",
      ),
    ),
  ];
}
