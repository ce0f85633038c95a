import { expect } from "vitest";
import { eventually } from "../../support/clusters.js";
import { at, configMap, namespace, secret, workload } from "../../support/objects.js";

export const TEAMS = [namespace("team-a", {}, { tier: "web" }), namespace("team-b")];
export const PLATFORM = namespace("platform", {
  "allow-replicate-to": "team-*",
  "allow-replicate-to-clusters": "edge-*",
});

export const STAMPED = [
  configMap("platform", "stamped", { stamp: "true" }, { greeting: "héllo" }, { binaryData: { blob: "AAEC" } }),
  secret("platform", "stamped", { stamp: "true" }),
  workload("platform", "stamped", { stamp: "true" }, { kind: "DaemonSet" }),
];

const BOTH = { "replicate-to": "team-a", "replicate-to-clusters": "local, edge-1" };
const source = (name, marks, more) => configMap("platform", name, { ...BOTH, ...marks }, { key: "first" }, more);
/** Long enough that the clocks in the fixtures never run out. */
const A_CENTURY = "36500d";

export const SOURCES = {
  registry: secret(
    "platform",
    "registry",
    { ...BOTH, "replicate-to": "team-*, !team-x", "on-delete": "delete" },
    undefined,
    {
      metadata: { labels: { team: "platform", stale: "yes" }, annotations: { "example.com/note": "copied" } },
    },
  ),
  selected: configMap("platform", "selected", {
    "replicate-to-namespace-selector": "tier=web",
    "replicate-to-cluster-selector": "env=prod",
    "on-drift": "overwrite",
  }),
  adopting: source("adopting", { adopt: "identical" }),
  finalized: source(
    "finalized",
    { "copy-finalizers": "true", "on-delete": "delete" },
    { metadata: { finalizers: ["example.com/audit"] } },
  ),
  held: source("held"),
  detached: source("detached", { "on-delete": "delete" }),
  paused: source("paused"),
  narrowed: source("narrowed", { "replicate-to": "team-a, team-b", "on-delete": A_CENTURY }),
  kept: source("kept", { "on-delete": "keep" }),
  expiring: source("expiring", { "on-delete": A_CENTURY }),
};

/** The targets of all those sources, once `makeReplicas` is done. A paused source counts none. */
export const TARGETS = {
  local: { "in-sync": 6, held: 1, detached: 1, orphaned: 3 },
  "edge-1": { "in-sync": 6, held: 1, detached: 1, orphaned: 3 },
};

export const replicaOf = (object, ns = "team-a") => at(object, ns);

const says = (hub, object, marks) => eventually(async () => expect(await hub.marks(object)).toMatchObject(marks));

export async function makeReplicas({ hub, edge }) {
  const { adopting, held, detached, paused, narrowed, kept, expiring } = SOURCES;
  await hub.create(PLATFORM);
  for (const kube of [hub, edge]) {
    for (const team of TEAMS) await kube.create(team);
    await kube.create({ ...replicaOf(adopting), data: adopting.data });
  }
  await hub.apply([...STAMPED, ...Object.values(SOURCES)], "--server-side");
  for (const one of Object.values(SOURCES)) await says(hub, one, { state: "ready" });

  for (const kube of [hub, edge]) {
    // The hub's webhook lets this field manager edit a replica.
    await kube.merge(replicaOf(held), { data: { key: "edited" } }, { manager: "pratique" });
    await kube.annotate(replicaOf(detached), { replicate: "false" });
    await kube.merge(replicaOf(detached), { data: { key: "ours now" } });
  }
  await hub.annotate(paused, { replicate: "false" });
  await hub.merge(paused, { data: { key: "while paused" } });
  await hub.annotate(narrowed, { "replicate-to": "team-a" });
  for (const one of [kept, expiring]) await hub.delete(one);
  for (const kube of [hub, edge]) {
    for (const orphan of [replicaOf(kept), replicaOf(expiring), replicaOf(narrowed, "team-b")])
      await says(kube, orphan, { "orphaned-at": expect.any(String) });
  }
}
