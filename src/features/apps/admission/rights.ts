import { ADOPT, has, textOf } from "../../../api/annotation.ts";
import { sameJson, valueAt } from "../../../api/json.ts";
import { CRON_JOBS, DEPLOYMENTS, SERVICES, shortName } from "../../../api/resources.ts";
import { controllerOf, type Ref, type KubeObject } from "../../../api/object.ts";
import { IGNORE } from "../../../api/preflight.ts";
import { containerPorts, EXPOSE } from "../../../api/service-ports.ts";
import type { Input } from "../../../framework/feature.ts";
import { requirement, type Access, type Finding } from "../../../framework/finding.ts";
import type { Change } from "../../../framework/plan.ts";
import { RESTART_DELAY } from "../../../framework/restart.ts";
import { workloadSpec } from "../../../api/types.ts";
import { inventoryOf } from "../commit/inventory.ts";
import { APPS } from "../resources.ts";
import { labelledFor } from "../ownership.ts";
import type { Request } from "../request.ts";
import type { Spec } from "../schema.ts";
import type { Member } from "./tree.ts";

// The rights to write an App's own objects follow from its plan. These are for what it does to others'.

/** What decides whose objects the App may take over, and which other App may take it over. */
export const ownership = (app: KubeObject): unknown => [textOf(ADOPT, app), controllerOf(app), labelledFor(app)];

/** Whether the write can lead to any write by Pratique. */
export const isEdit = ({ object, old }: Input): boolean =>
  !old ||
  !sameJson(old.spec, object.spec) ||
  !sameJson(ownership(old), ownership(object)) ||
  [IGNORE, RESTART_DELAY.key].some((key) => old.metadata.annotations?.[key] !== object.metadata.annotations?.[key]);

/** The right that a writer lacks, if they may write no workload at all that this App could have. */
export async function lackOfAnyWorkload(
  { ref: { namespace }, object, old }: Input,
  writerMay: NonNullable<Input["writerMay"]>,
): Promise<Finding | undefined> {
  const resource = valueAt(object.spec, "image") === undefined ? CRON_JOBS : DEPLOYMENTS;
  const likeliest = { verb: old ? "patch" : "create", resource, namespace };
  if (await writerMay(likeliest)) return undefined;
  const workloads = [DEPLOYMENTS, CRON_JOBS].map((one) => ({ resource: one, namespace }));
  const owned = (old ? ownedBy(old) : []).filter((one) => one.resource !== APPS);
  const others: Access[] = [
    ...workloads.flatMap((one) => ["create", "patch"].map((verb) => ({ verb, ...one }))),
    ...owned.map((one) => ({ verb: "patch", ...one })),
  ];
  const answers = await Promise.all(others.map(writerMay));
  return answers.includes(true) ? undefined : requirement(["spec"], likeliest, "writing an App of this size");
}

/** What an App has made, by its inventory. */
export const ownedBy = (app: KubeObject): Ref[] =>
  [...inventoryOf(app).values()]
    .filter(({ state }) => state !== "deleted" && state !== "alreadyExists")
    .map(({ kind, name }) => ({ resource: kind, namespace: app.metadata.namespace, name }));

/** The fields whose effect may show only later, when what they refer to changes. While the App is held up, that is all. */
export function inputsOf({ app, spec, errors, waits }: Request): unknown {
  const { services = {}, links, patches, provides } = spec;
  const targets = Object.entries(services).map(([name, { ref, address }]) => [name, ref, address]);
  return [targets, links, patches, provides?.consumerRules, ownership(app), errors.length + waits.length > 0 && spec];
}

/** The fields whose text reaches the variables and arguments of other Apps. One with no image stands for its services. */
function offerIn({ image, provides = {}, services = {}, links = {} }: Spec): Record<string, unknown> {
  const { consumerRules, ...offered } = provides;
  const targets = Object.entries(services).map(([name, { app, ...target }]) => [name, target] as const);
  const isProxy = image === undefined;
  return { provides: offered, services: isProxy ? Object.fromEntries(targets) : {}, links: isProxy ? links : {} };
}

/** Whether the change reaches the Service that someone's `expose` made for the Deployment. */
function changesExposure({ desired: { ref, object }, live }: Change): boolean {
  if (ref.resource !== DEPLOYMENTS || !live || !has(EXPOSE, live)) return false;
  const [now, next] = [live, object].map((one) => {
    const { template } = workloadSpec(one);
    return [containerPorts(template?.spec), template?.metadata?.labels];
  });
  return !sameJson(now, next);
}

export function rightsOverOthers({ request, changes, stored, place }: Member): Finding[] {
  const { app, spec, errors, namespace } = request;
  const exposures = changes.filter(changesExposure).map(({ desired: { ref, path = [] } }) => {
    const service = { ...ref, resource: SERVICES };
    return requirement(place(path), { verb: "patch", ...service }, `changing ${shortName(service)}`);
  });
  // Any App of the namespace may be a consumer, or be waiting to become one.
  const [was, is] = [offerIn(stored?.spec ?? {}), offerIn(stored && errors.length === 0 ? (app.spec ?? {}) : spec)];
  const field = Object.keys(is).find((one) => !sameJson(was[one], is[one]));
  if (field === undefined) return exposures;
  const [path, purpose] = [place(["spec", field]), "changing what other Apps' pods are given"];
  const accesses = [DEPLOYMENTS, CRON_JOBS].map((resource) => ({ verb: "patch", resource, namespace }));
  return [...exposures, ...accesses.map((access) => requirement(path, access, purpose))];
}
