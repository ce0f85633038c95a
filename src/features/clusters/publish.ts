import { isReplica } from "../../api/annotation.ts";
import { SECRETS } from "../../api/resources.ts";
import { CLUSTER_LABEL } from "../../api/registration.ts";
import type { KubeObject, Labels, Ref } from "../../api/object.ts";
import { anError } from "../../api/health.ts";
import type { View } from "../../api/view.ts";
import { lineOf } from "../../framework/finding.ts";
import type { Settings } from "../../api/settings.ts";
import type { Desired, Plan } from "../../framework/plan.ts";
import { idOf, kubeconfigRef, marksFor } from "./names.ts";
import { dataOf, type ClusterRecord } from "./record.ts";
import { alreadyRegistered, isMadeFor, registrationsOf } from "./references.ts";
import { isBuilt } from "./topology.ts";

/** A Secret with a kubeconfig or, with none, no Secret. Someone else's is never touched. */
async function keep(
  view: View,
  owner: Ref,
  ref: Ref,
  kubeconfig: string | undefined,
  more: Labels = {},
): Promise<Desired> {
  const live = await view.get(ref);
  const metadata = { namespace: ref.namespace, name: ref.name, labels: { ...marksFor(owner).labels, ...more } };
  const secret: KubeObject = live.is === "found" ? live.value : { apiVersion: "v1", kind: "Secret", metadata };
  const object = kubeconfig === undefined ? undefined : { ...secret, data: { ...dataOf(secret), kubeconfig } };
  if (isMadeFor(owner, secret) && !isReplica(secret)) return { ref, object, live };
  const advice = `delete it from ${ref.namespace ?? ""} to get the kubeconfig`;
  return { ref, object, live, ownership: { is: "unowned", isIdentical: false, advice } };
}

/** Keeps the registration in step with the record or, with none, withdraws it. */
export async function register(
  view: View,
  settings: Settings,
  owner: Ref,
  record: ClusterRecord | undefined,
): Promise<Plan> {
  const ref = { resource: SECRETS, namespace: settings.namespace, name: idOf(owner) };
  if (!record?.built || !record.spec.register) return { desired: [await keep(view, owner, ref, undefined)] };
  const { kubeconfig } = record.secrets;
  if (kubeconfig === undefined)
    return {
      conditions: [
        anError(`it cannot be registered: no stage gave the secret "kubeconfig"; fix the recipe, or unset register`),
      ],
    };
  const namesakes = await registrationsOf(view, settings, owner);
  if (namesakes.is === "unknown")
    return { conditions: [anError(`could not read the registrations: ${namesakes.why}`)] };
  if (namesakes.value.every((partial) => isMadeFor(owner, partial)))
    return { desired: [await keep(view, owner, ref, kubeconfig, { [CLUSTER_LABEL]: owner.name })] };
  // Two registrations of one name would put both out of use.
  return {
    desired: [await keep(view, owner, ref, undefined)],
    conditions: [anError(lineOf(alreadyRegistered(owner)))],
  };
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
): Promise<Plan[]> {
  const kubeconfig = publishedKubeconfig(record);
  const isDue = record.destroyed === true || (!isEnding && kubeconfig !== undefined);
  return [
    { desired: isDue ? [await keep(view, owner, kubeconfigRef(owner), kubeconfig)] : [] },
    await register(view, settings, owner, isEnding ? undefined : record),
  ];
}
