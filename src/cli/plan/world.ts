import { randomUUID } from "node:crypto";
import { sameJson } from "../../api/json.ts";
import { FIELD_MANAGER, refKey, refTo, type Ref, type KubeObject } from "../../api/object.ts";
import { answers, found, MISSING, type View } from "../../api/view.ts";
import type { Outcome, Write } from "../../framework/plan.ts";
import { afterApply, appliedBy, mergePatched } from "./merge.ts";

export interface Altered {
  ref: Ref;
  before: KubeObject | undefined;
  after: KubeObject | undefined;
}

/** The live cluster, with writes laid over it that are never sent. */
export class World {
  readonly view: View;
  /** Counts the writes that changed something. */
  revision = 0;
  readonly #altered = new Map<string, Altered>();

  constructor(live: View) {
    this.view = {
      allows: live.allows,
      get: async (ref: Ref) => {
        const altered = this.#altered.get(refKey(ref));
        return altered ? (altered.after ? found(altered.after) : MISSING) : live.get(ref);
      },
      list: async (query) => {
        const stored = await live.list(query);
        if (stored.is === "unknown") return stored;
        const keyOf = (object: KubeObject | (typeof stored.value)[number]): string =>
          refKey(refTo(query.resource, object, query.cluster));
        const laid = this.altered.flatMap(({ ref, after }) =>
          after && refKey(ref) === keyOf(after) && answers(query, after) ? after : [],
        );
        return found([...stored.value.filter((partial) => !this.#altered.has(keyOf(partial))), ...laid]);
      },
    };
  }

  /** In the order of their first writes. */
  get altered(): Altered[] {
    return [...this.#altered.values()];
  }

  async current(ref: Ref): Promise<KubeObject | undefined> {
    const read = await this.view.get(ref);
    return read.is === "found" ? read.value : undefined;
  }

  /** Stores an object, with the metadata that the API server would give it, or deletes it. */
  async put(ref: Ref, object: KubeObject | undefined): Promise<KubeObject | undefined> {
    const now = await this.current(ref);
    const { uid = randomUUID(), resourceVersion, generation = 0 } = now?.metadata ?? {};
    const metadata = {
      uid,
      resourceVersion,
      generation: generation + Number(!now || !sameJson(now.spec, object?.spec)),
    };
    const after = object && { ...object, metadata: { ...object.metadata, namespace: ref.namespace, ...metadata } };
    if (!sameJson(now, after)) this.revision++;
    this.#altered.set(refKey(ref), { ...(this.#altered.get(refKey(ref)) ?? { ref, before: now }), after });
    return after;
  }

  forget(ref: Ref): void {
    this.#altered.delete(refKey(ref));
  }

  /** Makes a write and those that follow from it. Each is taken to succeed. */
  async carryOut(write: Write): Promise<void> {
    const stored = write.dryRun ? undefined : await this.put(write.ref, resultOf(write, await this.current(write.ref)));
    const outcome: Outcome = { is: "done", stored };
    const next = write.next?.(outcome);
    if (next) await this.carryOut(next);
  }
}

function resultOf(write: Write, now: KubeObject | undefined): KubeObject | undefined {
  if (write.do === "delete") return undefined;
  if (write.do === "merge") return now && (mergePatched(now, write.patch) as KubeObject);
  if (write.do !== "apply" || !now) return write.object;
  return afterApply(
    write.ref.resource,
    now,
    write.object,
    appliedBy(now, (manager) => manager === FIELD_MANAGER),
  );
}
