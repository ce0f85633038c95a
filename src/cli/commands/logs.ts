import { setTimeout as sleep } from "node:timers/promises";
import { storedHealth } from "../../api/health.ts";
import type { KubeObject, Ref } from "../../api/object.ts";
import { PODS, shortName } from "../../api/resources.ts";
import { jobsNamespace } from "../../api/settings.ts";
import { messageOf, printable, uncoloured } from "../../api/text.ts";
import type { Pod } from "../../api/types.ts";
import { isForbidden } from "../../api/view.ts";
import { STAGE_CONTAINER } from "../../features/clusters/job-state.ts";
import { KUBE_CLUSTERS, madeFor } from "../../features/clusters/names.ts";
import { progressOf, stagePodsOf, type StagePod } from "../../features/clusters/stage-pods.ts";
import { Client } from "../../kube/client.ts";
import { LogReader } from "../../kube/pod-log.ts";
import { ApiError, hasCode } from "../../kube/transport.ts";
import { connectionOf, namespaceOf, type LiveOptions } from "../live.ts";
import { objectNamed, settingsOf } from "../options.ts";

/** A watch would take one more right. */
const POLL_MS = 1000;
/** How many requests in a row may fail before following is given up. */
const MAX_FAILURES = 10;
const IN_STATUS = "the KubeCluster's status.log has the last lines of a stage that is running or has failed";

interface Source {
  client: Client;
  ref: Ref;
  /** The namespace for Jobs. */
  namespace: string;
}

const say = (line: string): void => console.error(printable(line));

function print(lines: string[]): void {
  const safe = (line: string): string => uncoloured(line.replace(/\r$/, "")).replace(/[^\t]+/g, printable);
  process.stdout.write(lines.map((line) => `${safe(line)}\n`).join(""));
}

function forbidden({ namespace }: Source, cause: unknown): unknown {
  const rights = `"list" on pods and "get" on pods/log in namespace ${namespace}`;
  return hasCode(cause, 403) ? new Error(`to read a stage's log you need ${rights}; ${IN_STATUS}`, { cause }) : cause;
}

async function clusterOf({ client, ref }: Source): Promise<KubeObject | undefined> {
  try {
    return await client.get(ref);
  } catch (cause) {
    if (!hasCode(cause, 403)) throw cause;
    throw new Error(`you need "get" on ${KUBE_CLUSTERS} in namespace ${ref.namespace ?? ""}`, { cause });
  }
}

async function podsOf(source: Source, object: KubeObject): Promise<StagePod[]> {
  const { client, ref, namespace } = source;
  const pods: Pod[] = [];
  try {
    await client.eachObject({ resource: PODS, namespace, labels: madeFor(ref) }, (pod) => pods.push(pod as Pod));
  } catch (cause) {
    throw forbidden(source, cause);
  }
  return stagePodsOf(ref, object, pods);
}

const titleOf = ({ stage, job }: StagePod): string => `stage ${stage} (Job ${job})`;
const goneFrom = (job: string): string => `the pod of Job ${job} is gone, and its log with it; ${IN_STATUS}`;

function standingOf({ ref }: Source, object: KubeObject): string {
  const { state = "pending", message } = storedHealth(ref.resource, object);
  return `${shortName(ref)} is ${state === "error" ? "in error" : state}${message ? `: ${message}` : ""}`;
}

/** Names a stage, and gives the way to print what is new in its log. That gives false if the pod has gone. */
function open(source: Source, pod: StagePod): (follow: boolean) => Promise<boolean> {
  const { client, namespace } = source;
  const reader = new LogReader(client, { namespace, pod: pod.name, container: STAGE_CONTAINER });
  say(titleOf(pod));
  return async (follow) => {
    try {
      await reader.read(print, { follow });
      return true;
    } catch (cause) {
      if (hasCode(cause, 404)) return false;
      // A kubelet that refuses the API server gives a 403 too.
      if (hasCode(cause, 403) && isForbidden(cause.message)) throw forbidden(source, cause);
      throw new ApiError(0, `cannot read the log of pod ${pod.name}: ${messageOf(cause)}`);
    }
  };
}

const hasLog = ({ state }: StagePod): boolean => state === "running" || state === "ended";

