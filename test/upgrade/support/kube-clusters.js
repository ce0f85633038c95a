import {
  control,
  balancer,
  kubeCluster,
  metal,
  recipeWith,
  until,
  untilGone,
  workers,
} from "../../support/clusters.js";
import { namespace, secret } from "../../support/objects.js";
import { nextRun, pass } from "../../support/played-kubelet.js";

export const BUILD = ["infrastructure", "configure", "kubernetes", "addons"];

/** It names no server, so registering it connects to nothing. */
export const KUBECONFIG = "apiVersion: v1\nkind: Config\n";

export const RESULTS = {
  infrastructure: {
    nodes: [{ name: "control-1", address: "192.0.2.1" }],
    outputs: { network: "net-12" },
    secrets: { "ssh-key": "not-a-real-key" },
  },
  kubernetes: { secrets: { kubeconfig: KUBECONFIG } },
};

export const RECIPE = recipeWith("machines", [...BUILD, "reset", "destroy"], {
  command: ["stage"],
  env: [{ name: "REGION", value: "nowhere" }],
  timeout: "1h",
});

const cluster = (name, spec) =>
  kubeCluster("sites", name, { recipe: "machines", credentials: { secretName: "keys" }, ...spec });

export const CLUSTERS = {
  building: cluster("building", { pools: [control(1), metal("192.0.2.5", "192.0.2.6")], params: { zone: "a" } }),
  built: cluster("built", {
    register: true,
    approval: "Manual",
    pools: [control(1), workers(2, { params: { size: "small" } })],
    loadBalancers: [balancer("api", ["control"])],
  }),
  kept: cluster("kept", { onDelete: "Keep", pools: [control(1), metal("192.0.2.7")] }),
};

export async function makeKubeClusters({ hub }) {
  const { building, built, kept } = CLUSTERS;
  await hub.create(namespace("sites"));
  await hub.apply([RECIPE, secret("sites", "keys"), building, built, kept], "--server-side");
  async function build(one) {
    await pass(hub, one, BUILD, RESULTS);
    await until(hub, one, { phase: "Ready" });
  }
  await Promise.all([pass(hub, building, ["infrastructure"], RESULTS), build(built), build(kept)]);
  await hub.delete(kept);
  await untilGone(hub, kept);
  await nextRun(hub, building);
}
