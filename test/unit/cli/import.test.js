import { expect, test } from "vitest";
import { parseAllDocuments } from "yaml";
import { DEFAULTS } from "../../../dist/api/settings.js";
import { place } from "../../../dist/cli/located.js";
import { importApps } from "../../../dist/features/apps/import/index.js";
import { lineOf } from "../../../dist/framework/finding.js";
import { yamlOf } from "../../../dist/install/yaml.js";
import { app } from "../../support/apps.js";
import { PRATIQUE, run } from "../../support/kube.js";
import { scratchFolder } from "../../support/scratch.js";

const object = (apiVersion, kind, name, spec, metadata) => ({
  apiVersion,
  kind,
  metadata: { name, ...metadata },
  spec,
});
const template = (name, container) => ({
  metadata: { labels: { app: name, part: "shop" } },
  spec: { containers: [{ name, image: "shop:1", ...container }] },
});
const deployment = (name, { container, metadata, ...spec } = {}) =>
  object(
    "apps/v1",
    "Deployment",
    name,
    { selector: { matchLabels: { app: name } }, template: template(name, container), ...spec },
    metadata,
  );
const service = (name, spec, metadata) =>
  object("v1", "Service", name, { selector: { app: "web" }, ports: [{ port: 80 }], ...spec }, metadata);
const TARGET = { scaleTargetRef: { apiVersion: "apps/v1", kind: "Deployment", name: "web" }, maxReplicas: 4 };
const autoscaler = (name, spec, version = "v2") =>
  object(`autoscaling/${version}`, "HorizontalPodAutoscaler", name, { ...TARGET, ...spec });
const budget = (name, version = "v1") =>
  object(`policy/${version}`, "PodDisruptionBudget", name, {
    selector: { matchLabels: { app: "web" } },
    minAvailable: 1,
  });
const web = deployment("web");
const shared = service("all", { selector: { part: "shop" } });

async function imported(objects) {
  const inputs = place(
    objects.map((one) => ({ object: one })),
    "default",
  );
  const { apps, reasons } = await importApps(DEFAULTS, inputs, false);
  const lines = [...reasons].map(([{ object: one }, why]) => `${one.kind}/${one.metadata.name}: ${lineOf(why)}`);
  return { specs: [...apps.values()].map(({ spec }) => spec), lines };
}

const pod = (metadata) => object("v1", "Pod", "p", {}, { labels: { app: "web" }, ...metadata });
const controlledBy = (kind) => ({ ownerReferences: [{ apiVersion: "x/v1", kind, name: "x", controller: true }] });
const twice = { name: "A", value: "1" };

test.for([
  [[web, deployment("api"), shared], 2, "Service/all: it selects the pods of both Deployment/web and Deployment/api"],
  [[web, object("batch/v1", "Job", "j", { template: template("j") }), shared], 1, "both Deployment/web and Job/j"],
  [[web, pod(), service("web")], 1, "both Deployment/web and Pod/p"],
  [[web, app(undefined, "a", { pod: { labels: { part: "shop" } } }), shared], 1, "both Deployment/web and App/a"],
  [
    [web, service("web", {}, { namespace: "other" })],
    1,
    "Service/web: no pod template in the files has the labels that it selects",
  ],
  [[web, service("web", { selector: undefined })], 1, "Service/web: it has no selector"],
  [[web, service("web"), service("web")], 1, "Service/web: it is in the files twice"],
  [[web, service("web", { ports: [{ port: "80" }] })], 1, "spec.ports[0].port: must be a whole number"],
  [[web, service("a"), service("b", {}, { finalizers: ["x/y"] })], 1, "Service/b: metadata.finalizers: an App cannot"],
  [[web, autoscaler("a"), autoscaler("b")], 1, "another autoscaler has the same target"],
  [[web, autoscaler("a", { minReplicas: 4 })], 1, "spec.maxReplicas: an App has an autoscaler only if"],
  [[deployment("web", { replicas: 0 }), autoscaler("a")], 1, "has no replicas"],
  [[web, budget("a"), budget("b")], 1, "PodDisruptionBudget/b: Deployment/web has another budget"],
  [[web, budget("a", "v1beta1")], 1, 'write "policy/v1"'],
  [[{ ...web, apiVersion: "extensions/v1beta1" }], 0, 'write "apps/v1"'],
  [[web, { ...web, kind: "DaemonSet" }], 0, "DaemonSet/web has the same name"],
  [[{ ...web, kind: "deployment" }], 0, 'kind: write "Deployment"'],
  [[web, app(undefined, "web")], 0, "App/web has the same name"],
  [[deployment("web.v1")], 0, "metadata.name: an App's name has"],
  [[deployment("web", { metadata: { namespace: "kube-system" } })], 0, 'no App runs in "kube-system"'],
  [[deployment("web", { metadata: controlledBy("Shop") })], 0, "it is controlled by Shop/x"],
  [[deployment("web", { metadata: { annotations: { "pratique.dev/expose": "NodePort" } } })], 0, "Pratique's own keys"],
  [[deployment("web", { container: { env: [twice, twice] } }), service("web")], 0, "which is not imported"],
  [[deployment("web", { container: { imagePulPolicy: "Never" } })], 0, 'did you mean "imagePullPolicy"'],
  [[deployment("web", { container: { env: [{ name: "A", value: 1 }] } })], 0, "env[0].value: must be a string; put it"],
  [[deployment("web", { container: { nodeSelector: { a: "b" } } })], 0, "an App cannot say this"],
])("case %# is left alone with its reason", async ([objects, apps, reason]) => {
  const { specs, lines } = await imported(objects);
  expect(lines.join("\n")).toContain(reason);
  expect(specs).toHaveLength(apps);
});

