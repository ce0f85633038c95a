import fc from "fast-check";
import { expect, test } from "vitest";
import { locator, pathIn } from "../../../dist/apply/dry-run.js";
import { installationKey } from "../../../dist/api/installation-key.js";
import { fieldOf } from "../../../dist/framework/finding.js";
import { app, bundle, IMAGE, podOf } from "../../support/apps.js";
import { secret, service } from "../../support/objects.js";
import { errorsIn, objectOf, rendered } from "./rendering.js";

const sidecar = (more) => ({ name: "side", image: IMAGE, ...more });
const file = (path, more = { configMap: "c" }) => ({ path, ...more });
const job = (name, more) => ({ name, schedule: "@daily", ...more });
const patching = (...patch) => ({ patches: [{ kind: "Deployment", patch }] });
const adding = (path, value = "x") => patching({ op: "add", path, value });
const using = (value) => ({ env: [{ name: "A", value }], services: { db: { address: "db.example.com" } } });
const nested = (depth) => (depth === 0 ? { image: IMAGE } : { services: { a: { app: nested(depth - 1) } } });

test.for([
  [{ image: undefined }, "spec.image: is required, unless"],
  [{ image: undefined, ports: [80] }, "spec.image: is required with ports"],
  [{ image: "" }, 'spec.image: "" is not an image'],
  [{ replicas: 2 }, "spec.replicas: unknown field; the number of pods is scale.min"],
  [{ env: { A: "b" } }, "spec.env: must be a list, as in [{ name: …, value: … }]"],
  [{ port: [80] }, 'spec.port: unknown field; did you mean "ports"?'],
  [{ args: [1] }, "spec.args[0]: must be a string; put it in quotes"],
  [{ sidecars: [{ name: "side" }] }, "spec.sidecars[0].image: is required"],
  [{ ports: [80, "80:8080"] }, 'spec.ports[1]: "80/tcp" is taken by spec.ports[0]'],
  [
    { ports: ["a=80"], sidecars: [sidecar({ ports: ["a=81"] })] },
    'spec.sidecars[0].ports[0]: "a" is taken by spec.ports[0]',
  ],
  [{ ports: ["80:8080"], sidecars: [sidecar({ ports: [8080] })] }, "spec.ports[0] listens on 8080/tcp too"],
  [{ ports: ["auto"] }, 'spec.ports[0]: "auto" names no port'],
  [{ ports: ["80:web"] }, "write the number that the container listens on"],
  [{ ports: ["1-600", "1001-1600"] }, "spec.ports[1]: that makes more than 1000 ports"],
  [{ expose: "Public", ports: [80] }, 'spec.expose: "Public" is not a choice'],
  [{ expose: "NodePort" }, "spec.expose: needs spec.ports"],
  [{ files: [file("/a/b"), file("/a//b")] }, 'spec.files[1].path: "/a/b" is taken by spec.files[0].path'],
  [{ files: [file("/a")], volumes: [{ name: "v", path: "/a/", size: 1 }] }, 'spec.volumes[0].path: "/a" is taken'],
  [{ files: [file("a")] }, "is not a path below the root"],
  [{ files: [file("/a", {})] }, "spec.files[0]: needs either configMap or secret"],
  [{ env: [{ name: "A" }, { name: "A" }] }, 'spec.env[1].name: "A" is taken'],
  [{ volumes: [{ name: "v", path: "/a", size: "1 GB" }] }, 'spec.volumes[0].size: "1 GB" is not a quantity'],
  [
    { resources: { limits: { cpu: "a lot" } }, cronJobs: [job("j")] },
    'spec.resources.limits.cpu: "a lot" is not a quantity',
  ],
  [{ scale: { min: 3, max: 2 } }, "spec.scale.max: 2 is less than min, 3"],
  [{ scale: { min: 0, max: 2 } }, "spec.scale.min: an autoscaler cannot"],
  [{ sidecars: [sidecar({ name: "web" })] }, '"web" is taken by metadata.name'],
  [
    { ports: ["http=80"], routes: [{ port: "https" }] },
    'spec.routes[0].port: no Service of the App has a TCP port "https"; write "http"',
  ],
  [{ ports: ["53/udp"], routes: [{}] }, "spec.routes[0]: a route needs a TCP port"],
  [{ cronJobs: [job("j".repeat(49))] }, "1 over the limit of 52 characters"],
  [{ cronJobs: [job("j", { schedule: "nightly" })] }, 'spec.cronJobs[0].schedule: "nightly" is not a schedule'],
  [{ services: { ["s".repeat(60)]: { app: { image: IMAGE } } } }, "the child App would be named"],
  [{ services: { db: {} } }, "spec.services.db: needs exactly one of app, ref and address"],
  [{ services: { db: { ref: "a.b.c" } } }, 'spec.services.db.ref: "a.b.c" does not name a Service'],
  [{ services: { db: { address: "db:5432" } } }, "put any port in ports"],
  [{ services: { db: { app: { imgae: IMAGE } } } }, 'spec.services.db.app.imgae: unknown field; did you mean "image"?'],
  [
    { services: { db: { app: { image: IMAGE, scale: { min: 2, max: 1 } } } } },
    "spec.services.db.app.scale.max: 1 is less",
  ],
  [{ image: undefined, services: { me: { ref: "web" } } }, "references form a cycle: web.shop -> web.shop"],
  [nested(4), "nests child Apps more than 3 deep"],
  [
    { cronJobs: [job("a-b")], services: { a: { app: { image: IMAGE, cronJobs: [job("b")] } } } },
    "spec.cronJobs[0] makes cronjob/web-a-b too",
  ],
  [
    { services: { db: { ref: "db" } }, links: { bd: "other" } },
    'spec.links.bd: overrides nothing in spec.services; did you mean "db"?',
  ],
  [using("@{services.bd.address}"), 'spec.services has no "bd"; did you mean "db"?'],
  [using("@{services.db.host}"), 'a service has no "host"; write address'],
  [using("@{services.db.port}"), "the service has no ports"],
  [using("@{services.db.data.constructor}"), "the service has no data"],
  [using("@{services.db.address"), 'or "@@{" for the text'],
  [
    { args: ["-p@{services.db.secrets.s.k}"], services: { db: { app: { provides: { secrets: ["s"] } } } } },
    "must be a variable's whole value",
  ],
  [
    { image: undefined, provides: { consumerRules: [{ apiGroups: [""], resources: ["pods"], verbs: ["get"] }] } },
    "needs spec.image",
  ],
  [{ patches: [{ kind: "Ingress", patch: [] }] }, "spec.patches[0].kind: the App makes no Ingress"],
  [adding("/spec/a/b"), 'there is no "/spec/a"; add that first'],
  [adding("spec"), "write a JSON Pointer"],
  [adding("/spec/__proto__/a"), "write a JSON Pointer"],
  [patching({ op: "test", path: "/spec/selector", value: { other: 1 } }), "the value there is another"],
  [adding("/metadata/namespace"), "would change its identity"],
  [adding("/metadata/ownerReferences", []), "would change its identity"],
  [adding("/kind", "DaemonSet"), "would change its identity"],
  [adding("/metadata", "x"), "leaves the object no metadata"],
  [adding("/spec/selector/matchLabels/a"), "would change its selector"],
  [adding("/metadata/annotations/pratique.dev~1replicate-to"), "would change Pratique's labels and annotations"],
  [
    adding("/spec/template/metadata/annotations", { "pratique.dev/open-ports": "22" }),
    "would change Pratique's labels",
  ],
  [patching({ op: "move", from: "/metadata/labels", path: "/spec/a" }), "would change Pratique's labels"],
  [{ ...adding("/spec/replicas", 3), scale: { max: 2 } }, "the replicas that an autoscaler looks after"],
  [
    patching(...Array.from({ length: 40 }, (_, i) => ({ op: "copy", from: "/spec", path: `/spec/c${i}` }))),
    "more than the limit of 50000 values",
  ],
  [
    patching(
      { op: "add", path: "/spec/a", value: "x".repeat(300) },
      ...Array.from({ length: 11 }, (_, i) => ({ op: "copy", from: "/spec", path: `/spec/c${i}` })),
    ),
    "larger than 512 KiB",
  ],
])("%j is refused once, saying %s", async ([spec, message]) => {
  expect(await errorsIn(app("shop", "web", spec))).toEqual([expect.stringContaining(message)]);
});

