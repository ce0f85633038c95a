import { Watch } from "../../dist/kube/watch.js";
import { refOf } from "../../test/support/kube.js";
import { base64, namespace, secret } from "../../test/support/objects.js";
import { replication } from "../../test/support/replications.js";
import { consumer, fromKey, RESTARTING } from "../../test/support/restarts.js";
import { cpuMs, idleShareOf } from "../busy/cpu.js";
import { withPratique } from "../busy/instance.js";
import { counted, sizesFor } from "../busy/sizes.js";
import { goal, inParallel, peakMb, range, secondsFor, table, withRig } from "../rig.js";

const USES_DB = { replicas: 1, env: [fromKey("Secret", "db", "password")] };

/** Stands in for the Deployment controller: each generation is rolled out at once. */
function rollOutAtOnce(client) {
  const done = new Map();
  function seen({ metadata: { namespace, name, generation } }) {
    if (done.get(namespace) === generation) return;
    done.set(namespace, generation);
    const pods = { replicas: 1, updatedReplicas: 1, readyReplicas: 1, availableReplicas: 1 };
    const status = { observedGeneration: generation, ...pods, conditions: [{ type: "Available", status: "True" }] };
    const ref = { resource: "deployments.apps", namespace, name };
    void client.write({ do: "merge", manager: "bench", subresource: "status", ref, patch: { status } });
  }
  return { done, watch: new Watch(client, { resource: "deployments.apps" }, { seen }) };
}

/** One change of a Secret, through a tenth of its targets and then the rest. Each target has a Deployment that restarts. */
const measure = (size) =>
  withRig((rig) =>
    withPratique(rig, `stages-${size}`, async (pratique) => {
      const { client } = rig.cluster;
      const teams = range(size).map((i) => `team-${i}`);
      await rig.create(namespace("platform", { "allow-replicate-to": "team-*" }));
      await inParallel(teams, (team, i) => rig.create(namespace(team, {}, { env: i % 10 === 0 ? "dev" : "prod" })));
      const source = await rig.create(secret("platform", "db"));
      const rollout = { by: "env", order: ["dev", "prod"], wait: "0s" };
      const owner = await rig.create(
        replication("platform", "db", source, { to: { namespaces: ["team-*"] }, rollout }),
      );
      const status = async () => (await client.get(refOf(owner))).status;
      await pratique.until("the replicas", async () => (await status())?.state === "ready");
      const { done, watch } = rollOutAtOnce(client);
      for (const team of teams) await rig.create(consumer(team, "web", RESTARTING, USES_DB));
      const idleShare = await idleShareOf(pratique.pid);

      const [before, { lastGood }] = [cpuMs(pratique.pid), (await status()).rollout];
      const seconds = await secondsFor(async () => {
        await client.write({
          do: "merge",
          manager: "bench",
          ref: refOf(source),
          patch: { data: { password: base64("new") } },
        });
        await pratique.until("the rollout", async () => (await status()).rollout.lastGood !== lastGood, 500);
      });
      watch.stop();
      if ([...done.values()].some((generation) => generation !== 2))
        throw new Error("not each workload restarted once");
      const usedMs = cpuMs(pratique.pid) - before - idleShare * seconds * 1000;
      return { seconds, cpuMsPerTarget: usedMs / size, peakMb: peakMb(pratique.pid) };
    }),
  );

export default async () => {
  const rows = {};
  for (const size of sizesFor(1000)) rows[counted(size, "targets")] = await measure(size);
  table(rows);
  const [small, large] = Object.values(rows);
  if (large)
    goal(
      "a rollout's CPU for each of 1,000 targets, to that for each of 100",
      large.cpuMsPerTarget / small.cpuMsPerTarget,
      { atMost: 2 },
    );
};
