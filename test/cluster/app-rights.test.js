import fc from "fast-check";
import { expect } from "vitest";
import { specAfterApply } from "../../dist/features/apps/admission/applied-spec.js";
import {
  app,
  bundle,
  containing,
  IMAGE,
  named,
  podOf,
  refusalOf,
  settled,
  statusOf,
  unadmitted,
} from "../support/apps.js";
import { may, tenantWith, test } from "../support/fixtures.js";
import { ok, refOf } from "../support/kube.js";
import { service, workload } from "../support/objects.js";

const APPS = may("pratique.dev", "apps");
const ALL_BUT_DEPLOYMENTS = [APPS, may("batch", "cronjobs"), may("", "serviceaccounts"), may("", "services")];
const cronJobs = [{ name: "tidy", schedule: "0 3 * * *", image: IMAGE }];
const mode = (value) => [{ name: "MODE", value }];
const envOf = async (kube, ns, name) => podOf(await kube.get(named("Deployment", ns, name))).containers[0].env;

test("a child that someone else gave an image is judged with that image", async ({ kube, ns }) => {
  const parent = (value) => app(ns, "shop", { services: { db: { app: { env: mode(value), cronJobs } } } });
  await settled(kube, await kube.create(parent("closed")));
  await settled(kube, named("App", ns, "shop-db"));
  await settled(kube, await kube.merge(named("App", ns, "shop-db"), { spec: { image: IMAGE } }));
  const tenant = await tenantWith(kube, ns, ALL_BUT_DEPLOYMENTS);
  await expect(tenant.merge(parent(), { spec: parent("open").spec })).rejects.toThrow(
    'takes "patch" on deployments.apps "shop-db"',
  );
  await kube.merge(parent(), { spec: parent("open").spec });
  await expect.poll(() => envOf(kube, ns, "shop-db")).toEqual(mode("open"));
});

test("an annotation that a child inherits takes the right to edit the child", async ({ kube, ns }) => {
  const shop = await kube.create(app(ns, "shop", { services: { db: { app: { image: IMAGE } } } }));
  await settled(kube, shop);
  const tenant = await tenantWith(kube, ns, [{ ...APPS, resourceNames: ["shop"] }, may("apps", "deployments")]);
  await expect(tenant.annotate(shop, { "restart-delay": "5m" })).rejects.toThrow(
    'takes "patch" on apps.pratique.dev "shop-db"',
  );
});

test("an App that comes after its would-be parent was admitted is not merged into the child", async ({ kube, ns }) => {
  await settled(kube, await kube.create(app(ns, "shop-db", { env: mode("closed") })));
  const spec = { services: { db: { app: { env: mode("open"), cronJobs } } } };
  await unadmitted(kube, app(ns, "shop", spec, { adopt: "always" }));
  await expect
    .poll(() => statusOf(kube, named("App", ns, "shop")))
    .toMatchObject({ errors: [containing("app/shop-db exists, and has fields that this child lacks (image)")] });
  expect(await envOf(kube, ns, "shop-db")).toEqual(mode("closed"));
});

test("adopting an App takes the right to delete what its new spec drops", async ({ kube, ns }) => {
  await settled(kube, await kube.create(bundle(ns, "shop-db", { cronJobs })));
  const rules = [
    APPS,
    may("apps", "deployments"),
    may("", "serviceaccounts"),
    may("batch", "cronjobs", ["create", "patch"]),
  ];
  const tenant = await tenantWith(kube, ns, rules);
  const parent = app(ns, "shop", { services: { db: { app: { image: IMAGE, cronJobs: [] } } } }, { adopt: "always" });
  await expect(tenant.create(parent)).rejects.toThrow('takes "delete" on cronjobs.batch "shop-db-tidy"');
  await settled(kube, await kube.create(parent));
  await expect.poll(() => kube.get(named("CronJob", ns, "shop-db-tidy"))).toBeUndefined();
});

