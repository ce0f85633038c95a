import { valueOf } from "../../api/annotation.ts";
import { anError, type Health } from "../../api/health.ts";
import { valueAt } from "../../api/json.ts";
import { isTerminating, type KubeObject, type Ref } from "../../api/object.ts";
import type { View } from "../../api/view.ts";
import { lineOf, type FieldMessage, type Finding } from "../../framework/finding.ts";
import type { Settings } from "../../api/settings.ts";
import { hostStandingOf } from "./host-conflicts.ts";
import { hasRunEnded, jobStateOf } from "./job-state.ts";
import type { Observed } from "./machine.ts";
import { APPROVE, idOf, RETRY } from "./names.ts";
import { saidBy, versionsFor } from "./recipe-secrets.ts";
import type { Recipe } from "./recipe.ts";
import type { ClusterRecord } from "./record.ts";
import { credentialsFor, readCluster, recipeFor } from "./references.ts";
import type { JobObjects } from "./runner.ts";
import { problemsOfChange } from "./safety.ts";

export interface Subject {
  settings: Settings;
  view: View;
  ref: Ref;
  object: KubeObject;
  now: Date;
  /** Absent if the Namespace could not be read. */
  namespaceUid?: string;
}

export const errorFor = (remark: FieldMessage): Health => anError(lineOf(remark));

export const isKept = (object: KubeObject): boolean =>
  isTerminating(object) && valueAt(object.spec, "onDelete") === "Keep";

/** What is asked for. Admission can be dodged on a terminating object, so then only `onDelete` is read from it. */
function desiredBy(
  { settings, ref, object }: Subject,
  record: ClusterRecord,
): { desired: Observed["desired"]; problems: Finding[] } {
  if (isTerminating(object)) return { desired: isKept(object) ? "Keep" : "Destroy", problems: [] };
  const { spec, problems } = readCluster(settings, ref, object);
  if (spec && record.current) problems.push(...problemsOfChange(spec, record.current, record.spec.recipe));
  return { desired: problems.length === 0 ? spec : undefined, problems };
}

/** The reason would name the Secret. */
const SECRETS_UNREAD = anError("could not read a Secret of the recipe; trying again");

/** How the run stands or, between runs, what the next must note of the recipe's Secrets. */
async function runFactsOf(
  { settings, view, now }: Subject,
  record: ClusterRecord,
  recipe: Recipe | undefined,
  objects: JobObjects,
): Promise<Pick<Observed, "job" | "secretVersions" | "obstacles">> {
  const { run, workflow } = record;
  if (!run) {
    const versions = workflow && recipe && (await versionsFor(view, settings, recipe));
    if (versions?.is === "unknown") return { obstacles: [SECRETS_UNREAD] };
    return { secretVersions: versions?.value, obstacles: [] };
  }
  const said = hasRunEnded(objects) ? await saidBy(view, settings, { record, run, recipe }, objects) : undefined;
  if (said?.is === "unknown") return { obstacles: [SECRETS_UNREAD] };
  return { job: jobStateOf(record, run, { ...objects, said: said?.value }, now.getTime()), obstacles: [] };
}

export async function observe(subject: Subject, record: ClusterRecord, objects: JobObjects): Promise<Observed> {
  const { settings, view, ref, object, now } = subject;
  const { desired, problems } = desiredBy(subject, record);
  const isEnding = typeof desired === "string";
  const [recipe, credentials, hosts] = await Promise.all([
    recipeFor(view, record.spec),
    credentialsFor(view, ref, record.spec),
    hostStandingOf(view, settings, ref, record),
  ]);
  const { job, secretVersions, obstacles } = await runFactsOf(subject, record, recipe.value, objects);
  const lacks = [recipe.lack, isEnding ? undefined : credentials.lack].filter((lack) => lack !== undefined);
  const needs = lacks.map((lack): Health => {
    return { state: lack.isMissing && record.serial === 0 ? "pending" : "error", message: lineOf(lack) };
  });
  return {
    now: now.getTime(),
    id: idOf(ref),
    uid: object.metadata.uid,
    desired,
    approve: valueOf(APPROVE, object),
    retry: valueOf(RETRY, object),
    recipe: recipe.value,
    credentials: credentials.value,
    obstacles: [
      ...problems.map(errorFor),
      ...(record.workflow ? needs : []),
      ...hosts.conflicts,
      ...hosts.waits,
      ...obstacles,
      ...objects.strays,
    ],
    lostHosts: hosts.lost,
    isHostBusy: hosts.waits.length > 0,
    job,
    secretVersions,
  };
}
