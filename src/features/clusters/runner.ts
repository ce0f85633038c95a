import { NAME } from "../../api/installed.ts";
import { valueAt } from "../../api/json.ts";
import { DEPLOYMENTS, JOBS, PODS, SECRETS } from "../../api/resources.ts";
import { hasEnded, nameOf, refTo, type PartialObjectMetadata, type Ref, type KubeObject } from "../../api/object.ts";
import { anError, type Health } from "../../api/health.ts";
import { found, getAll, MISSING, type Found, type Read, type Unknown, type View } from "../../api/view.ts";
import type { Desired, Plan } from "../../framework/plan.ts";
import { jobsNamespace, type Settings } from "../../api/settings.ts";
import { belongsToJob, isJobOver, type Evidence } from "./job-state.ts";
import { jobOf, resultName, prepare, type Launch } from "./job.ts";
import { idOf, madeFor } from "./names.ts";
import { dataOf, type Run } from "./record.ts";
import { named } from "./topology.ts";

/** What a cluster has in the namespace for Jobs. */
export interface JobObjects extends Evidence {
  input?: KubeObject;
  hasToken: boolean;
  /** Jobs and pods of other runs that may still be at work. */
  strays: Health[];
  otherJobs: KubeObject[];
  otherSecrets: PartialObjectMetadata[];
}

/** Finished Jobs that stay, for their logs. */
const JOBS_KEPT = 3;

const valueIn = (read: Read<KubeObject> | undefined): KubeObject | undefined =>
  read?.is === "found" ? read.value : undefined;

export async function readJobObjects(
  view: View,
  settings: Settings,
  owner: Ref,
  run?: Run,
): Promise<Found<JobObjects> | Unknown> {
  const namespace = jobsNamespace(settings);
  const where = { namespace, labels: madeFor(owner) };
  const get = async (
    resource: string,
    name: string | undefined,
    live: boolean,
  ): Promise<Read<KubeObject> | undefined> =>
    name === undefined ? undefined : view.get({ resource, namespace, name }, { live });
  const [job, input, jobs, pods, secrets] = await Promise.all([
    get(JOBS, run?.job, true),
    get(SECRETS, run?.job, false),
    getAll(view, { resource: JOBS, ...where }),
    getAll(view, { resource: PODS, ...where }),
    view.list({ resource: SECRETS, ...where }),
  ]);
  const result = await get(SECRETS, run && resultName(run), true);
  for (const read of [job, input, result]) if (read?.is === "unknown") return read;
  if (jobs.is === "unknown") return jobs;
  if (pods.is === "unknown") return pods;
  if (secrets.is === "unknown") return secrets;

  const own = pods.value.filter((pod) => run && belongsToJob(pod, run.job));
  const otherJobs = jobs.value.filter((one) => nameOf(one) !== run?.job);
  const strays = [
    ...otherJobs.filter((one) => !isJobOver(one)),
    ...pods.value.filter((pod) => !own.includes(pod) && !hasEnded(pod)),
  ];
  const inUse = [idOf(owner), run?.job, run && resultName(run)];
  const data = result?.is === "found" ? dataOf(result.value) : undefined;
  return found({
    job: valueIn(job),
    input: valueIn(input),
    pods: own,
    result: data,
    hasToken: data?.token !== undefined,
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
  const containers = valueAt(valueIn(read), "spec", "template", "spec", "containers");
  const image = named(containers as { name: string; image?: string }[] | undefined, NAME)?.image;
  // There is no default: a public registry would answer a bare name, and the wrapper reads every stage's output.
  return image === undefined ? MISSING : found(image);
}

/** The next step towards a running Job. None while Kubernetes has yet to fill in the wrapper's token. */
export async function launching(
  view: View,
  launch: Launch,
  { input, result, hasToken, strays }: JobObjects,
): Promise<Plan> {
  if (!input || !result) return { desired: prepare(launch, input) };
  if (strays.length > 0) return {};
  if (!hasToken)
    return {
      conditions: [{ state: "updating", message: "waiting for kube-controller-manager to make the wrapper's token" }],
    };
  const image = await wrapperImageOf(view, launch.settings);
  if (image.is === "unknown") return { conditions: [anError(`could not read Pratique's Deployment: ${image.why}`)] };
  if (image.is === "found") return { desired: [jobOf(launch, image.value)] };
  const lack = `there is no Deployment "${NAME}" with a container "${NAME}" in ${launch.settings.namespace}`;
  return {
    conditions: [anError(`the wrapper's image is not known, since ${lack}; an administrator must set --wrapper-image`)],
  };
}

export const withoutJob = (job: KubeObject): Desired => ({
  ref: refTo(JOBS, job),
  object: undefined,
  live: found(job),
});

/** Deletes what finished runs have left: their Secrets at once, and all but the last few Jobs. */
export function pruning(owner: Ref, { otherJobs, otherSecrets, strays }: JobObjects, keepsNone: boolean): Desired[] {
  if (strays.length > 0) return [];
  const serialOf = (job: PartialObjectMetadata): number => parseInt(nameOf(job).slice(idOf(owner).length + 1));
  const old = otherJobs.toSorted((a, b) => serialOf(b) - serialOf(a)).slice(keepsNone ? 0 : JOBS_KEPT);
  return [
    ...old.map((job) => withoutJob(job)),
    ...otherSecrets.map((secret) => ({ ref: refTo(SECRETS, secret), object: undefined })),
  ];
}
