import { expect, onTestFinished, test } from "vitest";
import { kubeCluster, madeFor, recipeWith, saying, until } from "../support/clusters.js";
import { grantedNamespace } from "../support/fixtures.js";
import { workload } from "../support/objects.js";
import { nextRun } from "../support/played-kubelet.js";
import { openSandbox } from "../support/sandbox.js";

test("no Job starts until the wrapper's image is known", async () => {
  const { kube, stop } = await openSandbox({ features: ["clusters"], flags: ["--wrapper-image="] });
  onTestFinished(stop);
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