test.for([
  ["labels", { labels: { "pratique.dev/owned-by": "shop", "app.kubernetes.io/managed-by": "pratique" } }],
  [
    "an owner",
    {
      ownerReferences: [{ apiVersion: "pratique.dev/v1alpha1", kind: "App", name: "shop", uid: "0", controller: true }],
    },
  ],
])("handing an App to a parent by %s takes the rights for its objects", async ([, metadata], { kube, ns }) => {
  const db = await settled(kube, await kube.create(app(ns, "shop-db")));
  const tenant = await tenantWith(kube, ns, [APPS]);
  await expect(tenant.merge(db, { metadata })).rejects.toThrow('takes "patch" on deployments.apps "shop-db"');
  expect((await tenant.merge(db, { metadata: { labels: { team: "a" } } })).metadata.labels).toEqual({ team: "a" });
});

test("a Service with a provider's name does not take over its consumers", async ({ kube, ns }) => {
  await kube.create(bundle(ns, "db", { services: { real: { address: "db.example.com" } } }));
  const env = [{ name: "DB", value: "@{services.db.address}" }];
  const shop = await settled(
    kube,
    await kube.create(app(ns, "shop", { env, services: { db: { ref: "db" } } })),
    "ready",
  );
  const tenant = await tenantWith(kube, ns, [may("", "services")]);
  const shadow = await tenant.create(
    service(ns, "db", {}, { type: "ExternalName", externalName: "other.example.com" }),
  );
  await expect
    .poll(() => statusOf(kube, shop))
    .toMatchObject({ state: "error", message: containing("both an App and") });
  expect(await envOf(kube, ns, "shop")).toEqual([{ name: "DB", value: "db.example.com" }]);
  await kube.delete(shadow);
  await settled(kube, shop, "ready");
});

test("a Deployment with an App's labels does not send the App's Service to other pods", async ({ kube, ns }) => {
  // While it waits for the ConfigMap, it does not put its Deployment back.
  const web = await settled(kube, await kube.create(app(ns, "web", { ports: ["80"] })), "ready");
  await kube.merge(web, { spec: { envFrom: [{ configMapRef: { name: "late" } }] } });
  await expect.poll(() => statusOf(kube, web)).toMatchObject({ message: containing("configmap/late does not exist") });
  const own = await kube.get(named("Deployment", ns, "web"));
  const tenant = await tenantWith(kube, ns, [may("apps", "deployments"), may("", "configmaps")]);
  await tenant.delete(own);
  const other = workload(ns, "web");
  await tenant.create({ ...other, metadata: { ...other.metadata, labels: own.metadata.labels } });
  await tenant.create(named("ConfigMap", ns, "late"));
  await expect.poll(() => statusOf(kube, web)).toMatchObject({ errors: [containing("selects other pods")] });
  expect((await kube.get(named("Service", ns, "web"))).spec.selector).toEqual({ "pratique.dev/app": "web" });
});

test("a Deployment that was there first, with an App's labels, does not choose what its Service selects", async ({
  kube,
  ns,
}) => {
  const labels = { "pratique.dev/owned-by": "shop", "app.kubernetes.io/managed-by": "pratique" };
  const planted = workload(ns, "db");
  await kube.create({ ...planted, metadata: { namespace: ns, name: "shop", labels } });
  const shop = app(ns, "shop", { ports: ["80:5432"], expose: "LoadBalancer" });
  expect(await refusalOf(kube.create(shop))).toEqual({ spec: containing("selects other pods") });

  // As after a restore of an App that had adopted both.
  const spec = { selector: { app: "db" }, ports: [{ name: "80-tcp", port: 80 }] };
  await kube.create({ ...service(ns, "shop", {}, spec), metadata: { namespace: ns, name: "shop", labels } });
  await settled(kube, await kube.create(shop));
  await kube.delete(service(ns, "shop"));
  await expect.poll(() => kube.get(service(ns, "shop"))).toMatchObject({ spec: { selector: { app: "db" } } });
});

test("an App does not open ports on the Service that expose made for its Deployment", async ({ kube, ns }) => {
  const ports = [{ op: "add", path: "/spec/template/spec/containers/0/ports", value: [{ containerPort: 22 }] }];
  const opening = { patches: [{ kind: "Deployment", patch: ports }] };
  const tenant = await tenantWith(kube, ns, [APPS, may("apps", "deployments"), may("", "serviceaccounts")]);
  await kube.create(workload(ns, "theirs", { expose: "LoadBalancer" }));
  await expect(tenant.create(app(ns, "theirs", opening, { adopt: "always" }))).rejects.toThrow(
    "has pratique.dev/expose",
  );

  const own = await settled(kube, await tenant.create(app(ns, "own")));
  await kube.annotate(named("Deployment", ns, "own"), { expose: "LoadBalancer" });
  await expect(tenant.merge(own, { spec: opening })).rejects.toThrow('takes "patch" on services "own"');
  await settled(kube, await tenant.merge(own, { spec: { image: "registry.example/app:2" } }));
});

