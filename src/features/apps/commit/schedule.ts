import { withValueAt } from "../../../api/json.ts";
import { TEMPLATED } from "../../../api/pod-template.ts";
import { CRON_JOBS, HTTP_ROUTES, INGRESSES, JOBS } from "../../../api/resources.ts";
import { workloadSpec } from "../../../api/types.ts";
import { isWrite } from "../../../apply/diff.ts";
import { lineOf } from "../../../framework/finding.ts";
import type { Change } from "../../../framework/plan.ts";
import { TEMPLATE_HASH } from "../ownership.ts";
import type { Rendered, Request } from "../request.ts";
import { APPS } from "../resources.ts";
import { progressOf } from "./jobs.ts";
import { isOnNodes } from "./traffic.ts";

/** Which of an App's writes are made now. */
export interface Schedule {
  /** In the order in which they depend on each other. */
  due: Change[];
  /** Those that must wait. */
  held: Change[];
  waits: string[];
  errors: string[];
}

/** A workload whose template must wait still follows its number of pods. */
function rescaling(change: Change): Change[] {
  const { desired, live, action } = change;
  const { replicas } = workloadSpec(desired.object);
  if (action !== "update" || !live || replicas === undefined || replicas === workloadSpec(live).replicas) return [];
  const object = withValueAt(live, ["spec", "replicas"], replicas);
  return [{ ...change, desired: { ref: desired.ref, object, live: desired.live, isEdit: true } }];
}

/** The workload gets the hash of its template once the Jobs for that have succeeded. */
const isRolledOut = (workload: Change | undefined): boolean =>
  workload?.desired.object?.metadata.labels?.[TEMPLATE_HASH] === workload?.live?.metadata.labels?.[TEMPLATE_HASH];

/** The services with `wait` that are not ready, each as a line of status. */
function awaited({ spec, services }: Request): string[] {
  return Object.entries(spec.services ?? {})
    .filter(([name, { wait }]) => wait && !services.get(name)?.ready)
    .map(([name]) => lineOf({ path: ["spec", "services", name, "wait"], message: "new pods start once it is ready" }));
}

/** `first` are the Services that must change before any new pod comes. `changes` are in the order of `request.desired`. */
export async function scheduleOf(request: Request, changes: Change[], first: Rendered[]): Promise<Schedule> {
  const { desired, workload: rendered, isAllHeld, context } = request;
  const of = (...resources: string[]): Change[] =>
    changes.filter((one) => resources.includes(one.desired.ref.resource));
  const workload = changes.find((_, i) => desired[i] === rendered);
  const jobs = of(JOBS);
  // A child may be what brings the rest.
  const held = new Set(
    changes.filter((one, i) => desired[i]?.isHeld || (isAllHeld && one.desired.ref.resource !== APPS)),
  );
  const schedule = { waits: new Array<string>(), errors: new Array<string>() };
  const skipped = new Set<Change>();

  if (context.isPreview) {
    for (const job of isRolledOut(workload) ? jobs : []) skipped.add(job);
  } else {
    const { isPending, next, wait, error } = await progressOf(request, isRolledOut(workload) ? [] : jobs);
    for (const job of jobs) if (job !== next) skipped.add(job);
    const starting = of(...TEMPLATED).filter((one) => one.action === "create" && !skipped.has(one));
    const unready = starting.length > 0 ? awaited(request) : [];
    for (const change of unready.length > 0 ? starting : []) held.add(change);
    // It would prepare for pods that cannot come yet.
    if (next && workload && held.has(workload)) held.add(next);
    // A cron job may run the same code as the pods.
    for (const change of isPending ? [...(workload ? [workload] : []), ...of(CRON_JOBS)] : []) held.add(change);
    if (next && workload) next.desired.debounce = workload.desired.debounce;
    if (workload && jobs.length > 0) workload.desired.debounce = undefined;
    schedule.waits.push(...unready, ...(wait === undefined ? [] : [wait]));
    schedule.errors.push(...(error === undefined ? [] : [error]));
  }

  // A route may lead to a port that only the new pods have. It must follow a Service that keeps no old port.
  const isStalled =
    workload && held.has(workload) && first.length > 0 && !first.some(({ object }) => isOnNodes(object));
  for (const route of isStalled ? of(INGRESSES, HTTP_ROUTES) : []) held.add(route);

  const writes = changes.filter((change) => isWrite(change) && !skipped.has(change));
  const free = writes.filter((change) => !held.has(change));
  const services = free.filter((change) => first.some(({ ref }) => ref === change.desired.ref));
  if (workload && services.length > 0) workload.desired.dependsOn = services.map((change) => change.desired);
  const scaled = workload && held.has(workload) && !isAllHeld ? rescaling(workload) : [];
  return {
    ...schedule,
    due: [...new Set([...services, ...free, ...scaled])],
    held: writes.filter((change) => held.has(change)),
  };
}
