import { valueAt } from "../../../api/json.ts";
import type { KubeObject } from "../../../api/object.ts";
import { isNotServed } from "../../../api/read.ts";
import { NAMESPACES } from "../../../api/resources.ts";
import { selects } from "../../../api/selector.ts";
import { compareText } from "../../../api/text.ts";
import { found, getAll, getMetadata, isForbidden } from "../../../api/view.ts";
import type { FieldsOf, Found, MetadataOf, Unknown } from "../../../api/view.ts";
import { REQUEST_COST } from "../budget.ts";
import type { RenderContext } from "../request.ts";
import { APP_PROFILES } from "../resources.ts";
import { readProfile, type Profile } from "./profile.ts";

const specOnly: FieldsOf = ({ apiVersion, kind, metadata: { name }, spec }) => ({
  apiVersion,
  kind,
  metadata: { name },
  spec,
});
const labelsOnly: MetadataOf = ({ metadata: { labels } }) => ({ metadata: { labels } });

/** The profiles that apply to an App, in order of name. */
export async function profilesFor(
  { view, budget }: RenderContext,
  app: KubeObject,
): Promise<Found<Profile[]> | Unknown> {
  // The CRD may be yet to be installed, and a tenant who runs `plan` may not list profiles.
  const isOptional = valueAt(app.status, "profiles") === undefined;
  const read = await getAll(view, { resource: APP_PROFILES, isOptional }, { fieldsOf: specOnly });
  if (read.is === "unknown") return isOptional && (isNotServed(read) || isForbidden(read.why)) ? found([]) : read;
  budget.spend(REQUEST_COST * read.value.length);
  const all = await Promise.all(read.value.map((object) => readProfile(budget, object)));
  const chosen = all
    .filter(({ apps }) => selects(apps, app.metadata.labels))
    .sort((a, b) => compareText(a.name, b.name));
  if (chosen.every(({ namespaces }) => namespaces.length === 0)) return found(chosen);
  const name = app.metadata.namespace ?? "";
  const namespace = await getMetadata(view, { resource: NAMESPACES, name }, labelsOnly);
  if (namespace.is === "unknown") return namespace;
  const labels = {
    ...(namespace.is === "found" && namespace.value.metadata.labels),
    "kubernetes.io/metadata.name": name,
  };
  return found(chosen.filter(({ namespaces }) => selects(namespaces, labels)));
}
