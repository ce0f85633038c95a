import { has } from "../../api/annotation.ts";
import { nextIteration } from "../../api/event-loop.ts";
import { JOBS } from "../../api/resources.ts";
import { isTerminating, withAnnotations, withMetadata, type KubeObject } from "../../api/object.ts";
import { anError, type Health } from "../../api/health.ts";
import { quote } from "../../api/text.ts";
import { found, MISSING } from "../../api/view.ts";
import { troubleWith } from "../../apply/changes.ts";
import { diff } from "../../apply/diff.ts";
import type { PlanInput } from "../../framework/feature.ts";
import type { Change, Desired, Event, Plan, Report, Sample } from "../../framework/plan.ts";
import { jobsNamespace } from "../../api/settings.ts";
import { NO_STATUS } from "./crds.ts";
import { notingKept } from "./kept.ts";
import { decide, type Action } from "./machine.ts";
import { COUNTERS } from "./metrics.ts";
import { FINALIZER, idOf, NAMESPACE_UID, NO_RECORD, OWNED_SECRETS, RECORD, recordRef, type Scope } from "./names.ts";
import { recordOwnershipOf, hasRecordMark, nameTaken, type RecordOwnership } from "./ownership.ts";
import { publish, register } from "./publish.ts";
import { secretOf, type ClusterRecord, type Stored } from "./record.ts";
import { expiryWarning, standingOf } from "./report.ts";
import { accepting, requestsOf } from "./requests.ts";
import { samplesOf } from "./samples.ts";
import { launching, pruning, readJobObjects, withoutJob } from "./runner.ts";
import { runningLog, withLog } from "./stage-log.ts";
import { errorFor, readCluster } from "./references.ts";
import { newRecord } from "./workflow.ts";
import { isKept, isPaused, observe, type Observation, type Subject } from "./observed.ts";

/** The refusal of a Job can quote any of it, such as the values of the recipe's variables. */
const troublesIn = (changes: Change[]): Health[] =>
  changes.flatMap((change) => {
    const { desired, failure } = change;
    if (desired.ref.resource !== JOBS || !failure?.code) return troubleWith(change);
    const message = `it was refused with ${failure.code}; an administrator can see why in Pratique's log`;
    return troubleWith({ ...change, failure: { ...failure, message } });
  });

/** Nothing can be done, and whatever status said of the machines is still the best that is known. */
const halted = (conditions: Health[], provisional?: boolean): Plan => ({ conditions, provisional });

function withoutFinalizer({ ref, object }: Subject): Desired {
  const finalizers = object.metadata.finalizers?.filter((name) => name !== FINALIZER);
  return { ref, object: withMetadata(object, { finalizers }), live: found(object), isEdit: true };
}

const isDone = (one: Desired): boolean => !!one.live && diff(one, one.live, OWNED_SECRETS).action === "none";

const released = (subject: Subject): Plan => ({ desired: [withoutFinalizer(subject)] });

const OR_KEEP = ", or to leave the machines as they are, set onDelete to Keep";

/** Lets go of a cluster whose record is of no use. It stops being a replication target first. */
async function givenUp(subject: Subject): Promise<Plan> {
  const { desired = [] } = await register(subject, undefined);
  return desired.every(isDone) ? released(subject) : { desired };
}

/** The record's Secret, as that of the KubeCluster's namespace. The same object if it says so already. */
const inNamespace = ({ namespaceUid }: Subject, secret: KubeObject): KubeObject =>
  namespaceUid === undefined ? secret : withAnnotations(secret, { [NAMESPACE_UID]: namespaceUid });

/** Nothing but the Secret that was read may be replaced, and if there was none, nothing at all. */
function storing(subject: Subject, record: ClusterRecord, before: KubeObject | undefined): Desired {
  const { settings, ref } = subject;
  const object = inNamespace(subject, secretOf(settings, ref, record, before));
  return {
    ref: recordRef(settings, ref),
    object,
    live: before ? found(before) : MISSING,
    isEdit: before !== undefined,
  };
}

