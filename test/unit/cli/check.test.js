import { join } from "node:path";
import { expect, test } from "vitest";
import { parseAllDocuments } from "yaml";
import { listOf, marksOf, PRATIQUE, run } from "../../support/kube.js";
import { configMap, crd, manifest, namespace, portsOf, service, workload } from "../../support/objects.js";
import { scratchFolder } from "../../support/scratch.js";

const ROOT = join(import.meta.dirname, "../../..");
const pratique = (args, options) => run(process.execPath, [PRATIQUE, ...args], { cwd: ROOT, env: {}, ...options });
const check = (objects, ...flags) => pratique(["check", "-f", "-", ...flags], { input: listOf(objects) });

test("each problem is named by file and line, and the exit code is 1", async () => {
  const { code, stdout } = await pratique(["check", "-f", "examples/refused/three-mistakes.yaml"]);
  expect(code).toBe(1);
  expect(stdout.split("\n").map((line) => line.replace(/\]: .*/, "]"))).toEqual([
    ...["open-ports", "expose", "need"].map(
      (name, i) =>
        `examples/refused/three-mistakes.yaml:${7 + i}: error: Deployment/blog: metadata.annotations[pratique.dev/${name}]`,
    ),
    "1 object, 3 errors, 0 warnings",
    "",
  ]);
});

test("a file with a BOM, CRLF, comments and anchors is read, and a broken one hides no other", async () => {
  const text = [
    "\ufeff# settings",
    "apiVersion: v1",
    "kind: ConfigMap",
    "metadata:",
    "  name: x",
    "  labels: &both",
    "    pratique.dev/stamp: maybe",
    "  annotations: *both",
  ];
  const cwd = scratchFolder({ "a.yaml": "a: [", "b.yaml": text.join("\r\n") });
  const { code, stdout } = await pratique(["check", "-f", "."], { cwd });
  expect(code).toBe(1);
  expect(stdout).toMatch(/^a\.yaml:1: error: .*\nb\.yaml:7: error: ConfigMap\/x: .*"maybe" is not a boolean/);
});

test.for(["json", "yaml"])("-o %s prints the mutated objects, whichever comes first in the files", async (format) => {
  const objects = [
    service("", "web", { "ports-from": "deployment/web" }),
    workload("", "web", {}, { sidecar: { metrics: 9090 } }),
    configMap("", "x", { stamp: "yes" }),
  ];
  const { code, stdout, stderr } = await check(objects, "-o", format);
  expect([code, stderr]).toEqual([0, ""]);
  const items =
    format === "json"
      ? JSON.parse(stdout).items
      : parseAllDocuments(stdout, { version: "1.1" }).map((document) => document.toJS());
  expect(portsOf(items[0])).toEqual(["http=8080:8080/TCP", "metrics=9090:9090/TCP"]);
  expect(items[1]).toEqual(JSON.parse(JSON.stringify(objects[1])));
  expect(marksOf(items[2])).toMatchObject({ stamp: "yes", hash: expect.stringMatching(/^sha256:/) });
});

test("a grant is checked where the Namespace is in the files, and is a warning where it is not", async () => {
  const source = configMap("platform", "x", { "replicate-to": "team-a" });
  expect(await check(source)).toMatchObject({ code: 0, stdout: expect.stringContaining("warning: ConfigMap/x") });
  expect(await check([source, namespace("platform")])).toMatchObject({
    code: 1,
    stdout: expect.stringContaining("has no grant"),
  });
  expect(await check([source, namespace("platform", { "allow-replicate-to": "team-*" })])).toMatchObject({
    code: 0,
    stdout: "2 objects, 0 errors, 0 warnings\n",
  });
});

