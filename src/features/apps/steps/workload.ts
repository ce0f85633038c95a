import type { V1LabelSelector } from "@kubernetes/client-node";
import { ADOPT, valueOf } from "../../../api/annotation.ts";
import { sameJson, valueAt } from "../../../api/json.ts";
import type { KubeObject, Labels } from "../../../api/object.ts";
import { covers } from "../../../api/projection.ts";
import { valueIfFound } from "../../../api/read.ts";
import {
  AUTOSCALERS,
  DAEMON_SETS,
  DEPLOYMENTS,
  SERVICES,
  shortName,
  STATEFUL_SETS,
  WORKLOADS,
} from "../../../api/resources.ts";
import { requirementsOf, selects } from "../../../api/selector.ts";
import { workloadSpec } from "../../../api/types.ts";
import { getAll } from "../../../api/view.ts";
import type { Origin } from "../../../framework/finding.ts";
import { inventoryOf, keyOf } from "../commit/inventory.ts";
import { longFields, refuseMisplaced, refuseOwnKeys } from "../long-fields.ts";
import { APP_LABEL, labelledFor, NAME_LABEL, wasMadeFor } from "../ownership.ts";
import { claimMounts, mountsOf } from "../pod/mounts.ts";
import { templateOf } from "../pod/template.ts";
import { derived, under, unlessEmpty, type Request, type Step } from "../request.ts";
import { servedAs, workloadResourceOf } from "../resources.ts";
import { isAutoscaled } from "./autoscaler.ts";
import { volumeClaimsOf, hasExclusiveClaim } from "./claims.ts";

const PATH = ["spec", "workload"];

/** Whether someone else's autoscaler has moved the workload off the App's fixed number. Nothing, if that is not known. */
async function isScaledByAnother(request: Request, live: KubeObject | undefined): Promise<boolean | undefined> {
  const { name, namespace, spec, context } = request;
  if (!live || !spec.scale || workloadSpec(live).replicas === (spec.scale.min ?? 1)) return false;
  const path = ["spec", "scale"];
  const query = { resource: AUTOSCALERS, namespace } as const;
  const others = await getAll(context.view, query, { wanted: (one) => labelledFor(one) === undefined });
  if (others.is === "unknown") {
    request.waits.push({ code: "unchecked", path, message: `could not look for autoscalers: ${others.why}` });
    return undefined;
  }
  const targets = others.value.map((other) => other.spec?.scaleTargetRef);
  const isScaled = targets.some((target) => target?.kind === live.kind && target.name === name);
  if (isScaled) request.warn("no-effect", path, `has no effect while another autoscaler looks after the ${live.kind}`);
  return isScaled;
}

/** Both kinds would run at once behind one Service, and on other volumes. */
async function checkKind(request: Request, resource: string): Promise<void> {
  const { app, name } = request;
  const [inventory, adopts] = [inventoryOf(app), (valueOf(ADOPT, app) ?? "never") !== "never"];
  for (const other of WORKLOADS.filter((one) => one !== resource)) {
    const ref = { resource: other, name };
    const read = adopts || inventory.has(keyOf(ref)) ? await request.read(other) : undefined;
    if (read?.is === "unknown")
      request.holdAll({ code: "unchecked", path: PATH, message: `could not read ${shortName(ref)}: ${read.why}` });
    if (read?.is !== "found") continue;
    const [path, { kind }] = [[...PATH, "kind"], servedAs(other)];
    if (wasMadeFor(name, read.value))
      request.refuse(
        "immutable",
        path,
        `cannot be changed from ${kind}; make an App of another name, or delete this one and apply it again, which keeps its claims and Secrets`,
      );
    else
      request.warn(
        "already-exists",
        path,
        `${shortName(ref)} will run beside the App's pods; to take it over, write ${kind}`,
      );
  }
}

/** A selector cannot change, so a workload that is taken over keeps its own. */
function selectorOf(request: Request, live: KubeObject | undefined): { selector: V1LabelSelector; labels: Labels } {
  const { name, spec } = request;
  const [given, stored] = [spec.workload?.selector, workloadSpec(live).selector];
  if (!given) {
    const selector = stored ?? { matchLabels: { [APP_LABEL]: name } };
    return { selector, labels: { [NAME_LABEL]: name, [APP_LABEL]: name, ...selector.matchLabels } };
  }
  const path = [...PATH, "selector"];
  const { [APP_LABEL]: app = name, ...others } = given.matchLabels ?? {};
  refuseOwnKeys(request, app === name ? others : given.matchLabels, [...path, "matchLabels"]);
  if (live && stored && !sameJson(asSet(stored), asSet(given)))
    request.refuse("immutable", path, `cannot be changed; the ${live.kind} has ${JSON.stringify(stored)}`);
  return { selector: given, labels: given.matchLabels ?? {} };
}

const asSet = ({ matchLabels = {}, matchExpressions = [] }: V1LabelSelector): unknown => [
  matchLabels,
  matchExpressions,
];

