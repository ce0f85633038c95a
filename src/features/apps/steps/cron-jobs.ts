import { CRON_JOBS } from "../../../api/resources.ts";
import { quote } from "../../../api/text.ts";
import { longFields, refuseMisplaced, refuseOwnKeys, refuseBoth, type ExclusiveFields } from "../long-fields.ts";
import { jobTemplateOf } from "../pod/job.ts";
import { copied, under, type Step } from "../request.ts";
import { derivedName, each, refuseRepeats } from "../rules.ts";
import { valueAt } from "../../../api/json.ts";

/** Kubernetes adds 11 characters for each Job, whose name must fit a label. */
const MAX_NAME = 52;

const SHORT = ["schedule", "timeZone", "suspend"];
const EXCLUSIVE_FIELDS: ExclusiveFields = SHORT.map((field) => [field, `workload.${field}`]);

/** Only the outline, so that files can be checked too. The API server judges each field. */
const looksLikeSchedule = (text: string): boolean => /^@|TZ=/.test(text) || text.trim().split(/\s+/).length === 5;

export const cronJobs: Step = async (request) => {
  const { cronJobs: jobs = [] } = request.spec;
  refuseRepeats(request, each(jobs, ["spec", "cronJobs"], "name"));
  for (const [i, job] of jobs.entries()) {
    await request.context.budget.yield();
    const path = ["spec", "cronJobs", i];
    const { schedule, timeZone, suspend, workload } = job;
    const name = derivedName(request, job.name, [...path, "name"], "CronJob", MAX_NAME);
    if (!looksLikeSchedule(schedule)) {
      const form = 'write minute, hour, day, month and weekday, as in "0 3 * * *"';
      request.refuse("invalid-value", [...path, "schedule"], `${quote(schedule)} is not a schedule; ${form}`);
    }
    refuseBoth(request, job, path, EXCLUSIVE_FIELDS);
    refuseMisplaced(request, job, path, { "workload.jobTemplate.spec.template": "write pod" });
    const { labels, annotations, ...long } = longFields(request, workload, [...path, "workload"]);
    for (const map of ["labels", "annotations"]) {
      const at = ["workload", "jobTemplate", "metadata", map];
      refuseOwnKeys(request, valueAt(job, ...at), [...path, ...at]);
    }
    const { template, origins, isHeld } = jobTemplateOf(request, name, job, path);
    const jobTemplate = { ...workload?.jobTemplate, spec: { ...workload?.jobTemplate?.spec, template } };
    const spec = { schedule, timeZone, suspend, concurrencyPolicy: "Forbid", ...long.spec, jobTemplate };
    const podAt = ["spec", "jobTemplate", "spec", "template"];
    const all = [
      ...long.origins,
      ...copied(["spec"], path, SHORT),
      ...under(podAt, [...origins, { at: [], from: path }]),
    ];
    request.add(CRON_JOBS, { name, labels, annotations, spec }, { path, origins: all, isHeld });
  }
};
