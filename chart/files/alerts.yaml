# The chart and `pratique manifests` replace the namespace and the runbook's path in this text, so both stay in quotes.
groups:
  - name: pratique
    rules:
      # Not `up`: controllers are up too, and so is a webhook pod that still waits for its key or its certificate.
      - alert: PratiqueDown
        expr: absent(pratique_certificate_expiry_timestamp_seconds{job="pratique",namespace="pratique-system"})
        for: 2m
        labels: { severity: critical, namespace: "pratique-system" }
        annotations:
          summary: No webhook pod is serving, so opted-in writes are refused.
          description: "Run: kubectl -n pratique-system get pods"
          runbook_url: "docs/reference/alerts.md#pratiquedown"

      # A port scan fails handshakes too, but then reviews still arrive.
      - alert: PratiqueHandshakesFail
        expr: |-
          sum(rate(pratique_tls_handshake_errors_total{job="pratique",namespace="pratique-system"}[5m])) > 0
          unless sum(rate(pratique_admission_duration_seconds_count{job="pratique",namespace="pratique-system"}[5m])) > 0
        for: 10m
        labels: { severity: critical, namespace: "pratique-system" }
        annotations:
          summary: TLS handshakes with the webhook fail and no review arrives, so opted-in writes may be refused.
          description: "Check the caBundle of the webhook configurations, and the API server's client certificate."
          runbook_url: "docs/reference/alerts.md#pratiquehandshakesfail"

      - alert: PratiqueReviewsFail
        expr: |-
          sum(rate(pratique_admission_duration_seconds_count{job="pratique",namespace="pratique-system",outcome="failed"}[5m])) > 0
          or sum(rate(pratique_admission_rejected_total{job="pratique",namespace="pratique-system",code="500"}[5m])) > 0
        for: 5m
        labels: { severity: critical, namespace: "pratique-system" }
        annotations:
          summary: Writes are refused because the webhook fails or is overloaded.
          description: "Run: kubectl -n pratique-system logs -l app.kubernetes.io/component=server --tail=200"
          runbook_url: "docs/reference/alerts.md#pratiquereviewsfail"

      - alert: PratiqueReviewsSlow
        expr: histogram_quantile(0.99, sum by (le) (rate(pratique_admission_duration_seconds_bucket{job="pratique",namespace="pratique-system"}[5m]))) > 2.5
        for: 10m
        labels: { severity: warning, namespace: "pratique-system" }
        annotations:
          summary: One review in a hundred takes over 2.5 s; the API server gives up at 10 s.
          description: "Check the webhook pods' CPU, and the API server's priority level pratique-webhook."
          runbook_url: "docs/reference/alerts.md#pratiquereviewsslow"

      - alert: PratiqueCertificateExpires
        expr: min(pratique_certificate_expiry_timestamp_seconds{job="pratique",namespace="pratique-system"}) - time() < 7 * 86400
        for: 15m
        labels: { severity: warning, namespace: "pratique-system" }
        annotations:
          summary: The webhook's certificate has under a week left, and has not been renewed.
          description: "Look for 'cannot check the certificate' in the webhook's log, or at cert-manager."
          runbook_url: "docs/reference/alerts.md#pratiquecertificateexpires"

      - alert: PratiqueNoLeader
        expr: absent(pratique_controller_leader{job="pratique",namespace="pratique-system"} == 1)
        for: 5m
        labels: { severity: warning, namespace: "pratique-system" }
        annotations:
          summary: No controller holds the Lease, so nothing is reconciled.
          description: "Run: kubectl -n pratique-system get lease,pods"
          runbook_url: "docs/reference/alerts.md#pratiquenoleader"

      # A new leader counts from zero, and takes five minutes to pass the threshold again.
      - alert: PratiqueWatchStale
        expr: max by (cluster) (pratique_controller_watch_age_seconds{job="pratique",namespace="pratique-system"}) > 300
        for: 5m
        keep_firing_for: 8m
        labels: { severity: warning, namespace: "pratique-system" }
        annotations:
          summary: A cluster has not answered a watch for ten minutes.
          description: "What depends on {{ $labels.cluster }} is not reconciled. The controller's log has the error."
          runbook_url: "docs/reference/alerts.md#pratiquewatchstale"

      - alert: PratiqueReconcileErrors
        expr: sum by (kind) (rate(pratique_controller_errors_total{job="pratique",namespace="pratique-system"}[15m])) > 0
        for: 30m
        labels: { severity: warning, namespace: "pratique-system" }
        annotations:
          summary: Some objects keep failing to reconcile.
          description: "They are {{ $labels.kind }}. Run: pratique status -A"
          runbook_url: "docs/reference/alerts.md#pratiquereconcileerrors"

      # Only the leader exports this gauge and the next two, and a new one must first plan again.
      - alert: PratiqueSourceOutOfSync
        expr: max by (source_cluster, kind, source_namespace, name) (pratique_replication_out_of_sync{job="pratique",namespace="pratique-system"}) > 0
        for: 15m
        keep_firing_for: 3m
        labels: { severity: warning, namespace: "pratique-system" }
        annotations:
          summary: A source or a Replication has not been ready for 15 minutes.
          description: "Run: pratique explain {{ $labels.kind }}/{{ $labels.name }} -n {{ $labels.source_namespace }}"
          runbook_url: "docs/reference/alerts.md#pratiquesourceoutofsync"

      - alert: PratiqueRolloutHalted
        expr: |-
          max by (source_namespace, name, phase, stage) (
            pratique_replication_rollouts{job="pratique",namespace="pratique-system",phase=~"Halted|Reverted"}
          ) > 0
        for: 1m
        keep_firing_for: 3m
        labels: { severity: warning, namespace: "pratique-system" }
        annotations:
          summary: A change has failed a stage of its rollout, and goes no further.
          description: "Run: pratique status -n {{ $labels.source_namespace }}"
          runbook_url: "docs/reference/alerts.md#pratiquerollouthalted"

      # Replicas are deleted after ten minutes by default, so this cannot wait long.
      - alert: PratiqueLargePendingDeletion
        expr: |-
          sum(max by (source_cluster, kind, source_namespace, name) (
            pratique_replication_pending_deletions{job="pratique",namespace="pratique-system"}
          )) >= 10
        for: 1m
        keep_firing_for: 3m
        labels: { severity: critical, namespace: "pratique-system" }
        annotations:
          summary: Ten or more replicas are due to be deleted.
          description: "{{ $value }} are due. To see which and when, run: pratique status -A"
          runbook_url: "docs/reference/alerts.md#pratiquelargependingdeletion"

      - alert: PratiqueKubeClusterCertificateExpiring
        expr: max(pratique_cluster_certificates_expiring{job="pratique",namespace="pratique-system"}) > 0
        for: 15m
        keep_firing_for: 3m
        labels: { severity: warning, namespace: "pratique-system" }
        annotations:
          summary: A KubeCluster's certificates are near their end, and have not been renewed.
          description: "To see which and why, run: kubectl get kubeclusters -A"
          runbook_url: "docs/reference/alerts.md#pratiquekubeclustercertificateexpiring"
