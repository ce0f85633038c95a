import type { Client } from "../kube/client.ts";
import { hasCode } from "../kube/transport.ts";
import { Watch } from "../kube/watch.ts";
import { valueAt } from "../api/json.ts";
import { PODS } from "../api/resources.ts";
import { isTerminating, refKey, refTo, type Ref, type KubeObject } from "../api/object.ts";

const NODE = "stand-in";
const RETRY_MS = 500;

function runningStatus(pod: KubeObject, serial: number): object {
  const now = new Date().toISOString();
  const podIP = `10.244.${(serial >> 8) & 255}.${serial & 255}`;
  const containers = valueAt(pod.spec, "containers") as { name: string; image: string }[];
  return {
    phase: "Running",
    podIP,
    podIPs: [{ ip: podIP }],
    startTime: now,
    conditions: ["PodScheduled", "Initialized", "ContainersReady", "Ready"].map((type) => ({
      type,
      status: "True",
      lastTransitionTime: now,
    })),
    containerStatuses: containers.map(({ name, image }) => ({
      name,
      image,
      imageID: "",
      ready: true,
      restartCount: 0,
      state: { running: { startedAt: now } },
    })),
  };
}

/**
 * Plays scheduler and kubelet, with no containers: each long-running pod is bound and marked ready, and each deleted
 * one is let go. A pod that runs to completion stays pending, since nothing could say how it ended.
 */
export async function startStandInNode(client: Client): Promise<() => void> {
  const node = { resource: "nodes", name: NODE };
  await client.write({ do: "create", ref: node, object: { apiVersion: "v1", kind: "Node", metadata: { name: NODE } } });
  await client.write({ do: "merge", ref: node, patch: { spec: { taints: null } } });
  const ready = { type: "Ready", status: "True", reason: "StandIn", message: "This node runs no containers." };
  await client.write({ do: "merge", ref: node, subresource: "status", patch: { status: { conditions: [ready] } } });

  let serial = 1;
  async function tend(ref: Ref): Promise<void> {
    const pod = await client.get(ref);
    if (!pod) return;
    const path = `/api/v1/namespaces/${ref.namespace ?? ""}/pods/${ref.name}`;
    if (isTerminating(pod)) {
      await client.transport.json({
        method: "DELETE",
        path,
        body: { gracePeriodSeconds: 0, preconditions: { uid: pod.metadata.uid } },
      });
    } else if (valueAt(pod.spec, "restartPolicy") === "Always" && valueAt(pod.status, "phase") === "Pending") {
      if (valueAt(pod.spec, "nodeName") === undefined) {
        await client.transport.json({
          method: "POST",
          path: `${path}/binding`,
          body: { metadata: { name: ref.name }, target: { kind: "Node", name: NODE } },
        });
      }
      await client.write({ do: "merge", ref, subresource: "status", patch: { status: runningStatus(pod, ++serial) } });
    }
  }

  let isStopped = false;
  const due = new Map<string, Ref>();
  async function work(): Promise<void> {
    for (const [key, ref] of due) {
      due.delete(key);
      await tend(ref).catch((error: unknown) => {
        if (!hasCode(error, 404)) setTimeout(() => add(ref), RETRY_MS).unref();
      });
    }
  }
  let working = Promise.resolve();
  function add(ref: Ref): void {
    if (isStopped) return;
    due.set(refKey(ref), ref);
    working = working.then(work);
  }

  const ignore = (): void => undefined;
  const watch = new Watch(
    client,
    { resource: PODS },
    {
      seen: (pod) => add(refTo(PODS, pod)),
      gone: ignore,
      listBegan: ignore,
      listEnded: ignore,
      heard: ignore,
      failed: ignore,
    },
  );
  return () => {
    isStopped = true;
    due.clear();
    watch.stop();
  };
}
