import { has, pathOf, textOf } from "../../api/annotation.ts";
import { isRecord, sameJson } from "../../api/json.ts";
import { isTerminating, type Ref } from "../../api/object.ts";
import { SECRETS } from "../../api/resources.ts";
import { MISSING } from "../../api/view.ts";
import { diff } from "../../apply/diff.ts";
import { forInvalid, requirementsOf } from "../../apply/permissions.ts";
import type { Input } from "../../framework/feature.ts";
import { asWarning, error, only, requirement, type Finding } from "../../framework/finding.ts";
import { problemsOfChange } from "./change-safety.ts";
import { consequencesOf } from "./consequences.ts";
import { hostFindings } from "./host-conflicts.ts";
import {
  ABANDON_UPGRADE,
  APPROVE,
  kubeconfigRef,
  RECLAIM,
  RECONCILE,
  RECORD,
  REGISTER,
  RETRY,
  USE,
  OWNED_SECRETS,
  type Scope,
} from "./names.ts";
import { recordOwnershipOf, hasRecordMark, nameTaken, type RecordOwnership } from "./ownership.ts";
import { begun } from "./progress.ts";
import type { ClusterRecord } from "./record.ts";
import { alreadyRegistered, credentialsFor, isMadeFor, readCluster, recipeFor, registrationsOf } from "./references.ts";
import { abandoning, requestsOf } from "./requests.ts";
import { problemsIn } from "./safety.ts";
import { parsedSpec, type Spec } from "./schema.ts";
import { networkWarnings, unsupportedIn } from "./supports.ts";
import { asBuilt, desiredOf, isBuilt, type Current } from "./topology.ts";

/** Whether the write can start a stage, or decide the machines' fate. */
const canStartStage = ({ object, old }: Input): boolean =>
  !sameJson(object.spec, old?.spec) ||
  [APPROVE, RETRY, RECONCILE, ABANDON_UPGRADE].some((one) => textOf(one, object) !== textOf(one, old)) ||
  (has(RECORD, old) && !has(RECORD, object));

/** Whether the write adds the mark, other than for a record that is known to be this namespace's. */
const reclaims = ({ object, old }: Input, ownership: RecordOwnership): boolean =>
  hasRecordMark(object) &&
  !hasRecordMark(old) &&
  (ownership.is !== "found" || ownership.value.record.destroyed === true);

const rightToReclaim = ({ name }: Ref): Finding =>
  requirement(pathOf(RECORD), { ...RECLAIM, name }, "leave it out for a new cluster; taking one back");

function rightsToRun({ namespace }: Ref, { recipe, credentials }: Spec): Finding[] {
  const reading = { verb: "get", resource: SECRETS, namespace, name: credentials?.secretName };
  return [
    requirement(["spec", "recipe"], { ...USE, name: recipe }, "running a recipe"),
    ...(credentials ? [requirement(["spec", "credentials", "secretName"], reading, "giving it to the stages")] : []),
  ];
}

function rightsToPublish(ref: Ref, { register }: Spec): Finding[] {
  const { name } = ref;
  const object = { apiVersion: "v1", kind: "Secret", metadata: {} };
  return [
    ...requirementsOf(diff({ ref: kubeconfigRef(ref), object, path: ["metadata", "name"] }, MISSING, OWNED_SECRETS)),
    ...(register ? [requirement(["spec", "register"], { ...REGISTER, name }, "registering a cluster")] : []),
  ];
}

/**
 * What a change is judged against. While the first build may yet succeed, that is the old spec as if it were built,
 * so that the answer does not depend on how far the controller has come.
 */
function baseOf(record: ClusterRecord | undefined, before: Spec | undefined): Current | undefined {
  const { current, run, workflow } = record ?? {};
  if (isBuilt(current)) return run?.step.stage === "kubernetes" ? begun(current, run.step) : current;
  const hasFailed = workflow?.setback !== undefined || run?.trouble !== undefined;
  return hasFailed || !before || problemsIn(before).length > 0 ? current : asBuilt(desiredOf(before, current));
}

async function nameFindings(scope: Scope, spec: Spec, before?: Spec): Promise<Finding[]> {
  if (!spec.register || before?.register) return [];
  const namesakes = await registrationsOf(scope);
  const isTaken = namesakes.is === "found" && namesakes.value.some((partial) => !isMadeFor(scope.ref, partial));
  return isTaken ? [alreadyRegistered(scope.ref)] : [];
}

