import { isReplica } from "../../api/annotation.ts";
import { SECRETS } from "../../api/resources.ts";
import { CLUSTER_LABEL } from "../../api/registration.ts";
import { withAnnotations, type Labels, type Ref } from "../../api/object.ts";
import type { Secret } from "../../api/types.ts";
import { anError } from "../../api/health.ts";
import type { Desired, Plan } from "../../framework/plan.ts";
import { idOf, KEPT, kubeconfigRef, marksFor, type Scope } from "./names.ts";
import type { ClusterRecord } from "./record.ts";
import { alreadyRegistered, errorFor, isMadeFor, registrationsOf } from "./references.ts";
import { isBuilt } from "./topology.ts";

/** A Secret with a kubeconfig or, with none, no Secret. Someone else's is never touched. */
async function keep(
  { view, ref: owner }: Scope,
  ref: Ref<"secrets">,
  kubeconfig?: string,
  more?: Labels,
): Promise<Desired> {
  const live = await view.get(ref);
  const metadata = { namespace: ref.namespace, name: ref.name, labels: { ...marksFor(owner).labels, ...more } };
  const secret: Secret =
    live.is === "found"
      ? withAnnotations(live.value, { [KEPT]: undefined })
      : { apiVersion: "v1", kind: "Secret", metadata };
  const object = kubeconfig === undefined ? undefined : { ...secret, data: { ...secret.data, kubeconfig } };
  if (isMadeFor(owner, secret) && !isReplica(secret)) return { ref, object, live };
  const advice = `delete it from ${ref.namespace ?? ""} to get the kubeconfig`;
  return { ref, object, live, ownership: { is: "unowned", isIdentical: false, advice } };
}

const NO_KUBECONFIG = 'no stage gave the secret "kubeconfig"; fix the recipe, or unset register';

/** Keeps the registration in step with the record or, with none, withdraws it. */
export async function register(scope: Scope, record: ClusterRecord | undefined): Promise<Plan> {
  const { settings, ref: owner } = scope;
  const ref = { resource: SECRETS, namespace: settings.namespace, name: idOf(owner) } as const;
  if (!record?.built || !record.spec.register) return { desired: [await keep(scope, ref)] };
  const { kubeconfig } = record.secrets;
  if (kubeconfig === undefined) return { conditions: [anError(`it cannot be registered: ${NO_KUBECONFIG}`)] };
  const namesakes = await registrationsOf(scope);
  if (namesakes.is === "unknown")
    return { conditions: [anError(`could not read the registrations: ${namesakes.why}`)] };
  if (namesakes.value.every((partial) => isMadeFor(owner, partial)))
    return { desired: [await keep(scope, ref, kubeconfig, { [CLUSTER_LABEL]: owner.name })] };
  // Two registrations of one name would put both out of use.
  return { desired: [await keep(scope, ref)], conditions: [errorFor(alreadyRegistered(owner))] };
}

export const publishedKubeconfig = ({
  current,
  secrets,
}: Pick<ClusterRecord, "current" | "secrets">): string | undefined =>
  isBuilt(current) ? secrets.kubeconfig : undefined;

/** The kubeconfig Secret and the registration. One that is being deleted stops being a target at once. */
export async function publish(scope: Scope, record: ClusterRecord, isEnding: boolean): Promise<Plan[]> {
  const kubeconfig = publishedKubeconfig(record);
  const isDue = record.destroyed === true || (!isEnding && kubeconfig !== undefined);
  const desired = isDue ? [await keep(scope, kubeconfigRef(scope.ref), kubeconfig)] : [];
  return [{ desired }, await register(scope, isEnding ? undefined : record)];
}
