import { randomBytes } from "node:crypto";
import { mkdtemp, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { afterAll, beforeAll, describe, test } from "vitest";
import { ok } from "../support/kube.js";
import { MISTAKES } from "./catalogue.js";
import { cleanUp, perform, prepare, withTaints } from "./steps.js";
import { startIngressController } from "./support/ingress-controller.js";
import { startMetricsApi } from "./support/metrics-api.js";
import { startRegistry } from "./support/registry.js";
import { connect, viewOf } from "./support/view.js";
import { rolledOut } from "./symptoms.js";

const { MISTAKES_KUBECONFIG: kubeconfig, MISTAKES_IMAGE: image } = process.env;
if (!kubeconfig || !image) throw new Error("run these with `npm run test:mistakes`; see docs/internals/testing.md");

const SERVERS = ["Deployment", "StatefulSet", "DaemonSet"];

let folder, cluster, registry, metrics, ingress;

beforeAll(async () => {
  folder = await mkdtemp(join(tmpdir(), "pratique-mistakes-"));
  cluster = await connect(kubeconfig);
  registry = await startRegistry(image, join(folder, "registry"));
  metrics = await startMetricsApi(cluster, folder);
  ingress = await startIngressController(kubeconfig);
});

afterAll(async () => {
  for (const part of [ingress, metrics, registry, cluster]) await part?.close();
  await rm(folder, { recursive: true });
});

async function failsWhereItsTwinWorks(mistake, { expect, onTestFinished }) {
  const { trigger, wrong, twin } = mistake.symptom;
  const sees = (view, { read, shows }) => expect.poll(() => read(view), { message: view.ns }).toMatch(shows);

  async function play(isWrong) {
    const ns = `${isWrong ? "wrong" : "twin"}-${randomBytes(4).toString("hex")}`;
    const view = viewOf(cluster, ingress, ns);
    const steps = await prepare(cluster.kubectl, mistake, { ns, image, isWrong });
    onTestFinished(() => cleanUp(cluster.kubectl, steps));
    if (steps.given.some(({ kind }) => SERVERS.includes(kind))) await sees(view, rolledOut());
    const results = await perform(cluster.kubectl, steps);
    expect(results.filter(({ code }) => code !== 0)).toEqual([]);
    if (trigger) await ok(view.kubectl(trigger));
    await sees(view, isWrong ? wrong : twin);
    return view;
  }

  const [broken] = await Promise.all([play(true), play(false)]);
  // Some symptoms also show for a moment on the way to working. The twin has had the time that this takes.
  await sees(broken, wrong);
  expect(await twin.read(broken)).not.toMatch(twin.shows);
}

describe.concurrent("a mistake is accepted and then fails, and its twin works", () => {
  for (const mistake of MISTAKES.filter(({ taints }) => !taints))
    test(mistake.name, (context) => failsWhereItsTwinWorks(mistake, context));
});

describe("so it is on a tainted node", () => {
  for (const mistake of MISTAKES.filter(({ taints }) => taints))
    test(mistake.name, (context) =>
      withTaints(cluster.kubectl, mistake, () => failsWhereItsTwinWorks(mistake, context)),
    );
});
