export const NAMESPACE = "tools";

const [WEBHOOK, SECOND_WEBHOOK] = ["pratique-5d9c-a", "pratique-5d9c-b"];
const [LEADER, STANDBY] = ["pratique-controller-7f6b-a", "pratique-controller-7f6b-b"];

function of(pod, name, labels = {}) {
  const pairs = Object.entries({ job: "pratique", namespace: NAMESPACE, pod, ...labels });
  return `${name}{${pairs.map(([key, value]) => `${key}="${value}"`).join(",")}}`;
}

const DAY = 86_400;
const expiry = (pod, labels) => of(pod, "pratique_certificate_expiry_timestamp_seconds", labels);
const reviews = (outcome) => of(WEBHOOK, "pratique_admission_duration_seconds_count", { phase: "validate", outcome });
const within = (le) => of(WEBHOOK, "pratique_admission_duration_seconds_bucket", { le });
const rejected = (code) => of(WEBHOOK, "pratique_admission_rejected_total", { code });
const handshakes = of(WEBHOOK, "pratique_tls_handshake_errors_total");
const leads = (pod) => of(pod, "pratique_controller_leader");
const watchAge = (pod) => of(pod, "pratique_controller_watch_age_seconds", { cluster: "edge-1", kind: "secrets" });
const errors = of(LEADER, "pratique_controller_errors_total", { kind: "secrets" });

const expiring = (pod) => of(pod, "pratique_cluster_certificates_expiring");

const SOURCE = { source_cluster: "local", kind: "secrets", source_namespace: "platform", name: "db" };
const outOfSync = (pod) => of(pod, "pratique_replication_out_of_sync", SOURCE);
const pending = (pod, name) => of(pod, "pratique_replication_pending_deletions", { ...SOURCE, name });
const ROLLOUT = { source_namespace: "platform", name: "db", stage: "dev" };
const rollout = (pod, phase) => of(pod, "pratique_replication_rollouts", { ...ROLLOUT, phase });

/** A gauge that the leader exports until minute 20, and the next leader from minute 23. */
const acrossFailover = (gauge, value) => ({
  [gauge(LEADER)]: `${value}x20 stale`,
  [gauge(STANDBY)]: `_x23 ${value}x20`,
});
const AROUND_FAILOVER = [20, 21, 22, 23, 24];

/**
 * Series in promtool's notation, with a sample a minute. At each minute of `at`, the alert fires with the labels in
 * `fires`, or is quiet if the case has none.
 */
