import { expect } from "vitest";
import { app, bundle } from "../apps.js";
import { eventually } from "../clusters.js";
import { configMap, namespace, service, workload } from "../objects.js";
import { consumer, RESTARTING } from "../restarts.js";

const variable = (name, value) => ({ name, value });

/** What an administrator keeps in each tenant's namespace. */
export const estateIn = (ns) => ({
  web: workload(ns, "web", { expose: "LoadBalancer", "open-ports": "80:8080" }, { replicas: 1 }),
  api: workload(ns, "api"),
  follower: service(ns, "api", { "ports-from": "deployment/api" }),
  plain: service(ns, "plain", {}, { ports: [{ port: 80 }] }),
  settings: configMap(ns, "settings"),
  worker: consumer(ns, "worker", RESTARTING, { envFrom: [{ configMapRef: { name: "settings" } }] }),
  provider: bundle(ns, "db", { services: { real: { address: "db.example.com" } } }),
  shop: app(ns, "shop", {
    scale: { min: 0 },
    ports: ["80"],
    env: [variable("DB", "@{services.db.address}")],
    envFrom: [{ configMapRef: { name: "settings" } }],
    services: { db: { ref: "db" } },
  }),
  // Its name is that of a child of the App `mine`.
  namesake: app(ns, "mine-db", { scale: { min: 0 }, env: [variable("MODE", "closed")] }),
  source: configMap(ns, "shared", { "replicate-to": `${ns}-granted, ${ns}-revoked`, "on-delete": "keep" }),
});

/** Sets a namespace up, with one target that it is granted, one that it was, and one that it never was, which shares an object with it. */
export async function setUp(kube, ns) {
  for (const suffix of ["granted", "revoked", "foreign"]) await kube.create(namespace(`${ns}-${suffix}`));
  await kube.create(namespace(ns, { "allow-replicate-to": `${ns}-granted, ${ns}-revoked` }));
  await kube.annotate(namespace(`${ns}-foreign`), { "allow-replicate-to": ns });
  await kube.create(configMap(`${ns}-foreign`, "offered", { "share-with": ns }));
  const estate = estateIn(ns);
  for (const object of Object.values(estate)) await kube.create(object);
  await eventually(async () => {
    for (const one of [estate.web, estate.source]) expect((await kube.marks(one)).state).toBe("ready");
    for (const one of [estate.shop, estate.namesake]) expect((await kube.get(one)).status.state).toBe("ready");
  });
  await kube.annotate(namespace(ns), { "allow-replicate-to": `${ns}-granted` });
  await eventually(async () =>
    expect(await kube.marks(configMap(`${ns}-revoked`, "shared"))).toHaveProperty("orphaned-at"),
  );
}