test("a name that no Service can have is refused only if there are ports", async () => {
  expect(await errorsIn(app("shop", "2048"))).toEqual([]);
  expect(await errorsIn(app("shop", "2048", { ports: [80] }))).toEqual([
    expect.stringContaining("start it with a letter"),
  ]);
});

test("any JSON in any field gives findings, never an exception", async () => {
  const fields = ["ports", "env", "files", "services", "links", "patches", "scale", "resources", "provides", "routes"];
  const pointer = fc
    .array(fc.constantFrom("spec", "template", "metadata", "labels", "0", "-", "length", ""), { maxLength: 4 })
    .map((steps) => `/${steps.join("/")}`);
  const operation = fc.record({
    op: fc.constantFrom("add", "remove", "replace", "move", "copy"),
    path: pointer,
    from: pointer,
    value: fc.jsonValue(),
  });
  const spec = fc.oneof(
    fc.dictionary(fc.constantFrom(...fields), fc.jsonValue(), { maxKeys: 2 }),
    fc.array(operation).map((patch) => patching(...patch)),
  );
  const isJudged = async (one) => Array.isArray(await errorsIn(app("shop", "web", one)));
  await expect(fc.assert(fc.asyncProperty(spec, isJudged), { seed: 6, numRuns: 400 })).resolves.toBeUndefined();
});

