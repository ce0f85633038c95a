import { resolve } from "node:path";
import { findPrograms } from "../../../dist/sandbox/programs.js";
import { ok, run } from "../../support/kube.js";

/** These tests install and delete things cluster-wide, so they never guess at a cluster. */
export default async function setUp(project) {
  const { E2E_IMAGE: image, E2E_KUBECONFIG: kubeconfig, E2E_BUSYBOX: busybox = "busybox:1.37" } = process.env;
  if (!image || !kubeconfig)
    throw new Error(
      "set E2E_IMAGE and E2E_KUBECONFIG, for a cluster that can be thrown away; see docs/internals/testing.md",
    );
  const { kubectl } = await findPrograms(["kubectl", "helm"], { say: console.log });
  const context = (await ok(run(kubectl, ["--kubeconfig", kubeconfig, "config", "current-context"]))).stdout.trim();
  project.provide("target", {
    image,
    kubeconfig: resolve(kubeconfig),
    context,
    clientCa: process.env.E2E_CLIENT_CA,
    busybox,
    releasedImage: process.env.E2E_RELEASED_IMAGE,
    helm3: process.env.E2E_HELM_3,
  });
}
