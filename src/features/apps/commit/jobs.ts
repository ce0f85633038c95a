import { isJobFinished, jobConditionOf } from "../../../api/job.ts";
import { hasEnded, nameOf } from "../../../api/object.ts";
import { troubleInPods } from "../pod-trouble.ts";
import { JOBS, PODS, shortName } from "../../../api/resources.ts";
import { withLabels } from "../../../api/selector.ts";
import { isOf, type Job, type Pod } from "../../../api/types.ts";
import { found, getAll, type Found, type Unknown } from "../../../api/view.ts";
import { lineOf } from "../../../framework/finding.ts";
import type { Change } from "../../../framework/plan.ts";
import { BEFORE_ROLLOUT, labelsOf } from "../ownership.ts";
import type { Request } from "../request.ts";

/** How an App's `beforeRollout` Jobs stand. */
export interface Progress {
  /** The new pod template must wait. */
  isPending: boolean;
  /** The one Job that may be created now. */
  next?: Change;
  wait?: string;
  error?: string;
}

const jobIn = ({ desired: { ref }, live }: Change): Job | undefined => (isOf(JOBS, ref, live) ? live : undefined);

async function livePods({ name, namespace, context }: Request): Promise<Found<Pod[]> | Unknown> {
  const labels = withLabels({ [BEFORE_ROLLOUT]: name });
  const pods = await getAll(context.view, { resource: PODS, namespace, labels });
  return pods.is === "found" ? found(pods.value.filter((pod) => !hasEnded(pod))) : pods;
}

/** A native sidecar runs while the container that it serves may never start. */
function hasStarted({ spec, status }: Pod): boolean {
  const sidecars = spec?.initContainers?.flatMap(({ name, restartPolicy }) => (restartPolicy === "Always" ? name : []));
  const statuses = [...(status?.initContainerStatuses ?? []), ...(status?.containerStatuses ?? [])];
  return status?.phase !== "Pending" || statuses.some(({ name, state }) => state?.running && !sidecars?.includes(name));
}

/** Whether deleting a Job could cut its work short. One that is stuck before its container, or between tries, can go. */
export async function isAtWork(request: Request, job: string): Promise<Found<boolean> | Unknown> {
  const pods = await livePods(request);
  if (pods.is === "unknown") return pods;
  return found(pods.value.some((pod) => pod.metadata.labels?.["job-name"] === job && hasStarted(pod)));
}

/** What is left of an earlier run, and must end before another starts. A Job's pods outlast it. */
async function earlierRun(request: Request): Promise<string | undefined> {
  const { name, namespace, context } = request;
  const query = { resource: JOBS, namespace, labels: withLabels(labelsOf(name)) } as const;
  const [jobs, pods] = await Promise.all([getAll(context.view, query), livePods(request)]);
  if (jobs.is === "unknown") return `could not look for earlier Jobs: ${jobs.why}`;
  if (pods.is === "unknown") return `could not look for the pods of earlier Jobs: ${pods.why}`;
  const job = jobs.value.find((one) => !isJobFinished(one));
  const left = job ? `job/${nameOf(job)}` : pods.value[0] && `pod/${nameOf(pods.value[0])}`;
  return left && `waiting for ${left}, of an earlier spec, to end; if it is stuck, delete it`;
}

/** All that it goes by is stored, so a crash repeats nothing. */
export async function progressOf(request: Request, jobs: Change[]): Promise<Progress> {
  const next = jobs.find((change) => !jobConditionOf(jobIn(change), "Complete"));
  if (!next) return { isPending: false };

  const { ref, path = [] } = next.desired;
  const [job, line] = [jobIn(next), (message: string): string => lineOf({ path, message })];
  if (!job) {
    const earlier = await earlierRun(request);
    return earlier === undefined ? { isPending: true, next } : { isPending: true, wait: line(earlier) };
  }
  const [failure, trouble] = [jobConditionOf(job, "Failed"), await troubleInPods(request.context.view, job)];
  if (!failure)
    return { isPending: true, wait: line([`waiting for ${shortName(ref)}`, ...(trouble ? [trouble] : [])].join("; ")) };
  const outcome = `${shortName(ref)} failed, so the pods stay as they are: ${trouble ?? failure.message ?? ""}`;
  const logs = `kubectl logs -n ${request.namespace} ${shortName(ref)}`;
  return {
    isPending: true,
    error: line(`${outcome}; fix the App, or delete the Job to try again; to see why, run: ${logs}`),
  };
}