test("--features and --replicate-kinds are those of the server, and large integers are printed exactly", async () => {
  const widgets = [
    crd("Widget", "Cluster"),
    manifest("example.com/v1", "Widget", "", "x", { "replicate-to-clusters": "*" }, { spec: { n: 9007199254740993n } }),
  ];
  expect((await check(widgets)).stdout).toContain("does nothing on widgets.example.com");
  expect((await check(widgets, "--replicate-kinds=widgets.example.com", "-o", "json")).stdout).toContain(
    '"n": 9007199254740993',
  );
  expect((await check(workload("", "web", { needs: "db" }), "--features=ports")).stdout).toContain(
    'needs the feature "status", which --features leaves out',
  );
});

test("a terminal escape in a file is printed as text", async () => {
  const { stdout } = await check(configMap("", "\u001b[2J", { "\u001b[31m": "" }));
  expect(stdout).toContain("ConfigMap/\\u001b[2J");
  expect(stdout).not.toContain("\u001b");
});

test.for([
  [["check"], {}, "--filename"],
  [["check", "-f", "-", "-o", "xml"], {}, "--output"],
  [["check", "-f", "-", "-o", "yaml", "--format", "json"], {}, "leave one out"],
  [["check", "-f", "-", "--features", "stomps"], {}, '"stomps" is not a feature'],
  [["serve", "--replicate-kinds", "roles.rbac.authorization.k8s.io"], {}, "copying RBAC would hand out rights"],
  [["serve", "--replicate-kinds", "pods"], {}, "Kubernetes generates those"],
  [["serve", "--replicate-kinds", "certificates"], {}, "write PLURAL.GROUP"],
  [["serve"], { PRATIQUE_WEBHOOK_ONLY: "maybe" }, "PRATIQUE_WEBHOOK_ONLY"],
  [["serve", "--pull-from", "x"], {}, "--pull-namespaces"],
  [["serve"], { PRATIQUE_WEBHOOK_ONLY: "false", PRATIQUE_CONTROLLER_ONLY: "true" }, "there is no cluster to serve"],
])("%j with %j stops with 2, and names the cause", async ([args, env, why]) => {
  expect(await pratique(args, { env })).toMatchObject({ code: 2, stderr: expect.stringContaining(why) });
});

test("a misspelt kind is named", async () => {
  const kinds = [
    ["apps/v1", "deployment"],
    ["pratique.dev/v1alpha1", "App."],
  ];
  const files = kinds.map(([apiVersion, kind]) => JSON.stringify({ apiVersion, kind, metadata: { name: "a" } }));
  const { code, stdout } = await run(process.execPath, [PRATIQUE, "check", "-f", "-"], { input: files.join("\n") });
  expect(stdout).toContain('"deployment" is not a kind; write "Deployment"');
  expect(stdout).toContain(
    '"App." is not a kind; write "Replication", "App", "AppProfile", "KubeCluster" or "ClusterRecipe"',
  );
  expect(code).toBe(1);
});

const inTemplate = (annotations) => ({ spec: { template: { metadata: { annotations } } } });
test.for([
  [{ apiVersion: "pratique.dev/v1", kind: "App" }, 'error: App/a: apiVersion: .*write "pratique.dev/v1alpha1"'],
  [{ apiVersion: "pratique.io/v1alpha1", kind: "App" }, 'error: App/a: apiVersion: .*write "pratique.dev/v1alpha1"'],
  [{ metadata: { annotations: { "practique.dev/expose": "" } } }, 'warning: .*write "pratique.dev/expose"'],
  [{ metadata: { annotations: { "pratique.io/expose": "" } } }, 'warning: .*write "pratique.dev/expose"'],
  [{ metadata: { labels: { "pratique.dev/stamp": "true" } } }, "warning: .*does nothing as a label"],
  [inTemplate({ "pratique.dev/expose": "ClusterIP" }), "warning: .*does nothing on a pod template"],
  [inTemplate({ "pratique.dev/open-ports": "80" }), "^1 object, 0 errors, 0 warnings"],
  [{ apiVersion: "catalog.example.com/v1", kind: "App" }, "^1 object, 0 errors, 0 warnings"],
  [
    { metadata: { annotations: { "example.com/expose": "" }, labels: { "pratique.dev/cluster": "a" } } },
    "^1 object, 0 errors, 0 warnings",
  ],
])("a typo that admission would never see is named: %j", async ([fields, said]) => {
  const object = { apiVersion: "apps/v1", kind: "Deployment", ...fields, metadata: { name: "a", ...fields.metadata } };
  expect((await check(object)).stdout).toMatch(new RegExp(said));
});

