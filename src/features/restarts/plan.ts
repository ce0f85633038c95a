import { hash } from "node:crypto";
import { textOf, valueOf } from "../../api/annotation.ts";
import { anError, type Health } from "../../api/health.ts";
import { valueAt, withValueAt } from "../../api/json.ts";
import { withAnnotations, type KubeObject } from "../../api/object.ts";
import { lackIn, type Reference } from "../../api/pod-references.ts";
import { valueIfFound } from "../../api/read.ts";
import { shortName } from "../../api/resources.ts";
import { isPaused, outdatedPods, strategyOf } from "../../api/rollout.ts";
import { count, either, firstFew, shellWord } from "../../api/text.ts";
import { causeOf, entryFor, hasChanged, textOfUsedContent, USED_CONTENT } from "../../api/used-content.ts";
import { UNDONE, usedContentOf, type Entry, type UsedContent } from "../../api/used-content.ts";
import { found } from "../../api/view.ts";
import { troubleWith } from "../../apply/changes.ts";
import type { Input, Metric } from "../../framework/feature.ts";
import type { Plan, Sample } from "../../framework/plan.ts";
import { RESTART_DELAY, restarting } from "../../framework/restart.ts";
import { MAX_FOLLOWED, needsByObject, type Followed } from "./followed.ts";
import { CONTENT_HASH } from "./mutate.ts";

export const METRICS = {
  restarts: {
    type: "counter",
    name: "pratique_restarts_total",
    help: "Restarts of workloads that have restart-on-change.",
    labels: ["kind"],
  },
  pending: {
    type: "gauge",
    name: "pratique_restarts_pending",
    help: "Such workloads whose content has changed, by what their restart waits for (turn, resume or content).",
    labels: ["waits_for"],
  },
} satisfies Record<string, Metric>;

/** How a workload stands while nothing has changed. */
export function atRest(workload: KubeObject, followed: Followed[]): Health {
  const titles = followed.map(({ title }) => title);
  const which = titles.length > 4 ? `one of ${firstFew(titles, 3)}` : either(titles);
  const when = valueOf(RESTART_DELAY, workload) ? `${textOf(RESTART_DELAY, workload)?.trim() ?? ""} after` : "when";
  return { state: "ready", message: titles.length > 0 ? `restarts ${when} ${which} changes` : "nothing restarts it" };
}

/** One object as it is now, or what is amiss with it. */
type Present = { title: string } & (
  { object: KubeObject | undefined; entry: Entry; isChanged: boolean } | { health: Health; holds: boolean }
);

/** An object, unless it cannot be read or new pods could not start with it. */
async function usable(
  { ref, view }: Input,
  { resource, name }: Pick<Reference, "resource" | "name">,
  needs: Reference[],
  wasThere: boolean,
): Promise<{ object: KubeObject | undefined } | { health: Health }> {
  const read = await view.get({ resource, namespace: ref.namespace, name });
  if (read.is === "unknown")
    return { health: { state: "pending", message: `not restarted until it can be read: ${read.why}` } };
  const object = valueIfFound(read);
  const lack = lackIn(object, needs);
  if (lack === undefined) return { object };
  if (!wasThere) return { health: { state: "pending", message: `new pods cannot start while ${lack}` } };
  return { health: anError(`not restarted, since ${lack} and new pods could not start; put it back`) };
}

async function presentOf(input: Input, one: Followed, recorded: Entry | undefined): Promise<Present> {
  const { title } = one;
  const result = await usable(input, one, one.needs, recorded !== undefined);
  if ("health" in result) return { title, ...result, holds: true };
  await input.nextSlice?.();
  const place = { key: input.key, namespace: input.ref.namespace };
  const [entry, isChanged] = [entryFor(place, one, result.object), hasChanged(place, one, result.object, recorded)];
  // Kubernetes cannot tell whether the program needs what only the annotation names.
  if (one.isExtra && !result.object && isChanged)
    return { title, health: anError(`not restarted for ${title}, which does not exist; put it back`), holds: false };
  return { title, ...result, entry, isChanged };
}

