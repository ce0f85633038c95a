import { has, valueOf } from "../../rules/annotation.ts";
import { valueAt } from "../../rules/json.ts";
import { JOBS, shortName } from "../../rules/kinds.ts";
import { isTerminating, type Ref, type Resource } from "../../rules/resource.ts";
import { anError, type Condition } from "../../rules/state.ts";
import { quote } from "../../rules/text.ts";
import type { View } from "../../rules/view.ts";
import type { PlanInput } from "../../seam/feature.ts";
import { lineOf, type Remark } from "../../seam/finding.ts";
import type { Failure, Plan, Report, Write } from "../../seam/plan.ts";
import { jobsNamespace, type Settings } from "../../seam/settings.ts";
import { deleting, due, together } from "./chores.ts";
import { NO_STATUS } from "./crds.ts";
import { jobStateOf } from "./job-state.ts";
import { decide, type Action, type World } from "./machine.ts";
import { COUNTERS } from "./metrics.ts";
import { APPROVE, FINALIZER, idOf, NO_RECORD, RECORD, recordRef, RETRY } from "./names.ts";
import { publish } from "./publish.ts";
import { readRecord, secretOf, type ClusterRecord, type Stored } from "./record.ts";
import { samplesOf, standingOf } from "./report.ts";
import { launching, pruning, survey, type Workshop } from "./runner.ts";
import { problemsOfChange } from "./safety.ts";
import { claimsOnHosts, credentialsFor, hostConflicts, readCluster, recipeFor } from "./surroundings.ts";
import { hostsOf } from "./topology.ts";
import { accepting, newRecord } from "./workflow.ts";

interface Subject {
  settings: Settings;
  view: View;
  ref: Ref;
  object: Resource;
  now: Date;
}

const errorFor = (remark: Remark): Condition => anError(lineOf(remark));

const refusals = (failures: ReadonlyMap<Write, Failure>): Condition[] =>
  [...failures].map(([{ ref }, { message }]) => anError(`could not write ${shortName(ref)}: ${message}`));

/** Nothing can be done, and whatever status said of the machines is still the best that is known. */
const halted = ({ object }: Subject, conditions: Condition[], provisional?: boolean): Plan => ({
  report: () => ({ conditions, provisional, status: { observedGeneration: object.metadata.generation } }),
});

function lettingGo({ ref, object: { metadata } }: Subject): Write {
  const finalizers = metadata.finalizers?.filter((name) => name !== FINALIZER);
  return { do: "merge", ref, patch: { metadata: { finalizers, resourceVersion: metadata.resourceVersion } } };
}

function storing({ settings, ref }: Subject, record: ClusterRecord, before: Resource | undefined): Write {
  const object = secretOf(settings, ref, record, before);
  return { do: before ? "replace" : "create", ref: recordRef(settings, ref), object };
}

function reportOf({ ref, object }: Subject, record: ClusterRecord, conditions: Condition[]): Report {
  const { condition, status } = standingOf(ref, record, isTerminating(object));
  const phase = status.phase === "Building" && record.serial === 0 ? "Pending" : status.phase;
  return {
    conditions: [...conditions, condition],
    status: { ...NO_STATUS, ...status, phase, observedGeneration: object.metadata.generation },
    samples: samplesOf(record),
    notices: record.notes.map((message) => ({ about: ref, object, type: "Warning", reason: "StageFailed", message })),
  };
}

/** A stored record is planned from again at once, and it is that pass which reports. */
const recordingPlan = (subject: Subject, write: Write, next: ClusterRecord, conditions: Condition[] = []): Plan => ({
  writes: [write],
  report: (failures) =>
    failures.has(write)
      ? { conditions: refusals(failures) }
      : { ...reportOf(subject, next, conditions), provisional: true },
});

