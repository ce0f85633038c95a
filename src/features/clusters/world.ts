import { valueOf } from "../../rules/annotation.ts";
import { valueAt } from "../../rules/json.ts";
import { isTerminating, type Ref, type Resource } from "../../rules/resource.ts";
import { anError, type Condition } from "../../rules/state.ts";
import type { View } from "../../rules/view.ts";
import { lineOf, type Remark } from "../../seam/finding.ts";
import type { Settings } from "../../seam/settings.ts";
import { jobStateOf } from "./job-state.ts";
import type { World } from "./machine.ts";
import { APPROVE, idOf, RETRY } from "./names.ts";
import type { ClusterRecord } from "./record.ts";
import type { Workshop } from "./runner.ts";
import { problemsOfChange } from "./safety.ts";
import { claimsOnHosts, credentialsFor, hostConflicts, readCluster, recipeFor } from "./surroundings.ts";
import { hostsOf } from "./topology.ts";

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

async function conflictsOf({ settings, view, ref }: Subject, { spec, current }: ClusterRecord): Promise<Condition[]> {
  const own = current?.nodes.flatMap(({ host }) => host ?? []) ?? [];
  if (hostsOf(spec).every((host) => own.includes(host))) return [];
  const claims = await claimsOnHosts(view, settings, ref);
  if (claims.is === "unknown") return [anError(`could not read the other clusters' records: ${claims.why}`)];
  return hostConflicts(ref, spec, own, claims.value).map(errorFor);
}

export async function worldOf(subject: Subject, record: ClusterRecord, workshop: Workshop): Promise<World> {
  const { view, ref, object, now } = subject;
  const { wish, problems } = wishOf(subject, record);
  const isEnding = typeof wish === "string";
  const [recipe, credentials, conflicts] = await Promise.all([
    recipeFor(view, record.spec),
    credentialsFor(view, ref, record.spec),
    isEnding ? [] : conflictsOf(subject, record),
  ]);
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
    obstacles: [...problems.map(errorFor), ...(record.workflow ? [...needs, ...conflicts] : []), ...workshop.strays],
    job: record.run && jobStateOf(record, record.run, workshop, now.getTime()),
  };
}
