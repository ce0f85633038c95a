// Usage: npm run soak [-- MINUTES [SEED]]
// SCALE=0.1 sends the large fan-out to 100 namespaces, not 1,000.
import { setTimeout as sleep } from "node:timers/promises";
import { startFaultProxy } from "../../test/support/fault-proxy.js";
import { base64, configMap, namespace, secret } from "../../test/support/objects.js";
import { openSandbox } from "../../test/support/sandbox.js";
import { goal, median, residentMb, table } from "../rig.js";
import { audit } from "./audit.js";
import { inEach, settle } from "./compare.js";
import { openFeatures } from "./features/index.js";
import { playPods } from "./kubelet.js";
import { churn, editWideSource, setUpNeighbours, WIDE_TARGETS } from "./neighbours.js";
import { playStages, RECIPE } from "./stages.js";
import { BYSTANDER, HOME, NAMES, TARGETS, write } from "./users.js";

const [minutes = 10, seed = 1] = process.argv.slice(2).map(Number);
if (!(minutes >= 1 && minutes <= 15 && Number.isInteger(seed)))
  throw new Error("give MINUTES from 1 to 15, and a whole number as SEED");

const sandbox = await openSandbox({ clusters: 2, controller: false });
const { kube, edge, clusters, installation } = sandbox;
const link = await startFaultProxy(clusters[1].plane);
const over = new AbortController();

const startController = async () => installation.start("controller");
const metricOf = async (instance, pattern) =>
  [...(await instance.fetch("/metrics")).matchAll(pattern)].reduce((sum, [, n]) => sum + Number(n), 0);
const controllers = [];

async function leader() {
  for (;;) {
    for (const one of controllers) if (await metricOf(one, /^pratique_controller_leader (\d)/gm)) return one;
    await sleep(500);
  }
}

/** What the played pods and stages were started with, in order. */
const [starts, stages] = [[], []];
const playing = Promise.all([playPods(kube, starts, over.signal), playStages(kube, stages, over.signal)]);
const features = openFeatures({ kube, edge, starts, stages, metrics: async () => (await leader()).fetch("/metrics") });

const TROUBLES = {
  "the leader is killed": async () => {
    const [killed] = controllers.splice(controllers.indexOf(await leader()), 1);
    await killed.stop("SIGKILL");
    controllers.push(await startController());
  },
  "the API server restarts": () => clusters[0].plane.restartApiServer(),
  "the edge is cut off": async () => {
    link.fault = () => "stall";
    link.silenceWatches();
    await sleep(20_000);
    link.fault = () => undefined;
  },
};

async function setUp() {
  await kube.create(namespace(HOME, { "allow-replicate-to": "team-*", "allow-replicate-to-clusters": "*" }));
  for (const one of [kube, edge]) for (const name of TARGETS) await one.create(namespace(name));
  const registration = await kube.get(secret("pratique-system", "edge-1"));
  const kubeconfig = Buffer.from(registration.data.kubeconfig, "base64")
    .toString()
    .replace(clusters[1].plane.server, link.url);
  await kube.merge(registration, { data: { kubeconfig: base64(kubeconfig) } });
  await kube.create(RECIPE);
  await setUpNeighbours(kube);
  controllers.push(await startController(), await startController());
  await Promise.all(features.map((one) => one.setUp()));
  for (const { ledger } of features) ledger.accepted = 0;
  return Promise.all(NAMES.flatMap((name) => [secret, configMap].map((make) => kube.create(make(BYSTANDER, name)))));
}

async function check(when, converge) {
  const began = Date.now();
  const problems = await converge();
  console.log(
    `${Math.round((Date.now() - began) / 1000)} s to converge ${when}`,
    ...problems.slice(0, 50).map((one) => `\n${one}`),
  );
  goal(`objects that are not as they should be ${when}`, problems.length, { atMost: 0 });
}

try {
  const bystanders = await setUp();
  const began = Date.now();
  const share = () => (Date.now() - began) / (minutes * 60_000);
  const deadline = began + minutes * 60_000;
  const writing = Promise.all([
    write(sandbox, seed, deadline),
    editWideSource(kube, deadline),
    churn(kube, deadline),
    ...features.map((one) => one.write({ seed, deadline })),
  ]);

  // Leaders are killed only in the first half, so that the same processes can be watched for growth in the second.
  const samples = [];
  const controllersMb = () => controllers.reduce((sum, { pid }) => sum + residentMb(pid), 0);
  const sampler = setInterval(
    () => share() > 0.6 && samples.push({ webhook: residentMb(sandbox.webhook.pid), controllers: controllersMb() }),
    1000,
  );
  for (let turn = 0; share() < 0.95; turn++) {
    await sleep(minutes * 3000);
    const troubles = Object.entries(TROUBLES).slice(share() < 0.45 ? 0 : 1);
    const [what, cause] = troubles[turn % troubles.length];
    console.log(`${Math.round((Date.now() - began) / 1000)} s: ${what}`);
    await cause();
  }
  const [{ accepted, writes, refused }, wide, unrelated] = await writing;
  clearInterval(sampler);
  accepted.push(wide.source);
  bystanders.push(...unrelated.objects);
  console.log(
    `${wide.edits} edits of a source with ${WIDE_TARGETS.length} targets; ${unrelated.writes} unrelated writes`,
  );

  const tallies = {
    "annotations and the rest": { accepted: writes - refused, refused },
    ...Object.fromEntries(features.map(({ name, ledger }) => [name, ledger])),
  };
  console.table(tallies, ["accepted", "refused"]);
  goal("features with no accepted write", Object.values(tallies).filter((one) => !one.accepted).length, { atMost: 0 });

  const look = () => audit(sandbox, accepted, bystanders, features);
  await check("after the troubles", () => settle(look));
  await check("after the closing writes", async () => {
    const problems = await inEach(features, (one) => one.conclude?.() ?? []);
    return problems.length > 0 ? problems : settle(look);
  });

  const written = async () => metricOf(await leader(), /^pratique_controller_writes_total\S* (\d+)/gm);
  const settled = await sleep(15_000).then(written);
  goal("writes at rest", (await sleep(15_000).then(written)) - settled, { atMost: 0 });

  const halves = {
    "from 60% to 80% of the run": samples.slice(0, samples.length / 2),
    "from 80% to the end": samples.slice(samples.length / 2),
  };
  const memory = Object.entries(halves).map(([when, part]) => [
    when,
    { webhookMb: median(part.map((one) => one.webhook)), controllersMb: median(part.map((one) => one.controllers)) },
  ]);
  table(Object.fromEntries(memory));
  for (const figure of ["webhookMb", "controllersMb"])
    goal(`growth of ${figure}`, memory[1][1][figure] / memory[0][1][figure], { atMost: 1.1 });
  over.abort();
  await playing;
} finally {
  over.abort();
  link.close();
  await sandbox.stop();
}