test("Kubernetes' own fields reach the pod as they were written, and an empty one counts as absent", async () => {
  const container = {
    command: ["run"],
    args: ["$(A)"],
    env: [{ name: "A", valueFrom: { fieldRef: { fieldPath: "metadata.name" } } }],
    envFrom: [{ prefix: "X_", configMapRef: { name: "c", optional: true } }],
    resources: { limits: { cpu: 0.5 } },
    securityContext: { runAsNonRoot: true },
    ...Object.fromEntries(
      ["liveness", "readiness", "startup"].map((kind) => [`${kind}Probe`, { tcpSocket: { port: 1 } }]),
    ),
  };
  const pod = { serviceAccountName: "robot", imagePullSecrets: [{ name: "pull" }], nodeSelector: { disk: "ssd" } };
  const spec = {
    ...container,
    ...pod,
    podSecurityContext: { fsGroup: 1 },
    sidecars: [sidecar(container)],
    files: null,
  };
  const { desired } = await rendered(app("shop", "web", spec));
  expect(desired.map(({ object }) => podOf(object))).toEqual([
    {
      ...pod,
      securityContext: { fsGroup: 1 },
      containers: [{ name: "web", image: IMAGE, ...container }],
      initContainers: [{ ...sidecar(container), restartPolicy: "Always" }],
    },
  ]);
});

test("a cron job has the App's variables under its own, and not its probes, ports or sidecars", async () => {
  const env = (values) => Object.entries(values).map(([name, value]) => ({ name, value }));
  const spec = { ports: [80], args: ["serve"], livenessProbe: {}, sidecars: [sidecar()], env: env({ A: "1", B: "2" }) };
  const request = await rendered(app("shop", "web", { ...spec, cronJobs: [job("j", { env: env({ B: "3" }) })] }));
  expect(podOf(objectOf(request, "CronJob").spec.jobTemplate)).toEqual({
    serviceAccountName: "web",
    restartPolicy: "Never",
    containers: [{ name: "j", image: IMAGE, env: env({ A: "1", B: "3" }) }],
  });
});

test("a patch can add an annotation where there are none", async () => {
  const request = await rendered(app("shop", "web", adding("/metadata/annotations/example.com~1team", "a")));
  expect(objectOf(request, "Deployment").metadata.annotations).toEqual({ "example.com/team": "a" });
});

const db = app("shop", "db", { ports: ["sql=5432", "admin=80"], provides: { data: { tricky: "$(PASSWORD) @{x}" } } });
const alias = service("shop", "alias", {}, { type: "ExternalName", externalName: "rds.example.com" });
const stack = bundle("shop", "stack", {
  services: { a: { ref: "db" }, b: { app: { image: IMAGE, ports: [1], provides: { default: true } } } },
});

