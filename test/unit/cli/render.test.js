import { expect, test } from "vitest";
import { yamlOf } from "../../../dist/install/yaml.js";
import { app, IMAGE } from "../../support/apps.js";
import { PRATIQUE, run } from "../../support/kube.js";
import { configMap, manifest, namespace, secret, service } from "../../support/objects.js";

async function render(objects, ...flags) {
  const args = [PRATIQUE, "render", "-f", "-", "-o", "json", ...flags];
  const result = await run(process.execPath, args, { env: {}, input: yamlOf(objects) });
  const items = result.stdout ? JSON.parse(result.stdout).items : [];
  return { ...result, objects: Object.fromEntries(items.map((one) => [`${one.kind}/${one.metadata.name}`, one])) };
}

const envOf = (workload) => workload.spec.template.spec.containers[0].env.map(({ value }) => value);
const uses = (...names) => names.map((name) => ({ name: name.toUpperCase(), value: `@{services.${name}.endpoint}` }));

test.concurrent("Apps become their objects and their children's, with what the files say", async () => {
  const cache = { image: IMAGE, ports: [6379], serviceAccountName: "" };
  const { code, stderr, objects } = await render(
    [
      app(undefined, "web", {
        serviceAccountName: "",
        services: { mail: { ref: "mail" }, cache: { ref: "api-db-cache" } },
        env: uses("mail", "cache"),
        envFrom: [{ secretRef: { name: "elsewhere" } }],
        resources: { requests: { cpu: 1 } },
        scale: { min: 2, max: 4 },
      }),
      app(undefined, "api", { image: undefined, services: { db: { app: { services: { cache: { app: cache } } } } } }),
      service(undefined, "mail", {}, { ports: [{ port: 25 }] }),
      namespace("shop", {}, { env: "prod" }),
      manifest(
        "pratique.dev/v1alpha1",
        "AppProfile",
        undefined,
        "prod",
        {},
        {
          spec: { namespaceSelector: { matchLabels: { env: "prod" } }, defaults: { nodeSelector: { pool: "prod" } } },
        },
      ),
    ],
    "-n",
    "shop",
  );
  expect([code, stderr]).toEqual([0, ""]);
  expect(Object.keys(objects)).toEqual([
    "Deployment/web",
    "HorizontalPodAutoscaler/web",
    "Deployment/api-db-cache",
    "Service/api-db-cache",
  ]);
  expect(envOf(objects["Deployment/web"])).toEqual([
    "mail.shop.svc.cluster.local:25",
    "api-db-cache.shop.svc.cluster.local:6379",
  ]);
  expect(objects["Deployment/web"]).toMatchObject({
    metadata: { namespace: "shop" },
    spec: { replicas: 2, template: { spec: { nodeSelector: { pool: "prod" } } } },
  });
});

test.concurrent(
  "the output has no hash of content, no namespace that was not given, and no Secret's values",
  async () => {
    const files = (password) => [
      app(undefined, "web", {
        secrets: { db: { keys: ["password"] } },
        envFrom: [{ secretRef: { name: "s" } }, { configMapRef: { name: "c" } }],
        beforeRollout: [{ name: "migrate" }],
      }),
      configMap(undefined, "c"),
      secret(undefined, "s", {}, { password }),
    ];
    const [first, second] = await Promise.all([render(files("one")), render(files("two"))]);
    expect(first.stdout).toBe(second.stdout);
    expect(first.stdout).not.toMatch(/-hash|used-content|"namespace"/);
    expect(Object.keys(first.objects["Secret/web-db"])).toEqual(["apiVersion", "kind", "metadata"]);
    expect(first.stderr).toMatch(/^<stdin>:\d+: warning: App\/web: spec.secrets.db: .* is printed with no values.*\n$/);
  },
);

test.concurrent("an expression that stays, and an address in an assumed namespace, are warned of", async () => {
  const services = { db: { ref: "absent" }, own: { app: { image: IMAGE, ports: [80] } } };
  const { code, stderr, objects } = await render([app(undefined, "web", { services, env: uses("db", "own") })]);
  expect([code, envOf(objects["Deployment/web"])[0]]).toEqual([0, "@{services.db.endpoint}"]);
  expect(stderr.trim().split("\n")).toEqual([
    expect.stringContaining('spec.env[0].value: the service "db" is not in the files'),
    expect.stringContaining('metadata.namespace: is not given, so addresses end in ".default.svc.cluster.local"'),
  ]);
});

test.concurrent("errors are named by line and field, and nothing is printed", async () => {
  const { code, stdout, stderr } = await render([
    app(undefined, "web", { services: { db: { app: { image: IMAGE, ports: ["90-80"] } } } }),
    app(undefined, "a", { ports: [80] }),
    app(undefined, "b", { ports: [80], service: { name: "a" } }),
    { ...app(undefined, "c"), kind: "Ap" },
  ]);
  expect([code, stdout]).toEqual([1, ""]);
  expect(stderr).toMatch(/<stdin>:\d+: error: App\/web: spec.services.db.app.ports\[0\]: "90-80" runs backwards/);
  expect(stderr).toContain("App/b: spec.service: service/a also comes from app/a");
  expect(stderr).toContain('"Ap" is not a kind');
});
