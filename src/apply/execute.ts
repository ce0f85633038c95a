import { has, textOf } from "../api/annotation.ts";
import { sameContent } from "../api/content.ts";
import { HASH } from "../api/hash.ts";
import type { InstallationKey } from "../api/installation-key.ts";
import { withAnnotations, withMetadata, type KubeObject } from "../api/object.ts";
import { isOwnResource } from "../api/resources.ts";
import { isTransient, merging, type Outcome, type Send, type Write } from "../api/write.ts";
import { isRead, type Change, type Desired } from "../framework/plan.ts";
import { isApplied, isImmutable, isWrite } from "./diff.ts";
import { ownedAlone } from "./managed-fields.ts";
import {
  clearing,
  creation,
  deletion,
  dryRunOfCreation,
  hasObject,
  hasStaleOwner,
  update,
  type Writing,
} from "./requests.ts";

/** Deletes an object and creates another in its place, once a dry run has found no fault with that. */
async function recreate(send: Send, change: Writing): Promise<Outcome> {
  const tried = await send(dryRunOfCreation(change));
  if (tried.failure && tried.failure.code !== 409) return tried;
  const deleted = await send(deletion(change));
  return deleted.failure ? deleted : send(creation(change));
}

async function updateInPlace(send: Send, change: Writing, live: KubeObject): Promise<Outcome> {
  const { ref, object, undoesRollback } = change.desired;
  async function after(patch: Write): Promise<Outcome> {
    const outcome = await send(patch);
    return outcome.stored ? send(update(change, outcome.stored)) : outcome;
  }
  // An apply could not remove a reference that the restoring tool wrote, and there can be only one controller.
  if (isApplied(change.policy) && hasStaleOwner(change)) {
    const others = (live.metadata.ownerReferences ?? []).filter(({ controller }) => !controller);
    const ownerReferences = [...others, ...(object.metadata.ownerReferences ?? [])];
    return after(merging(ref, live, withMetadata(live, { ownerReferences })));
  }
  // What others set on one of Pratique's own kinds was judged as staying.
  const owned = isApplied(change.policy) && !isOwnResource(ref.resource) ? ownedAlone(live, undoesRollback) : live;
  const claimed = owned === live ? { stored: live } : await send(merging(ref, live, owned));
  if (!claimed.stored) return claimed;
  const outcome = await send(update(change, claimed.stored));
  if (outcome.failure?.code !== 422) return outcome;
  if (isImmutable(change)) return recreate(send, change);
  const cleared = clearing(change, claimed.stored);
  return cleared ? after(cleared) : outcome;
}

async function write(send: Send, change: Writing): Promise<Outcome> {
  if (change.action === "recreate") return recreate(send, change);
  if (change.live) return updateInPlace(send, change, change.live);
  const outcome = await send(creation(change));
  return outcome.failure?.code === 409 && !isRead(change.policy) ? {} : outcome;
}

/** The writes that can follow only once it is known what was stored. */
async function finish(send: Send, key: InstallationKey, change: Change, stored: KubeObject): Promise<Outcome> {
  const { ref, isEdit } = change.desired;
  const { uid } = stored.metadata;
  const owned = isApplied(change.policy) && !isEdit ? ownedAlone(stored) : stored;
  if (owned !== stored) return send(merging(ref, stored, owned));
  const { object } = change.desired;
  // A desired object that has a hash has the right one for its content.
  const isStamped =
    object &&
    has(HASH, object) &&
    textOf(HASH, stored) === textOf(HASH, object) &&
    sameContent(ref.resource, object, stored);
  const hash = isEdit || isStamped ? undefined : change.policy.hashOf?.(ref.resource, stored, key);
  if (hash === undefined || hash === textOf(HASH, stored)) return { stored };
  return send({ do: "merge", ref, patch: { metadata: { uid, annotations: { [HASH.key]: hash } } } });
}

/**
 * A default that a cluster gains, as in an upgrade, changes what is stored with no write. That was no edit if a dry run
 * of the desired object comes out as the stored one is now, and then only its hash is out of date.
 */
async function retry(send: Send, key: InstallationKey, change: Writing, live: KubeObject): Promise<Change> {
  const { ref } = change.desired;
  const { stored, failure } = await send({ ...update(change, live), dryRun: true, isProbe: true });
  const [hash, tried] = [live, stored].map((one) => one && change.policy.hashOf?.(ref.resource, one, key));
  if (tried === undefined || tried !== hash)
    return { ...change, failure: failure && isTransient(failure) ? failure : undefined };
  const outcome = await send(merging(ref, live, withAnnotations(live, { [HASH.key]: hash })));
  return { ...change, action: "update", why: undefined, ...outcome };
}

async function carryOut(send: Send, key: InstallationKey, change: Change): Promise<Change> {
  const { action, live, desired } = change;
  if (!hasObject(change)) return action === "delete" ? { ...change, ...(await send(deletion(change))) } : change;
  if (action === "hold" && live && desired.hold?.mayBeDefault) return retry(send, key, change, live);
  if (!isWrite(change)) return change;
  const outcome = await write(send, change);
  if (live && desired.fallback && outcome.failure && !isTransient(outcome.failure))
    await send(merging(desired.ref, live, desired.fallback));
  return { ...change, ...(outcome.stored ? await finish(send, key, change, outcome.stored) : outcome) };
}

const isDone = (change: Change): boolean => !change.failure && change.why === undefined;

/** Makes the changes, and gives them back with their outcomes. One whose dependency is not done has none. */
export function execute(send: Send, key: InstallationKey, changes: Change[]): Promise<Change[]> {
  const results = new Map<Desired, Promise<Change>>();
  for (const change of changes) {
    const earlier = change.desired.dependsOn?.flatMap((desired) => results.get(desired) ?? []);
    const after = async (dependencies: Promise<Change>[]): Promise<Change> =>
      (await Promise.all(dependencies)).every(isDone)
        ? carryOut(send, key, change)
        : { ...change, action: "wait", why: "waiting for another write" };
    results.set(change.desired, earlier ? after(earlier) : carryOut(send, key, change));
  }
  return Promise.all(results.values());
}