test("annotations that grow too large hide no other problem", async () => {
  const full = configMap("default", "full", { stamp: "true", stmap: "true" });
  full.metadata.annotations.note = "x".repeat(256 * 1024 - 100);
  const { stdout } = await run(process.execPath, [PRATIQUE, "check", "-f", "-"], { input: listOf(full) });
  expect(stdout).toContain("Kubernetes allows 262144");
  expect(stdout).toContain('did you mean "pratique.dev/stamp"?');
});

test("with --format, standard output holds only the findings, and the exit code is the same", async () => {
  const [json, sarif, github] = await Promise.all(
    ["json", "sarif", "github"].map((format) =>
      pratique(["check", "-f", "examples/refused/three-mistakes.yaml", "--format", format]),
    ),
  );
  expect([json, sarif, github]).toMatchObject(Array(3).fill({ code: 1, stderr: "" }));
  expect(JSON.parse(json.stdout).items[0]).toEqual({
    code: "invalid-value",
    severity: "error",
    kind: "Deployment",
    namespace: "default",
    name: "blog",
    field: "metadata.annotations[pratique.dev/open-ports]",
    message: '"90-80" runs backwards; write "80-90"',
    file: "examples/refused/three-mistakes.yaml",
    line: 7,
  });
  expect(JSON.parse(sarif.stdout).runs[0].results).toHaveLength(3);
  expect(github.stdout).toMatch(/^(::error file=examples\/refused\/three-mistakes.yaml,line=\d,title=.*\n){3}$/);
});

test("with --enforcement warn, only what is about rights is an error", async () => {
  const home = namespace("shop", { "allow-replicate-to": "team-a" }, { "pratique.dev/preflight": "strict" });
  const mistakes = [home, workload("shop", "web", { "open-ports": "90-80" }, { image: "Not An Image" })];
  const ungranted = configMap("shop", "ca", { "replicate-to": "team-b" });
  const [warned, refused] = await Promise.all(
    [mistakes, [home, ungranted]].map((objects) => check(objects, "--enforcement=warn")),
  );
  expect(warned.code).toBe(0);
  expect(warned.stdout.match(/(?<=warning: .*would be refused.*)\[[a-z-]+\]$/gm)).toEqual([
    "[invalid-value]",
    "[bad-image]",
  ]);
  expect(refused).toMatchObject({ code: 1, stdout: expect.stringContaining("[not-granted]") });
});

test("an object in an excluded namespace is neither checked nor completed", async () => {
  const given = configMap("legacy", "ca", { stamp: "true", nonsense: "" });
  const { code, stdout, stderr } = await check(
    given,
    "--exclude-namespaces=legacy",
    "--preflight=strict",
    "-o",
    "json",
  );
  expect({ code, items: JSON.parse(stdout).items }).toEqual({ code: 0, items: [given] });
  expect(stderr).toContain('keeps out of namespace "legacy"');
});

test.for([
  ["replicate-too", 'unknown; did you mean "pratique.dev/replicate-to"? ['],
  ["ignore", 'unknown; did you mean "preflight.pratique.dev/ignore"? ['],
  ["preflight", "unknown; it is a label of a Namespace"],
  ["colour", "unknown ["],
])("the unknown annotation %s gets a hint that fits, or none", async ([name, hint]) => {
  const input = `{apiVersion: v1, kind: Namespace, metadata: {name: shop, annotations: {pratique.dev/${name}: x}}}`;
  expect((await run(process.execPath, [PRATIQUE, "check", "-f", "-"], { env: {}, input })).output).toContain(hint);
});
