import { OWNED_BY } from "../../../api/annotation.ts";
import type { Labels } from "../../../api/object.ts";
import type { Path } from "../../../framework/finding.ts";
import { NAME_LABEL } from "../ownership.ts";
import type { Request } from "../request.ts";
import type { JobSpec } from "../schema/app.ts";
import { claimMounts, mountsOf, placeOf } from "./mounts.ts";
import { othersOf, templateOf, type Template } from "./template.ts";
import { sourcesOf } from "./volumes.ts";

/** The fields of the App's container that its jobs take. They take its files and mounts too, but for claims. */
export const INHERITED = [
  "image",
  "env",
  "envFrom",
  "resources",
  "securityContext",
  "imagePullPolicy",
  "workingDir",
] as const;

/** The pod template of a cron job or a Job whose object has this name. */
export function jobTemplateOf(request: Request, name: string, job: JobSpec, path: Path, labels?: Labels): Template {
  const { spec } = request;
  if ((job.image ?? spec.image) === undefined)
    request.refuse("required", [...path, "image"], "is required, since the App has none");
  const [ofApp, own] = [mountsOf(request, spec, ["spec"], ""), mountsOf(request, job, path, "job-")];
  const others = othersOf(request, spec, ["spec"]).flatMap(({ mounts }) => mounts);
  const sources = sourcesOf(request, [...ofApp, ...claimMounts(request), ...others], spec, ["spec"]);
  const taken = new Set(own.map(({ mount }) => placeOf(mount.mountPath)));
  // A claim may be attached to the node of a pod that serves.
  const shared = ofApp.filter(({ mount }) => {
    const volume = sources.get(mount.name)?.volume;
    return volume && !volume.persistentVolumeClaim && !taken.has(placeOf(mount.mountPath));
  });
  return templateOf(request, {
    name: [job.name, [...path, "name"]],
    fields: job,
    path,
    labels: { [NAME_LABEL]: name, [OWNED_BY]: request.name, ...labels },
    mounts: [...shared, ...own],
    inherited: { container: Object.fromEntries(INHERITED.map((field) => [field, spec[field]])), sources },
  });
}
