import { manifest } from "../../support/objects.js";
import { BUSYBOX } from "./fixtures.js";

/** Starts a pod that asks a Service on port 80 without end, and gives the means to read each line that it has got since its first answer. */
export async function startClient(kube, { metadata: { namespace }, spec: { clusterIP } }) {
  const loop = `while sleep 0.05; do wget -qO- http://${clusterIP}/ || echo failed; done`;
  const untilFirst = `until timeout 1 wget -qO- http://${clusterIP}/ 2>/dev/null; do sleep 0.2; done`;
  const containers = [{ name: "client", image: BUSYBOX, command: ["sh", "-c", `${untilFirst}; ${loop}`] }];
  await kube.create(
    manifest("v1", "Pod", namespace, "client", {}, { spec: { terminationGracePeriodSeconds: 0, containers } }),
  );
  return async () => (await kube.kubectl(["logs", "client", "-n", namespace])).stdout.split("\n").slice(0, -1);
}
