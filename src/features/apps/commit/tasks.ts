import { claimsSpec, controllerOf, type Ref, type KubeObject } from "../../../api/object.ts";
import type { Write } from "../../../framework/plan.ts";
import { merging, remaking } from "../../../framework/writes.ts";
import type { Owned } from "../crd.ts";
import { isControlledBy } from "../ownership.ts";
import type { Desired } from "../request.ts";
import type { Change } from "./compare.ts";
import { isOpen } from "./inventory.ts";
import type { Leftover } from "./leftovers.ts";
import { digestOf, manifestOf, withOwner } from "./manifest.ts";
import { overwritten } from "./overwrite.ts";

/** One object's share of a commit. */
export interface Task {
  /** What the inventory must say before the write is made. */
  intent: Owned;
  write: Write;
  /** What it says once the write has worked. */
  outcome(): Owned;
}

/** Whether it still names the App as that was before a restore from backup. */
export const hasStaleOwner = (app: KubeObject, live: KubeObject | undefined): boolean =>
  live !== undefined && controllerOf(live) !== undefined && !isControlledBy(app, live);

/** An apply could not remove a reference that the restoring tool wrote, and there can be only one controller. */
function withNewOwner(app: KubeObject, desired: Desired, live: KubeObject): KubeObject {
  const ownerReferences = [
    ...(live.metadata.ownerReferences ?? []).filter(({ controller }) => !controller),
    ...(withOwner(app, desired).metadata.ownerReferences ?? []),
  ];
  return { ...live, metadata: { ...live.metadata, ownerReferences } };
}

/** Leaves to the apply alone what a patch wrote before it, so that a later apply can remove that. */
function disowning(ref: Ref, stored: KubeObject): Write | undefined {
  const managedFields = stored.metadata.managedFields?.filter((entry) => !claimsSpec(entry));
  return merging(ref, stored, { ...stored, metadata: { ...stored.metadata, managedFields } });
}

export function applying(app: KubeObject, { desired, live, action }: Change, entry: Owned | undefined): Task {
  const { ref } = desired;
  const { resource, name } = ref;
  const base = action === "update" ? live : undefined;
  // An open entry with no UID is a creation, even if it turns out to have happened already.
  const isNew = !base || (isOpen(entry) && entry?.uid === undefined);
  const intent: Owned = { kind: resource, name, state: "changePending", uid: isNew ? undefined : base.metadata.uid };
  let done = intent;

  const apply = (onto?: KubeObject, ifInvalid?: () => Write | undefined): Write & { do: "apply" } => ({
    do: "apply",
    ref,
    object: manifestOf(app, desired, onto),
    next(outcome) {
      if (outcome.is === "failed") return outcome.code === 422 ? ifInvalid?.() : undefined;
      const { stored } = outcome;
      if (!stored) return undefined;
      const digest = digestOf(app, desired, stored);
      done = { kind: resource, name, state: isNew ? "created" : "updated", uid: stored.metadata.uid, digest };
      return disowning(ref, stored);
    },
  });

  function patchThenApply(from: KubeObject, to: KubeObject): Write | undefined {
    const patch = merging(ref, from, to);
    return patch && { ...patch, next: (outcome) => (outcome.is === "done" ? apply(outcome.stored) : undefined) };
  }

  function first(): Write {
    if (!base) return live ? remaking(live, apply()) : apply();
    const mending = hasStaleOwner(app, base) ? patchThenApply(base, withNewOwner(app, desired, base)) : undefined;
    return mending ?? apply(base, () => patchThenApply(base, overwritten(base, withOwner(app, desired))));
  }
  return { intent, write: first(), outcome: () => done };
}

/** The version keeps it from deleting an object that has changed hands since it was read. */
export function pruning({ ref, uid, resourceVersion }: Extract<Leftover, { is: "prunable" }>): Task {
  const { resource, name } = ref;
  return {
    intent: { kind: resource, name, state: "changePending", uid },
    write: { do: "delete", ref, uid, resourceVersion },
    outcome: () => ({ kind: resource, name, state: "deleted" }),
  };
}
