{{- if .Values.monitoring }}
{{- $labels := dict "app.kubernetes.io/name" "pratique" }}
{{- range $key, $value := merge (dict) (.Values.monitoringLabels | default dict) (.Values.commonLabels | default dict) }}
{{- $labels = merge $labels (dict $key (toString $value)) }}
{{- end }}
{{- /* The address goes into quoted YAML that Prometheus reads as a template, and each alert adds its own fragment. */}}
{{- if and .Values.runbookURL (not (regexMatch `^https?://[\w.~:/?@!$&()*+,;=%\[\]-]+$` .Values.runbookURL)) }}
{{- fail `runbookURL: write the address of docs/reference/alerts.md, with no "#"` }}
{{- end }}
{{- $runbook := .Values.runbookURL | default "docs/reference/alerts.md" }}
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  name: pratique
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- toYaml $labels | nindent 4 }}
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: pratique
      app.kubernetes.io/component: server
  endpoints:
    - port: metrics
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: pratique
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- toYaml $labels | nindent 4 }}
spec:
  {{- .Files.Get "files/alerts.yaml" | replace "pratique-system" .Release.Namespace | replace "docs/reference/alerts.md" $runbook | nindent 2 }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: pratique-dashboard
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- toYaml (merge (dict "grafana_dashboard" "1") $labels) | nindent 4 }}
data:
  pratique.json: |
    {{- .Files.Get "files/dashboard.json" | nindent 4 }}
{{- end }}
