import { has, withAsOn } from "../../api/annotation.ts";
import { sameJson, valueAt, withValueAt } from "../../api/json.ts";
import { withAnnotations, type KubeObject } from "../../api/object.ts";
import { lackIn } from "../../api/pod-references.ts";
import { valueIfFound } from "../../api/read.ts";
import { DEPLOYMENTS } from "../../api/resources.ts";
import { DEPLOYMENT_REVISION, isRollback } from "../../api/rollback.ts";
import { hasOldPods, isObserved, isPaused } from "../../api/rollout.ts";
import { workloadSpec } from "../../api/types.ts";
import {
  assumed,
  entryFor,
  hasChanged,
  isAssumed,
  placeOfEntry,
  textOfUsedContent,
  UNDONE,
  USED_CONTENT,
  usedContentOf,
} from "../../api/used-content.ts";
import type { Entry, UsedContent } from "../../api/used-content.ts";
import type { Input } from "../../framework/feature.ts";
import { RESTART_DELAY } from "../../framework/restart.ts";
import { followedBy, MAX_FOLLOWED, type Followed } from "./followed.ts";
import { RESTART_ON_CHANGE } from "./list.ts";

/** Changing this restarts the pods. It is outside `pratique.dev/`, which would opt them in to admission. */
export const CONTENT_HASH = ["spec", "template", "metadata", "annotations", "restarts.pratique.dev/content-hash"];

/**
 * `kubectl rollout undo` names no field manager, and leaves in place an annotation that no manifest has. One that only
 * removes the hash shows in no other way.
 */
const mayBeUndo = ({ object, fieldManager = "kubectl-rollout" }: Input): boolean =>
  fieldManager === "kubectl-rollout" &&
  (has(USED_CONTENT, object) || object.metadata.annotations?.[DEPLOYMENT_REVISION] !== undefined);

/** A write that drops the hash, or brings an older one from an export, would replace the pods for nothing. */
function withStoredHash(input: Input): KubeObject {
  const { ref, object, old } = input;
  if (!old || !has(RESTART_ON_CHANGE, old)) return object;
  if (ref.resource === DEPLOYMENTS && isRollback(input))
    return withAsOn(object, old, [RESTART_ON_CHANGE, RESTART_DELAY]);
  const stored = valueAt(old, ...CONTENT_HASH);
  const isKept = stored === valueAt(object, ...CONTENT_HASH) || mayBeUndo(input);
  return isKept ? object : withValueAt(object, CONTENT_HASH, stored);
}

/** Whether all pods are about to be replaced anyway, and so will start with the present content. */
function replacesPods(workload: KubeObject, old: KubeObject | undefined): boolean {
  if (!old || !sameJson(workloadSpec(workload).template, workloadSpec(old).template)) return true;
  return isPaused(old) && !isPaused(workload) && isObserved(old) && !valueAt(old.status, "updatedReplicas");
}

/** Only a rollback changes the hash. The pods of the template that it returns to stay, if they have not all gone yet. */
const undoesRestart = ({ ref, old }: Input, workload: KubeObject): boolean =>
  old !== undefined &&
  valueAt(old, ...CONTENT_HASH) !== valueAt(workload, ...CONTENT_HASH) &&
  hasOldPods(ref.resource, old);

/**
 * What the pods have of one object. There is no entry while they cannot start for want of it: once it is there they
 * start by themselves, with what it then holds.
 */
async function entryOf(
  input: Input,
  one: Followed,
  stored: UsedContent,
  isAfresh: boolean,
): Promise<Entry | undefined> {
  const { ref, object, old, view, key } = input;
  const place = { key, namespace: ref.namespace };
  const recorded = placeOfEntry(place, one, stored.get(one.title)) ? stored.get(one.title) : undefined;
  // Only the controller looks for a new revision, so that applying a file again changes nothing.
  if (recorded && !isAfresh && object !== old) return recorded;
  const read = await view.get({ resource: one.resource, namespace: ref.namespace, name: one.name });
  if (read.is === "unknown") return recorded;
  await input.nextSlice?.();
  const found = valueIfFound(read);
  const now = lackIn(found, one.needs) === undefined ? entryFor(place, one, found) : undefined;
  if (isAfresh) return now;
  if (recorded && (!now || hasChanged(place, one, found, recorded) || recorded.revision === UNDONE)) return recorded;
  return now && (!recorded || isAssumed(recorded) ? { ...now, revision: assumed(now.revision) } : now);
}

async function withRecord(input: Input, workload: KubeObject, followed: Followed[]): Promise<KubeObject> {
  const [stored, isAfresh] = [usedContentOf(input.old), replacesPods(workload, input.old)];
  const entries = await Promise.all(followed.map((one) => entryOf(input, one, stored, isAfresh)));
  const undone = undoesRestart(input, workload) ? { revision: UNDONE } : {};
  const content = new Map(
    followed.flatMap(({ title }, i) => (entries[i] ? [[title, { ...entries[i], ...undone }] as const] : [])),
  );
  return withAnnotations(workload, { [USED_CONTENT.key]: textOfUsedContent(content) });
}

/** Keeps the record of what the pods were started with. It never restarts them. */
export function mutateWorkload(input: Input): KubeObject | Promise<KubeObject> {
  const workload = withStoredHash(input);
  const followed = followedBy(workload);
  if (!followed || followed.length > MAX_FOLLOWED) return withAsOn(workload, undefined, [USED_CONTENT]);
  return withRecord(input, workload, followed);
}
