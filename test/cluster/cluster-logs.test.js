import { spawn } from "node:child_process";
import { once } from "node:events";
import { afterAll, beforeAll, describe, expect, test as base } from "vitest";
import { isAllowed } from "../../dist/kube/access.js";
import { recordOf } from "../support/cluster-tenants.js";
import { eventually, JOBS_NAMESPACE, kubeCluster, recipeWith, saying, statusOf } from "../support/clusters.js";
import { until, untilGone } from "../support/clusters.js";
import { grantedNamespace, may, userWith } from "../support/fixtures.js";
import { PRATIQUE } from "../support/kube.js";
import { startLogKubelet } from "../support/kubelet-logs.js";
import { base64, secret } from "../support/objects.js";
import { SUCCESS } from "../support/played-kubelet.js";
import { openSandbox } from "../support/sandbox.js";

const FAILURE = { outcome: "failed", permanent: true };

let kubelet, sandbox, kube;
beforeAll(async () => {
  kubelet = await startLogKubelet();
  ({ kube } = sandbox = await openSandbox({ features: ["clusters"], apiServerFlags: kubelet.apiServerFlags }));
  await kubelet.join(kube);
});
afterAll(() => Promise.all([sandbox?.stop(), kubelet?.stop()]));

// eslint-disable-next-line no-empty-pattern -- vitest reads a fixture's needs from this pattern
const test = base.extend({ ns: async ({}, use) => use(await grantedNamespace(kube)) });

async function building(ns, stages, spec) {
  await kube.create(recipeWith(ns, stages));
  const cluster = await kube.create(kubeCluster(ns, "edge", spec));
  return { cluster, run: await kubelet.nextRun(kube, cluster) };
}

async function readerIn(ns) {
  await userWith(kube, ns, ns, [may("pratique.dev", "kubeclusters", ["get"])]);
  await userWith(kube, JOBS_NAMESPACE, ns, [may("", "pods", ["list"]), may("", "pods/log", ["get"])]);
  return ["--kubeconfig", await kube.kubeconfigAs(ns)];
}

const logs = (ns, ...flags) => kube.pratique(["logs", "kubecluster/edge", "-n", ns, ...flags]);

function following(ns, ...flags) {
  const args = [PRATIQUE, "logs", "kubecluster/edge", "-f", "-n", ns, ...flags];
  const child = spawn(process.execPath, args, { env: { KUBECONFIG: kube.kubeconfig } });
  const seen = { stdout: "", stderr: "" };
  for (const stream of ["stdout", "stderr"]) child[stream].on("data", (text) => (seen[stream] += text));
  const ended = once(child, "close").then(([code, signal]) => ({ code: code ?? signal, ...seen }));
  return { child, ended, says: (stream, text) => eventually(() => expect(seen[stream]).toContain(text)) };
}

