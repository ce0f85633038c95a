import { expect, onTestFinished } from "vitest";
import { app, named, settled } from "../support/apps.js";
import { may, test, userWith } from "../support/fixtures.js";
import { ok } from "../support/kube.js";
import { configMap, manifest, secret, service, httpRouteDefinition } from "../support/objects.js";
import { briefly, IGNORE, label, LABEL, MAIN, patching, POD, podWebhook, reading, web } from "../support/preflight.js";
import { scratchFolder } from "../support/scratch.js";

const said = async (kube, objects, ...flags) => briefly((await kube.tryApply(objects, ...flags)).stderr);
const tried = (kube, objects, ...flags) => said(kube, objects, "--dry-run=server", ...flags);

const BAD_PROBE = { readinessProbe: { httpGet: { port: "htpp" } } };
const PROBE_PORT = `${MAIN}.readinessProbe.httpGet.port`;

test.for([
  ["warn", "warning", "warning"],
  ["enforce", "error", "warning"],
  ["strict", "error", "error"],
])(
  "under %s, what is invalid is given as %s, and what is missing as %s",
  async ([level, invalid, missing], { kube, ns }) => {
    const broken = web(ns, {
      container: { ...BAD_PROBE, ...reading("shop", "A") },
      pod: { nodeSelector: { disk: "ssd" } },
    });
    expect(await tried(kube, broken)).toEqual([]);
    await label(kube, ns, level);
    const { code, stderr } = await kube.tryApply(broken);
    expect(briefly(stderr).sort()).toEqual(
      [
        `${invalid} unknown-port ${PROBE_PORT}`,
        `${missing} missing-object ${MAIN}.env[0]`,
        `warning no-node ${POD}.nodeSelector.disk`,
      ].sort(),
    );
    expect(code).toBe(level === "warn" ? 0 : 1);
  },
);

test("a label that is no level is refused, and counts as warn if it is there already", async ({ kube, ns }) => {
  const { code, stderr } = await kube.kubectl(["label", "namespace", ns, `${LABEL}=Enforce`]);
  expect([code, stderr]).toEqual([
    1,
    expect.stringContaining('"Enforce" is not a level; write "warn", "enforce" or "strict"'),
  ]);

  await ok(
    kube.kubectl([
      "label",
      "namespace",
      ns,
      `${LABEL}=on`,
      "--as=system:kube-controller-manager",
      "--as-group=system:masters",
    ]),
  );
  await expect
    .poll(() => tried(kube, web(ns, { container: BAD_PROBE })))
    .toEqual([`warning unknown-port ${PROBE_PORT}`]);
  await ok(kube.kubectl(["label", "namespace", ns, "other=label"]));
  await ok(kube.kubectl(["label", "namespace", ns, `${LABEL}-`]));
});

test("codes are silenced on the object or on its namespace", async ({ kube, ns }) => {
  await label(kube, ns, "strict");
  const broken = (ignored) =>
    web(ns, { metadata: { annotations: { [IGNORE]: ignored } }, container: { ...BAD_PROBE, ...reading("shop", "A") } });
  expect(await tried(kube, broken(" Unknown-Port,\n missing-object "))).toEqual([]);
  expect(await tried(kube, broken("all"))).toEqual([]);
  const { stderr } = await kube.tryApply(broken("unknown-prot missing-object"));
  expect(stderr).toContain('"unknown-prot" is not a code, and silences nothing; did you mean "unknown-port"?');
  await ok(kube.kubectl(["annotate", "namespace", ns, `${IGNORE}=unknown-port`]));
  expect(await tried(kube, broken(""))).toEqual([`error missing-object ${MAIN}.env[0]`]);
});

test("an update is judged on what it changes, and one that leaves the pods alone is not looked at", async ({
  kube,
  ns,
}) => {
  await kube.apply(web(ns, { replicas: 2, container: BAD_PROBE }));
  await label(kube, ns, "strict");
  expect(await said(kube, web(ns, { replicas: 1, container: BAD_PROBE, metadata: { labels: { a: "b" } } }))).toEqual(
    [],
  );
  expect(await said(kube, web(ns, { replicas: 2, container: BAD_PROBE }))).toEqual([
    `warning unknown-port ${PROBE_PORT}`,
  ]);
  expect(await said(kube, web(ns, { container: { ...BAD_PROBE, image: "shop:" } }))).toEqual([
    `warning unknown-port ${PROBE_PORT}`,
    `error bad-image ${MAIN}.image`,
  ]);
  await ok(kube.kubectl(["rollout", "restart", "-n", ns, "deployment/web"]));
});

