import { valueOf } from "../../rules/annotation.ts";
import { valueAt } from "../../rules/json.ts";
import { isTerminating, type Ref, type Resource } from "../../rules/resource.ts";
import { anError, type Condition } from "../../rules/state.ts";
import type { View } from "../../rules/view.ts";
import { lineOf, type Remark } from "../../seam/finding.ts";
import type { Settings } from "../../seam/settings.ts";
import { hostStandingOf } from "./host-conflicts.ts";
import { hasRunEnded, jobStateOf } from "./job-state.ts";
import type { World } from "./machine.ts";
import { APPROVE, idOf, RETRY } from "./names.ts";
import { saidBy, versionsFor } from "./recipe-secrets.ts";
import type { Recipe } from "./recipe.ts";
import type { ClusterRecord } from "./record.ts";
import type { Workshop } from "./runner.ts";
import { problemsOfChange } from "./safety.ts";
import { credentialsFor, readCluster, recipeFor } from "./surroundings.ts";

export interface Subject {
  settings: Settings;
  view: View;
  ref: Ref;
  object: Resource;
  now: Date;
  /** Absent if the Namespace could not be read. */
  namespaceUid?: string;
}

export const errorFor = (remark: Remark): Condition => anError(lineOf(remark));

export const isKept = (object: Resource): boolean =>
  isTerminating(object) && valueAt(object.spec, "onDelete") === "Keep";

/** What is asked for. Admission can be dodged on a terminating object, so then only `onDelete` is read from it. */
function wishOf(
  { settings, ref, object }: Subject,
  record: ClusterRecord,
): { wish: World["wish"]; problems: Remark[] } {
  if (isTerminating(object)) return { wish: isKept(object) ? "Keep" : "Destroy", problems: [] };
  const { spec, problems } = readCluster(settings, ref, object);
  if (spec && record.current) problems.push(...problemsOfChange(spec, record.current, record.spec.recipe));
  return { wish: problems.length === 0 ? spec : undefined, problems };
}

/** The reason would name the Secret. */
const SECRETS_UNREAD = anError("could not read a Secret of the recipe; trying again");

/** How the run stands or, between runs, what the next must note of the recipe's Secrets. */
async function runFactsOf(
  { settings, view, now }: Subject,
  record: ClusterRecord,
  recipe: Recipe | undefined,
  workshop: Workshop,
): Promise<Pick<World, "job" | "secretVersions" | "obstacles">> {
  const { run, workflow } = record;
  if (!run) {
    const versions = workflow && recipe && (await versionsFor(view, settings, recipe));
    if (versions?.is === "unknown") return { obstacles: [SECRETS_UNREAD] };
    return { secretVersions: versions?.value, obstacles: [] };
  }
  const said = hasRunEnded(workshop) ? await saidBy(view, settings, { record, run, recipe }, workshop) : undefined;
  if (said?.is === "unknown") return { obstacles: [SECRETS_UNREAD] };
  return { job: jobStateOf(record, run, { ...workshop, said: said?.value }, now.getTime()), obstacles: [] };
}

export async function worldOf(subject: Subject, record: ClusterRecord, workshop: Workshop): Promise<World> {
  const { settings, view, ref, object, now } = subject;
  const { wish, problems } = wishOf(subject, record);
  const isEnding = typeof wish === "string";
  const [recipe, credentials, hosts] = await Promise.all([
    recipeFor(view, record.spec),
    credentialsFor(view, ref, record.spec),
    hostStandingOf(view, settings, ref, record),
  ]);
  const { job, secretVersions, obstacles } = await runFactsOf(subject, record, recipe.value, workshop);
  const lacks = [recipe.lack, isEnding ? undefined : credentials.lack].filter((lack) => lack !== undefined);
  const needs = lacks.map((lack): Condition => {
    return { state: lack.isMissing && record.serial === 0 ? "pending" : "error", message: lineOf(lack) };
  });
  return {
    now: now.getTime(),
    id: idOf(ref),
    uid: object.metadata.uid,
    wish,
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
      ...workshop.strays,
    ],
    lostHosts: hosts.lost,
    isHostBusy: hosts.waits.length > 0,
    job,
    secretVersions,
  };
}
