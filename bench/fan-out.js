import { randomBytes } from "node:crypto";
import { setTimeout as sleep } from "node:timers/promises";
import { Client } from "../dist/kube/client.js";
import { fromKubeconfigFiles } from "../dist/kube/kubeconfig.js";
import { marksOf, refOf } from "../test/support/kube.js";
import { namespace, secret } from "../test/support/objects.js";
import { replication } from "../test/support/replications.js";
import { load } from "./load.js";
import { reviewOf, stamped } from "./reviews.js";
import {
  goal,
  inParallel,
  interleaved,
  peakMb,
  range,
  secondsFor,
  startPratique,
  table,
  untilIdle,
  withRig,
} from "./rig.js";

const token = () => randomBytes(500).toString("hex");
const add = (key, value) => [{ op: "add", path: `/stringData/${key}`, value }];

/** Each form gives its owner, what must be there before that, and how it says that it is done. */
const FORMS = {
  plain: {
    objects: (name, glob) => [secret("source", name, { "replicate-to": glob }, { token: token() })],
    messageOf: (source) => marksOf(source).message,
    pause: { metadata: { annotations: { "pratique.dev/replicate": "false" } } },
  },
  // Keys are picked and renamed, each replica differs from every other, and an update changes them all.
  shaped: {
    objects(name, glob) {
      const source = secret("source", "operators", {}, { raw: "0".repeat(960), private: "0".repeat(1000) });
      const overrides = [
        { patch: add("owner", `@{namespace.name} in @{cluster.name}, ${randomBytes(4).toString("hex")}`) },
        { namespaceSelector: { matchLabels: { env: "prod" } }, patch: add("tier", "@{namespace.labels.env}") },
      ];
      const spec = { to: { namespaces: [glob] }, as: { name }, keys: ["token=raw"], overrides };
      return [replication("source", name, source, spec), source];
    },
    messageOf: ({ metadata, status }) => status.observedGeneration === metadata.generation && status.message,
    pause: { spec: { paused: true } },
  },
};

async function writesOf(pratique) {
  const series = (await pratique.fetch("/metrics")).match(/^pratique_controller_writes_total.*/gm) ?? [];
  return series.reduce((sum, line) => sum + Number(line.split(" ").at(-1)), 0);
}

/**
 * From the write of the owner until it says that every replica is in sync. Each call has an instance of its own, so
 * that the bare client runs with no watch open. A first fan-out warms it up, as earlier rounds do the bare client.
 */
async function byPratique(rig, form, name, size, meanwhile) {
  const { client } = rig.cluster;
  const apply = (object) => client.write({ do: "apply", manager: "bench", ref: refOf(object), object });
  const pratique = await startPratique(rig);
  const timed = async (called, n, during) => {
    const [owner, ...others] = form.objects(called, n === 1000 ? "n0-*" : "n*");
    for (const object of others) await apply(object);
    await untilIdle(pratique.pid);
    return secondsFor(async () => {
      await apply(owner);
      await during?.(pratique);
      while (form.messageOf(await client.get(refOf(owner))) !== `${n} of ${n} in sync`) await sleep(25);
    });
  };
  const first = `${name}-first`;
  const firstCreateSeconds = await timed(first, 1000);
  await timed(first, 1000);
  const [createSeconds, updateSeconds] = [await timed(name, size, meanwhile), await timed(name, size, meanwhile)];
  const result = { createSeconds, updateSeconds, firstCreateSeconds, peakMb: peakMb(pratique.pid) };
  // Paused, so that the next instance does not spend its time on this round's replicas.
  for (const called of [first, name])
    await client.write({ do: "merge", manager: "bench", ref: refOf(form.objects(called)[0]), patch: form.pause });
  await pratique.stop();
  return result;
}

