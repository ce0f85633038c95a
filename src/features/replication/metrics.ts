import type { Metric } from "../../framework/feature.ts";
import { OUTCOMES } from "./verdict.ts";

/** The source, or the Replication. Prometheus keeps `namespace` for that of the pod which it scrapes. */
const OWNER = ["source_cluster", "kind", "source_namespace", "name"];

const gauge = (name: string, labels: string[], help: string): Metric => ({
  type: "gauge",
  name: `pratique_replication_${name}`,
  help,
  labels,
});

/** Those by owner have a series only while it is not zero, so there are few at a time. */
export const GAUGES = {
  targets: gauge(
    "targets",
    ["cluster", "outcome"],
    `Targets of all sources, by outcome (${OUTCOMES.join(", ")}). A cluster that cannot be read counts as one that failed.`,
  ),
  outOfSync: gauge("out_of_sync", OWNER, "1 for each source or Replication that is neither ready nor paused."),
  pendingDeletions: gauge("pending_deletions", OWNER, "Replicas that are due to be deleted."),
  rollouts: gauge(
    "rollouts",
    ["source_namespace", "name", "phase", "stage"],
    "1 for each rollout that is not complete.",
  ),
  nextDeletion: gauge("next_deletion_timestamp_seconds", OWNER, "When the first of those is due."),
};
