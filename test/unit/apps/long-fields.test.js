import fc from "fast-check";
import { expect, test } from "vitest";
import { app, IMAGE, podOf, profile } from "../../support/apps.js";
import { errorsIn, objectOf, rendered } from "./rendering.js";

const other = (name, more) => ({ name, image: IMAGE, ...more });
const cron = (more) => ({ cronJobs: [{ name: "j", schedule: "@daily", ...more }] });
const web = (spec) => app("shop", "web", spec);
const OWN_KEY = { "pratique.dev/replicate-to": "*" };
const CLAIMING = { volumes: [{ name: "data", path: "/data", size: "1Gi" }] };
const DB = { secrets: { db: { keys: ["password"] } } };
const variable = (value) => ({ env: [{ name: "A", value }] });

test.for([
  [{ nodeSelector: {}, pod: { nodeSelector: {} } }, "spec.pod.nodeSelector: is given by spec.nodeSelector too"],
  [{ podSecurityContext: {}, pod: { securityContext: {} } }, "spec.pod.securityContext: is given by"],
  [{ scale: { min: 1 }, workload: { replicas: 1 } }, "spec.workload.replicas: is given by spec.scale too"],
  [{ ports: [1], expose: "NodePort", service: { type: "NodePort" } }, "spec.service.type: is given by spec.expose"],
  [{ expose: "Headless", service: { clusterIP: "None" } }, "spec.service.clusterIP: is given by spec.expose"],
  [cron({ workload: { schedule: "@daily" } }), "spec.cronJobs[0].workload.schedule: is given by"],
  [{ workload: { template: {} } }, "spec.workload.template: cannot be set; write pod"],
  [{ pod: { initContainers: [] } }, "spec.pod.initContainers: cannot be set; write init"],
  [{ workload: { kind: "Job" } }, "spec.workload.kind: Invalid option"],
  [{ workload: { kind: "DaemonSet" }, scale: { min: 2 } }, "spec.scale: cannot be set; a DaemonSet has a pod on each"],
  [{ workload: { annotations: OWN_KEY } }, "spec.workload.annotations[pratique.dev/replicate-to]: is Pratique's own"],
  [
    { pod: { labels: { "pratique.dev/app": "other" } }, workload: { selector: { matchLabels: { a: "b" } } } },
    "is Pratique's own",
  ],
  [{ workload: { selector: { matchLabels: { "pratique.dev/app": "other" } } } }, "is Pratique's own"],
  [{ ports: [1], service: { annotations: OWN_KEY } }, "spec.service.annotations[pratique.dev/replicate-to]"],
  [{ scale: { max: 2, annotations: OWN_KEY } }, "spec.scale.annotations[pratique.dev/replicate-to]"],
  [cron({ workload: { jobTemplate: { metadata: { annotations: OWN_KEY } } } }), "is Pratique's own"],
  [
    { pod: { labels: { a: "c" } }, workload: { selector: { matchLabels: { a: "b" } } } },
    "spec.pod.labels: do not match",
  ],
  [{ containerName: "a", init: [other("a")] }, 'spec.init[0].name: "a" is taken by spec.containerName'],
  [{ init: [other("a", { ports: ["x"] })] }, 'spec.init[0].ports[0]: "x" is not a port'],
  [{ ports: [{ port: 80 }] }, "spec.ports[0]: must be a whole number or a string, or a port in Kubernetes' shape"],
  [{ mounts: [{ path: "/a" }] }, "spec.mounts[0]: needs a source"],
  [
    { mounts: [{ path: "/a", name: "dat" }], pod: { volumes: [{ name: "data" }] } },
    'no volume "dat"; did you mean "data"?',
  ],
  [
    { mounts: [{ path: "/a", name: "v", emptyDir: {} }], pod: { volumes: [{ name: "v", nfs: {} }] } },
    '"v" is taken by spec.mounts[0]',
  ],
  [{ mounts: [{ path: "/a", emptyDir: {} }], volumeMounts: [{ name: "mount-0", mountPath: "/a/" }] }, '"/a" is taken'],
  [{ ports: ["http=80"], extraServices: [{ name: "b", ports: ["htp"] }] }, 'no port "htp"; did you mean "http"?'],
  [{ ports: [80], extraServices: [{ name: "web" }] }, 'spec.extraServices[0].name: "web" is taken by metadata.name'],
  [{ extraServices: [{ name: "b" }] }, "spec.extraServices[0]: needs ports"],
  [{ ports: [80], service: { name: "Web" } }, 'spec.service.name: "Web" is no name'],
  [
    { ports: [80], workload: { selector: { matchExpressions: [{ key: "a", operator: "DoesNotExist" }] } } },
    "would have no endpoints",
  ],
  [{ disruption: {} }, "spec.disruption: needs maxUnavailable or minAvailable"],
  [{ ports: [80], routes: [{ gateway: "a.b.c" }] }, "does not name a Gateway"],
  [{ ports: [80], routes: [{ gateway: "g", tls: { secretName: "s" } }] }, "a Gateway's listener has the certificate"],
  [{ secrets: { db: { keys: ["a b"] } } }, 'spec.secrets.db.keys[0]: "a b" is not a key'],
  [{ ...DB, ...variable("@{secrets.bd.password}") }, 'spec.secrets has no "bd"; did you mean "db"?'],
  [{ ...DB, ...variable("@{secrets.db.pasword}") }, 'has no key "pasword"; did you mean "password"?'],
  [{ ...DB, ...variable("pg://u:@{secrets.db.password}@db") }, "must be a variable's whole value"],
  [{ beforeRollout: [{ name: "m".repeat(51) }] }, "1 over the limit of 54 characters"],
  [{ beforeRollout: [{ name: "m", workload: { ttlSecondsAfterFinished: 0 } }] }, "a Job that is gone would run again"],
  [{ image: undefined, beforeRollout: [{ name: "m" }] }, "spec.image: is required with beforeRollout"],
])("%j is refused once, saying %s", async ([spec, message]) => {
  expect(await errorsIn(web(spec))).toEqual([expect.stringContaining(message)]);
});