test.for(["Deployment", "StatefulSet", "DaemonSet"])(
  "a %s can be rolled back to what would now be refused",
  async (kind, { kube, ns }) => {
    await label(kube, ns, "strict");
    const old = await kube.create(configMap(ns, "old"));
    const history = () =>
      kube.client.list({
        resource: kind === "Deployment" ? "replicasets.apps" : "controllerrevisions.apps",
        namespace: ns,
      });
    for (const [i, container] of [reading("old", "key"), {}].entries()) {
      await kube.apply(web(ns, { kind, container }));
      await expect.poll(history).toHaveLength(i + 1);
    }
    await kube.delete(old);
    expect(await tried(kube, web(ns, { kind, container: reading("other", "key") }))).toEqual([
      `error missing-object ${MAIN}.env[0]`,
    ]);
    const { stderr } = await ok(kube.kubectl(["rollout", "undo", "-n", ns, `${kind}/web`]));
    expect(briefly(stderr)).toEqual([`warning missing-object ${MAIN}.env[0]`]);
  },
);

test("a Secret's name or key is suggested only to a writer who may read it", async ({ kube, ns }) => {
  await label(kube, ns, "enforce");
  await kube.create(secret(ns, "database", {}, { password: "hunter2" }));
  const writes = may("apps", "deployments");
  const blind = await userWith(kube, ns, "blind", [writes]);
  const sighted = await userWith(kube, ns, "sighted", [
    { ...may("", "secrets", ["get"]), resourceNames: ["database"] },
    writes,
  ]);
  const typos = [
    ["databse", "password"],
    ["database", "pasword"],
  ].map(([name, key], i) => web(ns, { name: `web-${i}`, container: reading(name, key, "secretKeyRef") }));
  const [hidden, shown] = await Promise.all([blind, sighted].map((as) => kube.apply(typos, "--dry-run=server", as)));
  expect(hidden.stderr).toMatch(/secret\/databse does not exist; create it[^]*has no key "pasword"; add it/);
  expect(shown.stderr).toMatch(/did you mean "database"[^]*did you mean "password"/);
});

test("a missing ServiceAccount or class does not hide what else is wrong with the pod", async ({ kube, ns }) => {
  await label(kube, ns, "enforce", { "pod-security.kubernetes.io/enforce": "baseline" });
  const pod = { serviceAccountName: "absent", priorityClassName: "absent", runtimeClassName: "absent" };
  const missing = Object.keys(pod).map((field) => `warning missing-object ${POD}.${field}`);
  expect(await tried(kube, web(ns, { pod }))).toEqual(missing);
  // Only the classes, once they come, can allow these.
  const ofClasses = { priority: 10, preemptionPolicy: "Never", overhead: { cpu: "1" } };
  expect(await tried(kube, web(ns, { pod: { ...pod, ...ofClasses } }))).toEqual(missing);
  const hostPid = web(ns, { pod: { ...pod, runtimeClassName: undefined, hostPID: true } });
  expect(await tried(kube, hostPid)).toEqual([...missing.slice(0, 2), `error pod-rejected ${POD}.hostPID`]);
});

test("a StatefulSet's pod has the volumes of its claim templates, and a name that its controller can use", async ({
  kube,
  ns,
}) => {
  await label(kube, ns, "strict");
  const claim = {
    metadata: { name: "data" },
    spec: { accessModes: ["ReadWriteOnce"], resources: { requests: { storage: "1Gi" } } },
  };
  const set = (name) =>
    web(ns, {
      kind: "StatefulSet",
      name,
      replicas: 2,
      spec: { volumeClaimTemplates: [claim] },
      container: { volumeMounts: [{ name: "data", mountPath: "/data" }] },
    });
  expect(await tried(kube, set("a".repeat(52)))).toEqual([]);
  expect(await tried(kube, set("a".repeat(54)))).toEqual(["error pod-rejected metadata.name"]);
});

