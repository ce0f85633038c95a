import { namespace } from "../test/support/objects.js";
import { goal, secondsFor, startPratique, table, untilIdle, withRig } from "./rig.js";

/** Each has a file in `stalls/`, with the costliest inputs known that keep within the stated limits. */
const FEATURES = ["stamps", "replication", "ports", "status", "apps", "clusters"];

/** The longest that the event loop was held since the last call. Node samples it every 10 ms. */
const heldMs = async (pratique) =>
  Number(/^nodejs_eventloop_lag_max_seconds (\S+)$/m.exec(await pratique.fetch("/metrics"))[1]) * 1000;

/** An input is a function that writes through the API server, and may wait for the controller. */
async function measure(rig, pratique, input, ns) {
  await rig.create(namespace(ns));
  await heldMs(pratique);
  let answer;
  const seconds = await secondsFor(async () => {
    answer = await input({ ...rig, ns }).then(
      () => "accepted",
      ({ code, message }) => (code === 403 || code === 422 ? "refused" : `FAILED: ${message.slice(0, 100)}`),
    );
  });
  await untilIdle(pratique.pid);
  return { answer, seconds, heldMs: await heldMs(pratique) };
}

/** Runs each input through admission and the controller of one process. `FEATURES=apps,ports` runs only those. */
export default async () => {
  for (const feature of process.env.FEATURES?.split(",") ?? FEATURES) {
    const { default: inputs } = await import(`./stalls/${feature}.js`);
    const results = await withRig(async (rig) => {
      const pratique = await startPratique(rig);
      const measured = {};
      for (const [i, [name, input]] of Object.entries(inputs).entries())
        measured[name] = await measure(rig, pratique, input, `input-${i}`);
      return measured;
    });
    table(results);
    const all = Object.values(results);
    goal(`${feature}: inputs with no answer`, all.filter(({ answer }) => answer.startsWith("FAILED")).length, {
      atMost: 0,
    });
    goal(`${feature}: longest hold of the event loop, ms`, Math.max(...all.map(({ heldMs }) => heldMs)), {
      atMost: 250,
    });
  }
};
