import { setTimeout as sleep } from "node:timers/promises";
import { applyAll } from "../dist/sandbox/cluster.js";
import { refOf } from "../test/support/kube.js";
import { base64, configMap, manifest } from "../test/support/objects.js";
import { startBare } from "./peers.js";
import { randomData } from "./reviews.js";
import { cpuSeconds, goal, inParallel, interleaved, range, secondsFor, startPratique, table, withRig } from "./rig.js";

const WRITES = 1500;
const MOST_ANNOTATIONS = 16_000;

/** ConfigMaps created through a real API server, 32 at a time. Pratique's controller watches throughout. */
export default () =>
  withRig(async (rig) => {
    const { cluster, installation } = rig;
    const pratique = await startPratique(rig);
    const bare = await startBare(rig);
    const named = ["Mutating", "Validating"].map((type) =>
      manifest("admissionregistration.k8s.io/v1", `${type}WebhookConfiguration`, undefined, "pratique"),
    );
    const shipped = await Promise.all(named.map(async (object) => (await cluster.client.get(refOf(object))).webhooks));
    const bareAt = (path) => ({
      url: `https://127.0.0.1:${bare.port}${path}`,
      caBundle: base64(installation.webhook.ca),
    });
    const sentTo = (webhooks, path) => webhooks.map((webhook) => ({ ...webhook, clientConfig: bareAt(path) }));

    const matchingNothing = shipped.map((webhooks) =>
      webhooks.map((webhook) => ({ ...webhook, matchConditions: [{ name: "never", expression: "false" }] })),
    );

    const [, apiServer] = cluster.plane.children;
    const processes = { apiServerMicros: apiServer, pratiqueMicros: pratique, bareMicros: bare };
    let serial = 0;
    async function configure(webhooks) {
      await applyAll(
        cluster,
        named.map((object, i) => ({ ...object, webhooks: webhooks[i] })),
      );
      await sleep(300);
    }
    const under = (webhooks, marks) => async () => {
      await configure(webhooks);
      const write = (n) => {
        const objects = range(n).map(() => configMap("default", `c${serial++}`, marks, randomData()));
        return secondsFor(() => inParallel(objects, (object) => rig.create(object), 32));
      };
      await write(100);
      const before = Object.entries(processes).map(([name, { pid }]) => [name, pid, cpuSeconds(pid)]);
      const perSecond = WRITES / (await write(WRITES));
      const spent = before.map(([name, pid, seconds]) => [name, ((cpuSeconds(pid) - seconds) * 1e6) / WRITES]);
      return { perSecond, ...Object.fromEntries(spent) };
    };
    const contenders = {
      "no webhooks": under([[], []]),
      "a condition that is just false": under(matchingNothing),
      "Pratique, unannotated": under(shipped),
      "Pratique's rules, a fixed patch": under([sentTo(shipped[0], "/patch"), sentTo(shipped[1], "/")], {
        stamp: "true",
      }),
      "Pratique, annotated": under(shipped, { stamp: "true" }),
    };
    await interleaved(1, contenders);
    const results = await interleaved(5, contenders);
    table(results);
    const [none, , unannotated, fixed, annotated] = Object.values(results).map(({ perSecond }) => perSecond);
    goal("annotated writes, of the rate with a fixed patch", annotated / fixed, { atLeast: 0.9 });
    goal("unannotated writes, of the rate with no webhooks", unannotated / none, { atLeast: 0.85 });

    const padded = (webhooks, count) => async () => {
      await configure(webhooks);
      const object = configMap("default", "padded");
      object.metadata.annotations = Object.fromEntries(range(count).map((i) => [`k${i}`, ""]));
      const create = () => cluster.client.write({ do: "create", ref: refOf(object), object, dryRun: true });
      const times = MOST_ANNOTATIONS / count;
      return { ms: ((await secondsFor(() => inParallel(range(times), create, 1))) * 1000) / times };
    };
    for (const count of [MOST_ANNOTATIONS / 10, MOST_ANNOTATIONS]) {
      const times = await interleaved(7, { "no webhooks": padded([[], []], count), Pratique: padded(shipped, count) });
      table(times);
      const ratio = times.Pratique.ms / times["no webhooks"].ms;
      goal(`time for a write with ${count} annotations, of that with no webhooks`, ratio, { atMost: 2 });
    }
  });