/** A cluster with no record: a new one, unless the object says that it had one. */
async function planUnrecorded(subject: Subject, former: Resource | undefined): Promise<Plan> {
  const { settings, ref, object } = subject;
  const isEnding = isTerminating(object);
  if (has(RECORD, object) && !(isEnding && valueAt(object.spec, "onDelete") === "Keep")) {
    const where = `Secret ${quote(idOf(ref))} in ${jobsNamespace(settings)}`;
    const advice = `restore it, or if no machine exists, set the annotation ${RECORD.key}=${NO_RECORD}`;
    return halted(subject, [anError(`its record, ${where}, is missing; ${advice}`)]);
  }
  if (isEnding) return { writes: [lettingGo(subject)], report: (failures) => ({ conditions: refusals(failures) }) };
  const { spec, problems } = readCluster(settings, ref, object);
  if (!spec || problems.length > 0) return halted(subject, problems.map(errorFor));
  const record = await accepting(newRecord(spec, object.metadata.uid ?? "", valueOf(RETRY, object)), spec);
  return recordingPlan(subject, storing(subject, record, former), record);
}

/** What is asked for. Admission can be dodged on a terminating object, so then only `onDelete` is read from it. */
function wishOf(
  { settings, ref, object }: Subject,
  record: ClusterRecord,
): { wish: World["wish"]; problems: Remark[] } {
  if (isTerminating(object))
    return { wish: valueAt(object.spec, "onDelete") === "Keep" ? "Keep" : "Destroy", problems: [] };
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

async function worldOf(subject: Subject, record: ClusterRecord, workshop: Workshop): Promise<World> {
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

function countsOf({ finished, failed }: Action & { do: "record" }): Write["counts"] {
  return [
    ...(finished ? [{ counter: COUNTERS[finished].name, labels: {} }] : []),
    ...(failed ? [{ counter: COUNTERS.failure.name, labels: { stage: failed } }] : []),
  ];
}

async function planRecorded(subject: Subject, { record, secret }: Stored): Promise<Plan> {
  const { settings, view, ref, object } = subject;
  const read = await survey(view, settings, ref, record.run);
  if (read.is === "unknown") return halted(subject, [anError(`could not read its Jobs: ${read.why}`)], read.soon);
  const workshop = read.value;
  const world = await worldOf(subject, record, workshop);
  const action = await decide(record, world);
  if (action.do === "record") {
    const write = { ...storing(subject, action.record, secret), counts: countsOf(action) };
    return recordingPlan(subject, write, action.record, world.obstacles);
  }

  const { writes, conditions } = together([
    await publish(view, settings, ref, record, isTerminating(object)),
    { writes: pruning(ref, workshop, action.do === "release"), conditions: world.obstacles },
    action.do === "launch" ? await launching(view, { settings, owner: ref, record, run: action.run }, workshop) : due(),
  ]);
  if (action.do === "cancel" && workshop.job) writes.push(deleting(JOBS, workshop.job));
  if (action.do === "release" && writes.length + conditions.length === 0) writes.push(lettingGo(subject));
  return {
    writes,
    wakeAt: action.do === "wait" ? action.until : undefined,
    report: (failures) => reportOf(subject, record, [...conditions, ...refusals(failures)]),
  };
}

/** One move for a KubeCluster. A record outlives its object unless the machines are known to be gone. */
export async function planCluster(
  settings: Settings,
  { view, ref, object, now }: PlanInput,
): Promise<Plan | undefined> {
  const read = await readRecord(view, settings, ref, true);
  const stored = read.is === "found" ? read.value : undefined;
  if (!object) {
    if (!stored?.record.destroyed) return undefined;
    const { uid, resourceVersion } = stored.secret.metadata;
    return { writes: [{ do: "delete", ref: recordRef(settings, ref), uid, resourceVersion }] };
  }
  const subject = { settings, view, ref, object, now };
  const isEnding = isTerminating(object);
  if (isEnding && !object.metadata.finalizers?.includes(FINALIZER))
    return halted(subject, [
      { state: "updating", message: `waiting for the finalizers ${object.metadata.finalizers?.join(", ") ?? ""}` },
    ]);
  if (read.is === "unknown") return halted(subject, [anError(`could not read its record: ${read.why}`)], read.soon);
  return stored && (isEnding || !stored.record.destroyed)
    ? planRecorded(subject, stored)
    : planUnrecorded(subject, stored?.secret);
}
