import { mkdtemp, readFile, rm, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { suiteFor } from "../../dist/cli/features.js";
import { DEFAULTS } from "../../dist/api/settings.js";
import { usernameOf } from "../../dist/install/names.js";
import { app, named, settled } from "../support/apps.js";
import { kubeCluster, recipeWith, until, untilGone } from "../support/clusters.js";
import { grantedNamespace, namespacesUnder } from "../support/fixtures.js";
import { at, base64, configMap, namespace, portsOf, secret, service, workload } from "../support/objects.js";
import { pass } from "../support/played-kubelet.js";
import { label, reading, web } from "../support/preflight.js";
import { replication, says } from "../support/replications.js";
import { consumer, fromKey, restartedBy, RESTARTING } from "../support/restarts.js";
import { openSandbox } from "../support/sandbox.js";

const WRAPPER = "registry.example/wrapper:1";

const inState = (kube, object, state) => expect.poll(() => kube.marks(object)).toMatchObject({ state });

/** Each feature's main job. */
const JOBS = {
  async preflight(kube, ns) {
    await label(kube, ns, "enforce");
    const broken = web(ns, { container: reading("keys", "password", "secretKeyRef") });
    expect((await kube.apply(broken)).stderr).toContain("[missing-object]");
    await expect.poll(() => kube.events(broken)).toHaveLength(1);
    await kube.create(secret(ns, "keys"));
    await expect.poll(() => kube.events(broken)).toEqual([]);
  },

  async replication(kube, ns) {
    const [target] = await namespacesUnder(kube, ns, "a");
    const marks = { "replicate-to": target, "on-delete": "delete" };
    const source = secret(ns, "registry", marks);
    const replica = at(source, target);
    await kube.apply(source);
    await inState(kube, source, "ready");
    await kube.apply(secret(ns, "registry", marks, { password: "changed" }));
    await expect.poll(() => kube.get(replica)).toMatchObject({ data: { password: base64("changed") } });
    await inState(kube, source, "ready");
    await kube.delete(source);
    await untilGone(kube, replica);

    const staged = await kube.create(secret(ns, "staged"));
    await kube.merge(namespace(target), { metadata: { labels: { env: "dev" } } });
    const spec = { to: { namespaces: [target] }, rollout: { by: "env", order: ["dev"], wait: "0s" } };
    const owner = await kube.create(replication(ns, "staged", staged, spec));
    await says(kube, owner, "ready");
    await kube.merge(staged, { data: { password: base64("changed") } });
    await says(kube, owner, "ready", "no restart was verified");
    await kube.delete(owner);
  },

  async restarts(kube, ns) {
    const settings = await kube.create(configMap(ns, "settings"));
    const web = consumer(ns, "web", RESTARTING, { env: [fromKey("ConfigMap", "settings", "key")] });
    expect((await kube.apply(web)).stderr).toBe("");
    const changed = { ...configMap(ns, "settings"), data: { key: "2" } };
    expect((await kube.apply(changed, "--dry-run=server")).stderr).toContain("would restart deployment/web");
    await restartedBy(kube, web, () => kube.merge(settings, changed));
    await inState(kube, web, "ready");
  },

  async ports(kube, ns) {
    const [filled, exposed] = [service(ns, "front", { "ports-from": "deployment/web" }), service(ns, "web")];
    await kube.apply([workload(ns, "web", { expose: "ClusterIP" }), filled]);
    await kube.apply(workload(ns, "web", { expose: "ClusterIP" }, { ports: { http: 9090 }, replicas: 1 }));
    for (const one of [filled, exposed]) {
      await expect.poll(async () => portsOf(await kube.get(one))).toEqual(["http=9090:9090/TCP"]);
      await inState(kube, one, "ready");
    }
    await inState(kube, workload(ns, "web"), "ready");
    await kube.annotate(workload(ns, "web"), { expose: null });
    await untilGone(kube, exposed);
  },

  async status(kube, ns) {
    const web = workload(ns, "web", { needs: "db" });
    expect((await kube.apply(web)).stderr).toContain("needs db, which is not ready: no such Service");
    await kube.create(service(ns, "db", {}, { selector: { app: "db" }, ports: [{ port: 8080 }] }));
    await kube.create(workload(ns, "db", {}, { replicas: 1 }));
    await inState(kube, web, "ready");
  },

  async apps(kube, ns) {
    await kube.create(secret(ns, "keys"));
    const spec = { ports: [8080], envFrom: [{ secretRef: { name: "keys" } }] };
    const web = app(ns, "web", { ...spec, routes: [{}], cronJobs: [{ name: "tidy", schedule: "0 3 * * *" }] });
    expect((await kube.apply(web)).stderr).toBe("");
    await settled(kube, web, "ready");
    expect(await kube.get(named("Ingress", ns, "web"))).toBeDefined();
    await kube.apply(app(ns, "web", spec));
    await untilGone(kube, named("Ingress", ns, "web"));
    await settled(kube, web, "ready");
    await kube.apply(app(ns, "web", { ...spec, serviceAccountName: "default" }));
    await untilGone(kube, named("ServiceAccount", ns, "web"));
  },

  async clusters(kube, ns) {
    await kube.apply([recipeWith(ns, ["kubernetes", "destroy"]), secret(ns, "keys")]);
    const cluster = kubeCluster(ns, "edge", { credentials: { secretName: "keys" } });
    expect((await kube.apply(cluster)).stderr).toBe("");
    await pass(kube, cluster, ["kubernetes"], { kubernetes: { secrets: { kubeconfig: "kind: Config" } } });
    await until(kube, cluster, { phase: "Ready", state: "ready" });
    expect((await kube.get(secret(ns, "edge-kubeconfig"))).data).toEqual({ kubeconfig: base64("kind: Config") });
    const { items } = await kube.client.transport.json({ path: "/apis/batch/v1/jobs" });
    expect(items[0].spec.template.spec.initContainers[0].image).toBe(WRAPPER);
    await kube.delete(cluster);
    await pass(kube, cluster, ["destroy"]);
    await untilGone(kube, cluster);
  },

  async stamps(kube, ns) {
    const stamped = await kube.create(configMap(ns, "settings", { stamp: "true" }));
    // Admission does not see this namespace, so here the controller does the work.
    const late = await kube.create(configMap("kube-system", "settings", { stamp: "true" }));
    const { hash } = await kube.marks(stamped);
    expect(hash).toMatch(/^sha256:/);
    await expect.poll(() => kube.marks(late)).toMatchObject({ hash });
  },
};

/** A look-up that is refused during a review leaves no line in Pratique's log, so the API server keeps the count. */
const AUDIT_POLICY = {
  apiVersion: "audit.k8s.io/v1",
  kind: "Policy",
  omitStages: ["RequestReceived"],
  rules: [{ level: "Metadata", users: ["webhook", "controller"].map((one) => usernameOf(one, DEFAULTS.namespace)) }],
};

const entriesIn = async (file) =>
  (await readFile(file, "utf8"))
    .split("\n")
    .slice(0, -1)
    .map((line) => JSON.parse(line));

test.for(suiteFor(DEFAULTS).features.map(({ name }) => name))(
  "%s does its job alone, with no warning and no refused request",
  { timeout: 240_000 },
  async (feature) => {
    const dir = await mkdtemp(join(tmpdir(), "pratique-audit-"));
    onTestFinished(() => rm(dir, { recursive: true, force: true }));
    const [policy, audit] = [join(dir, "policy.json"), join(dir, "audit.log")];
    await writeFile(policy, JSON.stringify(AUDIT_POLICY));
    const apiServerFlags = [`--audit-policy-file=${policy}`, `--audit-log-path=${audit}`];
    const { kube, webhook, controller, stop } = await openSandbox({
      features: [feature],
      wrapperImage: WRAPPER,
      apiServerFlags,
    });
    onTestFinished(stop);

    await JOBS[feature](kube, await grantedNamespace(kube));

    const features = feature === "replication" ? [feature, "stamps"] : [feature];
    for (const instance of [controller, webhook]) {
      await instance.stop("SIGTERM");
      const log = await entriesIn(instance.logFile);
      expect(log).toContainEqual(expect.objectContaining({ msg: "serving", features }));
      expect(log.at(-1).msg).toBe("stopped");
      expect(log.filter(({ level }) => level !== "info")).toEqual([]);
    }
    const requests = await entriesIn(audit);
    expect(requests.map(({ verb }) => verb)).toContain("watch");
    const refused = requests.filter(({ responseStatus }) => [401, 403].includes(responseStatus?.code));
    expect(refused.map(({ verb, requestURI }) => `${verb} ${requestURI}`)).toEqual([]);
  },
);