/** What is amiss with the objects that new pods need, and whose changes restart nothing. */
async function lacksElsewhere(input: Input, followed: Followed[]): Promise<Health[]> {
  const needs = needsByObject(input.object);
  for (const { title } of followed) needs.delete(title);
  const results = [...needs.values()]
    .slice(0, MAX_FOLLOWED)
    .flatMap((all) => all.slice(0, 1).map((first) => usable(input, first, all, true)));
  return (await Promise.all(results)).flatMap((result) => ("health" in result ? result.health : []));
}

function awaitingDeletion({ ref, object }: Input): Health[] {
  const pods = strategyOf(object) === "OnDelete" ? outdatedPods(ref.resource, object) : 0;
  const message = `${count(pods, "pod")} must be deleted to get the present content, since the strategy is OnDelete`;
  return pods > 0 && valueAt(object, ...CONTENT_HASH) !== undefined ? [{ state: "paused", message }] : [];
}

function rolledBack({ ref }: Input, recorded: UsedContent): Health[] {
  const command = `kubectl rollout restart ${shellWord(shortName(ref))} -n ${ref.namespace ?? ""}`;
  const message = `a restart was rolled back, so its pods may have earlier content; to replace them, run: ${command}`;
  return [...recorded.values()].some(({ revision }) => revision === UNDONE) ? [{ state: "paused", message }] : [];
}

/** A workload may lack dozens of objects, which would crowd all else out of its message. */
function theWorst(all: Health[]): Health[] {
  const sorted = [...all.filter(({ state }) => state === "error"), ...all.filter(({ state }) => state !== "error")];
  const rest = sorted.slice(2, 3).map(({ state }) => ({ state, message: `and ${all.length - 2} more like that` }));
  return [...sorted.slice(0, 2), ...rest];
}

const pending = (waits_for: string): Sample[] => [{ metric: METRICS.pending.name, labels: { waits_for }, value: 1 }];

/** Restarts a workload if what it follows is no longer what its record says. */
export async function planRestart(input: Input, followed: Followed[]): Promise<Plan> {
  const { ref, object } = input;
  const recorded = usedContentOf(object);
  const all = await Promise.all(followed.map((one) => presentOf(input, one, recorded.get(one.title))));
  const [amiss, present] = [all.filter((one) => "health" in one), all.filter((one) => "entry" in one)];
  const changed = present.filter(({ isChanged }) => isChanged);
  const troubles = [
    ...theWorst(amiss.map(({ health }) => health)),
    ...awaitingDeletion(input),
    ...rolledBack(input, recorded),
  ];
  const conditions = troubles.length > 0 ? troubles : [atRest(object, followed)];
  const isHeld = amiss.some(({ holds }) => holds);
  if (changed.length === 0)
    return { conditions, samples: amiss.some(({ health }) => health.state === "error") ? pending("content") : [] };
  const lacks = await lacksElsewhere(input, followed);
  if (isHeld || lacks.length > 0) return { conditions: [...troubles, ...theWorst(lacks)], samples: pending("content") };
  const titles = changed.map(({ title }) => title);
  if (isPaused(object)) {
    const message = `${firstFew(titles, 3)} changed; it restarts once it is resumed`;
    return { conditions: [...troubles, { state: "paused", message }], samples: pending("resume") };
  }

  const record = textOfUsedContent(
    new Map([...recorded, ...present.map(({ title, entry }) => [title, entry] as const)]),
  );
  // Content that changes back must not bring back an earlier hash: the pods that have that may have started since.
  const contentHash = hash("sha256", `${object.metadata.generation ?? 0} ${record}`).slice(0, 32);
  const restarted = withValueAt(withAnnotations(object, { [USED_CONTENT.key]: record }), CONTENT_HASH, contentHash);
  const restart = restarting(object, { changed: titles, content: record, cause: causeOf(changed[0]?.object) });
  return {
    desired: [{ ref, object: restarted, live: found(object), isEdit: true, ...restart }],
    report: (changes) => ({
      conditions: [...conditions, ...changes.filter(({ failure }) => failure).flatMap(troubleWith)],
      samples: changes.some(({ stored }) => stored) ? [] : pending("turn"),
      counts: changes.flatMap(({ stored }) =>
        stored ? { metric: METRICS.restarts.name, labels: { kind: ref.resource }, value: 1 } : [],
      ),
    }),
  };
}
