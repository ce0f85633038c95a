import { expect, test } from "vitest";
import { place } from "../../../dist/cli/located.js";
import { invalidNames } from "../../../dist/cli/checks/names.js";
import { typosInBuiltInType } from "../../../dist/cli/checks/unknown-kinds.js";
import { listOf, PRATIQUE, run } from "../../support/kube.js";
import { manifest } from "../../support/objects.js";

const typed = (apiVersion, kind) => manifest(apiVersion, kind, "", "a");

test.for([
  ["apps/v1", "Deploymnet", "kind", 'did you mean "Deployment"?'],
  ["v1", "Deploymnet", "kind", 'did you mean "Deployment" in "apps/v1"?'],
  ["v1", "Frobnicator", "kind", "kubectl api-resources"],
  ["rbac.authorization.k8s.io/v1", "Rolebinding", "kind", 'did you mean "RoleBinding"?'],
  ["v1", "Deployment", "apiVersion", 'write "apps/v1"'],
  ["app/v1", "Deployment", "apiVersion", 'write "apps/v1"'],
  ["apps", "Deployment", "apiVersion", 'write "apps/v1"'],
  ["core/v1", "Secret", "apiVersion", 'write "v1"'],
  ["V1", "Secret", "apiVersion", 'write "v1"'],
  ["batch/v1beta1", "CronJob", "apiVersion", 'write "batch/v1"'],
  ["extensions/v1beta1", "Ingress", "apiVersion", 'write "networking.k8s.io/v1"'],
  ["networking.k8.io/v1", "Ingress", "apiVersion", 'write "networking.k8s.io/v1"'],
  ["authorization.k8s.io/v1", "Role", "apiVersion", 'write "rbac.authorization.k8s.io/v1"'],
])("%s %s has a typo in its %s", ([apiVersion, kind, field, hint]) => {
  expect(typosInBuiltInType(typed(apiVersion, kind))).toEqual([
    { is: "warning", code: "unknown-kind", path: [field], message: expect.stringContaining(hint) },
  ]);
});

test.for([
  ["serving.knative.dev/v1", "Service"],
  ["crd.projectcalico.org/v1", "NetworkPolicy"],
  ["networking.x-k8s.io/v1", "Ingress"],
  ["gateway.networking.k8s.io/v1", "Gateway"],
  ["snapshot.storage.k8s.io/v1", "VolumeSnapshot"],
  ["autoscaling.k8s.io/v1", "VerticalPodAutoscaler"],
  ["example.com/v1", "Deploymnet"],
  ["resource.k8s.io/v1beta1", "ResourceClaim"],
  ["resource.k8s.io/v1alpha2", "ResourceClass"],
  ["storage.k8s.io/v1", "NotInventedYet"],
])("%s %s is left alone", ([apiVersion, kind]) => {
  expect(typosInBuiltInType(typed(apiVersion, kind))).toEqual([]);
});

test.for([
  ["v1", { generateName: "a-" }, []],
  ["v1", { generateName: "A-" }, ["generateName"]],
  ["v1", { name: "a", namespace: "a.b" }, ["namespace"]],
  ["serving.knative.dev/v1", { name: "A" }, []],
])("a Service in %s with %j is invalid in %j", ([apiVersion, metadata, fields]) => {
  expect(invalidNames({ apiVersion, kind: "Service", metadata }).map(({ path }) => path[1])).toEqual(fields);
});

test("a cluster-scoped object has no namespace, even if its file gives one", () => {
  const objects = ["StorageClass", "CSIStorageCapacity"].map((kind) =>
    manifest("storage.k8s.io/v1", kind, "shop", "a"),
  );
  const placed = place(
    objects.map((object) => ({ object })),
    "default",
  );
  expect(placed.map(({ ref }) => ref.namespace)).toEqual([undefined, "shop"]);
});

test("check warns of names and kinds, and repeats no error", async () => {
  const input = listOf([
    typed("apps/v1", "Deploymnet"),
    manifest("v1", "Service", "", "2fa"),
    typed("v1", "secret"),
    typed("cert-manager.io/v1", "certificate"),
    typed("cert-manager.io/v1", "CertificateRequest"),
  ]);
  const { stdout } = await run(process.execPath, [PRATIQUE, "check", "-f", "-", "--format=json"], { input, env: {} });
  expect(JSON.parse(stdout).items.map(({ severity, code }) => `${severity} ${code}`)).toEqual([
    "warning unknown-kind",
    "warning invalid-name",
    "error unknown-kind",
    "warning unknown-kind",
  ]);
});