/** The rights are those for the recorded spec, since that is what destroy runs with. */
function endingFindings(input: Input, ownership: RecordOwnership): Finding[] {
  const { ref, object, old } = input;
  const rest = (spec: unknown): unknown =>
    isRecord(spec) ? { ...spec, onDelete: undefined, paused: undefined } : spec;
  const message = "the cluster is being deleted, so only onDelete can change, besides paused; wait until it has gone";
  if (!sameJson(rest(object.spec), rest(old?.spec))) return [error("terminating", ["spec"], message)];
  const spec = ownership.is === "found" ? ownership.value.record.spec : parsedSpec(old?.spec);
  return spec && canStartStage(input) ? rightsToRun(ref, spec) : [];
}

async function changeFindings(input: Input & Scope, ownership: RecordOwnership): Promise<Finding[]> {
  const { view, ref, object, old, writerMay } = input;
  const { spec, problems } = readCluster(input, object);
  if (!spec) return problems;
  const rights = [...rightsToRun(ref, spec), ...rightsToPublish(ref, spec)];
  const record = "value" in ownership && !ownership.value.record.destroyed ? ownership.value.record : undefined;
  const isForeign = ownership.is === "foreign" && record !== undefined;
  if (isForeign && !hasRecordMark(object)) return [...problems, nameTaken(ref), ...rights];
  // What follows reads every other cluster's record, which is costly and tells of their hosts and names.
  const answers = writerMay && (await Promise.all(only("requirement", rights).map(({ access }) => writerMay(access))));
  if (answers?.includes(false)) return [...problems, ...rights];

  const isEdited = !sameJson(object.spec, old?.spec);
  const before = parsedSpec(old?.spec);
  const [recipe, credentials, hosts, names] = await Promise.all([
    recipeFor(view, spec),
    credentialsFor(input, spec),
    hostFindings(input, spec, before),
    nameFindings(input, spec, before),
  ]);
  const requests = requestsOf(object);
  const known = record && abandoning(record, requests);
  const base = isEdited || isForeign ? baseOf(known, before) : undefined;
  const made = record?.current ? record.spec : record && !record.run ? spec : (before ?? spec);
  const unsafe = base ? [...problemsOfChange(spec, base, made)] : [];
  const supports = recipe.value?.supports;
  const running = isBuilt(known?.current) ? base : undefined;
  if (isEdited && problems.length + unsafe.length === 0) unsafe.push(...unsupportedIn(spec, supports, running));
  const isSafe = problems.length + unsafe.length === 0;
  const outlook = { spec, recipe: recipe.value, record, base, isUnknown: ownership.is === "unknown" };
  return [
    ...problems,
    // These quote the record, and a writer who lacks the right to reclaim is shown errors, but no warnings.
    ...(isForeign ? only("error", unsafe).map(asWarning) : unsafe),
    ...hosts,
    ...names,
    ...(isSafe && isEdited && recipe.value ? networkWarnings(spec, supports, running) : []),
    ...(isSafe ? await consequencesOf(input, outlook, isEdited || isForeign) : []),
    ...[recipe.lack, credentials.lack].flatMap((lack) => (lack ? asWarning(lack) : [])),
    ...rights,
  ];
}

export async function checkCluster(input: Input & Scope): Promise<Finding[]> {
  const { ref, object, old } = input;
  const isEnding = old !== undefined && isTerminating(old);
  const byItself = (): Finding[] => (isEnding ? [] : readCluster(input, object).problems);
  if (!canStartStage(input) && (hasRecordMark(old) || !hasRecordMark(object))) return byItself();
  const ownership = await recordOwnershipOf(input, old);
  const reclaiming = reclaims(input, ownership) ? [rightToReclaim(ref)] : [];
  if (isEnding) return [...endingFindings(input, ownership), ...reclaiming];
  if (!canStartStage(input) && reclaiming.length === 0) return byItself();
  return [...(await changeFindings(input, ownership)), ...reclaiming];
}

/** While its spec is invalid, a cluster keeps the recorded one, which is what a deletion or a retry then runs with. */
export async function rightsForInvalid(input: Input & Scope): Promise<Finding[]> {
  const { ref, object, old } = input;
  if (!canStartStage(input)) return [];
  const [spec, ownership] = [parsedSpec(object.spec), await recordOwnershipOf(input, old)];
  const specs = [spec, parsedSpec(old?.spec), ownership.is === "found" ? ownership.value.record.spec : undefined];
  const unread = ownership.is === "unknown" ? [USE, { verb: "get", resource: SECRETS, namespace: ref.namespace }] : [];
  return [
    ...specs.flatMap((one) => (one ? rightsToRun(ref, one) : [])),
    ...(spec ? rightsToPublish(ref, spec) : []),
    ...forInvalid(unread),
  ];
}
