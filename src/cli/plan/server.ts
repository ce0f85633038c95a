import { GROUP, PREFIX } from "../../api/annotation.ts";
import { isRecord, sameJson } from "../../api/json.ts";
import { FIELD_MANAGER, isLocal, LOCAL, refKey, withAnnotations, type KubeObject, type Ref } from "../../api/object.ts";
import { isOwnResource, JOBS, SERVICES } from "../../api/resources.ts";
import type { Failure, Outcome, Write } from "../../api/write.ts";
import { isSubject } from "../../controller/subjects.ts";
import { mutate } from "../../framework/mutate.ts";
import type { Suite } from "../../framework/suite.ts";
import { isRefusal } from "../../kube/dry-run.ts";
import { outcomeOf } from "../../kube/outcome.ts";
import type { Live } from "../live.ts";
import { afterApply, appliedBy, mergePatched } from "./merge.ts";
import type { World } from "./world.ts";

// Stands in for the API server. Dry runs supply its defaults, its refusals, and what other webhooks add.

export interface Stage extends Pick<Live, "key" | "now" | "clientFor"> {
  suite: Suite;
  world: World;
}

/** The API server picks these anew for each request. */
const ASSIGNED = /^(clusterIPs?|nodePort|healthCheckNodePort|(batch\.kubernetes\.io\/)?controller-uid)$/;

function withoutAssigned(answer: unknown, known: string): unknown {
  if (Array.isArray(answer)) return answer.map((item) => withoutAssigned(item, known));
  if (!isRecord(answer)) return answer;
  const kept = Object.entries(answer).filter(
    ([key, value]) => !ASSIGNED.test(key) || known.includes(`"${key}":${JSON.stringify(value)}`),
  );
  return Object.fromEntries(kept.map(([key, value]) => [key, withoutAssigned(value, known)]));
}

/** Pratique's annotations on `object`, each with its value on `source`. */
function ownAnnotations(object: KubeObject, source?: KubeObject): Record<string, string | undefined> {
  const keys = Object.keys({ ...object.metadata.annotations, ...source?.metadata.annotations });
  return Object.fromEntries(
    keys.filter((key) => key.startsWith(PREFIX)).map((key) => [key, source?.metadata.annotations?.[key]]),
  );
}

/** Pratique's webhooks know nothing of the other files, and nor does a plugin that looks for what they bring. */
const standsAlone = (failure: Failure): boolean =>
  isRefusal(failure) &&
  !failure.message.includes(`${GROUP}" denied`) &&
  !/ not found|no PriorityClass/.test(failure.message);

/** A creation that Pratique's webhooks pass over. One that takes another's place needs a name that is free. */
function creationOf(ref: Ref, object: KubeObject, isTaken: boolean): Write {
  const { metadata, ...rest } = withAnnotations(object, ownAnnotations(object));
  const name = isTaken ? { name: undefined, generateName: ref.name } : {};
  const fresh = { ...metadata, ...name, uid: undefined, resourceVersion: undefined, managedFields: undefined };
  return { do: "create", ref, object: { ...rest, metadata: fresh } };
}

/**
 * How the API server would store an object, or why it would not. Neither if that cannot be told. `applied` is the
 * server-side apply that `wanted` was worked out from, if it was.
 */
export async function tryOut(stage: Stage, ref: Ref, wanted: KubeObject, applied?: KubeObject): Promise<Outcome> {
  const { suite, world, key, now } = stage;
  if (isOwnResource(ref.resource)) return {};
  const [original, current] = [await world.original(ref), await world.current(ref)];
  const uid = original?.metadata.uid;
  const isUpdate = original !== undefined && current?.metadata.uid === uid;
  const isApply = applied !== undefined && (isUpdate ? sameJson(original.spec, current?.spec) : !original);
  const object = isApply ? applied : wanted;
  const sent = { ...object, metadata: { ...object.metadata, uid, resourceVersion: undefined } };
  const write: Write =
    isApply || isUpdate
      ? { do: isApply ? "apply" : "replace", ref, object: sent }
      : creationOf(ref, wanted, !!original);
  const client = await stage.clientFor(ref.cluster ?? LOCAL);
  const { stored, failure } = await outcomeOf(write, client.write({ ...write, dryRun: true }));
  if (!stored) return failure && standsAlone(failure) ? { failure } : {};

  const assigns = ref.resource === SERVICES || ref.resource === JOBS;
  const answer = assigns ? (withoutAssigned(stored, JSON.stringify([wanted, current])) as KubeObject) : stored;
  const { generateName, managedFields } = wanted.metadata;
  const metadata = { ...answer.metadata, name: ref.name, generateName, ...(isApply ? {} : { managedFields }) };
  const named = { ...answer, metadata, status: current?.status };
  const isAdmitted = isLocal(ref) && suite.admits(ref) && isSubject(suite, ref.resource, wanted);
  const result = isAdmitted && write.do !== "create" ? named : withAnnotations(named, ownAnnotations(named, wanted));
  // As the controller would, once all the files are applied.
  return {
    stored: isAdmitted ? await mutate(suite, { ref, view: world.view, key, now, object: result, old: result }) : result,
  };
}

function resultOf(write: Exclude<Write, { do: "delete" }>, now: KubeObject | undefined): KubeObject | undefined {
  if (write.do === "merge") return now && (mergePatched(now, write.patch) as KubeObject);
  if (write.do !== "apply" || !now) return write.object;
  const last = appliedBy(now, (manager) => manager === FIELD_MANAGER);
  return afterApply(write.ref.resource, now, write.object, last);
}

/** Answers one of the writes of a pass over `subject`. */
export async function send(stage: Stage, subject: Ref, write: Write): Promise<Outcome> {
  const { ref } = write;
  const now = await stage.world.current(ref);
  if (write.do === "create" && now) return { failure: { code: 409, message: "it exists" } };
  let object = write.do === "delete" ? undefined : resultOf(write, now);
  const isMetadata =
    write.do === "merge" && Object.keys(write.patch).every((key) => key === "metadata" || key === "status");
  if (object && !isMetadata && refKey(ref) !== refKey(subject)) {
    const { stored = object, failure } = await tryOut(
      stage,
      ref,
      object,
      write.do === "apply" ? write.object : undefined,
    );
    if (failure) return { failure };
    object = stored;
  }
  return { stored: write.dryRun ? object : await stage.world.put(ref, object) };
}
