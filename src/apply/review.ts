import { sameJson } from "../api/json.ts";
import { refKey, type KubeObject } from "../api/object.ts";
import { NOT_SERVED, shortName } from "../api/resources.ts";
import { firstFew } from "../api/text.ts";
import { found, MISSING } from "../api/view.ts";
import type { Write } from "../api/write.ts";
import { findingsIn } from "../framework/check.ts";
import { isRefused } from "../framework/enforcement.ts";
import type { Feature, Input } from "../framework/feature.ts";
import { asWarning, error, hasError, lineOf, note, only, warning, type Finding } from "../framework/finding.ts";
import type { Change, Desired } from "../framework/plan.ts";
import type { Suite } from "../framework/suite.ts";
import { changesOf, type Planned } from "./changes.ts";
import { diff, isWrite } from "./diff.ts";
import { isReviewed, requirementsOf, rightsIfInvalid } from "./permissions.ts";
import { dryRunOf, secondDryRunOf } from "./requests.ts";

// What admission makes of a plan: the writer's access reviews, the dry runs, and word of what is in the way.

/** The changes that the stored object leads to, by the key of their objects. */
type Earlier = Map<string, Change>;

const byKey = (changes: Change[]): Earlier => new Map(changes.map((change) => [refKey(change.desired.ref), change]));

const substanceOf = ({ object, initial, inputs, adopt }: Desired): unknown => [object, initial, inputs, adopt];

function remarksOn({ desired: { ref, path = [], object }, action, why = "", policy }: Change): Finding[] {
  if (action === "blocked") return [error("already-exists", path, why)];
  if (action === "wait" && object) return [warning("already-exists", path, why)];
  if (action === "unknown" && policy.admission === "warn") return [warning("unchecked", path, why)];
  const remade = "cannot become or stop being headless in place, so it will be deleted and made again";
  return action === "recreate" ? [warning("recreated", path, `${shortName(ref)} ${remade}`)] : [];
}

const SUMMARY: Record<string, Change["action"][]> = {
  create: ["create"],
  adopt: ["adopt"],
  update: ["update", "recreate"],
  delete: ["delete"],
  "leave unchanged": ["none"],
};

function summaryOf(changes: Change[]): Finding[] {
  const told = changes.filter(({ desired, action }) => desired.object ?? action !== "none");
  return Object.entries(SUMMARY).flatMap(([verb, actions]) => {
    const names = told.filter(({ action }) => actions.includes(action)).map(({ desired }) => shortName(desired.ref));
    return names.length > 0 ? note(`would ${verb} ${firstFew(names, 15)}`) : [];
  });
}

function dryRunFor(change: Change, before: Change | undefined): Finding[] {
  const { ref, object, path = [], origins } = change.desired;
  const mayExist = change.action === "unknown" && !change.why?.includes(NOT_SERVED);
  if (!object || !(isWrite(change) || mayExist)) return [];
  const earlier = before?.desired.object && change.action !== "recreate" ? before.desired : undefined;
  const dryRun = { write: dryRunOf(change), before: earlier && dryRunOf({ ...change, desired: earlier }) };
  const second = (): Write | undefined => secondDryRunOf(change);
  const warns = change.policy.admission === "warn";
  return [{ is: "dry-run", path, message: shortName(ref), object, origins, warns, second, ...dryRun }];
}

/** What follows from the changes that this write is a cause of. */
function causedBy(changes: Change[], earlier: Earlier): Finding[] {
  const needs = new Map<string, Finding>();
  const others = changes.flatMap((change) => {
    const { desired } = change;
    const before = earlier.get(refKey(desired.ref));
    if (before && sameJson(substanceOf(before.desired), substanceOf(desired))) return [];
    for (const need of only("requirement", requirementsOf(change, before?.desired)))
      if (!needs.has(JSON.stringify(need.access))) needs.set(JSON.stringify(need.access), need);
    const kept = `${shortName(desired.ref)} is kept; delete it yourself once its data can go`;
    if (change.action === "keep") return warning("kept", desired.path ?? [], kept);
    return sameJson(before?.desired.object, desired.object) ? [] : dryRunFor(change, before);
  });
  return [...needs.values(), ...others];
}

