import { isReplica } from "../../api/annotation.ts";
import { anError, type Health } from "../../api/health.ts";
import { SECRETS } from "../../api/resources.ts";
import { CLUSTER_LABEL, registrationsIn } from "../../api/registration.ts";
import { LOCAL, type PartialObjectMetadata, type Ref, type KubeObject } from "../../api/object.ts";
import { withLabels } from "../../api/selector.ts";
import { quote } from "../../api/text.ts";
import { isDnsLabel } from "../../api/values.ts";
import { found, type Read, type View } from "../../api/view.ts";
import {
  aboutRights,
  error,
  lineOf,
  type Code,
  type Finding,
  type Path,
  type Problem,
} from "../../framework/finding.ts";
import { unadmittedNamespaces } from "../../api/settings.ts";
import { CLUSTER_ID, idOf, RECIPES, type Scope } from "./names.ts";
import { recipeIn, type Recipe } from "./recipe.ts";
import type { Files } from "./record.ts";
import { problemsIn } from "./safety.ts";
import { checkedSpec, type Spec } from "./schema.ts";

const MAX_CREDENTIALS_BYTES = 64 * 1024;

/** What a step needs, or why it cannot be had. With `isMissing`, it may only be late. */
type Needed<T> = { value: T; lack?: undefined } | { value?: undefined; lack: Problem & { isMissing?: boolean } };

export const errorFor = (finding: Finding): Health => anError(lineOf(finding));

/** The spec if it can be read, less `paused`, which is no edit of the cluster; and what is wrong with the object by itself. */
export function readCluster({ settings, ref }: Scope, object: KubeObject): { spec?: Spec; problems: Finding[] } {
  const { value: spec, errors } = checkedSpec(object.spec);
  const problems = errors ?? problemsIn(spec);
  function refuse(code: Code, path: Path, message: string): void {
    problems.push(error(code, path, message));
  }
  // Admission sees neither of these writes, so nobody's right to the recipe and the credentials has been checked.
  if (unadmittedNamespaces(settings).includes(ref.namespace ?? ""))
    refuse("wrong-namespace", ["metadata", "namespace"], "writes here are not checked; use another namespace");
  if (isReplica(object)) refuse("replica", ["metadata"], "a replica is not built; apply the KubeCluster itself");
  if (ref.name.length > 63) refuse("invalid-name", ["metadata", "name"], "it is over 63 characters; shorten it");
  else if (spec?.register && ref.name !== "" && (ref.name === LOCAL || !isDnsLabel(ref.name))) {
    const message = `${quote(ref.name)} cannot be a registered cluster's name; use one with no dot, other than "local"`;
    refuse("invalid-name", ["spec", "register"], message);
  }
  return { spec: spec && { ...spec, paused: undefined }, problems };
}

function notFound(read: Exclude<Read<unknown>, { is: "found" }>, path: Path, what: string): Needed<never> {
  if (read.is === "unknown")
    return { lack: { code: "unchecked", path, message: `could not read ${what}: ${read.why}` } };
  const message = `there is no ${what}; no step starts until there is`;
  return { lack: { code: "missing-object", path, message, isMissing: true } };
}

export async function recipeFor(view: View, { recipe: name }: Spec): Promise<Needed<Recipe>> {
  // A cache could lack a stage, such as snapshot, that the same kubectl apply has just added.
  const read = await view.get({ resource: RECIPES, name }, { live: true });
  const [path, what] = [["spec", "recipe"], `ClusterRecipe ${quote(name)}`];
  if (read.is !== "found") return notFound(read, path, what);
  const { value } = recipeIn(read.value);
  // The errors quote the recipe, which its users may have no right to read.
  const message = `${what} is invalid; an administrator can see why in its status`;
  return value ? { value } : { lack: { code: "bad-reference", path, message } };
}

export async function credentialsFor({ view, ref }: Scope, spec: Spec): Promise<Needed<Files>> {
  if (!spec.credentials) return { value: {} };
  const name = spec.credentials.secretName;
  const read = await view.get({ resource: SECRETS, namespace: ref.namespace, name });
  const [path, what] = [["spec", "credentials", "secretName"], `Secret ${quote(name)}`];
  if (read.is !== "found") return notFound(read, path, what);
  const data = read.value.data ?? {};
  const files = Object.entries(data);
  const size = files.reduce((sum, [key, file]) => sum + key.length + Buffer.byteLength(file, "base64"), 0);
  if (size <= MAX_CREDENTIALS_BYTES && files.every(([key]) => key.length <= 200)) return { value: data };
  const message = `${what} is over 64 KiB, or has a key of over 200 characters; trim it`;
  return { lack: { code: "too-large", path, message } };
}

export const isMadeFor = (ref: Ref, { metadata }: PartialObjectMetadata): boolean =>
  metadata.labels?.[CLUSTER_ID] === idOf(ref);

/** The Secrets that register a cluster of this one's name, whoever made them. */
export async function registrationsOf({ view, settings, ref }: Scope): ReturnType<View["list"]> {
  if (!isDnsLabel(ref.name)) return found([]);
  return view.list({ ...registrationsIn(settings.namespace), labels: withLabels({ [CLUSTER_LABEL]: ref.name }) });
}

export function alreadyRegistered({ name }: Ref): Finding {
  const message = `a cluster named ${quote(name)} is registered already; use another name`;
  return aboutRights(error("already-exists", ["spec", "register"], message));
}
