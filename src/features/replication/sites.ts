import { LOCAL, type Labels, type Ref } from "../../api/object.ts";
import { HUB, PULL_NAMESPACES, registrationsFrom, registrationsIn } from "../../api/registration.ts";
import type { Settings } from "../../api/settings.ts";
import { quote } from "../../api/text.ts";
import { found, isForbidden, type Found, type Unknown, type View } from "../../api/view.ts";
import { CANNOT_SEE_LABELS, firstNeedingLabels } from "./shape/overrides.ts";
import type { Spec } from "./spec.ts";
import { includesCluster } from "./targeting.ts";

/** A cluster that replicas may be in: its name in annotations, and its name in the view. */
export interface Site {
  name: string;
  cluster: string;
  /** Absent at an edge that pulls, which cannot see them. */
  labels?: Labels;
  /** The Secret that registers it. */
  secret?: Ref;
  /** It fetches its own replicas, and reports on them itself. */
  pulls?: boolean;
  pullsFrom?: string[];
}

const HERE: Site = { name: LOCAL, cluster: LOCAL, labels: {} };

/** The clusters that an owner in this one, or at the hub, can have replicas in. */
export async function sitesFor(settings: Settings, { cluster }: Ref, view: View): Promise<Found<Site[]> | Unknown> {
  if (cluster === HUB) return found([{ name: settings.clusterName, cluster: LOCAL }]);
  const secrets = await view.list(registrationsIn(settings.namespace));
  if (secrets.is === "unknown") return secrets;
  return found([HERE, ...registrationsFrom(secrets.value).map((one) => ({ ...one, cluster: one.name }))]);
}

/** A cluster's reason for refusing Pratique, with what to do if that is about the credentials of its registration. */
export function withRemedy(sites: Site[], site: string, why: string): string {
  const secret = sites.find(({ name }) => name === site)?.secret;
  if (!secret) return why;
  const where = `Secret ${quote(secret.name)} in ${secret.namespace ?? ""}`;
  if (/\bUnauthorized$/.test(why)) return `${why}; renew the credentials in ${where}`;
  return isForbidden(why) ? `${why}; give the user of ${where} its rights there, or put other credentials in it` : why;
}

/** Why a cluster that pulls, and that a spec asks for, will never get its replicas. */
export function whyNotPulled({ source, asked, overrides, form }: Spec, { name, pullsFrom }: Site): string | undefined {
  const except = `add ${quote(`!${name}`)} to ${form.nameOf("clusters")}`;
  if (source.namespace === undefined) return `it pulls, and cluster-scoped kinds are not pulled; ${except}`;
  if (pullsFrom && !pullsFrom.includes(source.namespace))
    return `it does not pull from ${quote(source.namespace)}; add that to its --pull-namespaces and to ${PULL_NAMESPACES.key}, or ${except}`;
  if (!includesCluster(asked, name))
    return `only a selector asks for it, and ${CANNOT_SEE_LABELS}; name it in ${form.nameOf("clusters")}, or add ${quote(`!${name}`)}`;
  const blind = firstNeedingLabels(overrides, name);
  if (blind === -1) return undefined;
  return `spec.overrides[${blind}] goes by a cluster's labels, and ${CANNOT_SEE_LABELS}; name or except it in that override's clusters`;
}