/** The changes, with the pruning of what only the stored object desires, and each pruning blamed on the field that has gone. */
function withDropped(changes: Change[], earlier: Earlier): Change[] {
  // A plan can desire one name twice, and each must be answered for.
  const wanted = changes.filter(({ desired }) => desired.object);
  const [kept, gone] = [byKey(wanted), byKey(changes.filter(({ desired }) => !desired.object))];
  for (const [key, { desired, action, policy, live }] of earlier) {
    if (!desired.object || action === "blocked" || kept.has(key)) continue;
    // What is not there yet may be by the time that this write is stored.
    const pruning = diff({ ref: desired.ref, object: undefined }, found(live ?? desired.object), policy);
    const now = gone.get(key);
    const dropped = now && now.action !== "none" ? now : pruning;
    gone.set(key, { ...dropped, desired: { ...dropped.desired, path: desired.path } });
  }
  return [...wanted, ...gone.values()];
}

/** The stored objects, as if their owner desired them as they are. Each is taken to change. */
const asLive = (changes: Change[]): Change[] =>
  changes.map(({ desired: { ref, adopt }, live, policy }) => {
    const object = live && { ...live, metadata: { ...live.metadata, managedFields: undefined }, status: undefined };
    return diff({ ref, adopt, object, inputs: "live" }, MISSING, policy);
  });

async function findingsFrom(feature: Feature, input: Input): Promise<Finding[]> {
  const { object, old, writerMay } = input;
  const planFor = (planned: KubeObject): Promise<Planned | undefined> =>
    changesOf(feature, { ...input, object: planned, isAdmission: true }, { isChecked: true });
  const { plan = {}, changes = [] } = (await planFor(object)) ?? {};
  const all = (list: Change[], caused: Finding[]): Finding[] => [
    ...(plan.findings ?? []),
    ...list.flatMap(remarksOn),
    ...caused,
    ...summaryOf(list),
  ];
  if (!old) return all(changes, causedBy(changes, new Map()));
  if (old === object || plan.before === "same") return all(changes, []);
  // A writer who may change every object need not be told which of them this write changes.
  if (plan.before === "live" && changes.every(({ desired }) => desired.object)) {
    const caused = causedBy(changes, byKey(asLive(changes)));
    const answers = only("requirement", caused).map(async ({ access }) => (await writerMay?.(access)) ?? true);
    if (!(await Promise.all(answers)).includes(false)) return all(changes, caused);
  }
  const earlier = byKey((await planFor(old))?.changes ?? []);
  const list = withDropped(changes, earlier);
  return all(list, causedBy(list, earlier));
}

async function allFindings(suite: Suite, input: Input): Promise<Finding[]> {
  let findings = await findingsIn(suite, input);
  for (const feature of suite.admitting(input.ref.resource))
    if (isReviewed(feature) && suite.admits(input.ref)) findings = findings.concat(await findingsFrom(feature, input));
  return findings;
}

/** Judges an update on what it changes: an error that the stored object has too is only a warning. */
async function sparingStored(suite: Suite, input: Input, findings: Finding[]): Promise<Finding[]> {
  const { old } = input;
  if (!old) return findings;
  const stored = new Set(only("error", await allFindings(suite, { ...input, object: old })).map(lineOf));
  return findings.map((one) => (one.is === "error" && stored.has(lineOf(one)) ? asWarning(one) : one));
}

/** All that is found in a write. One that errors do not refuse takes the rights for whatever they may hide. */
export async function review(suite: Suite, input: Input): Promise<Finding[]> {
  const found = await allFindings(suite, input);
  if (!hasError(found)) return found;
  const findings = await sparingStored(suite, input, found);
  if (isRefused(suite, findings)) return findings;
  return [...findings, ...(await rightsIfInvalid(suite, { ...input, isNewlyInvalid: hasError(findings) }))];
}
