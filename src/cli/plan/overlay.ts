import { randomUUID } from "node:crypto";
import { sameJson } from "../../api/json.ts";
import { refKey, refTo, type Ref, type KubeObject, type PartialObjectMetadata } from "../../api/object.ts";
import { answers, found, MISSING, type View } from "../../api/view.ts";

export interface Altered {
  ref: Ref;
  before: KubeObject | undefined;
  after: KubeObject | undefined;
}

const madeUpUid = (): string => `00000000-0000-0000-0000-${randomUUID().slice(-12)}`;

export const withoutMadeUpUids = (text: string): string => text.replace(/0{8}(-0000){3}-\w{12}/g, "(a new UID)");

/** The live cluster, with writes laid over it that are never stored. */
export class Overlay {
  readonly view: View;
  /** What a watch would deliver. Whoever acts on these takes them out. */
  readonly events: Altered[] = [];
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
        const keyOf = (object: PartialObjectMetadata): string => refKey(refTo(query.resource, object, query.cluster));
        const laid = this.altered.flatMap(({ ref, after }) =>
          after && ref.resource === query.resource && answers(query, after) && refKey(ref) === keyOf(after)
            ? after
            : [],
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

  /** The object as the cluster really has it. */
  async original(ref: Ref): Promise<KubeObject | undefined> {
    const altered = this.#altered.get(refKey(ref));
    return altered ? altered.before : this.current(ref);
  }

  /** Stores an object, with the metadata that the API server would give it, or deletes it. */
  async put(ref: Ref, object: KubeObject | undefined): Promise<KubeObject | undefined> {
    const now = await this.current(ref);
    const { uid = madeUpUid(), resourceVersion, generation = 0, creationTimestamp } = now?.metadata ?? {};
    const given = {
      namespace: ref.namespace,
      uid,
      resourceVersion,
      generation: generation + Number(!now || !sameJson(now.spec, object?.spec)),
      creationTimestamp: creationTimestamp ?? new Date().toISOString(),
    };
    const after = object && { ...object, metadata: { ...object.metadata, ...given } };
    if (!sameJson(now, after)) {
      if (after) after.metadata.resourceVersion = randomUUID();
      this.events.push({ ref, before: now, after });
    }
    this.#altered.set(refKey(ref), { ...(this.#altered.get(refKey(ref)) ?? { ref, before: now }), after });
    return after;
  }

  forget(ref: Ref): void {
    this.#altered.delete(refKey(ref));
  }
}
