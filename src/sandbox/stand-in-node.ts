import type { V1PodStatus } from "@kubernetes/client-node";
import pLimit from "p-limit";
import type { Client } from "../kube/client.ts";
import { hasCode } from "../kube/transport.ts";
import { Watch } from "../kube/watch.ts";
import { PODS } from "../api/resources.ts";
import { isTerminating, refTo, type Ref } from "../api/object.ts";
import type { Json, Pod } from "../api/types.ts";

const NODE = "stand-in";
/** Only preflight looks at this, since nothing is scheduled by it. */
const SIZE = { cpu: "8", memory: "32Gi", "ephemeral-storage": "100Gi", pods: "110" };
const SCHEDULER = "default-scheduler";
const RETRY_MS = 500;
type PodRef = Ref<typeof PODS>;

function runningStatus(pod: Pod, serial: number): Json<V1PodStatus> {
  const now = new Date().toISOString();
  const podIP = `10.244.${(serial >> 8) & 255}.${serial & 255}`;
  const types = ["PodScheduled", "Initialized", "ContainersReady", "Ready"];
  const running = { imageID: "", ready: true, restartCount: 0, state: { running: { startedAt: now } } };
  return {
    phase: "Running",
    podIP,
    podIPs: [{ ip: podIP }],
    startTime: now,
    conditions: types.map((type) => ({ type, status: "True", lastTransitionTime: now })),
    containerStatuses: pod.spec?.containers.map(({ name, image = "" }) => ({ name, image, ...running })),
  };
}

/**
 * Plays scheduler and kubelet, with no containers: each long-running pod is bound and marked ready, and each deleted
 * one is let go. A pod that runs to completion stays pending, since nothing could say how it ended, and so does one for another scheduler.
 */
export async function startStandInNode(client: Client): Promise<() => void> {
  const node = { resource: "nodes", name: NODE };
  const labels = { "kubernetes.io/hostname": NODE, "kubernetes.io/os": "linux", "kubernetes.io/arch": "amd64" };
  await client.write({
    do: "create",
    ref: node,
    object: { apiVersion: "v1", kind: "Node", metadata: { name: NODE, labels } },
  });
  await client.write({ do: "merge", ref: node, patch: { spec: { taints: null } } });
  const ready = { type: "Ready", status: "True", reason: "StandIn", message: "This node runs no containers." };
  await client.write({
    do: "merge",
    ref: node,
    subresource: "status",
    patch: { status: { conditions: [ready], allocatable: SIZE, capacity: SIZE } },
  });

  let serial = 1;
  async function tend(ref: PodRef): Promise<void> {
    const pod = await client.get(ref);
    if (!pod) return;
    const path = `/api/v1/namespaces/${ref.namespace ?? ""}/pods/${ref.name}`;
    if (isTerminating(pod)) {
      const body = { gracePeriodSeconds: 0, preconditions: { uid: pod.metadata.uid } };
      await client.transport.json({ method: "DELETE", path, body });
    } else if (
      pod.spec?.restartPolicy === "Always" &&
      pod.spec.schedulerName === SCHEDULER &&
      pod.status?.phase === "Pending"
    ) {
      const body = { metadata: { name: ref.name }, target: { kind: "Node", name: NODE } };
      if (!pod.spec.nodeName) await client.transport.json({ method: "POST", path: `${path}/binding`, body });
      await client.write({ do: "merge", ref, subresource: "status", patch: { status: runningStatus(pod, ++serial) } });
    }
  }

  let isStopped = false;
  const inTurn = pLimit(1);
  function add(ref: PodRef): void {
    inTurn(() => (isStopped ? undefined : tend(ref))).catch((error: unknown) => {
      if (!hasCode(error, 404)) setTimeout(() => add(ref), RETRY_MS).unref();
    });
  }

  const watch = new Watch(client, { resource: PODS }, { seen: (pod) => add({ ...refTo(PODS, pod), resource: PODS }) });
  return () => {
    isStopped = true;
    watch.stop();
  };
}