test.for([
  ["db", "@{services.it.endpoint}", "db.shop.svc.cluster.local:5432"],
  ["db", "@{ services.it.port }/@{services.it.ports.admin}", "5432/80"],
  ["db", "@{services.it.data.tricky}", "$$(PASSWORD) @{x}"],
  ["db", "a@b @@{services.it.port} {c}", "a@b @{services.it.port} {c}"],
  ["alias", "@{services.it.address}", "rds.example.com"],
  ["stack", "@{services.it.endpoint}", "stack-b.shop.svc.cluster.local:1"],
])("with a ref to %s, %s comes to %s", async ([ref, text, value]) => {
  const request = await rendered(app("shop", "web", { args: [text], services: { it: { ref } } }), [db, alias, stack]);
  expect(podOf(objectOf(request, "Deployment")).containers[0].args).toEqual([value]);
});

test("the hash of a used Secret depends on the installation's key and on the namespace", async () => {
  async function hashIn(ns, more) {
    const request = await rendered(
      app(ns, "web", { envFrom: [{ secretRef: { name: "db" } }] }),
      [secret(ns, "db")],
      more,
    );
    return objectOf(request, "Deployment").spec.template.metadata.annotations["apps.pratique.dev/content-hash"];
  }
  const hashes = await Promise.all([
    hashIn("a"),
    hashIn("a"),
    hashIn("b"),
    hashIn("a", { key: installationKey(Buffer.alloc(32, 1)) }),
  ]);
  expect(hashes.map((hash) => hash === hashes[0])).toEqual([true, true, false, false]);
});

test.for([
  ["spec.template.spec.containers[0].resources.limits[example.com/gpu]", "spec.resources.limits[example.com/gpu]"],
  ['spec.template.spec.initContainers[name="side"].livenessProbe.x', "spec.sidecars[0].livenessProbe.x"],
  ["spec.template.spec.volumes[0].configMap.name", "spec.files[0]"],
  ["spec.template.spec.securityContext.fsGroup", "spec.podSecurityContext.fsGroup"],
  ["spec.minReadySeconds", "spec.patches[0].patch[0]"],
])("the Deployment's %s comes from the App's %s", async ([field, source]) => {
  const spec = {
    resources: {},
    files: [file("/a")],
    sidecars: [sidecar({ livenessProbe: {} })],
    ...adding("/spec/minReadySeconds"),
  };
  const { object, origins } = (await rendered(app("shop", "web", spec))).desired.at(-1);
  expect(fieldOf(locator(origins)(pathIn(object, field)))).toBe(source);
});

test.for([
  ["adds", { op: "add", path: "/spec/template/spec/containers/0/envFrom/-", value: { secretRef: { name: "more" } } }],
  ["removes", { op: "remove", path: "/spec/template/spec/containers/0/envFrom" }],
])("a running Deployment keeps the hash that leaves out what a patch %s", async ([, operation]) => {
  const [spec, secrets] = [
    { envFrom: [{ secretRef: { name: "db" } }] },
    [secret("shop", "db"), secret("shop", "more")],
  ];
  const stored = objectOf(await rendered(app("shop", "web", spec), secrets), "Deployment");
  delete stored.metadata.annotations;
  const next = objectOf(
    await rendered(app("shop", "web", { ...spec, ...patching(operation) }), [...secrets, stored]),
    "Deployment",
  );
  expect(next.spec.template.metadata).toEqual(stored.spec.template.metadata);
});

test("a volume that a claim template replaces needs no claim", async () => {
  const { waits } = await rendered(
    app("shop", "web", {
      workload: { kind: "StatefulSet" },
      volumes: [{ name: "data", path: "/data", size: "1Gi" }],
      pod: { volumes: ["data", "other"].map((name) => ({ name, persistentVolumeClaim: { claimName: name } })) },
    }),
  );
  expect(waits.map(({ message }) => message)).toEqual(["persistentvolumeclaim/other does not exist"]);
});