test("a full quota is a risk, and only one that no pod could meet is a refusal", async ({ kube, ns }) => {
  await label(kube, ns, "enforce");
  const quota = await kube.create(
    manifest("v1", "ResourceQuota", ns, "team", {}, { spec: { hard: { "requests.cpu": "2" } } }),
  );
  const used = async () => (await kube.get(quota)).status.used?.["requests.cpu"];
  const sized = (cpu, options) =>
    web(ns, { container: { resources: { requests: { cpu } } }, spec: { strategy: { type: "Recreate" } }, ...options });
  await expect.poll(used).toBe("0");
  await expect.poll(() => tried(kube, sized("3"))).toEqual([`error pod-rejected ${MAIN}.resources`]);
  expect(await tried(kube, sized("3", { replicas: 0 }))).toEqual([]);
  expect(await said(kube, sized("1", { replicas: 2 }))).toEqual([]);
  await expect.poll(async () => [await used(), (await kube.get(web(ns))).status.replicas]).toEqual(["2", 2]);

  expect(await tried(kube, sized("1", { name: "other" }))).toEqual(["warning quota spec.replicas"]);
  expect(await tried(kube, sized("1", { replicas: 2, labels: { version: "2" } }))).toEqual([]);
  const surging = sized("1", { replicas: 2, spec: { strategy: { type: "RollingUpdate" } } });
  expect(await tried(kube, surging)).toEqual(["warning quota spec.strategy"]);
  expect(await tried(kube, sized("1500m", { replicas: 2 }))).toEqual(["warning quota spec.replicas"]);
});

test("the pod is judged as mutating webhooks leave it, and what they add is not the writer's fault", async ({
  kube,
  ns,
}) => {
  await label(kube, ns, "strict");
  const proxy = {
    name: "proxy",
    image: "proxy:1",
    ports: [{ name: "admin", containerPort: 4191 }],
    ...reading("mesh", "key"),
  };
  await podWebhook(kube, ns, () =>
    patching(
      { op: "replace", path: "/spec/containers/0/image", value: "shop:1" },
      { op: "add", path: "/spec/containers/0", value: proxy },
    ),
  );
  expect(await tried(kube, web(ns, { container: { image: "${RESOLVED_LATER}", ...BAD_PROBE } }))).toEqual([
    `error unknown-port ${PROBE_PORT}`,
  ]);
  const admin = (targetPort) =>
    service(ns, "admin", {}, { selector: { app: "web" }, ports: [{ port: 80, targetPort }] });
  expect(await said(kube, [web(ns), admin("admin")])).toEqual([]);
  expect(await said(kube, admin("admins"))).toEqual(["warning wrong-target-port spec.ports[0].targetPort"]);
});

test("another webhook's refusal of the pod refuses the workload, unless it is about who asks", async ({ kube, ns }) => {
  await label(kube, ns, "enforce");
  const refusing = (message) => ({ allowed: false, status: { message } });
  const policy = ({ metadata: { name, labels, ownerReferences }, spec }, { userInfo }) => {
    if (!ownerReferences) return refusing("no bare pods");
    if (labels.asks) return refusing(`${userInfo.username} may not create pods`);
    if (spec.serviceAccountName === "default" && !labels.team) return refusing(`${name} needs\nan account or a team`);
    return {};
  };
  await podWebhook(kube, ns, policy, { type: "Validating" });
  expect(await tried(kube, web(ns, { labels: { team: "a" } }))).toEqual([]);
  expect(await tried(kube, web(ns, { labels: { asks: "yes" } }))).toEqual(["warning unchecked"]);
  expect(await tried(kube, web(ns, { pod: { serviceAccountName: "comes-next" } }))).toEqual([
    `warning missing-object ${POD}.serviceAccountName`,
    "warning unchecked",
  ]);
  expect((await kube.tryApply(web(ns))).stderr).toMatch(
    /invalid: spec.template: its pods would be refused: .* needs\\u000aan account .*\[pod-rejected\]\n$/,
  );

  // The message has a new name for the pod each time, and is the same fault.
  await kube.apply(web(ns, { metadata: { annotations: { [IGNORE]: "all" } } }));
  expect(await said(kube, web(ns, { container: { image: "shop:2" } }))).toEqual(["warning pod-rejected spec.template"]);
});

test("a pod that is refused already can be repaired a step at a time", async ({ kube, ns }) => {
  await kube.apply(web(ns, { pod: { hostIPC: true, hostPID: true } }));
  await label(kube, ns, "enforce", { "pod-security.kubernetes.io/enforce": "baseline" });
  expect(await said(kube, web(ns, { pod: { hostIPC: true } }))).toEqual([`warning pod-rejected ${POD}.hostIPC`]);
});

