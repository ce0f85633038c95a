import { NAME } from "../../api/installed.ts";
import { isJobFinished } from "../../api/job.ts";
import { valueIfFound } from "../../api/read.ts";
import { DEPLOYMENTS, JOBS, PODS, SECRETS } from "../../api/resources.ts";
import { hasEnded, nameOf, refTo, type PartialObjectMetadata, type Ref, type KubeObject } from "../../api/object.ts";
import type { StageResult } from "../../api/stage-result.ts";
import { workloadSpec, type Job, type ObjectOf } from "../../api/types.ts";
import { anError, type Health } from "../../api/health.ts";
import { found, getAll, MISSING, type Found, type Read, type Unknown, type View } from "../../api/view.ts";
import type { Desired, Plan } from "../../framework/plan.ts";
import { jobsNamespace, type Settings } from "../../api/settings.ts";
import { belongsToJob, type Evidence } from "./job-state.ts";
import { jobOf, resultName, prepare, type Launch } from "./job.ts";
import { idOf, madeFor, type Scope } from "./names.ts";
import type { Run } from "./record.ts";

/** What a cluster has in the namespace for Jobs. */
export interface JobObjects extends Evidence {
  input?: KubeObject;
  result?: StageResult & { token?: string };
  /** Jobs and pods of other runs that may still be at work. */
  strays: Health[];
  otherJobs: Job[];
  otherSecrets: PartialObjectMetadata[];
}

/** Finished Jobs that stay, for their logs. */
const JOBS_KEPT = 3;

export async function readJobObjects({ view, settings, ref }: Scope, run?: Run): Promise<Found<JobObjects> | Unknown> {
  const namespace = jobsNamespace(settings);
  const where = { namespace, labels: madeFor(ref) };
  const get = async <R extends string>(
    resource: R,
    name: string | undefined,
    live: boolean,
  ): Promise<Read<ObjectOf<R>>> => (name === undefined ? MISSING : view.get({ resource, namespace, name }, { live }));
  const [job, input, jobs, pods, secrets] = await Promise.all([
    get(JOBS, run?.job, true),
    get(SECRETS, run?.job, false),
    getAll(view, { resource: JOBS, ...where }),
    getAll(view, { resource: PODS, ...where }),
    view.list({ resource: SECRETS, ...where }),
  ]);
  const result = await get(SECRETS, run && resultName(run), true);
  for (const read of [job, input, result]) if (read.is === "unknown") return read;
  if (jobs.is === "unknown") return jobs;
  if (pods.is === "unknown") return pods;
  if (secrets.is === "unknown") return secrets;

  const own = pods.value.filter((pod) => run && belongsToJob(pod, run.job));
  const otherJobs = jobs.value.filter((one) => nameOf(one) !== run?.job);
  const strays = [
    ...otherJobs.filter((one) => !isJobFinished(one)),
    ...pods.value.filter((pod) => !own.includes(pod) && !hasEnded(pod)),
  ];
  const inUse = [idOf(ref), run?.job, run && resultName(run)];
  return found({
    job: valueIfFound(job),
    input: valueIfFound(input),
    pods: own,
    result: result.is === "found" ? (result.value.data ?? {}) : undefined,
    strays: strays.map((one) => ({ state: "updating", message: `waiting for ${one.kind} ${nameOf(one)} to end` })),
    otherJobs,
    otherSecrets: secrets.value.filter((partial) => !inUse.includes(nameOf(partial))),
  });
}

/** It is read from the Deployment, since kustomize and `kubectl set image` would leave a flag behind. */
async function wrapperImageOf(view: View, { wrapperImage, namespace }: Settings): Promise<Read<string>> {
  if (wrapperImage !== "") return found(wrapperImage);
  const read = await view.get({ resource: DEPLOYMENTS, namespace, name: NAME });
  if (read.is === "unknown") return read;
  const image = workloadSpec(valueIfFound(read)).template?.spec?.containers.find(({ name }) => name === NAME)?.image;
  // There is no default: a public registry would answer a bare name, and the wrapper reads every stage's output.
  return image === undefined ? MISSING : found(image);
}

const NO_TOKEN = "waiting for kube-controller-manager to make the wrapper's token";

/** The next step towards a running Job. None while Kubernetes has yet to fill in the wrapper's token. */
export async function launching(view: View, launch: Launch, { input, result, strays }: JobObjects): Promise<Plan> {
  if (!input || !result) return { desired: prepare(launch, input) };
  if (strays.length > 0) return {};
  if (result.token === undefined) return { conditions: [{ state: "updating", message: NO_TOKEN }] };
  const image = await wrapperImageOf(view, launch.settings);
  if (image.is === "unknown") return { conditions: [anError(`could not read Pratique's Deployment: ${image.why}`)] };
  if (image.is === "found") return { desired: [jobOf(launch, image.value)] };
  const lack = `there is no Deployment "${NAME}" with a container "${NAME}" in ${launch.settings.namespace}`;
  const message = `the wrapper's image is not known, since ${lack}; an administrator must set --wrapper-image`;
  return { conditions: [anError(message)] };
}

export const withoutJob = (job: Job): Desired => ({ ref: refTo(JOBS, job), object: undefined, live: found(job) });

/** Deletes what finished runs have left: their Secrets at once, and all but the last few Jobs. */
export function pruning(owner: Ref, { otherJobs, otherSecrets, strays }: JobObjects, keepsNone: boolean): Desired[] {
  if (strays.length > 0) return [];
  const serialOf = (job: PartialObjectMetadata): number => parseInt(nameOf(job).slice(idOf(owner).length + 1));
  const old = otherJobs.toSorted((a, b) => serialOf(b) - serialOf(a)).slice(keepsNone ? 0 : JOBS_KEPT);
  const secrets = otherSecrets.map((secret) => ({ ref: refTo(SECRETS, secret), object: undefined }));
  return [...old.map(withoutJob), ...secrets];
}
