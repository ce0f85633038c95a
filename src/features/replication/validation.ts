import { isReplica } from "../../api/annotation.ts";
import { DATA_RESOURCES } from "../../api/data.ts";
import { nameOf, type KubeObject } from "../../api/object.ts";
import { SECRETS, SERVICES, shortName } from "../../api/resources.ts";
import { isExcluded, keepsOutOf, ownNamespaces, type Settings } from "../../api/settings.ts";
import { quote } from "../../api/text.ts";
import { isServiceName } from "../../api/values.ts";
import type { Path, Problem } from "../../framework/finding.ts";
import { KINDS } from "./kinds.ts";
import { TOKEN_TYPE } from "./shape/data.ts";
import { anchorIn, type Spec } from "./spec.ts";
import { AXES, isEmpty } from "./targeting.ts";

// What keeps a spec from being carried out at all. Admission refuses it, and the controller then writes nothing.

/** Content is shared among replicas in memory, but each has metadata of its own. */
const MAX_METADATA = 1000;

/** What is wrong with a source, whatever is asked of it. Without a path, its own fields are blamed. */
export function problemsOfSource(resource: string, source: KubeObject, path?: Path): Problem[] {
  const problems: Problem[] = [];
  const refuse = (code: Problem["code"], own: Path, message: string): number =>
    problems.push({ code, path: path ?? own, message });
  if (resource === SECRETS && source.type === TOKEN_TYPE)
    refuse(
      "not-replicable",
      ["type"],
      "a service account token cannot be replicated; give each namespace its own service account",
    );
  const refusal = KINDS[resource]?.refusal;
  if (refusal !== undefined) refuse("not-replicable", ["kind"], `a ${source.kind} cannot be replicated: ${refusal}`);
  if (isReplica(source)) {
    const what = shortName({ resource, name: nameOf(source) });
    refuse(
      "replica",
      ["metadata"],
      `${what} is a replica, and a replica is never a source; name its own source instead`,
    );
  }
  const { labels = {}, annotations = {}, finalizers = [] } = source.metadata;
  if (Object.keys(labels).length + Object.keys(annotations).length + finalizers.length > MAX_METADATA) {
    const what = `it has more than ${MAX_METADATA} labels, annotations and finalizers, which every replica would get`;
    refuse("too-large", ["metadata"], `${what}; remove some`);
  }
  return problems;
}

export const hasNoKeys = (resource: string): string => `${resource} have no data keys; remove this`;

export const OUT_OF_OWN_NAMESPACE = "nothing is replicated out of Pratique's own namespaces; put the source in another";

function problemsOfShape(
  { replicateKinds }: Settings,
  { source, replica, keys, type, isRequest, form }: Spec,
): Problem[] {
  const problems: Problem[] = [];
  const refuse = (code: Problem["code"], field: "as" | "keys", message: string): number =>
    problems.push({ code, path: form.pathOf(field), message });
  const hasData = DATA_RESOURCES.includes(source.resource);
  if (keys && !hasData) refuse("wrong-kind", "keys", hasNoKeys(source.resource));
  if (type !== undefined && replica.resource !== SECRETS)
    refuse("conflicting-fields", "as", "only a Secret has a type");
  if (type === TOKEN_TYPE) refuse("not-replicable", "as", "a replica cannot be a service account token");
  if (replica.resource === SERVICES && replica.name !== source.name && !isServiceName(replica.name))
    refuse("invalid-name", "as", `${quote(replica.name)} is not a Service's name; start with a letter, and use no "."`);
  if (replica.resource === source.resource) return problems;
  if (!hasData) refuse("wrong-kind", "as", "only a ConfigMap and a Secret can become each other; give just a name");
  else if (!replicateKinds.includes(replica.resource))
    refuse("wrong-kind", "as", `${replica.resource} are not in --replicate-kinds`);
  else if (source.resource === SECRETS && (!keys || keys.globs.length > 0)) {
    const what = `more people can read a ConfigMap than a Secret, so each key must be named in full${isRequest ? " here" : ""}`;
    refuse("required", keys ? "keys" : "as", `${what}; list them in ${form.nameOf("keys")}, with no glob`);
  }
  return problems;
}

/** What is wrong with a spec, whatever its source holds. */
export function problemsOfSpec(settings: Settings, spec: Spec): Problem[] {
  const { source, asked, form } = spec;
  const problems = problemsOfShape(settings, spec);
  const refuseNamespace = (message: string): number =>
    problems.push({
      code: "wrong-namespace",
      path: form.noun === "source" ? anchorIn(form) : ["spec", "source"],
      message,
    });
  if (ownNamespaces(settings).includes(source.namespace ?? "")) refuseNamespace(OUT_OF_OWN_NAMESPACE);
  if (isExcluded(settings, source)) refuseNamespace(`${keepsOutOf(source.namespace)}, so nothing there is a source`);
  if (source.namespace === undefined) {
    const misplaced = (["namespaces", "namespaceSelector"] as const).filter((field) => form.given(field) !== undefined);
    const message = `${source.resource} have no namespace; use ${form.nameOf("clusters")}`;
    problems.push(
      ...misplaced.map((field) => ({ code: "conflicting-fields" as const, path: form.pathOf(field), message })),
    );
  }
  for (const { axis } of AXES) {
    if (form.given(axis) === undefined || !isEmpty(asked[axis])) continue;
    const message = `names no ${axis}; add a name or a glob, or remove it`;
    problems.push({ code: "invalid-value", path: form.pathOf(axis), message });
  }
  return problems;
}
