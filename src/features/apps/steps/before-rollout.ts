import { hash } from "node:crypto";
import type { SigningKey } from "../../../api/installation-key.ts";
import { canonicalJson } from "../../../api/json.ts";
import { nameOf, withAnnotations, withLabel, withMetadata } from "../../../api/object.ts";
import { JOBS } from "../../../api/resources.ts";
import { withLabels } from "../../../api/selector.ts";
import { workloadSpec } from "../../../api/types.ts";
import { APP_CONTENT_HASH } from "../../../api/used-content.ts";
import { longFields, refuseMisplaced } from "../long-fields.ts";
import { BEFORE_ROLLOUT, labelsOf, TEMPLATE_HASH } from "../ownership.ts";
import { jobTemplateOf } from "../pod/job.ts";
import { under, type Rendered, type Request, type Step } from "../request.ts";
import { derivedName, each, refuseRepeats } from "../rules.ts";

const HASH_LENGTH = 8;
const MAX_NAME = 63 - 1 - HASH_LENGTH;

const MISPLACED = {
  "workload.template": "write pod",
  "workload.ttlSecondsAfterFinished":
    "a Job that is gone would run again, and Pratique deletes each with the next rollout",
};

/** A Job for each step, under a name that `nameJobs` completes. */
export const beforeRollout: Step = async (request) => {
  const { beforeRollout: jobs = [], image } = request.spec;
  if (image === undefined) return;
  refuseRepeats(request, each(jobs, ["spec", "beforeRollout"], "name"));
  for (const [i, job] of jobs.entries()) {
    await request.context.budget.yield();
    const path = ["spec", "beforeRollout", i];
    const name = derivedName(request, job.name, [...path, "name"], "Job", MAX_NAME);
    refuseMisplaced(request, job, path, MISPLACED);
    const { labels, annotations, ...long } = longFields(request, job.workload, [...path, "workload"]);
    const { template, origins, isHeld } = jobTemplateOf(request, name, job, path, { [BEFORE_ROLLOUT]: request.name });
    // By default, a pod that is shutting down is replaced while it still runs.
    const spec = { podReplacementPolicy: "Failed", ...long.spec, template };
    const all = [...long.origins, ...under(["spec", "template"], origins)];
    request.add(JOBS, { name, labels, annotations, spec }, { path, origins: all, isHeld });
  }
};

const hashOfParts = (...parts: unknown[]): string => hash("sha256", canonicalJson(parts));

/** The label of the workload, and the names of its Jobs in their order. */
interface Names {
  templateHash: string;
  jobs: string[];
}

async function namesUnder(request: Request, workload: Rendered, jobs: Rendered[], key: SigningKey): Promise<Names> {
  const { metadata = {}, spec } = workloadSpec(workload.object).template ?? {};
  // Whether the template has the hash of its content depends on its past.
  const bare = withAnnotations({ metadata }, { [APP_CONTENT_HASH]: undefined });
  let chain = hashOfParts(bare, spec, (await request.content?.(key)) ?? null);
  const templateHash = chain.slice(0, 16);
  const names = jobs.map((job) => {
    chain = hashOfParts(chain, job.object.spec);
    return `${job.ref.name}-${chain.slice(0, HASH_LENGTH)}`;
  });
  return { templateHash, jobs: names };
}

/** Those of an earlier key if the Jobs have run or begun under it, so that a rotation runs none of them again. */
async function namesInUse(request: Request, workload: Rendered, jobs: Rendered[]): Promise<Names> {
  const { name, namespace, context, content } = request;
  const current = await namesUnder(request, workload, jobs, context.key);
  if (!content || context.key.all.length === 1) return current;
  const live = await request.read(workload.ref.resource);
  const rolledOut = live.is === "found" ? live.value.metadata.labels?.[TEMPLATE_HASH] : undefined;
  const all: Names[] = [];
  for (const key of context.key.all) {
    await context.budget.yield();
    const names = key.id === context.key.id ? current : await namesUnder(request, workload, jobs, key);
    if (names.templateHash === rolledOut) return names;
    all.push(names);
  }
  // If they cannot be listed, none is created either.
  const read = await context.view.list({ resource: JOBS, namespace, labels: withLabels(labelsOf(name)) });
  const stored = new Set(read.is === "found" ? read.value.map(nameOf) : []);
  return all.find((names) => names.jobs.some((job) => stored.has(job))) ?? current;
}

/**
 * Names each Job after the pod template, its own spec and the Jobs before it. So whether it has run for this template
 * shows in what is stored, and a Job that is fixed runs again along with those that follow it.
 */
export const nameJobs: Step = async (request) => {
  const { desired, workload } = request;
  const jobs = desired.filter(({ ref }) => ref.resource === JOBS);
  if (!workload || jobs.length === 0) return;
  const names = await namesInUse(request, workload, jobs);
  workload.object = withLabel(workload.object, TEMPLATE_HASH, names.templateHash);
  for (const [i, job] of jobs.entries()) {
    const name = names.jobs[i];
    Object.assign(job, { ref: { ...job.ref, name }, object: withMetadata(job.object, { name }) });
  }
};
