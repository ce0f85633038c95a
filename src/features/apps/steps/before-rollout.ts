import { hash } from "node:crypto";
import { canonicalJson } from "../../../api/json.ts";
import { withAnnotations, withLabel, withMetadata } from "../../../api/object.ts";
import { JOBS } from "../../../api/resources.ts";
import { workloadSpec } from "../../../api/types.ts";
import { APP_CONTENT_HASH } from "../../../api/used-content.ts";
import { longFields, refuseMisplaced } from "../long-fields.ts";
import { BEFORE_ROLLOUT, TEMPLATE_HASH } from "../ownership.ts";
import { jobTemplateOf } from "../pod/job.ts";
import { under, type Step } from "../request.ts";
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
    await request.setting.budget.yield();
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

const hashOf = (...parts: unknown[]): string => hash("sha256", canonicalJson(parts));

/**
 * Names each Job after the pod template, its own spec and the Jobs before it. So whether it has run for this template
 * shows in what is stored, and a Job that is fixed runs again along with those that follow it.
 */
export const nameJobs: Step = ({ desired, workload, content }) => {
  const jobs = desired.filter(({ ref }) => ref.resource === JOBS);
  if (!workload || jobs.length === 0) return;
  const { metadata = {}, spec } = workloadSpec(workload.object).template ?? {};
  // Whether the template has the hash of its content depends on its past.
  const bare = withAnnotations({ metadata }, { [APP_CONTENT_HASH]: undefined });
  let chain = hashOf(bare, spec, content ?? null);
  workload.object = withLabel(workload.object, TEMPLATE_HASH, chain.slice(0, 16));
  for (const job of jobs) {
    chain = hashOf(chain, job.object.spec);
    const name = `${job.ref.name}-${chain.slice(0, HASH_LENGTH)}`;
    Object.assign(job, { ref: { ...job.ref, name }, object: withMetadata(job.object, { name }) });
  }
};
