import { isReplica } from "../../api/annotation.ts";
import { DATA_RESOURCES } from "../../api/data.ts";
import { isLocal, refTo, type Ref } from "../../api/object.ts";
import { shortName } from "../../api/resources.ts";
import type { Settings } from "../../api/settings.ts";
import { isSource } from "../../api/source.ts";
import { count } from "../../api/text.ts";
import { overlay } from "../../api/view.ts";
import { listTargets, type FanOut, type Target } from "../../framework/fan-out.ts";
import type { Input } from "../../framework/feature.ts";
import { note, type Finding } from "../../framework/finding.ts";
import { effectsOf, followersOf, notesOn, type ContentChange, type Effects } from "../../framework/would-restart.ts";
import type { PlacePlan } from "./fan-out.ts";
import type { Intent } from "./intent.ts";
import { replicationsOf } from "./replications/source.ts";
import { REPLICATIONS } from "./resources.ts";
import { isBeingKept } from "./rollout/machine.ts";
import { OTHERS, stageOf, stageOfCluster } from "./rollout/stages.ts";
import { progressOf, stagingOf, type Staging } from "./rollout/staging.ts";
import type { Site } from "./sites.ts";
import { reachOf } from "./survey.ts";
import { includesNamespace } from "./targeting.ts";

/** How many Replications of one source get notes. */
const MAX_OWNERS = 5;

/** What a change comes to in one cluster. */
interface Outlook extends Effects {
  site: Site;
  /** Absent if the cluster cannot be read. */
  targets?: Map<string, Target>;
}

/** Only the targets that have a workload which may restart are planned. */
async function outlookIn(
  input: Input,
  { spec, granted }: Intent,
  site: Site,
  fanOut: FanOut<PlacePlan>,
): Promise<Outlook> {
  const { view, now } = input;
  const listed = await listTargets(fanOut, view);
  if (listed.is === "unknown") return { site, effects: [] };
  const isWanted = ({ namespace, home }: Target): boolean =>
    home !== undefined &&
    [spec.asked, granted].every((scope) => includesNamespace(scope, namespace, home.metadata.labels ?? {}));
  const targets = new Map(listed.value.filter(isWanted).map((target) => [target.namespace, target]));
  if (!DATA_RESOURCES.includes(spec.replica.resource)) return { site, targets, effects: [] };
  async function changeAt(target: Target | undefined): Promise<ContentChange | undefined> {
    const { desired, live } = (target && (await fanOut.plan(target, view, now))?.verdict?.change) ?? {};
    return desired?.object && !desired.hold ? { ref: desired.ref, before: live, after: desired.object } : undefined;
  }
  const changes = new Map<string, Promise<ContentChange | undefined>>();
  function changeIn(namespace: string): Promise<ContentChange | undefined> {
    const change = changes.get(namespace) ?? changeAt(targets.get(namespace));
    changes.set(namespace, change);
    return change;
  }
  return {
    site,
    targets,
    ...(await effectsOf(input, await followersOf(view, fanOut.query, [...targets.keys()]), changeIn)),
  };
}

async function stagedNotes(input: Input, staging: Staging, outlooks: Outlook[], prefix: string): Promise<Finding[]> {
  const { rollout, revision } = staging;
  const each = rollout.stages.map(async (stage) => {
    const isIn = ({ site, targets }: Outlook, namespace = ""): boolean =>
      stageOf(rollout, site.labels, targets?.get(namespace)?.home?.metadata.labels) === stage;
    const size = outlooks.flatMap((one) =>
      [...(one.targets?.keys() ?? [])].filter((namespace) => isIn(one, namespace)),
    ).length;
    const unread = outlooks.filter(
      ({ site, targets }) => !targets && (stageOfCluster(rollout, site.labels) ?? stage) === stage,
    );
    const effects = outlooks.flatMap((one) => one.effects.filter(({ workload }) => isIn(one, workload.namespace)));
    const facts = [
      `${count(size, "target")}${unread.length > 0 ? ", and any in other clusters" : ""}`,
      ...(rollout.manual.includes(stage) ? ["after approval"] : []),
    ];
    const summary = stage === OTHERS && size + unread.length === 0 ? [] : [`${stage} (${facts.join(", ")})`];
    return { summary, notes: await notesOn(input, { effects }, `${prefix}stage ${stage}: `) };
  });
  const stages = await Promise.all(each);
  const order = stages.flatMap(({ summary }) => summary).join(", then ");
  return [note(`${prefix}would release revision ${revision} to ${order}`), ...stages.flatMap(({ notes }) => notes)];
}

