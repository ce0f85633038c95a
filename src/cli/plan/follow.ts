import { isSubject } from "../../controller/subjects.ts";
import { isOwnResource } from "../../api/resources.ts";
import { isLocal, refKey, refTo, type Ref } from "../../api/object.ts";
import type { Health } from "../../api/health.ts";
import type { View } from "../../api/view.ts";
import type { Context } from "../../framework/feature.ts";
import { mutate } from "../../framework/mutate.ts";
import { plansFor } from "../../framework/plans.ts";
import type { Suite } from "../../framework/suite.ts";
import type { World } from "./world.ts";

/** Enough for Apps nested to their limit, each of which takes a few passes. */
const MAX_ROUNDS = 20;

export interface Stage extends Omit<Context, "view"> {
  suite: Suite;
  world: World;
}

/** One pass of the controller over one object. It gives the conditions that would be reported, if any. */
async function pass({ suite, world, key, now }: Stage, ref: Ref): Promise<Health[] | undefined> {
  const context = { ref, view: world.view, key, now };
  const stored = await world.current(ref);
  if (!stored) return undefined;
  const completed = await mutate(suite, { ...context, object: stored, old: stored });
  const object = completed === stored ? stored : await world.put(ref, completed);
  const plans = await plansFor(suite, { ...context, object });
  for (const write of plans.flatMap((plan) => plan.writes ?? [])) await world.carryOut(write);

  const reports = plans.map((plan) => plan.report?.(new Map()) ?? {});
  if (reports.some(({ provisional }) => provisional)) return undefined;
  const written = await world.current(ref);
  if (written && isOwnResource(ref.resource)) {
    const status = Object.assign({}, written.status, ...reports.map((report) => report.status)) as object;
    await world.put(ref, { ...written, status });
  }
  return reports.flatMap(({ conditions = [] }) => conditions);
}

/** The stored objects in these objects' namespaces whose plans read one of them, as an App reads its ConfigMap. */
async function dependentsOf({ suite, world, key, now }: Stage, refs: Ref[]): Promise<Ref[]> {
  const keys = new Set(refs.map(refKey));
  async function depends(ref: Ref): Promise<boolean> {
    const reads: string[] = [];
    const view: View = { ...world.view, get: (read: Ref) => (reads.push(refKey(read)), world.view.get(read)) };
    const object = await world.current(ref);
    if (object) await plansFor(suite, { ref, object, view, key, now });
    return reads.some((read) => keys.has(read));
  }
  const namespaces = [...new Set(refs.flatMap(({ namespace }) => namespace ?? []))];
  const found = namespaces.flatMap((namespace) =>
    suite.subjects.map(async (resource) => {
      const items = await world.view.list({ resource, namespace });
      const subjects = (items.is === "found" ? items.value : []).filter((partial) => isSubject(resource, partial));
      const others = subjects.map((partial) => refTo(resource, partial)).filter((ref) => !keys.has(refKey(ref)));
      const answers = await Promise.all(others.map(depends));
      return others.filter((_, i) => answers[i]);
    }),
  );
  return (await Promise.all(found)).flat();
}

/** Plays the garbage collector for the objects of Pratique's own kinds that have been deleted. */
async function collect({ suite, world }: Stage): Promise<void> {
  for (const { ref: owner, before, after } of world.altered) {
    if (after || !before || !isOwnResource(owner.resource) || !isLocal(owner)) continue;
    for (const resource of new Set(suite.watches.map((watched) => watched.resource))) {
      const items = await world.view.list({ resource, namespace: owner.namespace });
      for (const partial of items.is === "found" ? items.value : [])
        if (partial.metadata.ownerReferences?.some(({ uid }) => uid === before.metadata.uid))
          await world.put(refTo(resource, partial), undefined);
    }
  }
}

/** Runs the controller on the world until it has no more to write. Gives what it would then say of each object. */
export async function follow(stage: Stage): Promise<{ ref: Ref; conditions: Health[] }[]> {
  const { suite, world } = stage;
  const dependents = await dependentsOf(
    stage,
    world.altered.map(({ ref }) => ref),
  );
  const said = new Map<string, { ref: Ref; conditions: Health[] }>();
  for (let round = 0, revision = -1; round < MAX_ROUNDS && revision !== world.revision; round++) {
    revision = world.revision;
    const subjects = world.altered
      .filter(({ ref, before, after }) => after && [before, after].some((one) => one && isSubject(ref.resource, one)))
      .map(({ ref }) => ref)
      .filter((ref) => isLocal(ref) && suite.subjects.includes(ref.resource));
    for (const [key, ref] of new Map([...subjects, ...dependents].map((ref) => [refKey(ref), ref]))) {
      const conditions = await pass(stage, ref);
      if (conditions) said.set(key, { ref, conditions });
    }
    await collect(stage);
  }
  return [...said.values()];
}
