import { readFileSync } from "node:fs";
import { parse } from "yaml";
import type { KubeObject } from "../api/object.ts";
import { labelled, NAME } from "./names.ts";
import { SERVER_LABELS } from "./workload.ts";

/** As the rules' file has them. chart/templates/monitoring.yaml replaces the same two texts. */
const [NAMESPACE, RUNBOOK] = ["pratique-system", "docs/reference/alerts.md"];

/** They are kept in the chart, since Helm can read no file outside it. */
const fileOf = (name: string): string => readFileSync(new URL(`../../chart/files/${name}`, import.meta.url), "utf8");

/** What the Prometheus operator needs to scrape the pods and alert on them, and a dashboard for Grafana's sidecar. */
export function monitoringIn(namespace: string, runbookUrl = RUNBOOK): KubeObject[] {
  const object = (kind: string, spec: unknown): KubeObject =>
    labelled("monitoring.coreos.com/v1", kind, { name: NAME, namespace }, { spec });
  const rules = fileOf("alerts.yaml")
    .replaceAll(NAMESPACE, namespace)
    .replaceAll(RUNBOOK, () => runbookUrl);
  const dashboard = { name: `${NAME}-dashboard`, namespace, labels: { grafana_dashboard: "1" } };
  return [
    object("ServiceMonitor", { selector: { matchLabels: SERVER_LABELS }, endpoints: [{ port: "metrics" }] }),
    object("PrometheusRule", parse(rules)),
    labelled("v1", "ConfigMap", dashboard, { data: { [`${NAME}.json`]: fileOf("dashboard.json") } }),
  ];
}
