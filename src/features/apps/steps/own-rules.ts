import { quote } from "../../../api/text.ts";
import type { Step } from "../request.ts";
import { checkLabel } from "../rules.ts";

const WITHOUT_IMAGE = ["services", "links", "provides", "patches", "cronJobs"];
const FOR_CRON_JOBS = [
  ...["env", "envFrom", "files", "resources", "securityContext"],
  ...["serviceAccountName", "imagePullSecrets", "nodeSelector", "podSecurityContext"],
];

/** The rules that belong to no one object: the App's name, and what makes sense without an image. */
export const ownRules: Step = (request) => {
  const { spec, name } = request;
  checkLabel(request, name, ["metadata", "name"]);
  if (spec.image !== undefined) {
    const message = `${quote(spec.image)} is not an image; write one like "nginx:1.27"`;
    if (!/^\S+$/.test(spec.image)) request.refuse("bad-image", ["spec", "image"], message);
    return;
  }
  const usable = [...WITHOUT_IMAGE, ...(spec.cronJobs?.length ? FOR_CRON_JOBS : [])];
  const idle = Object.keys(spec).filter((field) => !usable.includes(field));
  if (idle.length > 0) request.refuse("required", ["spec", "image"], `is required with ${idle.join(", ")}`);
  else if (!spec.services && !spec.cronJobs && !spec.provides)
    request.refuse("required", ["spec", "image"], "is required, unless the App has services, cronJobs or provides");
};
