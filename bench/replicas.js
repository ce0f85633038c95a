import { isDeepStrictEqual } from "node:util";
import { at, namespace, secret } from "../test/support/objects.js";
import { changesFor, costOf, idleShareOf, untilIdleFor } from "./busy/cpu.js";
import { withPratique } from "./busy/instance.js";
import { apply, content, createNamespaces, get, untilExists, untilInSync, write } from "./busy/objects.js";
import { restart } from "./busy/restart.js";
import { counted, sizesFor } from "./busy/sizes.js";
import { goal, peakMb, range, table, withRig } from "./rig.js";

const PER_BATCH = 5;
/** At least so many replicas are written at every size, so that the smallest is not measured on colder code. */
const WARM_UP_WRITES = 2000;
/** A leader stops writing when it has not renewed for two thirds of the Lease's 15 s. */
const RENEW_DEADLINE_SECONDS = 10;
const UNRELATED = namespace("unrelated");

const newSource = () => secret("source", "registry", { "replicate-to": "team-*", "on-drift": "overwrite" }, content());

async function update(rig, pratique, namespaces) {
  const source = await apply(rig, newSource());
  const isUpdated = async () => isDeepStrictEqual((await get(rig, at(source, namespaces.at(-1))))?.data, source.data);
  await pratique.until("the last replica", isUpdated);
  await untilInSync(rig, pratique, source, namespaces.length);
  return source;
}

/** The namespaces in `added` do not exist yet. Making them, one by one, is the first change to be measured. */
async function measureChanges(rig, pratique, existing, added) {
  const { pid } = pratique;
  let source;
  for (let written = 0; written < WARM_UP_WRITES; written += existing.length)
    source = await update(rig, pratique, existing);
  const idleShare = await idleShareOf(pid);
  const cost = (change, perBatch = PER_BATCH) => costOf(pratique, { idleShare, perBatch }, change);

  const newNamespace = await cost(async (i) => {
    await rig.create(namespace(added[i]));
    await untilExists(rig, pratique, at(source, added[i]));
  });
  const deletedReplica = await cost(async (i) => {
    await write(rig, at(source, existing[i]), { do: "delete" });
    await untilExists(rig, pratique, at(source, existing[i]));
  });
  await untilInSync(rig, pratique, source, existing.length + added.length);
  await untilIdleFor(pid, 1000);
  const annotation = await cost((i) => {
    const annotations = { "example.com/note": `${existing.length}-${i}` };
    return write(rig, UNRELATED, { do: "merge", patch: { metadata: { annotations } } });
  }, 2 * PER_BATCH);

  await update(rig, pratique, [...existing, ...added]);
  await untilIdleFor(pid, 1000);
  return {
    newNamespaceMs: newNamespace.cpuMs,
    deletedReplicaMs: deletedReplica.cpuMs,
    annotationMs: annotation.cpuMs,
    annotationPasses: annotation.passes,
    idleMsPerSecond: idleShare * 1000,
    peakMb: peakMb(pid),
  };
}

/** Judges the largest size so far, against the smallest where the goal is a ratio. */
function judgeChanges(results) {
  table(results);
  const rows = Object.entries(results);
  const [[fewest, base], [targets, figures]] = [rows[0], rows.at(-1)];
  const changes = { "a new namespace": "newNamespaceMs", "a deleted replica": "deletedReplicaMs" };
  for (const [what, figure] of Object.entries(changes))
    goal(`CPU for ${what} at ${targets}, of that at ${fewest}`, figures[figure] / base[figure], { atMost: 2 });
  goal(`CPU for an unrelated namespace's annotation at ${targets}, ms`, figures.annotationMs, { atMost: 10 });
  goal(`passes for that annotation at ${targets}`, figures.annotationPasses, { atMost: 0 });
  goal(`peak memory with ${targets} in sync, MB`, figures.peakMb, { atMost: 160 });
}

function judgeRestarts(results, size) {
  table(results);
  for (const [what, figures] of Object.entries(results)) {
    // Enough for every kind's list and watch, the Lease, and pages of 100 namespaces and of 100 replicas.
    goal(`${what}: requests`, figures.requests, { atLeast: 1, atMost: 150 + size / 50 });
    goal(`${what}: times that the Lease was lost`, figures.leasesLost, { atMost: 0 });
    goal(`${what}: longest wait for a renewal, s`, figures.longestRenewalSeconds, { atMost: RENEW_DEADLINE_SECONDS });
    goal(`${what}: drifted replicas that were not mended`, figures.unmended, { atMost: 0 });
    if (figures.seconds === Infinity) goal(`${what}: seconds until all are in sync`, Infinity, { atMost: 120 });
  }
}

/** What single changes and a restart cost, as one source's targets grow from 100 to 10,000. Each size has a new process. */
export default () =>
  withRig(async (rig) => {
    await withPratique(rig, "replicas-set-up", () =>
      rig.create(namespace("source", { "allow-replicate-to": "team-*" })),
    );
    await rig.create(UNRELATED);
    const sizes = sizesFor(10_000, [100, 1000, 10_000]);
    const changes = {};
    for (const [i, size] of sizes.entries()) {
      const namespaces = range(size).map((n) => `team-${String(n).padStart(4, "0")}`);
      const [existing, added] = [namespaces.slice(0, -changesFor(PER_BATCH)), namespaces.slice(-changesFor(PER_BATCH))];
      await createNamespaces(rig, existing.slice(sizes[i - 1]));
      changes[counted(size, "targets")] = await withPratique(rig, `replicas-${size}`, (pratique) =>
        measureChanges(rig, pratique, existing, added),
      );
      if (i === 0) continue;
      judgeChanges(changes);
      const restarts = {};
      for (const isBusy of [false, true]) {
        const what = `a restart with ${counted(size, "replicas")}${isBusy ? ", beside busy loops" : ""}`;
        restarts[what] = await restart(rig, { source: newSource(), namespaces, isBusy });
      }
      judgeRestarts(restarts, size);
    }
  });