test("a Job that a person makes from a CronJob is checked, but for what the CronJob silences", async ({ kube, ns }) => {
  await ok(kube.kubectl(["create", "cronjob", "tidy", "-n", ns, "--image=tidy:", "--schedule=0 3 1 1 *"]));
  await label(kube, ns, "enforce");
  const { stderr } = await kube.kubectl(["create", "job", "now", "-n", ns, "--from=cronjob/tidy"]);
  expect(stderr).toContain("[bad-image]");
  await ok(kube.kubectl(["annotate", "cronjob", "tidy", "-n", ns, `${IGNORE}=bad-image`]));
  await ok(kube.kubectl(["create", "job", "now", "-n", ns, "--from=cronjob/tidy"]));
});

test("under strict, a claim may come right after the volume that has its class", async ({ kube, ns }) => {
  await label(kube, ns, "strict");
  const pairs = [1, 2, 3].map((i) => {
    const [name, size] = [`${ns}-${i}`, { storage: "1Gi" }];
    const spec = { storageClassName: name, accessModes: ["ReadWriteOnce"] };
    return [
      manifest(
        "v1",
        "PersistentVolume",
        undefined,
        name,
        {},
        { spec: { ...spec, capacity: size, hostPath: { path: "/data" } } },
      ),
      manifest("v1", "PersistentVolumeClaim", ns, name, {}, { spec: { ...spec, resources: { requests: size } } }),
    ];
  });
  onTestFinished(() => Promise.all(pairs.flat().map((object) => kube.delete(object))));
  expect(await kube.tryApply(pairs.flat())).toMatchObject({ code: 0, stderr: "" });
});

test("a pod that is tried without its ServiceAccount is not blamed for the default one's pull Secrets", async ({
  kube,
  ns,
}) => {
  await label(kube, ns, "enforce");
  await kube.merge(manifest("v1", "ServiceAccount", ns, "default"), { imagePullSecrets: [{ name: "absent" }] });
  await expect.poll(() => tried(kube, web(ns))).toEqual([`warning missing-pull-secret ${POD}.serviceAccountName`]);
  expect(await tried(kube, web(ns, { pod: { serviceAccountName: "comes-next" } }))).toEqual([
    `warning missing-object ${POD}.serviceAccountName`,
  ]);
});

test("Pratique can try a pod, and cannot store one", async ({ kube, ns }) => {
  await label(kube, ns, "warn");
  const run = (...flags) =>
    kube.kubectl([
      "run",
      "shell",
      "-n",
      ns,
      "--image=shell:1",
      "--as=system:serviceaccount:pratique-system:pratique",
      ...flags,
    ]);
  await ok(run("--dry-run=server"));
  expect((await run()).stderr).toContain("Pratique may do this only as a dry run");
  expect(await kube.client.list({ resource: "pods", namespace: ns })).toEqual([]);
});

test("an App gets the same findings by its own fields: as warnings, and with the label as the level says", async ({
  kube,
  ns,
}) => {
  const volume = { op: "add", path: "/spec/template/spec/priorityClassName", value: "absent" };
  const shop = app(ns, "shop", {
    image: "Shop:1",
    ports: [8080],
    ...BAD_PROBE,
    ...reading("absent", "A"),
    patches: [{ kind: "Deployment", patch: [volume] }],
  });
  const findings = (invalid, missing) =>
    [
      `${invalid} bad-image spec.image`,
      `${invalid} unknown-port spec.readinessProbe.httpGet.port`,
      `${missing} missing-object spec.env[0]`,
      `${missing} missing-object spec.patches[0].patch[0]`,
    ].sort();
  await expect.poll(async () => (await tried(kube, shop)).sort()).toEqual(findings("warning", "warning"));
  await label(kube, ns, "enforce");
  expect((await tried(kube, shop)).sort()).toEqual(findings("error", "warning"));
  await label(kube, ns, "strict");
  expect((await tried(kube, shop)).sort()).toEqual(findings("error", "error"));

  const resources = { requests: { cpu: "100m" } };
  const whole = {
    ports: [8080],
    routes: [{}],
    resources,
    scale: { max: 3 },
    volumes: [{ name: "data", path: "/data", size: "1Gi", accessModes: ["ReadWriteMany"] }],
    cronJobs: [{ name: "tidy", schedule: "0 3 * * *" }],
  };
  expect((await kube.apply(app(ns, "sound", whole))).stderr).toBe("");

  const silenced = app(ns, "silenced", BAD_PROBE);
  silenced.metadata.annotations = { [IGNORE]: "unknown-port" };
  expect((await kube.apply(silenced)).stderr).toBe("");
  await settled(kube, silenced);
  expect((await kube.get(named("Deployment", ns, "silenced"))).metadata.annotations[IGNORE]).toBe("unknown-port");
});