export const CASES = {
  PratiqueDown: [
    {
      when: "only controllers are up",
      series: { [expiry(WEBHOOK)]: "1x5 stale", [of(LEADER, "up")]: "1x20", [leads(LEADER)]: "1x20" },
      at: 8,
      fires: { job: "pratique" },
    },
    {
      when: "a webhook pod answers scrapes, and never finishes starting",
      series: { [of(WEBHOOK, "up")]: "1x20" },
      at: 5,
      fires: { job: "pratique" },
    },
    {
      when: "only another namespace has a webhook",
      series: { [expiry(WEBHOOK, { namespace: "other" })]: "1x20" },
      at: 5,
      fires: { job: "pratique" },
    },
    {
      when: "one of two is left",
      series: { [expiry(WEBHOOK)]: "1x5 stale", [expiry(SECOND_WEBHOOK)]: "1x20" },
      at: 15,
    },
    { when: "one scrape fails", series: { [expiry(WEBHOOK)]: "1x5 stale 1x10" }, at: [6, 7, 8] },
  ],
  PratiqueHandshakesFail: [
    {
      when: "reviews have stopped",
      series: { [handshakes]: "0+3x30", [reviews("allowed")]: "50x30" },
      at: 12,
      fires: {},
    },
    { when: "no review has ever come", series: { [handshakes]: "0+3x30" }, at: 12, fires: {} },
    { when: "reviews still come", series: { [handshakes]: "0+3x30", [reviews("allowed")]: "0+1x30" }, at: 20 },
    { when: "an idle cluster is scanned once", series: { [handshakes]: "0x5 40x30" }, at: [7, 16] },
  ],
  PratiqueReviewsFail: [
    { when: "reviews keep failing", series: { [reviews("failed")]: "0+1x20" }, at: 7, fires: {} },
    { when: "requests fail before they are reviews", series: { [rejected(500)]: "0+1x20" }, at: 7, fires: {} },
    { when: "one review fails", series: { [reviews("failed")]: "1x5 2x20" }, at: [9, 10, 11, 12] },
    { when: "writers are at fault", series: { [reviews("denied")]: "0+9x20", [rejected(413)]: "0+9x20" }, at: 15 },
  ],
  PratiqueReviewsSlow: [
    {
      when: "2% are slow",
      series: { [within(2.5)]: "0+98x20", [within(10)]: "0+100x20", [within("+Inf")]: "0+100x20" },
      at: 12,
      fires: {},
    },
    {
      when: "0.5% are slow",
      series: { [within(2.5)]: "0+199x20", [within(10)]: "0+200x20", [within("+Inf")]: "0+200x20" },
      at: 15,
    },
    {
      when: "there are no reviews",
      series: { [within(2.5)]: "1x20", [within(10)]: "9x20", [within("+Inf")]: "9x20" },
      at: 15,
    },
  ],
  PratiqueCertificateExpires: [
    {
      when: "one pod has six days left",
      series: { [expiry(WEBHOOK)]: `${6 * DAY}x20`, [expiry(SECOND_WEBHOOK)]: `${90 * DAY}x20` },
      at: 16,
      fires: {},
    },
    { when: "it has eight days left", series: { [expiry(WEBHOOK)]: `${8 * DAY}x20` }, at: 20 },
  ],
  PratiqueNoLeader: [
    { when: "no controller pod exists", series: { [expiry(WEBHOOK)]: "1x20" }, at: 6, fires: {} },
    { when: "both stand by", series: { [leads(LEADER)]: "0x20", [leads(STANDBY)]: "0x20" }, at: 6, fires: {} },
    {
      when: "the other takes over",
      series: { [leads(LEADER)]: "1x5 stale", [leads(STANDBY)]: "0x6 1x20" },
      at: [6, 7, 12],
    },
  ],
  PratiqueWatchStale: [
    {
      when: "an edge stays silent through a change of leader",
      series: { [watchAge(LEADER)]: "0+60x20 stale", [watchAge(STANDBY)]: "_x22 0+60x20" },
      at: [11, 21, 24, 27, 28, 35],
      fires: { cluster: "edge-1" },
      description: "What depends on edge-1 is not reconciled. The controller's log has the error.",
    },
    { when: "it is silent for seven minutes", series: { [watchAge(LEADER)]: "0+60x7 30x20" }, at: [7, 12] },
  ],
  PratiqueReconcileErrors: [
    {
      when: "one object fails every ten minutes",
      series: { [errors]: "0 1x9 2x9 3x9 4x9 5x9" },
      at: [32, 40, 41, 50],
      fires: { kind: "secrets" },
      description: "They are secrets. Run: pratique status -A",
    },
    { when: "errors stop after five minutes", series: { [errors]: "0+9x5 45x40" }, at: [15, 32] },
  ],
  PratiqueSourceOutOfSync: [
    {
      when: "it stays so through a change of leader",
      series: acrossFailover(outOfSync, 1),
      at: AROUND_FAILOVER,
      fires: SOURCE,
      description: "Run: pratique explain secrets/db -n platform",
    },
    { when: "it recovers in ten minutes", series: { [outOfSync(LEADER)]: "1x10 stale" }, at: [10, 16] },
    { when: "it recovered five minutes ago", series: { [outOfSync(LEADER)]: "1x20 stale" }, at: 26 },
  ],
  PratiqueRolloutHalted: [
    ...["Halted", "Reverted"].map((phase) => ({
      when: `it stays ${phase} through a change of leader`,
      series: acrossFailover((pod) => rollout(pod, phase), 1),
      at: [1, ...AROUND_FAILOVER],
      fires: { ...ROLLOUT, phase },
      description: "Run: pratique status -n platform",
    })),
    { when: "it waits for approval", series: { [rollout(LEADER, "AwaitingApproval")]: "1x20" }, at: 20 },
  ],
  PratiqueLargePendingDeletion: [
    {
      when: "two sources have ten together, through a change of leader",
      series: { ...acrossFailover((pod) => pending(pod, "db"), 6), ...acrossFailover((pod) => pending(pod, "tls"), 4) },
      at: [1, ...AROUND_FAILOVER],
      fires: {},
      description: "10 are due. To see which and when, run: pratique status -A",
    },
    {
      when: "two leaders' series show the same nine",
      series: { [pending(LEADER, "db")]: "9x20", [pending(STANDBY, "db")]: "9x20" },
      at: 5,
    },
  ],
  PratiqueKubeClusterCertificateExpiring: [
    {
      when: "one is overdue through a change of leader",
      series: acrossFailover(expiring, 1),
      at: AROUND_FAILOVER,
      fires: {},
      description: "To see which and why, run: kubectl get kubeclusters -A",
    },
    { when: "it is renewed in ten minutes", series: { [expiring(LEADER)]: "1x10 0x10" }, at: [10, 16] },
  ],
};