/** A new pod on another node would wait for ever for a claim that the old pod still has. */
const OLD_POD_FIRST = { type: "RollingUpdate", rollingUpdate: { maxSurge: 0, maxUnavailable: 1 } };

/** What the App's short fields come to in a workload of this kind. */
function ownFieldsOf(
  request: Request,
  resource: string,
  live: KubeObject | undefined,
): { fields: Record<string, unknown>; origins: Origin[] } {
  const { service } = request.spec;
  if (resource === STATEFUL_SETS) {
    const claims = volumeClaimsOf(request);
    const volumeClaimTemplates = unlessEmpty(claims.map(({ name, spec }) => ({ metadata: { name }, spec })));
    const origins = claims.flatMap((one, i) =>
      under(["spec", "volumeClaimTemplates", i], [...one.origins, derived([], one.path)]),
    );
    // It cannot change, and one that is taken over may name any Service, or none. To lose that Service is refused.
    const stored = live && ((valueAt(live.spec, "serviceName") as string | undefined) ?? "");
    const isDropped = (name: string): boolean =>
      inventoryOf(request.app).has(keyOf({ resource: SERVICES, name })) &&
      !request.ownServices.some((one) => one.name === name);
    const serviceName = stored === undefined || isDropped(stored) ? (service?.name ?? request.name) : stored;
    return { fields: { serviceName, volumeClaimTemplates }, origins };
  }
  return {
    fields: { strategy: hasExclusiveClaim(request.spec) && resource === DEPLOYMENTS ? OLD_POD_FIRST : undefined },
    origins: [],
  };
}

/** The API server refuses a change to one of these by the name of the whole spec. */
function blameForImmutable({ spec: { workload = {} } }: Request, spec: object, live: KubeObject | undefined): Origin[] {
  const short = { serviceName: ["service", "name"], podManagementPolicy: undefined, volumeClaimTemplates: ["volumes"] };
  const changed = Object.entries(live?.kind === "StatefulSet" ? short : {}).find(([field]) => {
    const [stored, wanted] = [valueAt(live?.spec, field), valueAt(spec, field)];
    return wanted === undefined ? stored !== undefined && stored !== "OrderedReady" : !covers(stored, wanted);
  });
  if (!changed) return [];
  const [field, from] = changed;
  return [derived(["spec"], from && !(field in workload) ? ["spec", ...from] : [...PATH, field])];
}

export const workload: Step = async (request) => {
  const { spec, name } = request;
  if (spec.image === undefined) return;
  const resource = workloadResourceOf(spec);
  const read = await request.read(resource);
  await request.context.budget.yield();
  const live = valueIfFound(read);
  // The selectors of the other objects follow from it.
  if (read.is === "unknown") request.holdAll();
  if (read.is === "missing") await checkKind(request, resource);
  refuseMisplaced(request, spec, ["spec"], {
    "workload.template": "write pod",
    ...(resource === DAEMON_SETS && { scale: "a DaemonSet has a pod on each node" }),
  });

  const { kind, ...given } = spec.workload ?? {};
  const { labels, annotations, ...long } = longFields(request, given, PATH);
  const own = ownFieldsOf(request, resource, live);
  const { selector, labels: podLabels } = selectorOf(request, live);
  const mounts = [...mountsOf(request, spec, ["spec"], ""), ...claimMounts(request)];
  const templates = given.volumeClaimTemplates ?? own.fields.volumeClaimTemplates;
  const pod = templateOf(request, {
    name: [name, ["metadata", "name"]],
    fields: spec,
    path: ["spec"],
    labels: podLabels,
    mounts,
    templates,
  });
  const carried = pod.template.metadata.labels;
  if (
    !selects(
      requirementsOf(selector),
      given.selector ? carried : { ...workloadSpec(live).template?.metadata?.labels, ...carried },
    )
  )
    request.refuse(
      "conflicting-fields",
      ["spec", "pod", "labels"],
      `do not match the selector, ${JSON.stringify(selector)}`,
    );
  // A Service selects by equality alone.
  request.selector = selector.matchExpressions?.length ? carried : (selector.matchLabels ?? {});

  const min = spec.scale && (spec.scale.min ?? 1);
  const yields = isAutoscaled(spec) || (await isScaledByAnother(request, live));
  const body = { replicas: yields ? undefined : min, ...own.fields, ...long.spec, selector, template: pod.template };
  const origins = [
    ...long.origins,
    ...own.origins,
    derived(["spec", "replicas"], ["spec", "scale", "min"]),
    ...under(["spec", "template"], [...pod.origins, derived([], ["spec"])]),
    ...blameForImmutable(request, body, live),
  ];
  const [initialReplicas, isHeld] = [yields ? min : undefined, pod.isHeld || yields === undefined];
  request.workload = request.add(
    resource,
    { labels, annotations, spec: body },
    { path: ["spec"], origins, initialReplicas, isHeld },
  );
};
