import { expect } from "vitest";
import { may, test, userWith } from "../support/fixtures.js";
import { marksOf, ok } from "../support/kube.js";
import { configMap, manifest, namespace, service, workload } from "../support/objects.js";

test("a write with three mistakes is refused once, with all three fields named", async ({ kube, ns }) => {
  const file = workload(ns, "web", { "open-ports": "90-80", expose: "Public", "replicate-too": "x" });
  const { code, stderr } = await kube.tryApply(file);
  expect(code).toBe(1);
  expect(
    stderr
      .trim()
      .split("\n")
      .map((line) => line.trim()),
  ).toEqual([
    'The Deployment "web" is invalid:',
    '* metadata.annotations[pratique.dev/expose]: "Public" is not a choice; write "ClusterIP", "Headless", "NodePort" or "LoadBalancer" [invalid-value]',
    '* metadata.annotations[pratique.dev/open-ports]: "90-80" runs backwards; write "80-90" [invalid-value]',
    '* metadata.annotations[pratique.dev/replicate-too]: unknown; did you mean "pratique.dev/replicate-to"? [unknown-annotation]',
  ]);
  const forOtherClients = await kube.create(file).catch((error) => error);
  expect(forOtherClients).toMatchObject({ code: 422, status: { reason: "Invalid" } });
  expect(forOtherClients.message).toMatch(/expose.*open-ports.*replicate-too/);
});

test("an annotation on the wrong kind is refused, with the kinds that it belongs on", async ({ kube, ns }) => {
  await expect(kube.create(configMap(ns, "x", { expose: "ClusterIP" }))).rejects.toThrow(
    "does nothing on configmaps; it belongs on deployments.apps, statefulsets.apps or daemonsets.apps",
  );
});

test("a Service with no ports and a malformed ports-from is refused for that, not for having no ports", async ({
  kube,
  ns,
}) => {
  await expect(kube.create(service(ns, "web", { "ports-from": "web" }))).rejects.toThrow("write deployment/NAME");
});

test("an object that was stored invalid is reported, and can be edited and repaired", async ({ kube, ns }) => {
  const asPratique = "--as=system:serviceaccount:pratique-system:pratique";
  const file = configMap(ns, "old", { stamp: "maybe", stomp: "true" });
  await ok(kube.kubectl(["create", "-f", "-", asPratique], JSON.stringify(file)));
  await expect
    .poll(() => kube.marks(file))
    .toMatchObject({ state: "error", message: expect.stringContaining('"maybe" is not a boolean') });

  const edit = await ok(kube.kubectl(["patch", "-n", ns, "configmap/old", "-p", '{"data":{"key":"other"}}']));
  expect(edit.stderr).toContain('Warning: pratique.dev/stamp: "maybe" is not a boolean');
  await expect(kube.annotate(file, { stamp: "perhaps" })).rejects.toThrow("perhaps");
  await kube.annotate(file, { stamp: "true" });
  await kube.annotate(file, { stomp: null });
  await expect.poll(async () => Object.keys(await kube.marks(file)).sort()).toEqual(["hash", "stamp", "stamped-at"]);
});

test("fields that Pratique does not know survive, and integers past 2^53 are not rounded", async ({ kube, ns }) => {
  const widget = (n) =>
    manifest(
      "example.com/v1",
      "Widget",
      undefined,
      `${ns}-${n}`,
      { stamp: "true" },
      { spec: { n, odd: { "a/b~c": [null] } } },
    );
  const [one, next] = await Promise.all([9007199254740992n, 9007199254740993n].map((n) => kube.create(widget(n))));
  expect(next.spec).toEqual({ n: 9007199254740993n, odd: { "a/b~c": [null] }, colour: "grey" });
  expect(marksOf(next).hash).not.toBe(marksOf(one).hash);
});

test("only someone who may grant can set a grant, and the refusal's command lets them", async ({ kube, ns }) => {
  const as = await userWith(kube, undefined, `${ns}-owner`, [may("", "namespaces"), may("", "namespaces/status")]);
  const widen = ["annotate", "namespace", ns, "--overwrite", "pratique.dev/allow-replicate-to=*", as];
  const { stderr } = await kube.kubectl(widen);
  expect(stderr).toMatch(/Error from server \(Forbidden\).*takes "grant" on replications.pratique.dev cluster-wide/);
  const patch = JSON.stringify({ metadata: { annotations: { "pratique.dev/allow-replicate-to": "*" } } });
  expect((await kube.kubectl(["patch", "namespace", ns, "--subresource=status", "-p", patch, as])).stderr).toContain(
    'takes "grant"',
  );
  expect(
    (await kube.kubectl(["annotate", "namespace", "kube-system", "pratique.dev/allow-replicate-to=*", as])).stderr,
  ).toContain('takes "grant"');
  expect((await kube.tryApply(namespace(`${ns}-new`, { "allow-replicate-to": "*" }), as)).stderr).toContain(
    'takes "grant"',
  );
  await ok(kube.kubectl(["label", "namespace", ns, "a=b", as]));
  await ok(kube.kubectl(["annotate", "namespace", ns, "pratique.dev/allow-replicate-to-clusters-", as]));

  await ok(kube.kubectl(/kubectl (create .*)/.exec(stderr)[1].split(" ")));
  await expect.poll(async () => (await kube.kubectl(widen)).code).toBe(0);
});

test("a grant cannot be widened along with the removal of a finalizer", async ({ kube, ns }) => {
  const as = await userWith(kube, undefined, `${ns}-owner`, [may("", "namespaces")]);
  await kube.merge(namespace(ns), { metadata: { finalizers: ["example.com/a", "example.com/b"] } });
  await kube.delete(namespace(ns));
  const metadata = { finalizers: ["example.com/a"], annotations: { "pratique.dev/allow-replicate-to": "*" } };
  const patch = (change) =>
    kube.kubectl(["patch", "namespace", ns, "--type=merge", "-p", JSON.stringify({ metadata: change }), as]);
  expect((await patch(metadata)).stderr).toContain('takes "grant"');
  await ok(patch({ finalizers: null }));
});

test("a user who may not create Services cannot get one through expose, until given the right", async ({
  kube,
  ns,
}) => {
  const as = await userWith(kube, ns, "dev", [may("apps", "deployments")]);
  const file = workload(ns, "web", { expose: "ClusterIP" });
  const { stderr } = await kube.tryApply(file, as);
  expect(stderr).toContain(`creating service/web takes "create" on services in namespace "${ns}", which "dev" lacks`);
  for (const command of /allow it with: (.*)/.exec(stderr)[1].split(" && "))
    await ok(kube.kubectl(command.split(" ").slice(1)));
  await expect.poll(async () => (await kube.tryApply(file, as)).code).toBe(0);
  await expect.poll(() => kube.get(service(ns, "web"))).toBeDefined();

  await kube.apply(workload(ns, "web", { expose: "ClusterIP" }, { image: "registry.example/app:2" }), as);
  expect((await kube.tryApply(workload(ns, "web", { expose: "LoadBalancer" }), as)).stderr).toContain(
    'takes "patch" on services',
  );
  expect((await kube.tryApply(workload(ns, "web"), as)).stderr).toContain('takes "delete" on services');
});
