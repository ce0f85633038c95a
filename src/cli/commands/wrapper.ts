import { once } from "node:events";
import { constants } from "node:fs";
import { open } from "node:fs/promises";
import { createServer } from "node:net";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { Client } from "../../kube/client.ts";
import { inCluster } from "../../kube/connection.ts";
import { encode } from "../../api/base64.ts";
import { SECRETS } from "../../api/resources.ts";
import { MAX_OUTPUT_BYTES, type StageResult } from "../../api/stage-result.ts";
import { messageOf } from "../../api/text.ts";
import { stopRequested } from "../signals.ts";

interface WrapperOptions {
  namespace: string;
  secret: string;
  dir: string;
  port: number;
  kubeconfig?: string;
}

const RETRY_MS = 500;

/** The stage chose what is at that path, so it follows no link, waits on no pipe and reads no more than the limit. */
async function resultFrom(dir: string): Promise<StageResult> {
  const unreadable = { problem: encode("unreadable") };
  try {
    const file = await open(join(dir, "output.json"), constants.O_RDONLY | constants.O_NOFOLLOW | constants.O_NONBLOCK);
    try {
      if (!(await file.stat()).isFile()) return unreadable;
      const { buffer, bytesRead } = await file.read(Buffer.alloc(MAX_OUTPUT_BYTES + 1));
      if (bytesRead > MAX_OUTPUT_BYTES) return { problem: encode("oversized") };
      return { output: buffer.toString("base64", 0, bytesRead) };
    } finally {
      await file.close();
    }
  } catch (error) {
    return (error as NodeJS.ErrnoException).code === "ENOENT" ? {} : unreadable;
  }
}

/** Runs beside a stage: says that it is about to begin, and once told to stop, carries its output to a Secret. */
export async function run({ namespace, secret, dir, port, kubeconfig }: WrapperOptions): Promise<number> {
  const stop = { isRequested: false };
  const stopped = stopRequested().then(() => (stop.isRequested = true));
  const connection = kubeconfig
    ? await (await import("../../kube/kubeconfig.ts")).fromKubeconfigFiles([kubeconfig])
    : inCluster(process.env);
  if (!connection) throw new Error("the wrapper runs in the pods of cluster workflows, and this is not a pod");
  const client = new Client(connection);

  // The kubelet sets the limit, by killing it. A refusal may only mean that its rights have yet to reach this API server.
  async function send(data: StageResult, isWanted: () => boolean): Promise<void> {
    while (isWanted()) {
      try {
        await client.write({ do: "merge", ref: { resource: SECRETS, namespace, name: secret }, patch: { data } });
        return;
      } catch (error) {
        console.error(`cannot write Secret ${secret}: ${messageOf(error)}`);
        await sleep(RETRY_MS);
      }
    }
  }

  await send({ began: encode(new Date().toISOString()) }, () => !stop.isRequested);
  const server = createServer((socket) => socket.destroy());
  // The kubelet probes the pod's own address.
  await once(server.listen(port, kubeconfig ? "127.0.0.1" : undefined), "listening");
  await stopped;
  const result = await resultFrom(dir);
  if (Object.keys(result).length > 0) await send(result, () => true);
  server.close();
  client.close();
  return 0;
}
