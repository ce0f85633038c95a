import { GROUP, PREFIX } from "../../api/annotation.ts";
import { isRecord, sameJson } from "../../api/json.ts";
import { FIELD_MANAGER, isLocal, LOCAL, refKey, withAnnotations, withMetadata } from "../../api/object.ts";
import type { KubeObject, Ref } from "../../api/object.ts";
import { isOwnResource, JOBS, SERVICES } from "../../api/resources.ts";
import type { Outcome, Write } from "../../api/write.ts";
import { isSubject } from "../../controller/subjects.ts";
import { mutate } from "../../framework/mutate.ts";
import type { Suite } from "../../framework/suite.ts";
import type { Client } from "../../kube/client.ts";
import { isRefusal } from "../../kube/dry-run.ts";
import { outcomeOf } from "../../kube/outcome.ts";
import type { Live } from "../live.ts";
import { afterApply, appliedBy, mergePatched } from "./merge.ts";
import type { Overlay } from "./overlay.ts";

// Stands in for the API server. Dry runs supply its defaults, its refusals, and what other webhooks add.

export interface Simulation extends Pick<Live, "view" | "key" | "now" | "clientFor"> {
  suite: Suite;
  overlay: Overlay;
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

/** The object with Pratique's annotations as they are on `source`. */
function annotatedAs(object: KubeObject, source?: KubeObject): KubeObject {
  const given = source?.metadata.annotations;
  const keys = Object.keys({ ...object.metadata.annotations, ...given }).filter((key) => key.startsWith(PREFIX));
  return withAnnotations(object, Object.fromEntries(keys.map((key) => [key, given?.[key]])));
}

/** Pratique's webhooks know nothing of the other files, and nor does a plugin that looks for what they bring. */
const MAY_NEED_OTHERS = new RegExp(`${GROUP}" denied| not found|no PriorityClass`);

/** kubectl sends an object to its own version's endpoint. One that is not served is left for the API server to refuse. */
export const inVersionOf = async ({ discovery }: Client, ref: Ref, { apiVersion }: KubeObject): Promise<Ref> =>
  (await discovery.isServedAs(ref.resource, apiVersion)) ? { ...ref, apiVersion } : ref;

/** A creation that Pratique's webhooks pass over. One that takes another's place needs a name that is free. */
function creationOf(ref: Ref, object: KubeObject, isTaken: boolean): Write {
  const name = isTaken ? { name: undefined, generateName: ref.name } : {};
  const fresh = { ...name, uid: undefined, resourceVersion: undefined, managedFields: undefined };
  return { do: "create", ref, object: withMetadata(annotatedAs(object), fresh) };
}

/**
 * How the API server would store an object, or why it would not. Neither if that cannot be told. `applied` is the
 * server-side apply that `wanted` was worked out from, if it was.
 */
export async function tryOut(
  simulation: Simulation,
  ref: Ref,
  wanted: KubeObject,
  applied?: KubeObject,
): Promise<Outcome> {
  const { suite, overlay, key, now } = simulation;
  if (isOwnResource(ref.resource)) return {};
  const [original, current] = [await overlay.original(ref), await overlay.current(ref)];
  const uid = original?.metadata.uid;
  const isUpdate = original !== undefined && current?.metadata.uid === uid;
  const isApply = applied !== undefined && (isUpdate ? sameJson(original.spec, current?.spec) : !original);
  const object = withMetadata(isApply ? applied : wanted, { uid, resourceVersion: undefined });
  const update: Write = { do: isApply ? "apply" : "replace", ref, object };
  const write = isApply || isUpdate ? update : creationOf(ref, wanted, !!original);
  const client = await simulation.clientFor(ref.cluster ?? LOCAL);
  const request = { ...write, ref: await inVersionOf(client, ref, object), dryRun: true };
  const { stored, failure } = await outcomeOf(write, client.write(request));
  if (!stored) return failure && isRefusal(failure) && !MAY_NEED_OTHERS.test(failure.message) ? { failure } : {};

  const assigns = ref.resource === SERVICES || ref.resource === JOBS;
  const answer = assigns ? (withoutAssigned(stored, JSON.stringify([wanted, current])) as KubeObject) : stored;
  const { generateName, managedFields } = wanted.metadata;
  const metadata = { ...answer.metadata, name: ref.name, generateName, ...(isApply ? {} : { managedFields }) };
  const named = { ...answer, metadata, status: current?.status };
  const isAdmitted = isLocal(ref) && suite.admits(ref) && isSubject(suite, ref.resource, wanted);
  const result = isAdmitted && write === update ? named : annotatedAs(named, wanted);
  if (!isAdmitted) return { stored: result };
  // As the controller would, once all the files are applied.
  return { stored: await mutate(suite, { ref, view: overlay.view, key, now, object: result, old: result }) };
}

function resultOf(write: Exclude<Write, { do: "delete" }>, now: KubeObject | undefined): KubeObject | undefined {
  if (write.do === "merge") return now && (mergePatched(now, write.patch) as KubeObject);
  if (write.do !== "apply" || !now) return write.object;
  const last = appliedBy(now, (manager) => manager === FIELD_MANAGER);
  return afterApply(write.ref.resource, now, write.object, last);
}

/** Answers one of the writes of a pass over `subject`. */
export async function send(simulation: Simulation, subject: Ref, write: Write): Promise<Outcome> {
  const { ref } = write;
  const now = await simulation.overlay.current(ref);
  if (write.do === "create" && now) return { failure: { code: 409, message: "it exists" } };
  let object = write.do === "delete" ? undefined : resultOf(write, now);
  const isMetadata =
    write.do === "merge" && Object.keys(write.patch).every((key) => key === "metadata" || key === "status");
  if (object && !isMetadata && refKey(ref) !== refKey(subject)) {
    const applied = write.do === "apply" ? write.object : undefined;
    const { stored = object, failure } = await tryOut(simulation, ref, object, applied);
    if (failure) return { failure };
    object = stored;
  }
  return { stored: write.dryRun ? object : await simulation.overlay.put(ref, object) };
}