test("an escape that looks like an @ before an expression gets a warning", async () => {
  const services = { db: { address: "db.example.com" } };
  const { warnings } = await rendered(web({ services, args: ["pg://me@@{services.db.address}", "@@{services.x}"] }));
  expect(warnings).toMatchObject([{ path: ["spec", "args", 0], code: "bad-expression" }]);
});

test("any JSON within a long field gives findings, never an exception", async () => {
  const within = (...keys) => fc.dictionary(fc.constantFrom(...keys), fc.jsonValue({ maxDepth: 3 }), { maxKeys: 2 });
  const spec = fc.record(
    {
      workload: fc
        .tuple(fc.constantFrom("Deployment", "StatefulSet"), within("volumeClaimTemplates", "replicas", "selector"))
        .map(([kind, rest]) => ({ kind, ...rest })),
      pod: within("volumes", "imagePullSecrets", "priorityClassName", "labels"),
      mounts: within("configMap", "secret", "projected", "subPath", "ephemeral").map((one) => [{ path: "/a", ...one }]),
      service: within("ports", "selector", "clusterIP"),
      beforeRollout: within("pod", "workload", "mounts").map((one) => [{ name: "m", ...one }]),
    },
    { requiredKeys: [] },
  );
  const isJudged = async (one) => Array.isArray(await errorsIn(web(one)));
  await expect(fc.assert(fc.asyncProperty(spec, isJudged), { seed: 19, numRuns: 400 })).resolves.toBeUndefined();
});

test("native sidecars start first, then init containers, and ordinary sidecars follow the App's container", async () => {
  const spec = {
    containerName: "main",
    init: [other("i")],
    sidecars: [other("plain", { native: false }), other("native")],
  };
  expect(podOf(objectOf(await rendered(web(spec)), "Deployment"))).toMatchObject({
    initContainers: [{ name: "native", restartPolicy: "Always" }, other("i")],
    containers: [other("main"), other("plain")],
  });
});

test("a job takes the App's pod fields and mounts under its own, but no label, and a claim only by name", async () => {
  const claim = { persistentVolumeClaim: { claimName: "c" } };
  const spec = {
    pod: { labels: { a: "b" }, annotations: { a: "b" }, tolerations: [{ key: "app" }], priorityClassName: "high" },
    mounts: [
      { path: "/tmp", emptyDir: {} },
      { path: "/etc", configMap: { name: "a" } },
      { path: "/claim", ...claim },
    ],
    volumes: [{ name: "data", path: "/data", size: "1Gi" }],
    ...cron({
      pod: { priorityClassName: "low", restartPolicy: "OnFailure" },
      mounts: [
        { path: "/etc", configMap: { name: "b" } },
        { path: "/backup", name: "data", readOnly: true },
      ],
      workload: { concurrencyPolicy: "Replace", jobTemplate: { spec: { backoffLimit: 1 } } },
    }),
  };
  const { concurrencyPolicy, jobTemplate } = objectOf(await rendered(web(spec)), "CronJob").spec;
  expect([concurrencyPolicy, jobTemplate.spec.backoffLimit]).toEqual(["Replace", 1]);
  expect(jobTemplate.spec.template.metadata).toEqual({
    labels: { "app.kubernetes.io/name": "web-j", "pratique.dev/owned-by": "web" },
    annotations: { a: "b" },
  });
  expect(podOf(jobTemplate)).toMatchObject({
    ...{ tolerations: [{ key: "app" }], priorityClassName: "low", restartPolicy: "OnFailure" },
    containers: [{ volumeMounts: ["/tmp", "/etc", "/backup"].map((mountPath) => ({ mountPath })) }],
    volumes: [{ emptyDir: {} }, { configMap: { name: "b" } }, { persistentVolumeClaim: { claimName: "web-data" } }],
  });
});

