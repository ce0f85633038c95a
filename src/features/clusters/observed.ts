import { valueOf } from "../../api/annotation.ts";
import type { ClusterProbe } from "../../api/cluster-probe.ts";
import { anError, type Health } from "../../api/health.ts";
import { valueAt } from "../../api/json.ts";
import { isTerminating, type KubeObject } from "../../api/object.ts";
import { lineOf, type Finding } from "../../framework/finding.ts";
import { expiryOf } from "./certificates.ts";
import { problemsOfChange } from "./change-safety.ts";
import { livenessOf, probeOf } from "./health.ts";
import { hostStandingOf } from "./host-conflicts.ts";
import { hasRunEnded, jobStateOf } from "./job-state.ts";
import type { Observed } from "./machine.ts";
import { APPROVE, idOf, type Scope } from "./names.ts";
import { recipeSecrets, saidBy } from "./recipe-secrets.ts";
import type { Recipe } from "./recipe.ts";
import type { ClusterRecord } from "./record.ts";
import { credentialsFor, errorFor, readCluster, recipeFor } from "./references.ts";
import { abandoning, requestsOf } from "./requests.ts";
import type { JobObjects } from "./runner.ts";
import { unsupportedIn } from "./supports.ts";

export interface Subject extends Scope {
  object: KubeObject;
  now: Date;
  /** Absent if the Namespace could not be read. */
  namespaceUid?: string;
}

export const isKept = (object: KubeObject): boolean =>
  isTerminating(object) && valueAt(object.spec, "onDelete") === "Keep";

export const isPaused = (object: KubeObject): boolean => valueAt(object.spec, "paused") === true;

/** What is asked for. Admission can be dodged on a terminating object, so its spec is not taken up. */
function desiredBy(
  subject: Subject,
  record: ClusterRecord,
  recipe: Recipe | undefined,
): Pick<Observed, "desired"> & { problems: Finding[] } {
  const { object } = subject;
  if (isTerminating(object)) return { desired: isKept(object) ? "Keep" : "Destroy", problems: [] };
  const { spec, problems } = readCluster(subject, object);
  const { current } = abandoning(record, requestsOf(object));
  if (spec && current) problems.push(...problemsOfChange(spec, current, record.spec));
  if (spec?.recipe === record.spec.recipe && problems.length === 0)
    problems.push(...unsupportedIn(spec, recipe?.supports, current));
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

export interface Observation extends Observed {
  probe?: ClusterProbe;
}

function healthFactsOf({ view }: Subject, record: ClusterRecord): Partial<Observation> {
  const probe = probeOf(view, record);
  const served = probe && "certificateExpiresAt" in probe ? probe.certificateExpiresAt : undefined;
  const liveness = livenessOf(record, probe);
  return { probe, isProbing: probe?.is === "pending", liveness, expiry: expiryOf(record, served) };
}

export async function observe(subject: Subject, record: ClusterRecord, objects: JobObjects): Promise<Observation> {
  const { view, ref, object, now } = subject;
  const isEnding = isTerminating(object);
  const [recipe, credentials, hosts] = await Promise.all([
    recipeFor(view, record.spec),
    credentialsFor(subject, record.spec),
    hostStandingOf(subject, record),
  ]);
  const { desired, problems } = desiredBy(subject, record, recipe.value);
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
    isPaused: isPaused(object),
    approve: valueOf(APPROVE, object),
    ...requestsOf(object),
    ...(!isEnding && healthFactsOf(subject, record)),
    recipe: recipe.value,
    credentials: credentials.value,
    obstacles: [problems.map(errorFor), needs, hosts.conflicts, hosts.waits, obstacles, objects.strays].flat(),
    lostHosts: hosts.lost,
    isHostBusy: hosts.waits.length > 0,
    job,
    secretVersions,
  };
}
