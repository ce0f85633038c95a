import pLimit from "p-limit";
import type { Cluster } from "../../admission/reviewer.ts";
import { TOO_BUSY } from "../../admission/concurrency.ts";
import { isLocal } from "../../api/object.ts";
import { isAllowed } from "../../kube/access.ts";
import { callBy, Client } from "../../kube/client.ts";
import type { Connection } from "../../kube/connection.ts";
import { dryRun } from "../../kube/dry-run.ts";
import { liveView } from "../../kube/live-view.ts";
import { dryRunPod, LiveReader } from "../../kube/reader.ts";
import { SharedLists } from "../../kube/shared-lists.ts";
import { OWN_RESOURCES } from "../features.ts";

/** Without a limit, a burst of reviews spends its time on hundreds of TLS handshakes. */
const CONNECTIONS = 16;

/** Admission reads live: a cache might not yet hold what the same `kubectl apply` wrote a moment ago. */
export function liveCluster(connection: Connection, timeoutMs: number): Cluster {
  // Each has connections of its own, so that a review whose turn has come does not wait behind dry runs.
  const pooled = (): Client => new Client({ ...connection, maxSockets: CONNECTIONS }, timeoutMs);
  const [reads, reviews, dryRuns] = [pooled(), pooled(), pooled()];
  const [failingOpen, pods] = [pooled(), pooled()];
  let shared: SharedLists | undefined;
  // Discovery would not keep to a review's deadline.
  for (const { discovery } of [reads, dryRuns, failingOpen]) discovery.assume(OWN_RESOURCES);
  const inOrder = pLimit(CONNECTIONS);
  /** Objects that are applied together mostly ask the same. No answer is kept once it has come. */
  const asking = new Map<string, Promise<boolean>>();
  return {
    view: (deadline, options) =>
      liveView((cluster) => {
        if (!isLocal({ cluster })) throw new Error("admission reads no other cluster");
        return options?.failsOpen ? failingOpen : reads;
      }, deadline),
    dryRun(write, deadline) {
      // One that starts late is likely to be cut off, which wastes the API server's work and a connection.
      const startBy = deadline - (deadline - performance.now()) / 3;
      return inOrder(() => (performance.now() > startBy ? { why: TOO_BUSY.why } : dryRun(dryRuns, write, deadline)));
    },
    reader: (preflight, user, { reads: deadline, dryRuns: dryRunsBy }) =>
      new LiveReader({
        client: failingOpen,
        preflight,
        deadline,
        shared: (shared ??= new SharedLists(pooled(), preflight)).list,
        dryRun: (pod) => dryRunPod(pods, pod, dryRunsBy),
        allows: (access, call) => isAllowed(failingOpen, user, access, call),
      }),
    async isAllowed(user, access, deadline) {
      const question = JSON.stringify([user, access]);
      const answer =
        asking.get(question) ??
        isAllowed(reviews, user, access, callBy(deadline)).finally(() => asking.delete(question));
      asking.set(question, answer);
      return answer;
    },
  };
}
