import { randomBytes } from "node:crypto";
import { setTimeout as sleep } from "node:timers/promises";
import { QUIET_MS } from "../../dist/framework/restart.js";
import { Watch } from "../../dist/kube/watch.js";
import { refOf } from "../../test/support/kube.js";
import { configMap, namespace, secret } from "../../test/support/objects.js";
import { consumer, fromKey, RESTARTING } from "../../test/support/restarts.js";
import { withPratique } from "../busy/instance.js";
import { counted, sizesFor } from "../busy/sizes.js";
import { goal, inParallel, median, peakMb, range, residentMb, table, withRig } from "../rig.js";

/** V8 gives memory back only after it has been idle for a while. */
const SETTLE_MS = 45_000;
const CHANGES = 40;

const placeOf = (i) => [`team-${Math.floor(i / 20)}`, `app-${i}`];
const text = (bytes) => randomBytes(bytes / 2).toString("hex");

/** A Deployment with a ConfigMap of 2 KB and a Secret of its own. */
function objectsOf(i) {
  const [ns, name] = placeOf(i);
  const uses = {
    env: [fromKey("Secret", name, "password"), ...range(10).map((n) => ({ name: `SETTING_${n}`, value: text(20) }))],
    envFrom: [{ configMapRef: { name } }],
    readinessProbe: { httpGet: { path: "/ready", port: "http" } },
    resources: { requests: { cpu: "100m", memory: "64Mi" } },
  };
  return [
    configMap(ns, name, {}, { key: text(2000) }),
    secret(ns, name, {}, { password: text(40) }),
    consumer(ns, name, RESTARTING, uses),
  ];
}

/** How long after the quiet period each of some changes shows in its Deployment's generation. */
async function delaysMs({ cluster: { client } }, size) {
  const waiting = new Map();
  const seen = ({ metadata }) => metadata.generation > 1 && waiting.get(metadata.name)?.(performance.now());
  let watch;
  await new Promise(
    (resolve) => (watch = new Watch(client, { resource: "deployments.apps" }, { seen, listEnded: () => resolve() })),
  );
  const delays = range(CHANGES).map(async (n) => {
    await sleep(n * 250);
    const [ns, name] = placeOf(Math.floor((n * size) / CHANGES));
    const restarted = new Promise((resolve) => waiting.set(name, resolve));
    const began = performance.now();
    await client.write({
      do: "merge",
      manager: "bench",
      ref: refOf(configMap(ns, name)),
      patch: { data: { key: "new" } },
    });
    return (await restarted) - began - QUIET_MS;
  });
  return Promise.all(delays).finally(() => watch.stop());
}

const measure = (size) =>
  withRig((rig) =>
    withPratique(rig, `following-${size}`, async ({ pid }) => {
      const settled = () => sleep(SETTLE_MS).then(() => residentMb(pid));
      const idleMb = await settled();
      await inParallel(range(size / 20), (n) => rig.create(namespace(`team-${n}`)));
      await inParallel(range(size), async (i) => {
        for (const object of objectsOf(i)) await rig.create(object);
      });
      const [withThem, peak] = [await settled(), peakMb(pid)];
      const delays = await delaysMs(rig, size);
      await inParallel(range(10_000), (i) =>
        rig.create(secret(placeOf(i % size)[0], `unrelated-${i}`, {}, { blob: text(10_000) })),
      );
      return {
        idleMb,
        addedMb: withThem - idleMb,
        peakMb: peak,
        besideSecrets: (await settled()) / withThem,
        medianDelayMs: median(delays),
        longestDelayMs: Math.max(...delays),
      };
    }),
  );

export default async () => {
  const rows = {};
  for (const size of sizesFor(10_000)) rows[counted(size, "workloads")] = await measure(size);
  table(rows);
  const [usual] = Object.values(rows);
  goal("memory that 1,000 workloads add, MB", usual.addedMb, { atMost: 40 });
  for (const [name, { besideSecrets, longestDelayMs }] of Object.entries(rows)) {
    goal(`${name}: memory with 10,000 unrelated Secrets, of that without`, besideSecrets, { atMost: 1.1 });
    goal(`${name}: longest time from the quiet period to the rollout, ms`, longestDelayMs, { atMost: 1000 });
  }
};
