import { OWNED_BY } from "../api/annotation.ts";
import { sameJson } from "../api/json.ts";
import { isLocal, refTo, type KubeObject, type Ref } from "../api/object.ts";
import { lackIn, needsOf } from "../api/pod-references.ts";
import { shortName, WORKLOADS } from "../api/resources.ts";
import { isPaused, strategyOf } from "../api/rollout.ts";
import { compareText, count, firstFew } from "../api/text.ts";
import { workloadSpec } from "../api/types.ts";
import { APP_CONTENT_HASH, contentUsedBy, dataOf, pickedFrom, usedContentOf } from "../api/used-content.ts";
import type { Query, View } from "../api/view.ts";
import type { Input } from "./feature.ts";
import { note, type Finding } from "./finding.ts";

// Which workloads a change of content would restart, for a dry run and for `pratique plan`.

/** Past this many namespaces, one list of the whole cluster answers for all. */
const MAX_LISTS = 16;
/** How many workloads a note names, and in how many namespaces the reader's rights are asked about. */
const [MAX_NAMED, MAX_REVIEWED] = [10, 32];

/** Workloads that may restart, and why others could not be looked at. */
export interface Followers {
  workloads: Ref[];
  unread?: string;
}

/** The workloads in these namespaces of a cluster that may follow an object of this kind and name. */
export async function followersOf(
  view: View,
  object: Query & { name: string },
  namespaces: string[],
): Promise<Followers> {
  const [{ cluster }, wanted] = [object, new Set(namespaces)];
  const scopes = wanted.size > MAX_LISTS ? [undefined] : [...wanted];
  const followers: Followers = { workloads: [] };
  const lists = WORKLOADS.flatMap((resource) =>
    scopes.map(async (namespace) => {
      const read = await view.list({ cluster, resource, namespace });
      if (read.is === "unknown") followers.unread ??= read.why;
      for (const one of read.is === "found" ? read.value : []) {
        const [record, { labels, namespace = "" }] = [usedContentOf(one), one.metadata];
        // An App's Deployment has no record until its first restart.
        const mayFollow = record.has(shortName(object)) || (record.size === 0 && labels?.[OWNED_BY] !== undefined);
        if (mayFollow && wanted.has(namespace)) followers.workloads.push(refTo(resource, one, cluster));
      }
    }),
  );
  await Promise.all(lists);
  return followers;
}

/** A change to a ConfigMap or Secret. */
export interface ContentChange {
  ref: Ref;
  before: KubeObject | undefined;
  after: KubeObject;
}

interface Effect {
  workload: Ref;
  /** What becomes of it, as the start of a note. */
  outcome: string;
}

export interface Effects extends Pick<Followers, "unread"> {
  effects: Effect[];
}

function outcomeFor(workload: KubeObject, { ref, before, after }: ContentChange): string | undefined {
  const [title, { spec: pod = {}, metadata } = {}] = [shortName(ref), workloadSpec(workload).template];
  const isRecorded = usedContentOf(workload).has(title);
  const isApps = metadata?.annotations?.[APP_CONTENT_HASH] !== undefined;
  const used = contentUsedBy(pod).get(title) ?? (isRecorded ? ref : undefined);
  if (!used || !(isRecorded || isApps)) return undefined;
  const [was, is] = [before, after].map((one) => pickedFrom(dataOf(ref.resource, one), used));
  if (sameJson(was, is)) return undefined;
  const needs = needsOf(pod).filter((need) => shortName(need) === title);
  if (lackIn(after, needs) !== undefined) return "would take away a key that is needed by";
  if (isPaused(workload)) return "would restart, once resumed,";
  return strategyOf(workload) === "OnDelete" ? "would wait for you to delete the pods of" : "would restart";
}

/** What becomes of each follower, given the change in its namespace. */
export async function effectsOf(
  { view, nextSlice }: Input,
  { workloads, unread }: Followers,
  changeIn: (namespace: string) => Promise<ContentChange | undefined>,
): Promise<Effects> {
  const result: Effects = { effects: [], unread };
  const each = workloads.map(async (workload) => {
    const [read, change] = await Promise.all([view.get(workload), changeIn(workload.namespace ?? "")]);
    if (read.is === "unknown") result.unread ??= read.why;
    await nextSlice?.();
    const outcome = read.is === "found" && change ? outcomeFor(read.value, change) : undefined;
    if (outcome !== undefined) result.effects.push({ workload, outcome });
  });
  await Promise.all(each);
  return result;
}

/** The names of those workloads that the writer may list. */
async function visible({ ref, writerMay }: Input, workloads: Ref[]): Promise<string[]> {
  const reviewed = new Set([...new Set(workloads.map(({ namespace }) => namespace))].sort().slice(0, MAX_REVIEWED));
  const names = workloads.map(async (workload) => {
    const { cluster = "", resource, namespace = "" } = workload;
    const may = async (scope?: string): Promise<boolean> =>
      (await writerMay?.({ verb: "list", resource, namespace: scope })) ?? true;
    if (!(await may()) && !(reviewed.has(namespace) && (await may(namespace)))) return [];
    const where = isLocal(workload)
      ? namespace === ref.namespace
        ? ""
        : ` in ${namespace}`
      : ` in ${cluster}/${namespace}`;
    return shortName(workload) + where;
  });
  return (await Promise.all(names)).flat().sort(compareText);
}

/** A note for each outcome. Workloads that the writer may not list are counted, and not named. */
export async function notesOn(input: Input, { effects, unread }: Effects, prefix = ""): Promise<Finding[]> {
  const outcomes = [...new Set(effects.map(({ outcome }) => outcome))].sort(compareText);
  const notes = outcomes.map(async (outcome) => {
    const workloads = effects.flatMap((one) => (one.outcome === outcome ? one.workload : []));
    const names = await visible(input, workloads);
    const hidden = workloads.length - names.length;
    const parts = [firstFew(names, MAX_NAMED), hidden > 0 && `${count(hidden, "workload")} that you cannot list`];
    return note(`${prefix}${outcome} ${parts.filter(Boolean).join(", and ")}`);
  });
  const doubt = unread === undefined ? [] : [note(`${prefix}could not look at all workloads: ${unread}`)];
  return [...(await Promise.all(notes)), ...doubt];
}
