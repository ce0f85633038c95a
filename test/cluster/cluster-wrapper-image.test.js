import { expect, onTestFinished, test } from "vitest";
import { installOptions } from "../../dist/cli/commands/sandbox.js";
import { startSandbox } from "../../dist/sandbox/sandbox.js";
import { kubeCluster, madeFor, recipeWith, saying, until } from "../support/clusters.js";
import { grantedNamespace } from "../support/fixtures.js";
import { connect } from "../support/kube.js";
import { workload } from "../support/objects.js";
import { nextRun } from "../support/played-kubelet.js";
import { scratchFolder } from "../support/scratch.js";

test("no Job starts until the wrapper's image is known", async () => {
  const options = installOptions({ features: ["clusters"] });
  const serve = options.serve.filter((flag) => !flag.startsWith("--wrapper-image="));
  const sandbox = await startSandbox({ ...options, serve, dir: scratchFolder(), clusters: 1 });
  onTestFinished(() => sandbox.stop());
  const kube = await connect(sandbox.kubeconfig);
  onTestFinished(() => kube.client.close());
  const ns = await grantedNamespace(kube);
  await kube.create(recipeWith(ns, ["infrastructure"]));
  const cluster = await kube.create(kubeCluster(ns, "edge"));
  await until(kube, cluster, { state: "error", message: saying("must set --wrapper-image") });
  expect(await madeFor(kube, "jobs.batch", cluster)).toEqual([]);

  const deployment = workload("pratique-system", "pratique", {}, { image: "registry.example/pratique:1" });
  deployment.spec.template.spec.containers[0].name = "pratique";
  await kube.create(deployment);
  expect((await nextRun(kube, cluster)).pod.spec.initContainers[0].image).toBe("registry.example/pratique:1");
});
