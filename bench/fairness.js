import { setTimeout as sleep } from "node:timers/promises";
import { at, namespace, secret } from "../test/support/objects.js";
import { untilIdleFor } from "./busy/cpu.js";
import { withPratique } from "./busy/instance.js";
import { content, untilExists } from "./busy/objects.js";
import { counted, sizesFor } from "./busy/sizes.js";
import { BUSY, fanOut, freezeClusters, freezeEdge, rollOut } from "./busy/waves.js";
import { goal, median, secondsFor, table, withRig } from "./rig.js";

const [QUIET, TARGET] = ["quiet", "target"];
const PAUSE_MS = 300;

/** `isOwnJudged` holds a small source to the goal even in the namespace that causes the wave. */
const WAVES = {
  "fan-out": {
    cause: fanOut,
    stated: 1000,
    title: (size) => `16 sources go to ${counted(size, "namespaces")}`,
    atMost: 2,
    shareAtMost: 0.1,
    isOwnJudged: true,
  },
  apps: {
    cause: rollOut,
    stated: 1000,
    title: (size) => `the ConfigMap of ${counted(size, "Apps")} changes`,
    atMost: 1,
  },
  edge: {
    cause: freezeEdge,
    stated: 200,
    title: (size) => `the edge of ${counted(size, "sources")} is frozen`,
    atMost: 1,
    isOwnJudged: true,
  },
  clusters: {
    cause: freezeClusters,
    stated: 500,
    title: (size) => `${counted(size, "KubeClusters")} stop answering`,
    atMost: 1,
    isOwnJudged: true,
  },
};

let serial = 0;

/** From the write of a new source with one target until its replica exists. */
function smallSourceSeconds(rig, pratique, ns) {
  const source = secret(ns, `small-${serial++}`, { "replicate-to": TARGET }, content());
  return secondsFor(() => rig.create(source).then(() => untilExists(rig, pratique, at(source, TARGET))));
}

/** Writes one small source after another for as long as the wave lasts, in its namespace and in another. */
async function measure(rig, pratique, { begin, end }) {
  await untilIdleFor(pratique.pid, 1000);
  for (const ns of [BUSY, QUIET]) await smallSourceSeconds(rig, pratique, ns);
  const atRestSeconds = await smallSourceSeconds(rig, pratique, QUIET);
  let isOver = false;
  async function waitsIn(ns) {
    const waits = [];
    do {
      waits.push(await smallSourceSeconds(rig, pratique, ns));
      await sleep(PAUSE_MS);
    } while (!isOver);
    return waits;
  }
  const beginSeconds = await secondsFor(begin);
  const [endSeconds, other, own] = await Promise.all([
    secondsFor(end).finally(() => (isOver = true)),
    waitsIn(QUIET),
    waitsIn(BUSY),
  ]);
  return {
    waveSeconds: beginSeconds + endSeconds,
    atRestSeconds,
    medianSeconds: median(other),
    longestSeconds: Math.max(...other),
    longestInOwnSeconds: Math.max(...own),
  };
}

async function run(name, size) {
  return withRig((rig) =>
    withPratique(rig, `fairness-${name}-${size}`, async (pratique) => {
      const grant = { "allow-replicate-to": `team-*, ${TARGET}`, "allow-replicate-to-clusters": "*" };
      for (const one of [namespace(BUSY, grant), namespace(QUIET, grant), namespace(TARGET)]) await rig.create(one);
      return WAVES[name].cause(rig, pratique, size, (wave) => measure(rig, pratique, wave));
    }),
  );
}

/** How long a small source waits while the controller has much else to do. `WAVES=apps,edge` runs only those. */
export default async () => {
  for (const name of process.env.WAVES?.split(",") ?? Object.keys(WAVES)) {
    if (!Object.hasOwn(WAVES, name))
      throw new Error(`there is no wave ${JSON.stringify(name)}; choose from ${Object.keys(WAVES).join(", ")}`);
    const { stated, title, atMost, shareAtMost, isOwnJudged } = WAVES[name];
    const results = {};
    for (const size of sizesFor(stated)) results[title(size)] = await run(name, size);
    table(results);
    for (const [wave, { waveSeconds, longestSeconds, longestInOwnSeconds }] of Object.entries(results)) {
      const longest = Math.max(longestSeconds, isOwnJudged ? longestInOwnSeconds : 0);
      goal(`a small source's longest wait while ${wave}, s`, longest, { atMost });
      if (shareAtMost) goal("that wait, of the wave's time", longest / waveSeconds, { atMost: shareAtMost });
    }
  }
};