test("a field of any wrong type is named or carried over, and never throws", async () => {
  const container = { ports: [{ containerPort: 80 }], env: [twice], volumeMounts: [{ name: "v", mountPath: "/v" }] };
  const objects = [
    deployment("web", { container, metadata: controlledBy("x") }),
    service("web"),
    autoscaler("a"),
    budget("b"),
  ];
  objects[0].metadata.ownerReferences[0].controller = false;
  objects[0].spec.template.spec.volumes = [{ name: "v", emptyDir: {} }];
  async function vary(parent) {
    for (const [key, value] of Object.entries(parent)) {
      if (typeof value === "object") await vary(value);
      for (const wrong of [null, "x", 1.5, [null], {}]) {
        parent[key] = wrong;
        await imported(objects);
      }
      parent[key] = value;
    }
  }
  await vary(objects[0].metadata.ownerReferences);
  delete objects[0].metadata.ownerReferences;
  for (const { spec } of objects) await vary(spec);
  expect((await imported(objects)).lines).toEqual([]);
});

test("a workload's own ReplicaSets and pods do not make its Service shared", async () => {
  const replicaSet = { ...deployment("web", { metadata: controlledBy("Deployment") }), kind: "ReplicaSet" };
  expect((await imported([web, replicaSet, pod(controlledBy("ReplicaSet")), service("web")])).lines).toEqual([]);
});

test("a Service's port goes by name only if one port of the App has that", async () => {
  const ports = [{ name: "http", containerPort: 80, hostPort: 80 }];
  const both = deployment("web", { container: { ports } });
  both.spec.template.spec.containers.push({ name: "b", image: "b:1", ports: [{ name: "http", containerPort: 81 }] });
  const { specs } = await imported([both, service("web", { ports: [{ name: "http", port: 81 }] })]);
  expect(specs[0].service).toEqual({ ports: ["http=81"] });
});

test("an autoscaler of version 1 becomes scale", async () => {
  const { specs } = await imported([web, autoscaler("web", { targetCPUUtilizationPercentage: 60 }, "v1")]);
  expect(specs[0].scale).toEqual({ max: 4, cpu: 60 });
});

test("addresses and node ports stay where someone chose them", async () => {
  const ports = [80, 81].map((port) => ({ name: `p${port}`, port, nodePort: 30_000 + port }));
  const spec = { type: "NodePort", clusterIP: "10.0.0.9", ports };
  const exported = (applied) => ({
    uid: "1",
    annotations: { "kubectl.kubernetes.io/last-applied-configuration": JSON.stringify({ spec: applied }) },
  });
  const own = async (metadata) => (await imported([web, service("web", spec, metadata)])).specs[0].service;
  expect(await own({})).toEqual({ clusterIP: "10.0.0.9", ports });
  expect(await own({ uid: "1" })).toEqual({ ports });
  expect(await own(exported({ ports: [ports[0]] }))).toEqual({ ports: [ports[0], "p81=81"] });
  expect(await own(exported({ clusterIP: "10.0.0.9" }))).toEqual({
    clusterIP: "10.0.0.9",
    ports: ["p80=80", "p81=81"],
  });
});

test("the time of the last rollout restart stays out of the App", async () => {
  const restarted = structuredClone(web);
  restarted.spec.template.metadata.annotations = { "kubectl.kubernetes.io/restartedAt": "2026-01-01T00:00:00Z" };
  expect((await imported([restarted])).specs).toEqual((await imported([web])).specs);
});

const pratique = (cwd) => run(process.execPath, [PRATIQUE, "import", "-f", "."], { cwd, env: {} });

test("what is no App's passes through in its place, and is named by file and line", async () => {
  const other = { apiVersion: "v1", kind: "ConfigMap", metadata: { name: "c", uid: "1" }, data: { on: "yes" } };
  const { code, stdout, stderr } = await pratique(
    scratchFolder({ "a.yaml": yamlOf([shared, web, other, deployment("api")]) }),
  );
  const printed = parseAllDocuments(stdout, { version: "1.1" }).map((document) => document.toJS());
  expect(printed).toEqual([
    shared,
    expect.objectContaining({ kind: "App" }),
    other,
    expect.objectContaining({ kind: "App" }),
  ]);
  expect([code, stderr]).toEqual([
    0,
    "a.yaml:1: note: Service/all: left alone: it selects the pods of both Deployment/web and Deployment/api\n" +
      "2 Apps from 2 objects, 1 left alone\n",
  ]);
});

test("nothing is printed if a file cannot be read", async () => {
  const { code, stdout, stderr } = await pratique(scratchFolder({ "a.yaml": "a: [", "b.yaml": yamlOf([web]) }));
  expect([code, stdout, stderr]).toEqual([1, "", expect.stringMatching(/^a\.yaml:1: error: /)]);
});
