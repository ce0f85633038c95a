import type { KubeObject } from "../api/object.ts";
import { LABELS, NAME } from "./names.ts";
import { SERVER_LABELS } from "./workload.ts";

function alertsIn(namespace: string): object[] {
  const ours = `job="${NAME}",namespace="${namespace}"`;
  const reviews = "pratique_admission_duration_seconds";
  const alert = (name: string, severity: string, wait: string, expr: string, summary: string): object => ({
    alert: `Pratique${name}`,
    expr,
    for: wait,
    labels: { severity },
    annotations: { summary },
  });
  return [
    alert("Down", "critical", "2m", `absent(up{${ours}} == 1)`, "No replica is up, so opted-in writes are refused."),
    alert(
      "ReviewsFail",
      "critical",
      "5m",
      `sum(rate(${reviews}_count{${ours},outcome="failed"}[5m])) > 0`,
      "Writes are refused through a fault of Pratique's; its log has the cause.",
    ),
    alert(
      "ReviewsSlow",
      "warning",
      "10m",
      `histogram_quantile(0.99, sum by (le) (rate(${reviews}_bucket{${ours}}[5m]))) > 2.5`,
      "One review in a hundred takes over 2.5 s; the API server gives up at 10 s.",
    ),
    alert(
      "CertificateExpires",
      "warning",
      "15m",
      `min(pratique_certificate_expiry_timestamp_seconds{${ours}}) - time() < 7 * 86400`,
      "The server's certificate has under a week left, and has not been renewed.",
    ),
    alert(
      "NoLeader",
      "warning",
      "5m",
      `sum(pratique_controller_leader{${ours}}) < 1`,
      "No replica holds the Lease, so nothing is reconciled.",
    ),
    alert(
      "WatchStale",
      "warning",
      "5m",
      `max by (cluster) (pratique_controller_watch_age_seconds{${ours}}) > 300`,
      "A cluster has not answered a watch for five minutes.",
    ),
    alert(
      "ReconcileErrors",
      "warning",
      "30m",
      `sum by (kind) (rate(pratique_controller_errors_total{${ours}}[15m])) > 0`,
      "Some objects keep failing to reconcile; see pratique status -A.",
    ),
  ];
}

/** What the Prometheus operator needs to scrape the server and alert on it. */
export function monitoringIn(namespace: string): KubeObject[] {
  const object = (kind: string, spec: object): KubeObject => ({
    apiVersion: "monitoring.coreos.com/v1",
    kind,
    metadata: { name: NAME, namespace, labels: LABELS },
    spec,
  });
  return [
    object("ServiceMonitor", { selector: { matchLabels: SERVER_LABELS }, endpoints: [{ port: "metrics" }] }),
    object("PrometheusRule", { groups: [{ name: NAME, rules: alertsIn(namespace) }] }),
  ];
}