async function showLast(source: Source, object: KubeObject, pods: StagePod[]): Promise<void> {
  const { job, isRunning, hasBegun } = progressOf(object);
  const present = pods.findLast((pod) => pod.job === job);
  if (job && !isRunning && !present) throw new Error(goneFrom(job));
  if (present?.state === "abandoned")
    throw new Error(`${titleOf(present)} never started, so it has no log; ${standingOf(source, object)}`);
  const last = pods.findLast(hasLog);
  if (job && !(present && hasLog(present))) {
    const waiting = `Job ${job} has not started its stage yet; -f waits for it`;
    if (!last) throw new Error(waiting);
    say(waiting);
  }
  if (!last) {
    const why = hasBegun ? "the pods of its stages are gone, or its recipe skips them" : "no stage has run yet";
    throw new Error(`${why}; ${standingOf(source, object)}`);
  }
  if (!(await open(source, last)(false))) throw new Error(goneFrom(last.job));
}

/** Gives a function that prints what is due, and says whether to go on at once, after a wait, or not at all. */
function follower(source: Source, first: KubeObject, before: StagePod[]): () => Promise<"on" | "wait" | "end"> {
  const { job } = progressOf(first);
  const start = job ? before.findIndex((pod) => pod.job === job) : before.length - 1;
  const done = new Set((start < 0 ? before : before.slice(0, start)).map(({ name }) => name));
  const opened = new Map<string, ReturnType<typeof open>>();
  let said = "";
  return async () => {
    // The object comes first, so that if it is at rest, the list has every pod of its plan.
    const read = await clusterOf(source);
    const object = read?.metadata.uid === first.metadata.uid ? read : undefined;
    const due = (await podsOf(source, object ?? first)).filter(({ name }) => !done.has(name));
    const next = due.find(({ state }) => state !== "waiting");
    if (next?.state === "abandoned") {
      say(`${titleOf(next)} never started`);
      done.add(next.name);
      return "on";
    }
    if (next && (object ?? opened.has(next.name))) {
      const printNews = opened.get(next.name) ?? open(source, next);
      opened.set(next.name, printNews);
      // A stream can end before its container does, so only a read that began after that is known to be the last.
      const isThere = await printNews(next.state === "running");
      if (object && isThere && next.state === "running") return "wait";
      done.add(next.name);
      return "on";
    }
    const standing = object ? standingOf(source, object) : `${shortName(source.ref)} is gone`;
    const isOver = !object || (progressOf(object).isAtRest && due.length === 0);
    if (standing !== said) say((said = standing));
    return isOver ? "end" : "wait";
  };
}

async function follow(step: ReturnType<typeof follower>): Promise<void> {
  for (let failures = 0; ;) {
    let next: Awaited<ReturnType<typeof step>> = "wait";
    try {
      next = await step();
      failures = 0;
    } catch (error) {
      if (!(error instanceof ApiError) || ++failures === MAX_FAILURES) throw error;
      if (failures === 1) say(`warning: ${error.message}; trying again`);
    }
    if (next === "end") return;
    if (next === "wait") await sleep(POLL_MS);
  }
}

export async function run(options: LiveOptions & { follow?: boolean }, operand = ""): Promise<number> {
  const { resource, name } = objectNamed(operand, "kubecluster/site-1");
  if (resource !== KUBE_CLUSTERS)
    throw new Error(`only a KubeCluster has stages; write kubecluster/NAME, or use kubectl logs for ${operand}`);
  const connection = await connectionOf(options);
  const ref = { resource, name, namespace: namespaceOf(options, connection) };
  const source = { client: new Client(connection), ref, namespace: jobsNamespace(settingsOf(options)) };
  const object = await clusterOf(source);
  if (!object) throw new Error(`there is no ${shortName(ref)} in namespace ${ref.namespace}`);
  const pods = await podsOf(source, object);
  const isBusy = !progressOf(object).isAtRest || pods.some(({ state }) => state === "waiting" || state === "running");
  if (options.follow && isBusy) await follow(follower(source, object, pods));
  else await showLast(source, object, pods);
  if (options.follow && !isBusy) say(standingOf(source, object));
  return 0;
}