test("a sound chart is installed, upgraded with a renamed key, rolled back and uninstalled under strict", async ({
  kube,
  ns,
}) => {
  await label(kube, ns, "strict");
  const runtime = manifest("node.k8s.io/v1", "RuntimeClass", undefined, ns, {}, { handler: "runc" });
  const container = {
    ...reading("settings", "{{ .Values.key }}"),
    envFrom: [{ secretRef: { name: "keys-{{ .Values.key }}" } }],
    resources: { requests: { cpu: "1m" } },
  };
  const scaler = (kind, name) =>
    manifest(
      "autoscaling/v2",
      "HorizontalPodAutoscaler",
      ns,
      name,
      {},
      { spec: { maxReplicas: 2, scaleTargetRef: { apiVersion: "apps/v1", kind, name } } },
    );
  const objects = [
    manifest(
      "networking.k8s.io/v1",
      "Ingress",
      ns,
      "web",
      {},
      { spec: { defaultBackend: { service: { name: "web", port: { name: "http" } } } } },
    ),
    scaler("Deployment", "web"),
    scaler("StatefulSet", "db"),
    web(ns, { container, pod: { serviceAccountName: "web" } }),
    web(ns, { kind: "StatefulSet", name: "db", container, pod: { runtimeClassName: ns } }),
    ...["web", "db"].map((name) =>
      service(ns, name, {}, { selector: { app: name }, ports: [{ name: "http", port: 80, targetPort: "http" }] }),
    ),
    configMap(ns, "settings", {}, { "{{ .Values.key }}": "value" }),
    secret(ns, "keys-{{ .Values.key }}"),
    manifest("v1", "ServiceAccount", ns, "web"),
    runtime,
  ];
  const chart = scratchFolder({
    "Chart.yaml": "{apiVersion: v2, name: shop, version: 1.0.0}",
    ...Object.fromEntries(objects.map((object, i) => [`templates/${i}.yaml`, `# ${i}\n${JSON.stringify(object)}`])),
  });
  const helm = async (...args) => (await ok(kube.helm(["-n", ns, ...args]))).stderr;
  const key = async () =>
    (await kube.get(web(ns))).spec.template.spec.containers[0].env[0].valueFrom.configMapKeyRef.key;

  await helm("install", "shop", chart, "--set=key=old");
  await helm("upgrade", "shop", chart, "--set=key=new");
  expect(await key()).toBe("new");
  await helm("rollback", "shop");
  expect(await key()).toBe("old");
  expect(await kube.pratique(["audit", "-n", ns])).toMatchObject({
    code: 0,
    stdout: "7 objects, 0 errors, 0 warnings\n",
  });
  expect(await helm("uninstall", "shop")).toBe("");
  expect(await kube.get(configMap(ns, "settings"))).toBeUndefined();
});

test("an HTTPRoute's backends are checked, and those in other namespaces only for a writer who may read them", async ({
  kube,
  ns,
}) => {
  const definition = httpRouteDefinition();
  await kube.create(definition);
  onTestFinished(() => kube.delete(definition));
  await ok(kube.kubectl(["wait", "--for=condition=Established", "crd", definition.metadata.name]));
  await label(kube, ns, "strict");
  await kube.create(service(ns, "web", {}, { ports: [{ port: 80 }] }));
  const backendRefs = [
    { name: "web", port: 80 },
    { name: "web", port: 8080 },
    { name: "wbe", port: 80 },
    { name: "bucket", group: "example.com", kind: "Bucket" },
    { name: "absent", namespace: "default", port: 80 },
  ];
  const route = manifest(
    "gateway.networking.k8s.io/v1",
    "HTTPRoute",
    ns,
    "web",
    {},
    { spec: { rules: [{ backendRefs }] } },
  );
  const faults = ["[1].port", "[2].name", "[4].name"].map(
    (end) => `error missing-backend spec.rules[0].backendRefs${end}`,
  );
  await expect.poll(() => tried(kube, route)).toEqual(faults);
  const tenant = await userWith(kube, ns, "tenant", [may("gateway.networking.k8s.io", "httproutes")]);
  expect(await tried(kube, route, tenant)).toEqual(faults.slice(0, 2));
});
