import { JOBS, shortName } from "../../../api/resources.ts";
import { refTo, type KubeObject } from "../../../api/object.ts";
import { found } from "../../../api/view.ts";
import { TEMPLATED } from "../../../api/pod-template.ts";
import { lineOf, type Problem } from "../../../framework/finding.ts";
import type { Change, Desired } from "../../../framework/plan.ts";
import type { Owned } from "../crd.ts";
import { isApplied, forNewCommit, enter, inventoryOf, isOpen, keyOf, listed, type Inventory } from "./inventory.ts";
import { APPS } from "../resources.ts";
import type { Request } from "../request.ts";
import { compare, digestOf } from "./compare.ts";
import { leftoversOf } from "./leftovers.ts";
import { scheduleOf } from "./schedule.ts";
import { recordOfSecrets, withRandomValues } from "./secrets.ts";
import { keepTraffic } from "./traffic.ts";

export interface Result {
  ownedResources: Owned[];
  errors: string[];
  waits: string[];
  /** Whether all that the spec asks for has been done. */
  isComplete: boolean;
}

/** One pass of a commit. It takes up to three: to record the intent, to apply, and to prune. */
export interface Commit {
  changes: Change[];
  /** What is written in this pass. */
  due: Desired[];
  /** Nothing if the pass only recorded its intent. */
  result(done: Change[]): Result | undefined;
}

const unique = (lines: string[]): string[] => [...new Set(lines)];

const remarksOn = (changes: Change[], ...actions: Change["action"][]): Problem[] =>
  changes.flatMap((change) =>
    change.why !== undefined && actions.includes(change.action)
      ? { code: "already-exists", path: change.desired.path ?? [], message: change.why }
      : [],
  );

/** The stored inventory, less the obstacles that it noted, which are looked for again in each pass. */
const ownOnly = (inventory: Inventory): Inventory =>
  new Map([...inventory].filter(([, { state }]) => state !== "alreadyExists"));

/** Nothing is touched while there is an error. An Ingress or an autoscaler would act on whatever is in the way. */
function halted(changes: Change[], inventory: Inventory, errors: string[], waits: string[]): Commit {
  for (const { desired, action, why: message } of changes) {
    const { resource: kind, name } = desired.ref;
    if (action === "blocked") enter(inventory, { kind, name, state: "alreadyExists", message });
  }
  return { changes, due: [], result: () => ({ ownedResources: listed(inventory), errors, waits, isComplete: false }) };
}

/** No object is written before the inventory names it, so that a crash at any point orphans nothing. */
function recordOf(app: KubeObject, inventory: Inventory): Desired {
  const object = { ...app, status: { ...(app.status as object), ownedResources: listed(inventory) } };
  return { ref: refTo(APPS, app), object, live: found(app), isEdit: true };
}

/** A pass that only edits the App. */
function recording(app: KubeObject, changes: Change[], edit: Desired, waits: string[]): Commit {
  return {
    changes,
    due: [edit],
    result([change]) {
      if (!change?.failure) return undefined;
      const errors = [`could not record the commit: ${change.failure.message}`];
      return { ownedResources: listed(inventoryOf(app)), errors, waits, isComplete: false };
    },
  };
}

/** What the inventory must say before a change is made. An open entry with no UID is a creation, even if that has happened. */
function intentFor({ desired: { ref, object }, live, action }: Change, entry: Owned | undefined): Owned {
  const isNew = action === "recreate" || (object && isOpen(entry) && entry?.uid === undefined);
  return { kind: ref.resource, name: ref.name, state: "changePending", uid: isNew ? undefined : live?.metadata.uid };
}

function entryAfter({ desired: { object }, stored, failure }: Change, intent: Owned): Owned {
  const { kind, name, uid } = intent;
  if (failure) return { ...intent, state: "failed", message: failure.message };
  if (!object) return { kind, name, state: "deleted" };
  if (!stored) return intent;
  return { kind, name, state: uid ? "updated" : "created", uid: stored.metadata.uid, digest: digestOf(object, stored) };
}

/** For changes that need no write. A Secret or a Job whose creation went unrecorded gets none, and a Job may not be needed. */
function closeEntries(inventory: Inventory, changes: Change[]): void {
  for (const { desired, live, action } of changes) {
    const entry = inventory.get(keyOf(desired.ref));
    if (entry && isOpen(entry) && action === "none")
      enter(inventory, { ...entry, state: "created", uid: live?.metadata.uid, message: undefined });
    else if (entry && !live) inventory.delete(keyOf(entry));
  }
}

