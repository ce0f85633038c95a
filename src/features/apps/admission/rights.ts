import { ADOPT, has, textOf, valueOf } from "../../../api/annotation.ts";
import { sameJson, valueAt } from "../../../api/json.ts";
import { DEPLOYMENTS, SERVICES, shortName } from "../../../api/resources.ts";
import { controllerOf, type Ref, type KubeObject } from "../../../api/object.ts";
import { containerPorts, EXPOSE } from "../../../api/service-ports.ts";
import type { Input } from "../../../framework/feature.ts";
import { requirement, type Access, type Finding, type Path } from "../../../framework/finding.ts";
import type { Change } from "../commit/compare.ts";
import { inventoryOf, keyOf } from "../commit/inventory.ts";
import { APPS, CLAIMS, CRON_JOBS } from "../resources.ts";
import { isControlledBy, labelledFor, wasMadeFor } from "../ownership.ts";
import type { Request } from "../request.ts";
import type { Spec } from "../schema.ts";
import type { Member } from "./tree.ts";

const PURPOSES = { create: "creating", patch: "changing", delete: "deleting" };
type Verb = keyof typeof PURPOSES;

/** What decides whose objects the App may take over, and which other App may take it over. */
const ownership = (app: KubeObject): unknown => [textOf(ADOPT, app), controllerOf(app), labelledFor(app)];

/** Whether the write can lead to any write by Pratique. */
export const isEdit = ({ object, old }: Input): boolean =>
  !old || !sameJson(old.spec, object.spec) || !sameJson(ownership(old), ownership(object));

/** The right that a writer lacks, if they may write no workload at all that this App could have. */
export async function lackOfAnyWorkload(
  { ref: { namespace }, object, old }: Input,
  writerMay: NonNullable<Input["writerMay"]>,
): Promise<Finding | undefined> {
  const resource = valueAt(object.spec, "image") === undefined ? CRON_JOBS : DEPLOYMENTS;
  const likeliest = { verb: old ? "patch" : "create", resource, namespace };
  if (await writerMay(likeliest)) return undefined;
  const others: Access[] = [
    ...[DEPLOYMENTS, CRON_JOBS].flatMap((one) =>
      ["create", "patch"].map((verb) => ({ verb, resource: one, namespace })),
    ),
    ...(old ? ownedBy(old) : []).filter(({ resource: one }) => one !== APPS).map((one) => ({ verb: "patch", ...one })),
  ];
  const answers = await Promise.all(others.map(writerMay));
  return answers.includes(true) ? undefined : requirement(["spec"], likeliest, "writing an App of this size");
}

/** What an App has made, by its inventory. */
const ownedBy = (app: KubeObject): Ref[] =>
  [...inventoryOf(app).values()]
    .filter(({ state }) => state !== "deleted" && state !== "alreadyExists")
    .map(({ kind, name }) => ({ resource: kind, namespace: app.metadata.namespace, name }));

/** The fields whose effect may show only later, when what they refer to changes. */
function latent({ app, spec: { services = {}, links, patches, provides } }: Request): unknown {
  const targets = Object.entries(services).map(([name, { ref, address }]) => [name, ref, address]);
  return [targets, links, patches, provides?.consumerRules, ownership(app)];
}

/** The fields whose text reaches the variables and arguments of other Apps. One with no image stands for its services. */
function offerIn({ image, provides = {}, services = {}, links = {} }: Spec): Record<string, unknown> {
  const { consumerRules, ...offered } = provides;
  const targets = Object.entries(services).map(([name, { app, ...target }]) => [name, target] as const);
  const isProxy = image === undefined;
  return { provides: offered, services: isProxy ? Object.fromEntries(targets) : {}, links: isProxy ? links : {} };
}

const namesakeIn = (tree: Member[], { name }: Request): Request | undefined =>
  tree.find(({ request }) => request.name === name)?.request;

const isWhole = ({ errors, waits }: Request): boolean => errors.length + waits.length === 0;

/** The changes that this write is a cause of. Where the two renderings cannot show that, it is all of them. */
function causedBy({ request, changes }: Member, before: Request | undefined): Change[] {
  if (!before || !sameJson(latent(before), latent(request))) return changes;
  if (sameJson(before.spec, request.spec)) return [];
  if (!isWhole(before) || !isWhole(request)) return changes;
  const earlier = new Map(before.desired.map((desired) => [keyOf(desired.ref), desired]));
  return changes.filter(({ desired: { ref, object, initialReplicas } }) => {
    const was = earlier.get(keyOf(ref));
    return !sameJson(was?.object, object) || was?.initialReplicas !== initialReplicas;
  });
}

