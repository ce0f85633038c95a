import type { KubeObject } from "../api/object.ts";
import { labelled, NAME } from "./names.ts";
import { SERVER_LABELS } from "./workload.ts";

type Symptom = { expr: string; summary: string };

function alertsIn(namespace: string): object[] {
  const ours = `job="${NAME}",namespace="${namespace}"`;
  const reviews = "pratique_admission_duration_seconds";
  const alert = (name: string, severity: string, wait: string, { expr, summary }: Symptom): object => ({
    alert: `Pratique${name}`,
    expr,
    for: wait,
    labels: { severity },
    annotations: { summary },
  });
  return [
    alert("Down", "critical", "2m", {
      expr: `absent(up{${ours}} == 1)`,
      summary: "No replica is up, so opted-in writes are refused.",
    }),
    alert("ReviewsFail", "critical", "5m", {
      expr: `sum(rate(${reviews}_count{${ours},outcome="failed"}[5m])) > 0`,
      summary: "Writes are refused through a fault of Pratique's; its log has the cause.",
    }),
    alert("ReviewsSlow", "warning", "10m", {
      expr: `histogram_quantile(0.99, sum by (le) (rate(${reviews}_bucket{${ours}}[5m]))) > 2.5`,
      summary: "One review in a hundred takes over 2.5 s; the API server gives up at 10 s.",
    }),
    alert("CertificateExpires", "warning", "15m", {
      expr: `min(pratique_certificate_expiry_timestamp_seconds{${ours}}) - time() < 7 * 86400`,
      summary: "The server's certificate has under a week left, and has not been renewed.",
    }),
    alert("NoLeader", "warning", "5m", {
      expr: `sum(pratique_controller_leader{${ours}}) < 1`,
      summary: "No replica holds the Lease, so nothing is reconciled.",
    }),
    alert("WatchStale", "warning", "5m", {
      expr: `max by (cluster) (pratique_controller_watch_age_seconds{${ours}}) > 300`,
      summary: "A cluster has not answered a watch for five minutes.",
    }),
    alert("ReconcileErrors", "warning", "30m", {
      expr: `sum by (kind) (rate(pratique_controller_errors_total{${ours}}[15m])) > 0`,
      summary: "Some objects keep failing to reconcile; see pratique status -A.",
    }),
    alert("SourceOutOfSync", "warning", "15m", {
      expr: `max by (source_cluster, kind, source_namespace, name) (pratique_replication_out_of_sync{${ours}}) > 0`,
      summary: "A source or a Replication has not been ready for 15 minutes; pratique explain says why.",
    }),
    alert("RolloutHalted", "warning", "1m", {
      expr: `max by (source_namespace, name, phase, stage) (pratique_replication_rollouts{${ours},phase=~"Halted|Reverted"}) > 0`,
      summary: "A change has failed a stage of its rollout, and goes no further; pratique status says why.",
    }),
    // The default delay is ten minutes, so this cannot wait long.
    alert("LargePendingDeletion", "critical", "1m", {
      expr: `sum(pratique_replication_pending_deletions{${ours}}) >= 10`,
      summary: "Ten or more replicas are due to be deleted; pratique status -A says which, and when.",
    }),
  ];
}

/** What the Prometheus operator needs to scrape the server and alert on it. */
export function monitoringIn(namespace: string): KubeObject[] {
  const object = (kind: string, spec: object): KubeObject =>
    labelled("monitoring.coreos.com/v1", kind, { name: NAME, namespace }, { spec });
  return [
    object("ServiceMonitor", { selector: { matchLabels: SERVER_LABELS }, endpoints: [{ port: "metrics" }] }),
    object("PrometheusRule", { groups: [{ name: NAME, rules: alertsIn(namespace) }] }),
  ];
}
