import { setTimeout as sleep } from "node:timers/promises";
import type { Logger } from "pino";
import { hasCode } from "../../kube/transport.ts";
import { messageOf } from "../../api/text.ts";

/** Waits out an API server that is not up yet, or RBAC that is applied a moment after the pod. */
export async function withRetries<T>(what: string, attempt: () => Promise<T>, log: Logger): Promise<T> {
  for (;;) {
    try {
      return await attempt();
    } catch (error) {
      if (!hasCode(error, 0, 403, 429, 500, 502, 503, 504))
        throw new Error(`cannot get ${what}: ${messageOf(error)}`, { cause: error });
      const hint = error.code === 403 ? ". If it lasts, apply manifests made with the same --namespace" : "";
      log.warn({ error: error.message }, `cannot get ${what}; trying again${hint}`);
      await sleep(2000);
    }
  }
}
