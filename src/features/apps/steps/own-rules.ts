import { quote } from "../../../api/text.ts";
import { refuseBoth, EXCLUSIVE_FIELDS } from "../long-fields.ts";
import { INHERITED } from "../pod/job.ts";
import type { Step } from "../request.ts";
import { checkLabel } from "../rules.ts";
import type { Spec } from "../schema/app.ts";

const WITHOUT_IMAGE = ["services", "links", "provides", "patches", "cronJobs", "secrets"];
const FOR_CRON_JOBS = [
  ...[...INHERITED, "files", "mounts", "volumeMounts"],
  ...["serviceAccountName", "imagePullSecrets", "nodeSelector", "podSecurityContext", "pod"],
];

/** Whether a field has any effect in this App. */
export const isUsable = ({ image, cronJobs }: Spec, field: string): boolean =>
  image !== undefined || WITHOUT_IMAGE.includes(field) || (Boolean(cronJobs?.length) && FOR_CRON_JOBS.includes(field));

/** The rules that belong to no one object: the App's name, and what makes sense without an image. */
export const ownRules: Step = (request) => {
  const { spec, name } = request;
  checkLabel(request, name, ["metadata", "name"]);
  refuseBoth(request, spec, ["spec"], EXCLUSIVE_FIELDS);
  if (spec.image !== undefined) {
    const message = `${quote(spec.image)} is not an image; write one like "nginx:1.27"`;
    if (!/^\S+$/.test(spec.image)) request.refuse("bad-image", ["spec", "image"], message);
    return;
  }
  const idle = Object.keys(spec).filter((field) => !isUsable(spec, field));
  if (idle.length > 0) request.refuse("required", ["spec", "image"], `is required with ${idle.join(", ")}`);
  else if (!spec.services && !spec.cronJobs && !spec.provides && !spec.secrets)
    request.refuse(
      "required",
      ["spec", "image"],
      "is required, unless the App has services, cronJobs, secrets or provides",
    );
};