describe.concurrent("a stage's log", () => {
  test("status has its last lines while it runs, with secrets hidden, and nothing else is written", async ({ ns }) => {
    await kube.create(secret(ns, "keys", {}, { pin: "quince-58213" }));
    const login = await kube.create(secret(JOBS_NAMESPACE, ns, {}, { login: "plum-Harbour" }));
    const env = [{ name: "LOGIN", valueFrom: { secretKeyRef: { name: ns, key: "login" } } }];
    const { cluster, run } = await building(ns, [["infrastructure", { env }]], { credentials: { secretName: "keys" } });
    run.log.write(`-----BEGIN PRIVATE KEY-----\n${"short\n".repeat(200)}-----END PRIVATE KEY-----\n`);
    run.log.write("tried quince-58213 and \u001b[31mplum-\u001b[0mHarbour\u0007\n");
    await run.start();
    const first = "[hidden]\ntried [hidden] and [hidden]\\u0007";
    await until(kube, cluster, { log: first });
    const [record, events] = [await recordOf(kube, cluster), await kube.events(cluster)];

    run.log.write("next\nthen quince-5");
    await until(kube, cluster, { log: `${first}\nnext` });
    expect(run.log.requests[0]).toEqual({ tailLines: "128", limitBytes: "32768" });
    expect(run.log.requests.length, "one for each poll, and none for a pass").toBeLessThanOrEqual(3);
    expect([await recordOf(kube, cluster), await kube.events(cluster)]).toEqual([record, events]);

    await kube.merge(login, { data: { login: base64("another") } });
    await eventually(async () => expect(await statusOf(kube, cluster)).not.toHaveProperty("log"));
  });

  test("status has the end of a log of long lines, until the stage has succeeded", async ({ ns }) => {
    const { cluster, run } = await building(ns, ["infrastructure"]);
    run.log.write(`${`${"long ".repeat(400)}\n`.repeat(100)}last\n`);
    await run.start();
    const { log } = await until(kube, cluster, { log: expect.stringMatching(/\.\.\.\nlast$/) });
    expect(log.length).toBeLessThan(6100);
    await run.end(SUCCESS);
    expect(await until(kube, cluster, { phase: "Ready" })).not.toHaveProperty("log");
  });

  test("a kubelet that does not answer holds nothing up", async ({ ns }) => {
    const { cluster, run } = await building(ns, ["infrastructure"]);
    run.log.isSilent = true;
    await run.start();
    await eventually(() => expect(run.log.requests).toHaveLength(1));
    const asked = performance.now();
    await run.end(SUCCESS);
    await eventually(async () =>
      expect(JSON.parse(atob((await recordOf(kube, cluster)).data["record.json"])).built).toBe(true),
    );
    expect(performance.now() - asked, "less than the request's timeout").toBeLessThan(9000);
    await until(kube, cluster, { phase: "Ready" });
    expect((await kube.events(cluster)).join()).not.toContain("Error");
  });

  test("the controller may read it, in the namespace for Jobs alone, and the webhook may not", async () => {
    const mayRead = (account, namespace) =>
      isAllowed(
        kube.client,
        { username: `system:serviceaccount:pratique-system:${account}` },
        { verb: "get", resource: "pods", subresource: "log", namespace },
      );
    expect(await mayRead("pratique", JOBS_NAMESPACE)).toBe(true);
    expect(await mayRead("pratique", "default")).toBe(false);
    expect(await mayRead("pratique-webhook", JOBS_NAMESPACE)).toBe(false);
  });

  test("logs -f waits for a stage, and follows the plan to its end with each line once", async ({ ns }) => {
    const reader = await readerIn(ns);
    const { cluster, run } = await building(ns, ["infrastructure", "configure"]);
    const { says, ended } = following(ns, ...reader);
    await says("stderr", "[1/4] infrastructure");
    run.log.write("one\n");
    await run.start();
    await says("stdout", "one\n");
    run.log.hangUp();
    run.log.write("two\n");
    await says("stdout", "two\n");
    await run.end(SUCCESS);
    const second = await kubelet.nextRun(kube, cluster);
    second.log.write("\u001b[1mthree\u001b[0m\tand\r\n\u001b]0;title\u0007\u009b2J\rfour");
    await second.end(SUCCESS);

    const last = "three\tand\n\\u001b]0;title\\u0007\\u009b2J\\u000dfour\n";
    const { code, stdout, stderr } = await ended;
    expect([code, stdout]).toEqual([0, `one\ntwo\n${last}`]);
    const titles = [`stage infrastructure (Job ${run.job})`, `stage configure (Job ${second.job})`];
    expect(stderr.match(/^stage .*/gm)).toEqual(titles);
    expect(stderr).toMatch(/kubecluster\/edge is ready: .*\n$/);
    expect(await logs(ns, ...reader)).toMatchObject({ code: 0, stdout: last, stderr: `${titles[1]}\n` });
  });

  test("logs -f ends when the plan fails, and a pod that is gone is named", async ({ ns }) => {
    const { run } = await building(ns, ["infrastructure"]);
    run.log.write("no quota\n");
    await run.start();
    const { says, ended } = following(ns);
    await says("stdout", "no quota");
    await run.end(FAILURE);
    expect(await ended).toMatchObject({ code: 0, stdout: "no quota\n", stderr: saying("failed after 1 attempt") });
    await kube.delete(run.pod);
    await untilGone(kube, run.pod);
    expect(await logs(ns)).toMatchObject({ code: 2, stderr: saying(`the pod of Job ${run.job} is gone`) });
  });

  test("logs -f ends quietly at Ctrl-C, at a closed pipe, and when the cluster is destroyed", async ({ ns }) => {
    await kube.create(recipeWith(ns, ["destroy"]));
    const cluster = await kube.create(kubeCluster(ns, "edge"));
    await until(kube, cluster, { phase: "Ready" });
    await kube.delete(cluster);
    const run = await kubelet.nextRun(kube, cluster);
    run.log.write("one\n");
    await run.start();
    const [stopped, piped, patient] = [following(ns), following(ns), following(ns)];
    for (const { says } of [stopped, piped, patient]) await says("stdout", "one");
    stopped.child.kill("SIGINT");
    piped.child.stdout.destroy();
    run.log.write("two\n");
    const stderr = `stage destroy (Job ${run.job})\n`;
    expect([await stopped.ended, await piped.ended]).toMatchObject([
      { code: "SIGINT", stderr },
      { code: 0, stderr },
    ]);
    await run.end(SUCCESS);
    expect(await patient.ended).toMatchObject({ code: 0, stdout: "one\ntwo\n", stderr: saying("edge is gone\n") });
  });

  test("logs says why it has nothing to show", async ({ ns }) => {
    const refusal = (text) => ({ code: 2, stdout: "", stderr: saying(text) });
    const asUser = ["--kubeconfig", await kube.kubeconfigAs(ns)];
    expect(await kube.pratique(["logs", "deploy/edge"])).toMatchObject(refusal("only a KubeCluster has stages"));
    expect(await logs(ns)).toMatchObject(refusal(`there is no kubecluster/edge in namespace ${ns}`));
    const cluster = await kube.create(kubeCluster(ns, "edge"));
    expect(await logs(ns, ...asUser)).toMatchObject(refusal('you need "get" on kubeclusters.pratique.dev'));
    expect(await kube.pratique(["logs", "kubecluster.pratique.dev/edge", "-n", ns])).toMatchObject(
      refusal("no stage has run yet"),
    );
    await kube.create(recipeWith(ns, ["infrastructure"]));
    const run = await kubelet.nextRun(kube, cluster);
    expect(await logs(ns)).toMatchObject(refusal("has not started its stage yet; -f waits"));
    await run.start();
    await userWith(kube, ns, ns, [may("pratique.dev", "kubeclusters", ["get"])]);
    await userWith(kube, JOBS_NAMESPACE, ns, [may("", "pods", ["list"])]);
    expect(await logs(ns, "-f", ...asUser)).toMatchObject(
      refusal(`"get" on pods/log in namespace ${JOBS_NAMESPACE}; the KubeCluster's status.log has the last lines`),
    );
  });
});