test.for([
  ["A=1 B=$(A) C=3", "A=2 D=4 C=$(D)", "A B D C"],
  ["A=1 B=2 C=$(B)", "A=$(C)", "B C A"],
  ["A=1 B=2", "A=$$(B)", "A B"],
  ["A=$(B) B=2", "B=3", "A B"],
  ["A=1 B=$(A)", "A=$(B)", "B A"],
])("the App's %s under a job's %s come in the order %s", async ([ours, theirs, order]) => {
  const env = (text) => text.split(" ").map((pair) => ({ name: pair[0], value: pair.slice(2) }));
  const { jobTemplate } = objectOf(
    await rendered(web({ env: env(ours), ...cron({ env: env(theirs) }) })),
    "CronJob",
  ).spec;
  expect(podOf(jobTemplate).containers[0].env.map(({ name }) => name)).toEqual(order.split(" "));
});

test("a Job's name changes with the pod template, its own spec and the Jobs before it, and with nothing else", async () => {
  const steps = (first, second) => ({ beforeRollout: [other("a", first), other("b", second)] });
  const names = async (spec) =>
    (await rendered(web({ ...steps(), ...spec }))).desired.flatMap(({ object }) =>
      object.kind === "Job" ? object.metadata.name : [],
    );
  const base = await names();
  const changed = async (spec) => (await names(spec)).map((name, i) => name !== base[i]);
  expect(await changed({ scale: { min: 3 }, workload: { minReadySeconds: 1 } })).toEqual([false, false]);
  expect(await changed(steps({}, { args: ["x"] }))).toEqual([false, true]);
  expect(await changed(steps({ args: ["x"] }))).toEqual([true, true]);
  expect(await changed({ args: ["x"] })).toEqual([true, true]);
});

test.for([
  [
    { resources: { limits: { cpu: 1 } } },
    { resources: { limits: { cpu: 2, memory: 2 } } },
    { resources: { limits: { cpu: 1, memory: 2 } } },
  ],
  [variable("own"), { env: [{ name: "B" }, { name: "A" }] }, { env: [{ name: "A", value: "own" }, { name: "B" }] }],
  [{ args: ["own"] }, { args: ["a", "b"] }, { args: ["own"] }],
  [{ livenessProbe: { exec: {} } }, { livenessProbe: { grpc: {} } }, { livenessProbe: { exec: {} } }],
  [{ podSecurityContext: { a: 1 } }, { pod: { securityContext: { b: 2 } } }, { podSecurityContext: { a: 1, b: 2 } }],
  [{ disruption: { minAvailable: 1 } }, { disruption: { maxUnavailable: 1 } }, { disruption: { minAvailable: 1 } }],
  [{ workload: { replicas: 3 } }, { scale: { min: 2 } }, { workload: { replicas: 3 } }],
  [{ workload: { kind: "DaemonSet" } }, { scale: { min: 2 } }, { workload: { kind: "DaemonSet" } }],
  [{}, { expose: "NodePort", routes: [{}] }, {}],
  [
    { workload: { kind: "StatefulSet" } },
    { workload: { strategy: {}, minReadySeconds: 1 } },
    { workload: { kind: "StatefulSet", minReadySeconds: 1 } },
  ],
  [CLAIMING, { workload: { strategy: { type: "RollingUpdate" } } }, CLAIMING],
  [{ image: undefined, provides: {} }, { resources: {} }, { image: undefined, provides: {} }],
])("%j over a profile's %j is %j", async ([own, defaults, merged]) => {
  const { spec, errors } = await rendered(web(own), [profile("all", { defaults })]);
  expect([spec, errors]).toEqual([web(merged).spec, []]);
});
