import { readFile } from "node:fs/promises";
import { availableParallelism } from "node:os";
import { join } from "node:path";
import { text } from "node:stream/consumers";
import { setTimeout as sleep } from "node:timers/promises";
import { isDeepStrictEqual } from "node:util";
import { startProcess, waitUntil } from "../../dist/sandbox/processes.js";
import { at, base64, manifest } from "../../test/support/objects.js";
import { range } from "../rig.js";
import { cpuMs, untilIdleFor } from "./cpu.js";
import { launch, sumOf } from "./instance.js";
import { get, write } from "./objects.js";

const LOOPS_PER_CORE = 4;
const PATIENCE_MS = 120_000;
const LEASE = manifest("coordination.k8s.io/v1", "Lease", "pratique-system", "pratique");
const WEBHOOKS = ["Mutating", "Validating"].map((phase) =>
  manifest("admissionregistration.k8s.io/v1", `${phase}WebhookConfiguration`, undefined, "pratique"),
);

/** A removed key leaves no entry of its writer's in `managedFields`, as a changed one does. */
const DRIFTS = [
  { do: "delete" },
  { do: "merge", patch: { data: { token: base64("edited") } } },
  { do: "merge", patch: { data: { user: null } } },
];

/** Flow control exempts the administrator and the API server itself, so all that it counts otherwise is Pratique's. */
async function requestsSoFar({ cluster }) {
  const metrics = await cluster.client.transport.exchange({ path: "/metrics", accept: "text/plain" }, text);
  return sumOf(metrics, /^apiserver_flowcontrol_dispatched_requests_total\{(?!.*priority_level="exempt")/);
}

/** Deletes or edits some replicas, and gives them. The webhooks would refuse that, so they are taken out meanwhile. */
async function drift(rig, source, namespaces) {
  const webhooks = await Promise.all(WEBHOOKS.map((one) => get(rig, one)));
  for (const one of webhooks) await write(rig, one, { do: "delete" });
  const replicas = DRIFTS.map((_, i) =>
    at(source, namespaces[Math.floor(((i + 0.5) / DRIFTS.length) * namespaces.length)]),
  );
  for (const [i, replica] of replicas.entries())
    await waitUntil("a write to a replica", () => write(rig, replica, DRIFTS[i]).then(() => true), []);
  for (const one of webhooks) await rig.create({ ...one, metadata: { name: one.metadata.name } });
  return replicas;
}

const startBusyLoops = ({ dir }) =>
  range(LOOPS_PER_CORE * availableParallelism()).map(() =>
    startProcess({ name: "loop", command: "sh", args: ["-c", "while :; do :; done"], logFile: join(dir, "loops.log") }),
  );

/** The longest time between two renewals of the Lease, from now until the signal aborts. */
async function longestRenewalSeconds(rig, signal) {
  const renewedAt = async () => Date.parse((await get(rig, LEASE)).spec.renewTime);
  const began = Date.now();
  let [last, longest] = [Infinity, 0];
  while (!signal.aborted) {
    const renewed = await renewedAt();
    if (renewed >= began) [last, longest] = [renewed, Math.max(longest, renewed - last)];
    await sleep(400);
  }
  return Math.max(longest, Date.now() - last) / 1000;
}

/**
 * Starts Pratique on a source whose replicas were in sync when it stopped, but for a few that have drifted since. It is
 * done when those are mended, its metrics have every target in sync, and it is idle.
 */
export async function restart(rig, { source, namespaces, isBusy }) {
  const { data } = await get(rig, source);
  const drifted = await drift(rig, source, namespaces);
  const unmended = async () =>
    (await Promise.all(drifted.map((one) => get(rig, one)))).filter((one) => !isDeepStrictEqual(one?.data, data))
      .length;
  if ((await unmended()) !== drifted.length) throw new Error("a replica did not drift");

  const requestsBefore = await requestsSoFar(rig);
  const loops = isBusy ? startBusyLoops(rig) : [];
  rig.children.push(...loops);
  const over = new AbortController();
  const renewals = longestRenewalSeconds(rig, over.signal).catch(() => NaN);
  const began = performance.now();
  let pratique;
  try {
    pratique = await launch(rig, `restart-${namespaces.length}${isBusy ? "-busy" : ""}`);
    const inSync = () => pratique.metric(/^pratique_replication_targets\{.*outcome="in-sync"/).catch(() => 0);
    let isDone = false;
    const isOver = async () => {
      isDone = (await unmended()) === 0 && (await inSync()) === namespaces.length;
      return isDone || performance.now() - began > PATIENCE_MS;
    };
    await pratique.until("the restart", isOver, 500);
    const seconds = isDone ? (performance.now() - began) / 1000 : Infinity;
    if (isDone) await untilIdleFor(pratique.pid, 2000);
    over.abort();
    return {
      seconds,
      cpuSeconds: cpuMs(pratique.pid) / 1000,
      requests: (await requestsSoFar(rig)) - requestsBefore,
      leasesLost: (await readFile(pratique.logFile, "utf8")).split("lost the Lease").length - 1,
      longestRenewalSeconds: await renewals,
      unmended: await unmended(),
    };
  } finally {
    over.abort();
    await Promise.all(loops.map((loop) => loop.stop("SIGKILL")));
    await pratique?.stop();
  }
}