function reportOf(
  { ref, object, now }: Subject,
  record: ClusterRecord,
  conditions: Health[],
  observed?: Observation,
): Report {
  const { probe, expiry } = observed ?? {};
  const present = { now: now.getTime(), isEnding: isTerminating(object), isPaused: isPaused(object), probe, expiry };
  const { conditions: own, status } = standingOf(ref, record, present);
  const warnings = (reason: string, messages: string[]): Event[] =>
    messages.map((message) => ({ about: ref, object, type: "Warning", reason, message }));
  const expiring = expiryWarning(record, present);
  const phase = status.phase === "Building" && record.serial === 0 ? "Pending" : status.phase;
  return {
    conditions: [...conditions, ...own],
    // Whether it is ready is about to be known.
    provisional: probe?.is === "pending" && !record.workflow,
    status: { ...NO_STATUS, ...status, phase },
    samples: samplesOf(record, present),
    events: [...warnings("StageFailed", record.notes), ...warnings("CertificateExpiring", expiring ? [expiring] : [])],
  };
}

/** A stored record is planned from again at once, and it is that pass which reports. */
function recordingPlan(subject: Subject, desired: Desired, next: ClusterRecord, more: Report = {}): Plan {
  const report = (changes: Change[]): Report =>
    changes.some(({ failure }) => failure)
      ? { conditions: troublesIn(changes) }
      : { ...reportOf(subject, next, more.conditions ?? []), counts: more.counts, provisional: true };
  return { desired: [desired], report };
}

/** A cluster with no record: a new one, unless the object says that it had one. */
async function planUnrecorded(subject: Subject, former: KubeObject | undefined): Promise<Plan> {
  const { settings, ref, object } = subject;
  if (has(RECORD, object) && !isKept(object)) {
    const where = `Secret ${quote(idOf(ref))} in ${jobsNamespace(settings)}`;
    const advice = `restore it, or if no machine exists, set the annotation ${RECORD.key}=${NO_RECORD}`;
    return halted([anError(`its record, ${where}, is missing; ${advice}${isTerminating(object) ? OR_KEEP : ""}`)]);
  }
  if (isTerminating(object)) return givenUp(subject);
  const { spec, problems } = readCluster(subject, object);
  if (!spec || problems.length > 0) return halted(problems.map(errorFor));
  const record = await accepting(newRecord(spec, object.metadata.uid ?? ""), spec, requestsOf(object));
  return recordingPlan(subject, storing(subject, record, former), record);
}

function countsOf({ finished, failed }: Action & { do: "record" }): Sample[] {
  return [
    ...(finished ? [{ metric: COUNTERS[finished].name, labels: {}, value: 1 }] : []),
    ...(failed ? [{ metric: COUNTERS.failure.name, labels: { stage: failed }, value: 1 }] : []),
  ];
}

/** Nothing else changes as a certificate nears its end, and status and the gauge must say so. */
const expiryCheckAt = ({ expiry, now }: Observation): number => (expiry === undefined ? Infinity : now + 3_600_000);

async function planRecorded(subject: Subject, { record, secret }: Stored): Promise<Plan> {
  const { settings, view, ref, object } = subject;
  const moved = inNamespace(subject, secret);
  if (moved !== secret) {
    // The object was read before the record, and may have been deleted before that came back.
    const latest = await view.get(ref, { live: true });
    if (latest.is === "unknown") return halted([anError(`could not read it again: ${latest.why}`)], latest.soon);
    if (latest.is === "missing" || isTerminating(latest.value) !== isTerminating(object)) return halted([], true);
    const edit = { ref: recordRef(settings, ref), object: moved, live: found(secret), isEdit: true };
    return recordingPlan(subject, edit, record);
  }
  const read = await readJobObjects(subject, record.run);
  if (read.is === "unknown") return halted([anError(`could not read its Jobs: ${read.why}`)], read.soon);
  const objects = read.value;
  const observed = await observe(subject, record, objects);
  // With a record near its limit, each of reading, deciding and writing takes tens of milliseconds.
  await nextIteration();
  const action = await decide(record, observed);
  await nextIteration();
  if (action.do === "record") {
    const report = { conditions: observed.obstacles, counts: countsOf(action) };
    return recordingPlan(subject, storing(subject, action.record, secret), action.record, report);
  }

  const parts = await publish(subject, record, isTerminating(object));
  parts.push({ desired: pruning(ref, objects, action.do === "release"), conditions: observed.obstacles });
  if (action.do === "launch")
    parts.push(await launching(view, { settings, owner: ref, record, run: action.run }, objects));
  const desired = parts.flatMap((part) => part.desired ?? []);
  const conditions = parts.flatMap((part) => part.conditions ?? []);
  if (action.do === "wait" && action.why) conditions.push(action.why);
  if (action.do === "cancel" && objects.job) desired.push(withoutJob(objects.job));
  if (action.do === "release" && conditions.length === 0 && desired.every(isDone))
    desired.push(withoutFinalizer(subject));
  const log = await runningLog(subject, record, observed.recipe, objects);
  return {
    desired,
    wakeAt: Math.min((action.do === "wait" && action.until) || Infinity, expiryCheckAt(observed)),
    report: (changes) => withLog(reportOf(subject, record, [...conditions, ...troublesIn(changes)], observed), log),
  };
}

