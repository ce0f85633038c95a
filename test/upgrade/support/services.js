import { expect } from "vitest";
import { eventually } from "../../support/clusters.js";
import { prefixed } from "../../support/kube.js";
import { namespace, portsOf, service, workload } from "../../support/objects.js";

const running = (name, marks, options) => workload("web", name, marks, { replicas: 1, ...options });

function openingOnEachPod(object, ports) {
  object.spec.template.metadata.annotations = prefixed({ "open-ports": ports });
  return object;
}

export const WORKLOADS = {
  site: running("site", { "open-ports": "auto, !debug, 7000-7001/udp" }, { sidecar: { metrics: 9090, debug: 6060 } }),
  db: running("db", { expose: "Headless" }, { kind: "StatefulSet", ports: { sql: 5432 } }),
  gateway: running("gateway", { expose: "NodePort", "open-ports": "web=80:http", needs: "site, db.web" }),
  legacy: running("legacy", { expose: "ClusterIP", adopt: "always" }),
  game: running("game", { expose: "ClusterIP", stamp: "true" }),
  voice: openingOnEachPod(running("voice", {}), "5060/udp"),
};

export const SERVICES = {
  site: service(
    "web",
    "site",
    { "ports-from": "deployment/site" },
    { ports: [{ name: "own", port: 443, targetPort: 8443 }] },
  ),
  voice: service("web", "voice", { "ports-from": "deployment/voice" }, { type: "NodePort" }),
};

export const portsAt = async (hub, name) => portsOf(await hub.get(service("web", name)));

export async function podsOf(hub, ns, labelSelector) {
  const { items } = await hub.client.transport.json({
    path: `/api/v1/namespaces/${ns}/pods`,
    query: { labelSelector },
  });
  return items.map((item) => ({ apiVersion: "v1", kind: "Pod", ...item }));
}

export async function makeServices({ hub }) {
  await hub.create(namespace("web"));
  await hub.create(service("web", "legacy", {}, { selector: { app: "legacy" }, ports: [{ name: "old", port: 81 }] }));
  await hub.apply([...Object.values(SERVICES), ...Object.values(WORKLOADS)]);
  await eventually(async () => hub.annotate((await podsOf(hub, "web", "app=game"))[0], { "open-ports": "27015/udp" }));
  await eventually(async () => {
    expect(await portsAt(hub, "game")).toContain("27015-udp=27015:27015/UDP");
    expect(await portsAt(hub, "voice")).toContain("5060-udp=5060:5060/UDP");
    for (const one of [...Object.values(SERVICES), WORKLOADS.db, WORKLOADS.gateway, WORKLOADS.legacy, WORKLOADS.game])
      expect(await hub.marks(one)).toMatchObject({ state: "ready" });
  });
}
