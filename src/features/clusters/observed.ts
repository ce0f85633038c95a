import { valueOf } from "../../api/annotation.ts";
import { anError, type Health } from "../../api/health.ts";
import { valueAt } from "../../api/json.ts";
import { isTerminating, type KubeObject } from "../../api/object.ts";
import { lineOf, type Finding } from "../../framework/finding.ts";
import { hostStandingOf } from "./host-conflicts.ts";
import { hasRunEnded, jobStateOf } from "./job-state.ts";
import type { Observed } from "./machine.ts";
import { APPROVE, idOf, RETRY, type Scope } from "./names.ts";
import { recipeSecrets, saidBy } from "./recipe-secrets.ts";
import type { Recipe } from "./recipe.ts";
import type { ClusterRecord } from "./record.ts";
import { credentialsFor, errorFor, readCluster, recipeFor } from "./references.ts";
import type { JobObjects } from "./runner.ts";
import { problemsOfChange } from "./safety.ts";

export interface Subject extends Scope {
  object: KubeObject;
  now: Date;
  /** Absent if the Namespace could not be read. */
  namespaceUid?: string;
}

export const isKept = (object: KubeObject): boolean =>
  isTerminating(object) && valueAt(object.spec, "onDelete") === "Keep";

/** What is asked for. Admission can be dodged on a terminating object, so then only `onDelete` is read from it. */
function desiredBy(subject: Subject, record: ClusterRecord): Pick<Observed, "desired"> & { problems: Finding[] } {
  const { object } = subject;
  if (isTerminating(object)) return { desired: isKept(object) ? "Keep" : "Destroy", problems: [] };
  const { spec, problems } = readCluster(subject, object);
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
    const secrets = workflow && recipe && (await recipeSecrets(view, settings, recipe));
    if (secrets?.is === "unknown") return { obstacles: [SECRETS_UNREAD] };
    return { secretVersions: secrets?.value.versions, obstacles: [] };
  }
  const said = hasRunEnded(objects) ? await saidBy(view, settings, { record, run, recipe }, objects) : undefined;
  if (said?.is === "unknown") return { obstacles: [SECRETS_UNREAD] };
  return { job: jobStateOf(record, run, { ...objects, said: said?.value }, now.getTime()), obstacles: [] };
}

export async function observe(subject: Subject, record: ClusterRecord, objects: JobObjects): Promise<Observed> {
  const { view, ref, object, now } = subject;
  const { desired, problems } = desiredBy(subject, record);
  const isEnding = typeof desired === "string";
  const [recipe, credentials, hosts] = await Promise.all([
    recipeFor(view, record.spec),
    credentialsFor(subject, record.spec),
    hostStandingOf(subject, record),
  ]);
  const { job, secretVersions, obstacles } = await runFactsOf(subject, record, recipe.value, objects);
  const lacks = record.workflow ? [recipe.lack, isEnding ? undefined : credentials.lack] : [];
  const needs = lacks.flatMap((lack): Health | [] =>
    lack ? { state: lack.isMissing && record.serial === 0 ? "pending" : "error", message: lineOf(lack) } : [],
  );
  return {
    now: now.getTime(),
    id: idOf(ref),
    uid: object.metadata.uid,
    desired,
    approve: valueOf(APPROVE, object),
    retry: valueOf(RETRY, object),
    recipe: recipe.value,
    credentials: credentials.value,
    obstacles: [problems.map(errorFor), needs, hosts.conflicts, hosts.waits, obstacles, objects.strays].flat(),
    lostHosts: hosts.lost,
    isHostBusy: hosts.waits.length > 0,
    job,
    secretVersions,
  };
}