function verbsFor({ app, name }: Request, { desired, live, action }: Change): Verb[] {
  const isClaim = desired.ref.resource === CLAIMS;
  const isOurs = live !== undefined && (isClaim ? wasMadeFor(name, live) : isControlledBy(app, live));
  if (isOurs && (action === "update" || action === "none")) return ["patch"];
  if (isOurs && action === "remake") return ["create", "delete"];
  // With `adopt`, what is missing now may be there to take over by the time of the commit.
  if (action === "create" && (valueOf(ADOPT, app) ?? "never") === "never") return ["create"];
  // What an App takes over goes when the App does.
  return isClaim ? ["create", "patch"] : ["create", "patch", "delete"];
}

/** Whether the change reaches the Service that someone's `expose` made for the Deployment. */
function changesExposure({ desired: { ref, object }, live }: Change): boolean {
  if (ref.resource !== DEPLOYMENTS || !live || !has(EXPOSE, live)) return false;
  const [now, next] = [live, object].map(({ spec }) => valueAt(spec, "template"));
  const [ports, nextPorts] = [now, next].map((template) => containerPorts(valueAt(template, "spec")));
  return (
    !sameJson(ports, nextPorts) || !sameJson(valueAt(now, "metadata", "labels"), valueAt(next, "metadata", "labels"))
  );
}

/** The objects that only the earlier tree has, each with the field that asked for it. */
export function droppedFrom(before: Member[], after: Member[]): { ref: Ref; path: Path }[] {
  const kept = new Set(after.flatMap(({ request }) => request.desired.map(({ ref }) => keyOf(ref))));
  const rendered = before.flatMap(({ changes, place }) =>
    changes
      .filter(({ action }) => action !== "blocked")
      .map(({ desired }) => ({ ref: desired.ref, path: place(desired.path) })),
  );
  // An App that was no part of the earlier tree, or that could not be carried out, may have other objects than it asked for.
  const recorded = (before === after ? [] : after).flatMap(({ request, place }) => {
    const earlier = namesakeIn(before, request);
    return earlier && isWhole(earlier) ? [] : ownedBy(request.app).map((ref) => ({ ref, path: place(["spec"]) }));
  });
  const all = new Map([...recorded, ...rendered].map((one) => [keyOf(one.ref), one]));
  return [...all].filter(([key]) => !kept.has(key)).map(([, one]) => one);
}

/** What the writer must be allowed: each write that Pratique will make because of this one, down the whole tree. */
export function rightsFor(before: Member[], after: Member[]): Finding[] {
  const needs = new Map<string, Finding>();
  function needAccess(access: Access, path: Path, purpose: string): void {
    const key = JSON.stringify(access);
    if (!needs.has(key)) needs.set(key, requirement(path, access, purpose));
  }
  function need(verb: Verb, ref: Ref, path: Path): void {
    // RBAC knows no name for what is not yet created.
    const access = {
      verb,
      resource: ref.resource,
      namespace: ref.namespace,
      name: verb === "create" ? undefined : ref.name,
    };
    needAccess(access, path, `${PURPOSES[verb]} ${shortName(ref)}`);
  }
  for (const member of after) {
    const { request, place } = member;
    const earlier = namesakeIn(before, request);
    for (const change of causedBy(member, earlier)) {
      const { ref, path } = change.desired;
      for (const verb of verbsFor(request, change)) need(verb, ref, place(path));
      if (changesExposure(change)) need("patch", { ...ref, resource: SERVICES }, place(path));
    }

    // Any App of the namespace may be a consumer, or be waiting to become one.
    const earlierSpec = earlier?.errors.length === 0 ? earlier.spec : ((member.stored?.spec ?? {}) as Spec);
    const [was, is] = [offerIn(earlierSpec), offerIn(request.spec)];
    const field = Object.keys(is).find((one) => !sameJson(was[one], is[one]));
    if (field === undefined) continue;
    for (const resource of [DEPLOYMENTS, CRON_JOBS]) {
      const access = { verb: "patch", resource, namespace: request.namespace };
      needAccess(access, place(["spec", field]), "changing what other Apps' pods are given");
    }
  }
  for (const { ref, path } of droppedFrom(before, after)) if (ref.resource !== CLAIMS) need("delete", ref, path);
  return [...needs.values()];
}