const jobs = (n) => Array.from({ length: n }, (_, i) => ({ name: `j${i}`, schedule: "0 3 * * *" }));
const variables = (n) => Array.from({ length: n }, (_, i) => ({ name: `V${i}`, value: "v" }));
const suspending = (n) => [
  { kind: "CronJob", patch: Array(n).fill({ op: "add", path: "/spec/suspend", value: true }) },
];
const LARGE = { env: variables(300), cronJobs: jobs(20) };
const OVER_BUDGET = { ...LARGE, patches: suspending(50) };

test("a large App is rendered only for a writer who may write a workload", async ({ kube, ns }) => {
  const tenant = await tenantWith(kube, ns, [APPS]);
  const { message } = await tenant.create(app(ns, "web", LARGE)).catch((error) => error);
  expect(message.match(/ takes "/g)).toHaveLength(1);
  expect(message).toContain('writing an App of this size takes "create" on deployments.apps');
  expect(await refusalOf(kube.create(app(ns, "web", LARGE), { dryRun: true }))).toBe("accepted");
});

test("an App over the budget is refused to an administrator too, and a stored one can only be repaired", async ({
  kube,
  ns,
}) => {
  const tooMuch = { spec: containing("takes more than the limit of 500000 values") };
  expect(await refusalOf(kube.create(app(ns, "web", OVER_BUDGET)))).toEqual(tooMuch);
  const web = await settled(kube, await kube.create(app(ns, "web", { cronJobs })), "ready");
  await ok(
    kube.tryApply(
      app(ns, "web", OVER_BUDGET),
      "--as=system:serviceaccount:pratique-system:pratique",
      "--server-side",
      "--force-conflicts",
    ),
  );
  await expect
    .poll(() => statusOf(kube, web))
    .toMatchObject({ state: "error", observedGeneration: 2, appliedGeneration: 1, errors: [tooMuch.spec] });
  expect(await refusalOf(kube.merge(web, { metadata: { labels: { team: "a" } } }))).toBe("accepted");
  expect(await refusalOf(kube.merge(web, { spec: { image: "registry.example/app:2" } }))).toEqual(tooMuch);

  const repair = { spec: { env: null, cronJobs: null, patches: null } };
  const tenant = await tenantWith(kube, ns, [APPS, may("apps", "deployments"), may("", "serviceaccounts")]);
  await expect(tenant.merge(web, repair)).rejects.toThrow('takes "delete" on cronjobs.batch "web-tidy"');
  await settled(kube, await kube.merge(web, repair), "ready");
});

test("a child's spec after an apply is predicted as the API server stores it", async ({ kube, ns }) => {
  const some = (fields) => fc.record(fields, { requiredKeys: [] });
  const word = fc.constantFrom("a", "b");
  const specs = some({
    image: word,
    args: fc.array(word, { maxLength: 2 }),
    nodeSelector: fc.dictionary(word, word, { minKeys: 1 }),
    resources: fc.record({ limits: fc.dictionary(word, word, { minKeys: 1 }) }),
  });
  const { client } = kube;
  for (const [i, [first, others, second]] of fc
    .sample(fc.tuple(specs, specs, specs), { seed: 1, numRuns: 40 })
    .entries()) {
    // No App runs in this namespace, and admission does not see it.
    const object = (spec) => ({ ...named("App", "kube-system", `${ns}-${i}`), spec });
    const apply = (spec, manager) => client.write({ do: "apply", ref: refOf(object()), object: object(spec), manager });
    await apply(first);
    const stored = await (i % 2 === 0 ? apply(others, "other") : kube.merge(object(), { spec: others }));
    expect(specAfterApply(stored, second)).toEqual((await apply(second)).spec);
    await kube.delete(object());
  }
});