/** What becomes of the replicas of one source or Replication, which is `owner`. */
async function notesFor(settings: Settings, input: Input, owner: Pick<Input, "ref" | "object">): Promise<Finding[]> {
  const planning = { ...input, ...owner };
  const { intent, sites, fanOuts } = await reachOf(settings, planning, { isStaged: false });
  const may = async (verb: string, { resource, namespace, name }: Ref): Promise<boolean> =>
    (await input.writerMay?.({ verb, resource, namespace, name })) ?? true;
  // Its writer is about to be refused.
  if (
    !intent ||
    (input.ref.resource === REPLICATIONS && !intent.spec.isRequest && !(await may("get", intent.spec.source)))
  )
    return [];
  const prefix =
    owner.ref === input.ref ? "" : `${(await may("get", owner.ref)) ? shortName(owner.ref) : "a Replication"}: `;
  const staging = await stagingOf(settings, planning, intent);
  const stored = progressOf(owner.ref === input.ref ? input.old : owner.object);
  if (staging && staging.revision === stored?.revision && staging.progress.stagesHash === stored.stagesHash) return [];

  const wanted = fanOuts.flatMap(({ site, isTarget, fanOut }) =>
    sites.flatMap((one) => (isTarget && one.name === site ? { one, fanOut } : [])),
  );
  const outlooks = await Promise.all(wanted.map(({ one, fanOut }) => outlookIn(input, intent, one, fanOut)));
  const unread = outlooks.filter(({ targets }) => !targets);
  const doubts = await notesOn(
    input,
    { effects: [], unread: outlooks.find((one) => one.unread !== undefined)?.unread },
    prefix,
  );
  if (unread.length > 0 && DATA_RESOURCES.includes(intent.spec.replica.resource) && (staging ?? input.old)) {
    const where = unread.some(({ site }) => isLocal(site)) ? "the targets" : count(unread.length, "other cluster");
    doubts.push(
      note(`${prefix}did not look at the workloads in ${where}${input.writerMay ? "; pratique plan does" : ""}`),
    );
  }
  if (staging && staging.progress.phase !== "Complete" && !isBeingKept(staging.progress))
    return [...(await stagedNotes(input, staging, outlooks, prefix)), ...doubts];
  const which = staging?.progress.lastGood === undefined ? "the first" : "the last good one";
  const atOnce = staging
    ? [note(`${prefix}revision ${staging.revision} is ${which}, and would go everywhere at once`)]
    : [];
  return [
    ...atOnce,
    ...(await notesOn(input, { effects: outlooks.flatMap(({ effects }) => effects) }, prefix)),
    ...doubts,
  ];
}

/** The stages that a write to a source or a Replication would go through, and the workloads that it would restart. */
export async function previewReplication(settings: Settings, given: Input): Promise<Finding[]> {
  const { ref, object, old } = given;
  if (isReplica(object)) return [];
  // What a writer sends as status is not stored.
  if (ref.resource === REPLICATIONS)
    return notesFor(settings, given, { ref, object: { ...object, status: old?.status } });
  const input = { ...given, view: overlay([{ ref, object }], given.view) };
  const read = await replicationsOf(settings, input.view, ref);
  if (read.is === "unknown") return [note(`could not look for its Replications: ${read.why}`)];
  const replications = read.value.slice(0, MAX_OWNERS).map((one) => ({ ref: refTo(REPLICATIONS, one), object: one }));
  const owners = [...(isSource(object) ? [{ ref, object }] : []), ...replications];
  const notes = (await Promise.all(owners.map((owner) => notesFor(settings, input, owner)))).flat();
  const more = read.value.length - replications.length;
  return more > 0 ? [...notes, note(`did not look at ${more} more of its Replications`)] : notes;
}
