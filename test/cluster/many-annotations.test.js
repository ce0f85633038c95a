import { describe, expect } from "vitest";
import { may, tenantWith, test } from "../support/fixtures.js";
import { marksOf } from "../support/kube.js";
import { configMap, manifest, namespace, service, workload } from "../support/objects.js";

// The webhooks' conditions search more than 200 annotations in another way.
describe.for([199, 200, 5000])("beside %i other annotations", (count) => {
  const padding = Object.fromEntries(Array.from({ length: count }, (_, i) => [`k${i}`, '"}']));
  const padded = (object, more) => ({
    ...object,
    metadata: { ...object.metadata, annotations: { ...padding, ...object.metadata.annotations, ...more } },
  });
  const marking = (name, value) => ({ metadata: { annotations: { [`pratique.dev/${name}`]: value } } });

  test("an object is stamped, and loses its stamps on opting out", async ({ kube, ns }) => {
    const file = padded(configMap(ns, "x", { stamp: "true" }));
    expect(marksOf(await kube.create(file))).toHaveProperty("hash");
    expect(marksOf(await kube.annotate(file, { stamp: null }))).toEqual({});
  });

  test("an unknown key is refused, and the prefix in a value changes nothing", async ({ kube, ns }) => {
    await expect(kube.create(padded(configMap(ns, "x", { stomp: "true" })))).rejects.toThrow("unknown-annotation");
    const file = padded(configMap(ns, "x"), { note: "pratique.dev/stamp" });
    expect((await kube.create(file)).metadata.annotations).toEqual(file.metadata.annotations);
  });

  test("expose takes the right to create a Service, and cannot be set through /status", async ({ kube, ns }) => {
    const tenant = await tenantWith(kube, ns, [may("apps", "deployments"), may("apps", "deployments/status")]);
    const exposed = padded(workload(ns, "web", { expose: "ClusterIP" }));
    await expect(tenant.create(exposed)).rejects.toThrow('takes "create" on services');
    await tenant.create(padded(workload(ns, "web")));
    await expect(tenant.merge(exposed, marking("expose", "ClusterIP"), { subresource: "status" })).rejects.toThrow(
      "cannot be changed through /status",
    );
  });

  test("a write that drops all of Pratique's annotations is checked", async ({ kube, ns }) => {
    const tenant = await tenantWith(kube, ns, [may("apps", "deployments"), may("apps", "deployments/status")]);
    const file = padded(workload(ns, "web", { expose: "ClusterIP" }));
    const marks = Object.keys(marksOf(await kube.create(file)));
    await expect.poll(() => kube.get(service(ns, "web"))).toBeDefined();
    const dropped = {
      metadata: { annotations: Object.fromEntries(marks.map((name) => [`pratique.dev/${name}`, null])) },
    };
    await expect(tenant.merge(file, dropped)).rejects.toThrow('takes "delete" on services');
    await expect(tenant.merge(file, dropped, { subresource: "status" })).rejects.toThrow("through /status");
  });

  test("a grant takes the right to grant", async ({ kube, ns }) => {
    const tenant = await tenantWith(kube, undefined, [may("", "namespaces")], `${ns}-owner`);
    await tenant.merge(namespace(ns), { metadata: { annotations: padding } });
    await expect(tenant.merge(namespace(ns), marking("allow-replicate-to", "*"))).rejects.toThrow('takes "grant"');
  });

  test("a pod's open-ports is checked", async ({ kube, ns }) => {
    const spec = { containers: [{ name: "app", image: "registry.example/app:1" }] };
    const pod = padded(manifest("v1", "Pod", ns, "web", { "open-ports": "90-80" }, { spec }));
    await expect(kube.create(pod)).rejects.toThrow("runs backwards");
  });
});
