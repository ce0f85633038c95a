import { isReplica } from "../../api/annotation.ts";
import { SECRETS } from "../../api/resources.ts";
import { CLUSTER_LABEL } from "../../api/registration.ts";
import type { Labels, Ref } from "../../api/object.ts";
import { quote } from "../../api/text.ts";
import type { View } from "../../api/view.ts";
import { lineOf } from "../../framework/finding.ts";
import type { Settings } from "../../framework/settings.ts";
import { deleting, due, hindered, together, unread, type Chores } from "./chores.ts";
import { idOf, kubeconfigRef, marksFor } from "./names.ts";
import { dataOf, type ClusterRecord } from "./record.ts";
import { alreadyRegistered, isMadeFor, registrationsOf } from "./references.ts";
import { isBuilt } from "./topology.ts";

/** Keeps a kubeconfig in a Secret, or with none, deletes that Secret. Someone else's is never touched. */
async function keep(
  view: View,
  owner: Ref,
  ref: Ref,
  kubeconfig: string | undefined,
  more: Labels = {},
): Promise<Chores> {
  const read = await view.get(ref);
  const what = `Secret ${quote(ref.name)} in ${ref.namespace ?? ""}`;
  if (read.is === "unknown") return unread(what, read);
  const stored = read.is === "found" ? read.value : undefined;
  if (stored && (!isMadeFor(owner, stored) || isReplica(stored)))
    return kubeconfig === undefined ? due() : hindered(`${what} is someone else's; delete it to get the kubeconfig`);
  if (kubeconfig === undefined) return due(stored && deleting(SECRETS, stored));
  if (stored) {
    const object = { ...stored, data: { ...dataOf(stored), kubeconfig } };
    return dataOf(stored).kubeconfig === kubeconfig ? due() : due({ do: "replace", ref, object });
  }
  const metadata = { namespace: ref.namespace, name: ref.name, labels: { ...marksFor(owner).labels, ...more } };
  const object = { apiVersion: "v1", kind: "Secret", metadata, data: { kubeconfig } };
  return due({ do: "create", ref, object });
}

/** Keeps the registration in step with the record or, with none, withdraws it. */
export async function register(
  view: View,
  settings: Settings,
  owner: Ref,
  record: ClusterRecord | undefined,
): Promise<Chores> {
  const ref = { resource: SECRETS, namespace: settings.namespace, name: idOf(owner) };
  if (!record?.built || !record.spec.register) return keep(view, owner, ref, undefined);
  const { kubeconfig } = record.secrets;
  if (kubeconfig === undefined)
    return hindered(
      'it cannot be registered: no stage gave the secret "kubeconfig"; fix the recipe, or unset register',
    );
  const namesakes = await registrationsOf(view, settings, owner);
  if (namesakes.is === "unknown") return unread("the registrations", namesakes);
  if (namesakes.value.every((partial) => isMadeFor(owner, partial)))
    return keep(view, owner, ref, kubeconfig, { [CLUSTER_LABEL]: owner.name });
  // Two registrations of one name would put both out of use.
  return together([hindered(lineOf(alreadyRegistered(owner))), await keep(view, owner, ref, undefined)]);
}

export const publishedKubeconfig = ({ current, secrets }: ClusterRecord): string | undefined =>
  isBuilt(current) ? secrets.kubeconfig : undefined;

/** The kubeconfig Secret and the registration. One that is being deleted stops being a target at once. */
export async function publish(
  view: View,
  settings: Settings,
  owner: Ref,
  record: ClusterRecord,
  isEnding: boolean,
): Promise<Chores> {
  const kubeconfig = publishedKubeconfig(record);
  const isDue = record.destroyed === true || (!isEnding && kubeconfig !== undefined);
  return together([
    isDue ? await keep(view, owner, kubeconfigRef(owner), kubeconfig) : due(),
    await register(view, settings, owner, isEnding ? undefined : record),
  ]);
}