/** Whether an object may be meant to take over from one that is left, as an HTTPRoute does from an Ingress. */
function mayReplace({ desired: { ref }, live }: Change, { kind }: Owned): boolean {
  if (kind === JOBS) return false;
  return TEMPLATED.includes(ref.resource) ? !live && ref.resource === kind : !TEMPLATED.includes(kind);
}

/** What is to be written for a change. A Secret gets its values only here, so that nothing else can show them. */
function writtenFor({ desired: all }: Request, { desired }: Change): Desired {
  const length = all.find(({ ref }) => ref === desired.ref)?.randomLength;
  if (length === undefined || !desired.object) return desired;
  return Object.assign(desired, { initial: withRandomValues(desired.object, length) });
}

/** Compares a rendered App with what exists, and gives the next writes towards it. */
export async function commitOf(request: Request): Promise<Commit> {
  const { app, context } = request;
  const stored = ownOnly(inventoryOf(app));
  const inTransition = context.isPreview || request.errors.length > 0 ? [] : await keepTraffic(request);
  const changes = await compare(context.view, request);
  const errors = unique([...request.errors, ...remarksOn(changes, "blocked")].map(lineOf));
  // A held object's own line says more than that it cannot be read.
  const unheld = changes.filter((_, i) => !request.desired[i]?.isHeld);
  const waits = unique([...request.waits, ...remarksOn(unheld, "wait", "unknown")].map(lineOf));
  if (errors.length > 0) return halted(changes, stored, errors, waits);
  const secrets = recordOfSecrets(app, changes);
  if (secrets) return recording(app, changes, secrets, waits);

  const schedule = await scheduleOf(request, changes, inTransition);
  const applies = schedule.due;
  waits.push(...schedule.waits);
  const isHeld = waits.length + schedule.errors.length + schedule.held.length > 0;
  const missing = [...schedule.held, ...changes.filter(({ why }) => why !== undefined)];
  const all = request.isAllHeld ? [] : await leftoversOf(request, changes, stored);
  const leftovers = all.filter(
    ({ is, entry }) => is !== "prunable" || !missing.some((change) => mayReplace(change, entry)),
  );
  const prunes = leftovers.flatMap((leftover) => (leftover.is === "prunable" ? leftover.change : []));

  const isNewSpec = !isHeld && !isApplied(app);
  const begins = ![...stored.values()].some(isOpen) && (isNewSpec || applies.length + prunes.length > 0);
  const inventory = begins ? forNewCommit(stored) : new Map(stored);
  for (const leftover of leftovers) {
    const { kind, name, state } = leftover.entry;
    if (leftover.is === "released") inventory.delete(keyOf(leftover.entry));
    if (leftover.is === "gone" && state !== "deleted") enter(inventory, { kind, name, state: "deleted" });
    if (leftover.is === "in use" && isOpen(leftover.entry))
      enter(inventory, { kind, name, state: "unchanged", uid: leftover.uid });
    if (leftover.is === "unknown") waits.push(leftover.why);
  }

  closeEntries(
    inventory,
    changes.filter((change) => !applies.includes(change) && !missing.includes(change)),
  );

  const intentOf = (change: Change): Owned => intentFor(change, stored.get(keyOf(change.desired.ref)));
  const unrecorded = [...applies, ...prunes].map(intentOf).filter((intent) => {
    const entry = inventory.get(keyOf(intent));
    return !isOpen(entry) || entry?.uid !== intent.uid;
  });
  for (const intent of unrecorded) enter(inventory, intent);
  if (unrecorded.length > 0) return recording(app, changes, recordOf(app, inventory), waits);

  // The old goes only once the new is in place, but the next Job waits for the last to go.
  const due = [...applies, ...prunes.filter(({ desired }) => applies.length === 0 || desired.ref.resource === JOBS)];
  return {
    changes,
    due: due.map((change) => writtenFor(request, change)),
    result(done) {
      const outcomes = done.map((change) => entryAfter(change, intentOf(change)));
      const ownedResources = listed(outcomes.reduce(enter, new Map(inventory)));
      const failed = outcomes
        .filter(({ state }) => state === "failed")
        .map(({ kind, name, message = "" }) => `${shortName({ resource: kind, name })}: ${message}`);
      return {
        ownedResources,
        errors: [...failed, ...schedule.errors],
        waits,
        isComplete: !isHeld && waits.length === 0 && !ownedResources.some(isOpen),
      };
    },
  };
}