/** A KubeCluster whose name is that of someone else's record. It has no machines, unless a restore brought its mark. */
function planForeign(subject: Subject): Plan {
  const { settings, ref, object, namespaceUid = "UID" } = subject;
  if (!isTerminating(object)) return halted([...readCluster(subject, object).problems, nameTaken(ref)].map(errorFor));
  if (!hasRecordMark(object) || isKept(object)) return released(subject);
  const annotate = `kubectl annotate --overwrite -n ${jobsNamespace(settings)} secret ${idOf(ref)}`;
  const advice = `set onDelete to Keep, or to destroy it, have an administrator run: ${annotate} ${NAMESPACE_UID}=${namespaceUid}`;
  return halted([anError(`its record is that of an earlier namespace of this name; ${advice}`)]);
}

/** A record outlives its object unless the machines are known to be gone. */
async function planDeleted(scope: Scope, ownership: RecordOwnership): Promise<Plan | undefined> {
  if (ownership.is === "missing") return notingKept(scope, undefined);
  if (!("value" in ownership)) return undefined;
  const { record, secret } = ownership.value;
  // A finalizer that was removed by force may have left the registration. But in a restore, which changes the
  // namespace's UID, the KubeCluster may be yet to come.
  const wasHere = ownership.is === "found" && secret.metadata.annotations?.[NAMESPACE_UID] !== undefined;
  const { desired = [] } = wasHere ? await register(scope, undefined) : {};
  const ref = recordRef(scope.settings, scope.ref);
  if (record.destroyed) desired.push({ ref, object: undefined, live: found(secret) });
  const note = wasHere ? await notingKept(scope, record) : undefined;
  return { desired: [...desired, ...(note?.desired ?? [])] };
}

/** One move for a KubeCluster. */
export async function planCluster(input: PlanInput & Scope): Promise<Plan | undefined> {
  const { object } = input;
  const ownership = await recordOwnershipOf(input, object);
  if (!object) return planDeleted(input, ownership);
  const subject = { ...input, object, namespaceUid: ownership.namespaceUid };
  const isEnding = isTerminating(object);
  const finalizers = object.metadata.finalizers ?? [];
  if (isEnding && !finalizers.includes(FINALIZER))
    return halted([{ state: "updating", message: `waiting for the finalizers ${finalizers.join(", ")}` }]);
  if (ownership.is === "unknown") {
    const canGiveUp = isEnding && ownership.isUnreadable;
    if (canGiveUp && (isKept(object) || !hasRecordMark(object))) return givenUp(subject);
    return halted([anError(`could not read its record: ${ownership.why}${canGiveUp ? OR_KEEP : ""}`)], ownership.soon);
  }
  if (ownership.is === "missing") return planUnrecorded(subject, undefined);
  const { record, secret } = ownership.value;
  if (record.destroyed && (!isEnding || ownership.is === "foreign")) return planUnrecorded(subject, secret);
  return ownership.is === "foreign" ? planForeign(subject) : planRecorded(subject, ownership.value);
}