/** The writes of an instance that starts with all of a form's replicas in sync, and so looks at each of them. */
async function writesAtRest(rig, form, name) {
  const [owner] = form.objects(name);
  const unpaused = JSON.parse(JSON.stringify(form.pause), (_, value) => (typeof value === "object" ? value : null));
  const resuming = await startPratique(rig);
  await rig.cluster.client.write({ do: "merge", manager: "bench", ref: refOf(owner), patch: unpaused });
  while (!/^(\d+) of \1 in sync$/.test(form.messageOf(await rig.cluster.client.get(refOf(owner))))) await sleep(25);
  await resuming.stop();
  const pratique = await startPratique(rig);
  while (!(await pratique.fetch("/metrics")).includes('outcome="in-sync"')) await sleep(100);
  await sleep(3000);
  const writes = await writesOf(pratique);
  await rig.cluster.client.write({ do: "merge", manager: "bench", ref: refOf(owner), patch: form.pause });
  await pratique.stop();
  return writes;
}

/** The writes that made a replica, as the same user and as many at once, with nothing else running. */
async function byBareClient(rig, model, name, namespaces) {
  const client = new Client(await fromKubeconfigFiles([rig.installation.kubeconfig]));
  const replica = await client.get(refOf(secret(namespaces[0], model)));
  const { labels, annotations } = JSON.parse(
    JSON.stringify(replica.metadata).replaceAll("pratique.dev/", "example.test/"),
  );
  const write = async (change) => {
    const texts = Object.entries(replica.data).map(([key, value]) => [key, token().slice(0, atob(value).length)]);
    const objects = namespaces.map((ns) =>
      secret(ns, name, {}, Object.fromEntries(texts), { metadata: { labels, annotations } }),
    );
    return secondsFor(() => inParallel(objects, (object) => client.write({ do: change, ref: refOf(object), object })));
  };
  const result = { createSeconds: await write("create"), updateSeconds: await write("replace") };
  client.close();
  return result;
}

export default () =>
  withRig(async (rig) => {
    const first = await startPratique(rig);
    await rig.create(namespace("source", { "allow-replicate-to": "n*" }));
    await first.stop();
    const names = range(10_000).map((i) => `n${Math.floor(i / 1000)}-${i % 1000}`);
    await inParallel(
      names,
      (name) => rig.create(namespace(name, {}, { env: /[02468]$/.test(name) ? "prod" : "dev" })),
      32,
    );

    const forms = Object.entries(FORMS).filter(([name]) => (process.env.FORMS ?? name).includes(name));
    for (const [called, form] of forms) {
      const results = await interleaved(7, {
        "Pratique, 1,000": (round) => byPratique(rig, form, `${called}-${round}`, 1000),
        "bare client, 1,000": (round) =>
          byBareClient(rig, `${called}-0`, `bare-${called}-${round}`, names.slice(0, 1000)),
      });
      results["Pratique, 10,000"] = await byPratique(rig, form, `${called}-large`, 10_000);
      console.log(`${called} copies`);
      table(results);
      const [small, bare, large] = Object.values(results);
      for (const [what, figure] of Object.entries({ create: "createSeconds", update: "updateSeconds" })) {
        goal(`${what} in 1,000 namespaces, of a bare client's time`, small[figure] / bare[figure], { atMost: 1.3 });
        goal(`${what} in 10,000, of the time for 1,000`, large[figure] / small[figure], { atMost: 12 });
      }
      goal("writes after a restart, with 1,000 in sync", await writesAtRest(rig, form, `${called}-0`), { atMost: 0 });
    }

    const bodies = range(100).map((i) => reviewOf(stamped(i)));
    const during = {};
    await byPratique(rig, forms.at(-1)[1], "beside-admission", 1000, async (pratique) => {
      during[Object.keys(during).length === 0 ? "during a create" : "during an update"] = await load(pratique, {
        ca: rig.installation.webhook.ca,
        bodies,
        seconds: 1,
        connections: 1,
      });
    });
    table(during);
    goal("admission's p99 during a fan-out, ms", Math.max(...Object.values(during).map(({ p99Ms }) => p99Ms)), {
      atMost: 100,
    });
  });
