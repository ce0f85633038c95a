import { manifest, namespace, service, workload } from "../../test/support/objects.js";
import { goal, inParallel, range, table, withRig } from "../rig.js";
import { costOf, idleShareOf } from "./cpu.js";
import { withPratique } from "./instance.js";
import { get, write } from "./objects.js";
import { counted, sizesFor } from "./sizes.js";

/** The first pod has a port to itself, and the others share these many. */
const SHARED_PORTS = 10;

async function measure(rig, pratique, size) {
  const ns = `pods-${size}`;
  const web = workload(ns, "web", { expose: "ClusterIP" });
  const pods = range(size).map((i) =>
    manifest(
      "v1",
      "Pod",
      ns,
      `web-${i}`,
      { "open-ports": `${i ? 7000 + (i % SHARED_PORTS) : 6000}` },
      web.spec.template,
    ),
  );
  const untilOpen = (ports) =>
    pratique.until(`${ports} ports`, async () => (await get(rig, service(ns, "web")))?.spec.ports.length === ports);
  const setStatus = (pod, status) => write(rig, pod, { do: "merge", subresource: "status", patch: { status } });

  for (const object of [namespace(ns), manifest("v1", "ServiceAccount", ns, "default"), web]) await rig.create(object);
  await untilOpen(1);
  await inParallel(pods, (pod) => rig.create(pod).then(() => setStatus(pod, { phase: "Running" })), 4);
  await untilOpen(SHARED_PORTS + 2);

  const idleShare = await idleShareOf(pratique.pid);
  const cost = await costOf(pratique, { idleShare, perBatch: 10 }, (i) =>
    setStatus(pods[i % size], { conditions: [{ type: "Ready", status: Math.floor(i / size) % 2 ? "False" : "True" }] }),
  );

  // A controller that ignored every status would cost nothing, and fail here.
  await setStatus(pods[0], { phase: "Failed" });
  await untilOpen(SHARED_PORTS + 1);
  return cost;
}

/** What it costs when one of a workload's pods, which all have `open-ports`, turns ready or unready. */
export default () =>
  withRig(async (rig) => {
    const results = {};
    for (const size of sizesFor(300))
      results[counted(size, "pods")] = await withPratique(rig, `pods-${size}`, (one) => measure(rig, one, size));
    table(results);
    for (const [pods, { cpuMs }] of Object.entries(results))
      goal(`CPU for a status change on one of ${pods} with open-ports, ms`, cpuMs, { atMost: 5 });
  });
