import { describe, expect } from "vitest";
import { tenantOf } from "../support/cluster-tenants.js";
import { eventually, JOBS_NAMESPACE, kubeCluster, recipeWith, saying, until } from "../support/clusters.js";
import { test } from "../support/fixtures.js";
import { ok } from "../support/kube.js";
import { base64, secret } from "../support/objects.js";
import { nextRun, pass } from "../support/played-kubelet.js";

const VALUE = "plum-Harbour-7731";
const FAILURE = { outcome: "failed", permanent: true, message: `${VALUE} was turned away` };

const projected = (name) => ({ volumes: [{ name: "login", projected: { sources: [{ secret: { name } }] } }] });

async function given(kube, ns, stages, spec) {
  const login = await kube.create(secret(JOBS_NAMESPACE, ns, {}, { config: `region: north\nlogin: "${VALUE}"\n` }));
  const recipe = await kube.create(recipeWith(ns, stages));
  const [cluster, tenant] = [kubeCluster(ns, "edge", spec), await tenantOf(kube, ns, ns)];
  await kube.apply(cluster, tenant);
  const shown = async () =>
    (await ok(kube.kubectl(["get", "kubeclusters,events", "-n", ns, "-o", "json", tenant]))).stdout;
  return { login, recipe, cluster, shown };
}

describe.concurrent("a recipe's Secrets", () => {
  test("one that only an earlier stage was given is hidden too", async ({ kube, ns }) => {
    const { cluster, shown } = await given(kube, ns, [["infrastructure", projected(ns)], "configure"]);
    await pass(kube, cluster, ["infrastructure"]);
    await (await nextRun(kube, cluster)).end(FAILURE, { log: `sent ${base64(VALUE)}` });
    await until(kube, cluster, { message: saying("[hidden] was turned away"), log: "sent [hidden]" });
    expect(await shown()).not.toContain(VALUE);
  });

  test("a right guess in params comes back just as a wrong one does", async ({ kube, ns }) => {
    const guesses = ['login: "plum', 'login: "pear'].map((guess) => `${guess}-`);
    const { cluster } = await given(kube, ns, [["infrastructure", projected(ns)]], { params: { guesses } });
    await (await nextRun(kube, cluster)).end({ ...FAILURE, message: `unknown sizes ${guesses.join(" and ")}` });
    await until(kube, cluster, { message: saying("unknown sizes [hidden] and [hidden];") });
  });

  test("one is hidden in the note of an optional stage, after the recipe has dropped it", async ({ kube, ns }) => {
    const pools = [{ name: "control", role: "control", hosts: [`${ns}.example`] }];
    const { cluster, recipe, shown } = await given(kube, ns, [["reset", projected(ns)], "destroy"], { pools });
    await until(kube, cluster, { state: "ready" });
    await kube.delete(cluster);
    const run = await nextRun(kube, cluster);
    await run.start();
    await kube.merge(recipe, { spec: { stages: { reset: { volumes: null } } } });
    await run.end(FAILURE);
    await eventually(async () =>
      expect(await kube.events(cluster)).toContain(
        `StageFailed: could not reset ${ns}.example: [hidden] was turned away`,
      ),
    );
    expect(await shown()).not.toContain(VALUE);
  });

  test.for(["changed", "deleted"])(
    "if one is %s during the run, the stage's words are withheld",
    async (how, { kube, ns }) => {
      const { cluster, login, shown } = await given(kube, ns, [["infrastructure", projected(ns)]]);
      const run = await nextRun(kube, cluster);
      await run.start();
      await (how === "deleted" ? kube.delete(login) : kube.merge(login, { data: { config: base64("another") } }));
      await run.end(FAILURE, { log: VALUE });
      const status = await until(kube, cluster, {
        phase: "Failed",
        message: saying(`an administrator can read the log of Job ${run.job}`),
      });
      expect(status).not.toHaveProperty("log");
      expect(await shown()).not.toContain(VALUE);
    },
  );

  test("the refusal of a Job is not quoted", async ({ kube, ns }) => {
    const env = [{ name: "LOGIN", valueFrom: { fieldRef: { fieldPath: VALUE } } }];
    const { cluster, shown } = await given(kube, ns, [["infrastructure", { env }]]);
    await until(kube, cluster, { state: "error", message: saying("it was refused with 422") });
    expect(await shown()).not.toContain(VALUE);
  });
});
