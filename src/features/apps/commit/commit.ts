import { shortName } from "../../../api/resources.ts";
import { refTo } from "../../../api/object.ts";
import { lineOf, type Problem } from "../../../framework/finding.ts";
import type { Failure, Write } from "../../../framework/plan.ts";
import type { Owned } from "../crd.ts";
import { isApplied } from "../generation.ts";
import { APPS } from "../resources.ts";
import type { Request } from "../request.ts";
import { compare, isWrite, type Change } from "./compare.ts";
import { afresh, inventoryOf, isOpen, keyOf, listed, type Inventory } from "./inventory.ts";
import { leftoversOf } from "./leftovers.ts";
import { applying, pruning, type Task } from "./tasks.ts";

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
  writes: Write[];
  /** Nothing if the pass only recorded its intent. */
  result(failures: ReadonlyMap<Write, Failure>): Result | undefined;
}

const unique = (lines: string[]): string[] => [...new Set(lines)];

export const remarksOn = (changes: Change[], ...actions: Change["action"][]): Problem[] =>
  changes.flatMap((change) =>
    "why" in change && actions.includes(change.action)
      ? { code: "already-exists", path: change.desired.path, message: change.why }
      : [],
  );

/** The stored inventory, less the obstacles that it noted, which are looked for again in each pass. */
const ownOnly = (inventory: Inventory): Inventory =>
  new Map([...inventory].filter(([, { state }]) => state !== "alreadyExists"));

/** Nothing is touched while there is an error. An Ingress or an autoscaler would act on whatever is in the way. */
function halted(changes: Change[], inventory: Inventory, errors: string[], waits: string[]): Commit {
  for (const change of changes) {
    const { resource, name } = change.desired.ref;
    if (change.action === "blocked")
      inventory.set(keyOf({ resource, name }), { kind: resource, name, state: "alreadyExists", message: change.why });
  }
  return {
    changes,
    writes: [],
    result: () => ({ ownedResources: listed(inventory), errors, waits, isComplete: false }),
  };
}

/** No object is written before the inventory names it, so that a crash at any point orphans nothing. */
function recording({ app }: Request, changes: Change[], inventory: Inventory, waits: string[]): Commit {
  const patch = {
    metadata: { resourceVersion: app.metadata.resourceVersion },
    status: { ownedResources: listed(inventory) },
  };
  const write: Write = { do: "merge", ref: refTo(APPS, app), subresource: "status", patch };
  return {
    changes,
    writes: [write],
    result(failures) {
      const failure = failures.get(write);
      const ownedResources = listed(inventoryOf(app));
      return (
        failure && {
          ownedResources,
          errors: [`could not record the commit: ${failure.message}`],
          waits,
          isComplete: false,
        }
      );
    },
  };
}

/** Compares a rendered App with what exists, and gives the next writes towards it. */
export async function commitOf(request: Request): Promise<Commit> {
  const { app, setting } = request;
  const stored = ownOnly(inventoryOf(app));
  const changes = await compare(setting.view, request);
  const errors = unique([...request.errors, ...remarksOn(changes, "blocked")].map(lineOf));
  const waits = unique([...request.waits, ...remarksOn(changes, "wait", "unknown")].map(lineOf));
  if (errors.length > 0) return halted(changes, stored, errors, waits);

  // While something is waited for, what runs stays as it is. Only children go ahead, as they may be what brings it.
  const isHeld = waits.length > 0;
  const due = changes.filter((change) => isWrite(change) && (!isHeld || change.desired.ref.resource === APPS));
  const applies = due.map((change) => applying(app, change, stored.get(keyOf(change.desired.ref))));
  const leftovers = isHeld ? [] : await leftoversOf(request, changes, stored);
  const prunes = leftovers.flatMap((leftover) => (leftover.is === "prunable" ? pruning(leftover) : []));

  const isNewSpec = !isHeld && !isApplied(app);
  const begins = ![...stored.values()].some(isOpen) && (isNewSpec || applies.length + prunes.length > 0);
  const inventory = begins ? afresh(stored) : stored;
  for (const leftover of leftovers) {
    const { kind, name, state } = leftover.entry;
    if (leftover.is === "released") inventory.delete(keyOf(leftover.entry));
    if (leftover.is === "gone" && state !== "deleted")
      inventory.set(keyOf(leftover.entry), { kind, name, state: "deleted" });
    if (leftover.is === "in use" && isOpen(leftover.entry))
      inventory.set(keyOf(leftover.entry), { kind, name, state: "unchanged", uid: leftover.uid });
    if (leftover.is === "unknown") waits.push(leftover.why);
  }

  const unrecorded = [...applies, ...prunes].filter(({ intent }) => {
    const entry = inventory.get(keyOf(intent));
    return !isOpen(entry) || entry?.uid !== intent.uid;
  });
  for (const { intent } of unrecorded) inventory.set(keyOf(intent), intent);
  if (unrecorded.length > 0) return recording(request, changes, inventory, waits);

  // The old goes only once the new is in place.
  const tasks: Task[] = applies.length > 0 ? applies : prunes;
  return {
    changes,
    writes: tasks.map(({ write }) => write),
    result(failures) {
      const outcomes = tasks.map((task): Owned => {
        const failure = failures.get(task.write);
        return failure ? { ...task.intent, state: "failed", message: failure.message } : task.outcome();
      });
      const ownedResources = listed(
        new Map([...inventory, ...outcomes.map((entry) => [keyOf(entry), entry] as const)]),
      );
      const failed = outcomes.flatMap((entry) =>
        entry.state === "failed"
          ? `${shortName({ resource: entry.kind, name: entry.name })}: ${entry.message ?? ""}`
          : [],
      );
      return { ownedResources, errors: failed, waits, isComplete: waits.length === 0 && !ownedResources.some(isOpen) };
    },
  };
}
