import { getOrInsert } from "../../api/get-or-insert.ts";
import { canonicalJson } from "../../api/json.ts";
import { isLocal, refKey, refTo, type Ref } from "../../api/object.ts";
import { isOwnResource } from "../../api/resources.ts";
import { answers, type Query, type Read, type Reads, type View } from "../../api/view.ts";
import type { Send } from "../../api/write.ts";
import { reconcile } from "../../controller/reconcile.ts";
import { isSubject, wokenBy } from "../../controller/subjects.ts";
import type { Event } from "../../framework/plan.ts";
import { LACKS_RIGHTS } from "../../kube/dry-run.ts";
import { send, type Simulation } from "./server.ts";
import type { Altered } from "./overlay.ts";

/** Enough for Apps nested to their limit, each of which takes a few passes. */
const MAX_ROUNDS = 100;

const SETTLED: Reads = { unsettled: new Set(), incomplete: false, failed: false, unwatched: false };

/** Whose passes have read what. */
class Readers {
  readonly #byScope = new Map<string, Map<string, { query: Query; reader: Ref }>>();

  static #scopeOf({ cluster, resource, namespace, name = "" }: Query): string {
    return refKey({ cluster, resource, namespace: name && namespace, name });
  }

  add(reader: Ref, query: Query): void {
    const reads = getOrInsert(this.#byScope, Readers.#scopeOf(query), () => new Map());
    reads.set(JSON.stringify([reader, query]), { query, reader });
  }

  of({ ref, before, after }: Altered): Ref[] {
    return [ref, { ...ref, name: undefined }]
      .flatMap((scope) => [...(this.#byScope.get(Readers.#scopeOf(scope))?.values() ?? [])])
      .filter(({ query }) => [before, after].some((object) => object && answers(query, object)))
      .map(({ reader }) => reader);
  }
}

/** Plays the garbage collector for a deleted object of one of Pratique's own kinds. */
async function collect({ suite, overlay }: Simulation, { ref: owner, before, after }: Altered): Promise<void> {
  if (after || !before || !isOwnResource(owner.resource) || !isLocal(owner)) return;
  for (const resource of new Set(suite.watches.map((watched) => watched.resource))) {
    const items = await overlay.view.list({ resource, namespace: owner.namespace });
    for (const partial of items.is === "found" ? items.value : [])
      if (partial.metadata.ownerReferences?.some(({ uid }) => uid === before.metadata.uid))
        await overlay.put(refTo(resource, partial), undefined);
  }
}

/** What the controller reconciles: in every namespace or, for a user who may not list that, in these. */
async function subjectsIn({ suite, view }: Simulation, namespaces: (string | undefined)[]): Promise<Ref[]> {
  const lists = suite.subjects.map(async (resource) => {
    const listIn = (namespace?: string): ReturnType<View["list"]> => view.list({ resource, namespace });
    const all = await listIn();
    const reads = all.is === "found" ? [all] : await Promise.all(namespaces.map(listIn));
    const items = reads.flatMap((read) => (read.is === "found" ? read.value : []));
    return items.filter((partial) => isSubject(suite, resource, partial)).map((partial) => refTo(resource, partial));
  });
  return (await Promise.all(lists)).flat();
}

/** What a pass over one object found. */
interface Pass {
  ref: Ref;
  /** What is due for deletion at a later time. */
  deletions: { ref: Ref; deletesAt: string }[];
  /** Why something that it needed could not be read by the user, though the controller may read it. */
  unreadable?: string;
}

export interface Followed {
  /** The last pass over each object. */
  passes: Pass[];
  /** The keys of objects that get a write which was due anyway, whatever the files say. */
  backlog: Set<string>;
}

/** Runs the controller on the overlay until it has no more to write. */
export async function follow(simulation: Simulation, ownNamespace: string): Promise<Followed> {
  const { suite, overlay, key } = simulation;
  const readers = new Readers();
  async function pass(ref: Ref, seen: View, through: Send): Promise<Pass> {
    const deletions: Pass["deletions"] = [];
    let unreadable: string | undefined;
    async function noted<T extends Read<unknown>>(query: Query, reading: Promise<T>): Promise<T> {
      readers.add(ref, query);
      const read = await reading;
      // Another cluster is read with its registration, as the controller reads it.
      if (read.is === "unknown" && isLocal(query) && !query.isOptional && LACKS_RIGHTS.test(read.why))
        unreadable ??= read.why;
      return read;
    }
    function notify({ about, deletesAt }: Event): void {
      if (deletesAt !== undefined) deletions.push({ ref: about, deletesAt });
    }
    const view: View & Reads = {
      ...SETTLED,
      allows: seen.allows,
      get: (read: Ref) => noted(read, seen.get(read)),
      list: (query) => noted(query, seen.list(query)),
    };
    const streak = { failures: Infinity, since: 0 };
    await reconcile({ suite, key, view, send: through, notify, count() {}, memory: {}, streak, isPreview: true }, ref);
    return { ref, deletions, unreadable };
  }

  const [dueAnyway, backlog] = [new Set<string>(), new Set<string>()];
  const refuse: Send = (write) => {
    dueAnyway.add(canonicalJson(write));
    return Promise.resolve({ failure: { code: 403, message: "" } });
  };
  const given = new Set(overlay.altered.map(({ ref }) => refKey(ref)));
  const subjects = await subjectsIn(simulation, [
    ...new Set(overlay.altered.flatMap(({ ref }) => ref.namespace ?? [])),
  ]);
  let unprobed = subjects.filter((ref) => !given.has(refKey(ref)));
  /** The running controller knows who has read an object. Here a pass over the cluster as it is finds that out. */
  async function probeAround(events: Altered[]): Promise<void> {
    const watched = events.flatMap(({ ref }) =>
      isLocal(ref) && suite.watches.some((one) => one.resource === ref.resource) ? ref : [],
    );
    const namespaces = new Set(watched.map(({ namespace }) => namespace));
    const names = new Set(watched.map(({ name }) => name));
    const isEverywhere = namespaces.has(undefined) || namespaces.has(ownNamespace);
    const isNear = ({ namespace, name }: Ref): boolean => isEverywhere || namespaces.has(namespace) || names.has(name);
    await Promise.all(unprobed.filter(isNear).map((ref) => pass(ref, simulation.view, refuse)));
    unprobed = unprobed.filter((ref) => !isNear(ref));
  }

  const passes = new Map<string, Pass>();
  // Even a file that changes nothing has its say in how things stand.
  overlay.events.splice(0, Infinity, ...overlay.altered);
  let again: Ref[] = [];
  for (let round = 0; round < MAX_ROUNDS && overlay.events.length > 0; round++) {
    const events = overlay.events.splice(0);
    await probeAround(events);
    for (const event of events) await collect(simulation, event);
    const owners = events.flatMap((event) => wokenBy(suite, event.ref, { ...event, isListed: true }));
    const woken = [...owners, ...events.flatMap((event) => readers.of(event))];
    const due = new Map(
      [...again, ...woken].filter((ref) => isLocal(ref) && !suite.excludes(ref)).map((ref) => [refKey(ref), ref]),
    );
    again = [];
    for (const [id, ref] of due) {
      const known = overlay.events.length;
      const last = await pass(ref, overlay.view, (write) => {
        if (dueAnyway.has(canonicalJson(write))) backlog.add(refKey(write.ref));
        return send(simulation, ref, write);
      });
      passes.set(id, last);
      if (overlay.events.length > known) again.push(ref);
    }
  }
  return { passes: [...passes.values()], backlog };
}
