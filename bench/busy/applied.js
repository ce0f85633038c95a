import { at, configMap, namespace } from "../../test/support/objects.js";
import { goal, inParallel, peakMb, range, secondsFor, table, withRig } from "../rig.js";
import { cpuMs, untilIdleFor } from "./cpu.js";
import { launch, withPratique } from "./instance.js";
import { untilExists } from "./objects.js";
import { counted, sizesFor } from "./sizes.js";

const STATED = 500;
const MB_IN_MIB = 1.048576;

/** 150 KB of JSON. One character outside Latin-1 makes V8 keep a whole text in two bytes a character. */
const DASHBOARD = JSON.stringify(range(2330).map((id) => ({ id, title: `p99 → ${id}`, type: "timeseries", span: 12 })));

/**
 * A ConfigMap as `kubectl apply` leaves it. Those past the stated number have the annotation but not the data, which
 * no list of metadata shows: with both, 5,000 would take 1.6 GB of etcd's quota of 2 GiB before any overhead.
 */
function applied(i) {
  const object = configMap("default", `dashboard-${i}`, {}, { "dashboard.json": DASHBOARD });
  const annotations = { "kubectl.kubernetes.io/last-applied-configuration": `${JSON.stringify(object)}\n` };
  return { ...object, metadata: { ...object.metadata, annotations }, data: i < STATED ? object.data : {} };
}

/** A start is over when a new ConfigMap has been replicated, and Pratique is idle. */
async function start(rig, size) {
  const source = configMap("source", `beside-${size}`, { "replicate-to": "target" });
  let pratique;
  try {
    const seconds = await secondsFor(async () => {
      pratique = await launch(rig, `applied-${size}`);
      await rig.create(source);
      await untilExists(rig, pratique, at(source, "target"));
    });
    await untilIdleFor(pratique.pid, 2000);
    return { peakMiB: peakMb(pratique.pid) / MB_IN_MIB, seconds, cpuSeconds: cpuMs(pratique.pid) / 1000 };
  } catch (error) {
    console.log(`the start beside ${counted(size, "ConfigMaps")} failed: ${error.message}`);
    return { peakMiB: NaN };
  } finally {
    await pratique?.stop();
  }
}

/** The memory that a start takes beside large ConfigMaps, whose last-applied annotation comes with their metadata. */
export default () =>
  withRig(async (rig) => {
    await withPratique(rig, "applied-set-up", () =>
      rig.create(namespace("source", { "allow-replicate-to": "target" })),
    );
    await rig.create(namespace("target"));
    const sizes = sizesFor(STATED, [STATED / 10, STATED, STATED * 10]);
    const results = {};
    for (const [i, size] of sizes.entries()) {
      await inParallel(range(size).slice(sizes[i - 1]), (n) => rig.create(applied(n)).then(() => undefined), 4);
      results[counted(size, "applied ConfigMaps")] = await start(rig, size);
    }
    table(results);
    for (const [beside, { peakMiB }] of Object.entries(results))
      goal(`peak memory of a start beside ${beside}, MiB`, peakMiB, { atMost: 160 });
    const [, stated, tenfold] = Object.values(results);
    if (tenfold) goal("beside 5,000, of the peak beside 500", tenfold.peakMiB / stated.peakMiB, { atMost: 1.2 });
  });
