import { ADOPT, has, textOf } from "../../../api/annotation.ts";
import { sameJson, valueAt } from "../../../api/json.ts";
import {
  CRON_JOBS,
  DAEMON_SETS,
  DEPLOYMENTS,
  JOBS,
  SERVICES,
  shortName,
  STATEFUL_SETS,
  WORKLOADS,
} from "../../../api/resources.ts";
import { controllerOf, type Ref, type KubeObject } from "../../../api/object.ts";
import { IGNORE } from "../../../api/preflight.ts";
import { containerPorts, EXPOSE } from "../../../api/service-ports.ts";
import { getAll } from "../../../api/view.ts";
import type { Input } from "../../../framework/feature.ts";
import { requirement, type Access, type Finding } from "../../../framework/finding.ts";
import type { Change } from "../../../framework/plan.ts";
import { RESTART_DELAY } from "../../../framework/restart.ts";
import { workloadSpec } from "../../../api/types.ts";
import { inventoryOf } from "../commit/inventory.ts";
import { APPS, workloadResourceOf } from "../resources.ts";
import { GENERATED_SECRETS, labelledFor } from "../ownership.ts";
import type { Request } from "../request.ts";
import type { Spec } from "../schema/app.ts";
import type { Member } from "./tree.ts";

// The rights to write an App's own objects follow from its plan. These are for what it does to others'.

/** What decides whose objects the App may take over, and which other App may take it over. */
export const ownership = (app: KubeObject): unknown => [textOf(ADOPT, app), controllerOf(app), labelledFor(app)];

/** Whether the write can lead to any write by Pratique. */
export const isEdit = ({ object, old }: Input): boolean =>
  !old ||
  !sameJson(old.spec, object.spec) ||
  !sameJson(ownership(old), ownership(object)) ||
  [IGNORE, RESTART_DELAY.key, GENERATED_SECRETS.key].some(
    (key) => old.metadata.annotations?.[key] !== object.metadata.annotations?.[key],
  );

/** The right that a writer lacks, if they may write no workload at all that this App could have. */
export async function lackOfAnyWorkload(
  { ref: { namespace }, object, old }: Input,
  writerMay: NonNullable<Input["writerMay"]>,
): Promise<Finding | undefined> {
  const resource =
    valueAt(object.spec, "image") === undefined ? CRON_JOBS : workloadResourceOf(object.spec ?? undefined);
  const likeliest = { verb: old ? "patch" : "create", resource, namespace };
  if (await writerMay(likeliest)) return undefined;
  const workloads = [...WORKLOADS, CRON_JOBS].map((one) => ({ resource: one, namespace }));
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
  // The number of pods shows at once.
  const { scale, ...held } = spec;
  const targets = Object.entries(services).map(([name, { ref, address }]) => [name, ref, address]);
  return [
    textOf(GENERATED_SECRETS, app),
    targets,
    links,
    patches,
    provides?.consumerRules,
    ownership(app),
    errors.length + waits.length > 0 && held,
  ];
}

/** The fields whose text reaches the variables and arguments of other Apps. One with no image stands for its services. */
function offerIn({ image, provides = {}, services = {}, links = {} }: Spec): Record<string, unknown> {
  const { consumerRules, ...offered } = provides;
  const targets = Object.entries(services).map(([name, { app, ...target }]) => [name, target] as const);
  const isProxy = image === undefined;
  return { provides: offered, services: isProxy ? Object.fromEntries(targets) : {}, links: isProxy ? links : {} };
}

/** Whether the change reaches the Service that someone's `expose` made for the workload. */
function changesExposure({ desired: { ref, object }, live }: Change): boolean {
  if (!WORKLOADS.includes(ref.resource) || !live || !has(EXPOSE, live)) return false;
  const [now, next] = [live, object].map((one) => {
    const { template } = workloadSpec(one);
    return [containerPorts(template?.spec), template?.metadata?.labels];
  });
  return !sameJson(now, next);
}

/** The kinds whose pods an offer may reach. Few Apps have the last three, so those count only where one does. */
async function consumerKinds({ namespace, context }: Request, writerMay: Input["writerMay"]): Promise<string[]> {
  const rare = [STATEFUL_SETS, DAEMON_SETS, JOBS];
  const answers = await Promise.all(rare.map(async (resource) => writerMay?.({ verb: "patch", resource, namespace })));
  const apps = answers.includes(false) ? await getAll(context.view, { resource: APPS, namespace }) : undefined;
  const makes = ({ spec }: KubeObject, resource: string): boolean =>
    resource === JOBS
      ? valueAt(spec, "beforeRollout") !== undefined
      : workloadResourceOf(spec ?? undefined) === resource;
  return [
    DEPLOYMENTS,
    CRON_JOBS,
    ...rare.filter((resource) => apps?.is !== "found" || apps.value.some((app) => makes(app, resource))),
  ];
}

export async function rightsOverOthers(
  { request, changes, stored, place }: Member,
  writerMay: Input["writerMay"],
): Promise<Finding[]> {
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
  const accesses = (await consumerKinds(request, writerMay)).map((resource) => ({
    verb: "patch",
    resource,
    namespace,
  }));
  return [...exposures, ...accesses.map((access) => requirement(path, access, purpose))];
}
