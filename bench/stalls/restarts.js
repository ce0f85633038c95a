import { setTimeout as sleep } from "node:timers/promises";
import { QUIET_MS } from "../../dist/framework/restart.js";
import { refOf } from "../../test/support/kube.js";
import { configMap, secret } from "../../test/support/objects.js";
import { consumer, fromKey, RESTARTING } from "../../test/support/restarts.js";
import { inParallel, range } from "../rig.js";
import { manyKeys } from "./stamps.js";

/** Tries a change, makes it, and waits for the restart. */
async function change({ client }, object, data) {
  for (const dryRun of [true, false])
    await client.write({ do: "merge", manager: "bench", ref: refOf(object), patch: { data }, dryRun });
  await sleep(QUIET_MS);
}

const names = range(100).map((i) => `c${i}`);

export default {
  async "100 Secrets of 100 KB"({ create, cluster, ns }) {
    await inParallel(names, (name) => create(secret(ns, name, {}, { text: name.padEnd(100_000, "x") })));
    await create(consumer(ns, "web", RESTARTING, { envFrom: names.map((name) => ({ secretRef: { name } })) }));
    await change(cluster, secret(ns, "c0"), { text: "" });
  },
  async "5,000 keys of a ConfigMap of 40,000"({ create, cluster, ns }) {
    const large = await create(configMap(ns, "c", {}, manyKeys(40_000)));
    const keys = Object.keys(large.data).slice(0, 5000);
    await create(consumer(ns, "web", RESTARTING, { env: keys.map((key) => fromKey("ConfigMap", "c", key)) }));
    await change(cluster, large, { [keys[0]]: "new" });
  },
  async "200 workloads on a ConfigMap of 40,000 keys"({ create, cluster, ns }) {
    const large = await create(configMap(ns, "c", {}, manyKeys(40_000)));
    await inParallel(range(200), (i) =>
      create(consumer(ns, `web-${i}`, RESTARTING, { envFrom: [{ configMapRef: { name: "c" } }] })),
    );
    await change(cluster, large, { added: "new" });
  },
  "a review of 25 globs against 5,000 objects": ({ review, ns }) => {
    const list = [...range(24).map((i) => `!secret/*aaaab${i}*`), "!secret/*"].join();
    const envFrom = range(5000).map((i) => ({ secretRef: { name: `${"a".repeat(60)}-${i}` } }));
    return review(consumer(ns, "web", { "restart-on-change": list }, { envFrom }));
  },
};
