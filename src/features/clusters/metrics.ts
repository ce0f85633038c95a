import type { Metric } from "../../framework/feature.ts";

const metric = (name: string, help: string, labels: string[] = []): Metric => ({
  type: name.endsWith("_total") ? "counter" : "gauge",
  name: `pratique_cluster_${name}`,
  help,
  labels,
});

export const GAUGES = {
  nodesAdding: metric("nodes_adding", "Nodes that unfinished workflows have yet to join."),
  nodesDeleting: metric("nodes_deleting", "Nodes that unfinished workflows have yet to remove."),
  balancersAdding: metric("load_balancers_adding", "Load balancers that unfinished workflows have yet to make."),
  balancersDeleting: metric("load_balancers_deleting", "Load balancers that unfinished workflows have yet to remove."),
  notReady: metric(
    "not_ready",
    "Clusters at rest whose API server does not answer, or that have a Node that is not ready.",
  ),
  expiring: metric("certificates_expiring", "Clusters with a certificate that has under half of renewBefore left."),
};

export const COUNTERS = {
  build: metric("builds_total", "Clusters built."),
  change: metric("changes_total", "Changes to clusters carried out."),
  destroy: metric("deletions_total", "Clusters destroyed."),
  failure: metric("stage_failures_total", "Attempts at a stage that failed.", ["stage"]),
};
