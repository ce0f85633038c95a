import { readFile } from "node:fs/promises";
import { expect, onTestFinished, test } from "vitest";
import { withMetadata } from "../../dist/api/object.js";
import { app, settled } from "../support/apps.js";
import { kubeCluster, recipeWith, saying, until, untilGone } from "../support/clusters.js";
import { grantedNamespace, namespacesUnder } from "../support/fixtures.js";
import { listOf, refOf } from "../support/kube.js";
import { at, base64, manifest, namespace, secret, service, workload } from "../support/objects.js";
import { nextRun, pass } from "../support/played-kubelet.js";
import { replication, says } from "../support/replications.js";
import { consumer, fromKey, RESTARTING } from "../support/restarts.js";
import { openSandbox } from "../support/sandbox.js";

/** Plain words, so that it is hidden for being a Secret's and not for looking like one. */
const MARKER = "quartz-heron-juggles-plums";
const OWN = "pratique-system";

/** A text as it stands, and as it shows inside base64, wherever in a group of three bytes it starts. */
const formsOf = (text) => [text, ...[0, 1, 2].map((skipped) => base64(text.slice(skipped)).slice(0, -4))];

const saysOf = (kube, object, text) => expect.poll(async () => (await kube.marks(object)).message).toContain(text);

/** Registers clusters that work, are broken or are refused, and gives their names and the token that works. */
async function registerClusters(kube) {
  const { data } = await kube.get(secret(OWN, "edge-1"));
  const config = JSON.parse(Buffer.from(data.kubeconfig, "base64"));
  const withUser = (user) => JSON.stringify({ ...config, users: [{ name: "edge-1", user }] });
  const kubeconfigs = {
    "edge-1": JSON.stringify({ ...config, users: [...config.users, { name: "spare", user: { token: MARKER } }] }),
    "not-yaml": `users: [{user: {token: ${MARKER}\n`,
    misshapen: withUser({ token: [MARKER] }),
    "two-lines": withUser({ token: `${MARKER}\n${MARKER}` }),
    "bad-key": withUser({ "client-certificate-data": base64(MARKER), "client-key-data": base64(MARKER) }),
    plugin: withUser({ exec: { command: "echo", args: [MARKER] } }),
    refused: withUser({ token: MARKER }),
  };
  const registrations = Object.entries(kubeconfigs).map(([name, kubeconfig]) =>
    secret(OWN, name, {}, { kubeconfig }, { metadata: { labels: { "pratique.dev/cluster": name } } }),
  );
  await kube.apply(registrations, "--server-side", "--force-conflicts");
  return { names: Object.keys(kubeconfigs), token: config.users[0].user.token, refused: kubeconfigs.refused };
}

/** Has a policy refuse all but the test's own writes to Secrets of this name, and quote them as a careless one would. */
async function refuseAndQuote(kube, name, operation) {
  const policy = (kind, spec) => manifest("admissionregistration.k8s.io/v1", kind, undefined, name, {}, { spec });
  const subject = operation === "CREATE" ? "object" : "oldObject";
  const rule = { apiGroups: [""], apiVersions: ["v1"], resources: ["secrets"], operations: [operation] };
  const validation = {
    expression: `${subject}.metadata.name != '${name}' || (request.userInfo.username == 'admin' && !request.dryRun)`,
    messageExpression: `'will not take ' + ${subject}.data.password`,
  };
  const matchConstraints = { resourceRules: [rule] };
  await kube.create(policy("ValidatingAdmissionPolicy", { matchConstraints, validations: [validation] }));
  await kube.create(policy("ValidatingAdmissionPolicyBinding", { policyName: name, validationActions: ["Deny"] }));
  const object = await kube.create(secret("default", name));
  const write = { CREATE: "create", UPDATE: "replace", DELETE: "delete" }[operation];
  const attempt = () =>
    kube.client
      .write({
        do: write,
        ref: refOf(object),
        object: withMetadata(object, { resourceVersion: undefined }),
        dryRun: true,
      })
      .catch(String);
  await expect.poll(attempt).toEqual(saying("will not take"));
}

/** All that a cluster holds of the kinds that Pratique writes, less Secrets' data and what kubectl and the kubelet keep. */
async function contentsOf(kube, kinds, authors) {
  const { stdout } = await kube.kubectl(["get", kinds, "-A", "-o", "json", "--show-managed-fields"]);
  return JSON.parse(stdout).items.map((object) => {
    if (object.kind === "Pod") delete object.status;
    if (object.kind !== "Secret") return JSON.stringify(object);
    if (object.metadata.namespace === authors)
      delete object.metadata.annotations?.["kubectl.kubernetes.io/last-applied-configuration"];
    return JSON.stringify({ ...object, data: undefined });
  });
}

test("no Secret's data and no kubeconfig's shows in anything that Pratique says", { timeout: 360_000 }, async () => {
  const { kube, edge, webhook, controller, stop } = await openSandbox({ clusters: 2, flags: ["--log-level", "debug"] });
  onTestFinished(stop);
  const ns = await grantedNamespace(kube);
  const [a, b] = await namespacesUnder(kube, ns, "a", "b");
  await edge.create(namespace(a));
  const marked = (name, marks, more = "", where = ns) => secret(where, name, marks, { password: MARKER + more });
  const said = [];
  /** Keeps what a program printed. `text` shows that it got as far as it was meant to. */
  async function hear(running, text) {
    const { output } = await running;
    said.push(output);
    expect(output).toContain(text);
  }
  async function look() {
    const kinds = "events,secrets,configmaps,services,deployments,pods,jobs,leases,namespaces";
    const [here, there] = await Promise.all([
      contentsOf(kube, `${kinds},pratique`, ns),
      contentsOf(edge, "events,secrets"),
    ]);
    said.push(...here, ...there, await webhook.fetch("/metrics"), await controller.fetch("/metrics"));
  }

  // Replication and stamps.
  const { names, token, refused } = await registerClusters(kube);
  const targets = { "replicate-to": `${a}, ${b}`, "replicate-to-clusters": ["local", ...names].join() };
  const source = marked("source", targets);
  await kube.create(marked("source", {}, "-foreign", b));
  await hear(kube.tryApply(source), "created");
  await expect.poll(() => edge.get(at(source, a))).toMatchObject({ data: source.data });
  await edge.merge(at(source, a), { data: marked("source", {}, "-edited").data });
  await expect.poll(() => edge.events(at(source, a))).toContainEqual(saying("ReplicaHeld"));
  await expect.poll(() => kube.events(at(source, b))).toContainEqual(saying("ReplicaBlocked"));
  await saysOf(kube, source, "is broken");
  await hear(kube.tryApply(marked("source", {}, "-edited", a), "--server-side", "--force-conflicts"), "is a replica");
  await hear(kube.tryApply(marked("wrong", { "replicate-to": "default", stamp: "maybe" })), "does not grant");
  await hear(kube.tryApply(marked("early", { "replicate-to": `${ns}-later` })), "Warning");

  // Someone else's refusals of a creation, of a status write, of an update and of a deletion.
  for (const [name, operation] of Object.entries({ uncopied: "CREATE", unmarked: "UPDATE", undeleted: "DELETE" })) {
    await refuseAndQuote(kube, name, operation);
    await kube.create(marked(name, { "replicate-to": a, "on-delete": "delete" }));
  }
  await saysOf(kube, marked("uncopied"), "denied request");
  await saysOf(kube, marked("undeleted"), "1 of 1 in sync");
  await kube.annotate(marked("undeleted"), { "replicate-to": b });
  await saysOf(kube, marked("undeleted"), "denied request");
  await expect.poll(() => readFile(controller.logFile, "utf8")).toMatch(/"name":"unmarked".*"a write failed"/);
  await expect.poll(() => kube.get(marked("unmarked", {}, "", a))).toBeDefined();
  await kube.merge(marked("unmarked"), { data: { password: base64("rotated") } });
  await expect.poll(() => readFile(controller.logFile, "utf8")).toMatch(/"do":"replace".*denied request/);

  // Ports, status and Apps.
  const reading = (key) => ({ env: [{ name: "PASSWORD", valueFrom: { secretKeyRef: { name: "source", key } } }] });
  const web = workload(ns, "web", { expose: "ClusterIP", needs: "db" });
  Object.assign(web.spec.template.spec.containers[0], reading("password"));
  const files = [{ path: "/etc/password", secret: "source" }];
  const shop = app(ns, "shop", { ...reading("password"), files, provides: { secrets: ["source"] } });
  const env = [{ name: "PASSWORD", value: "@{services.shop.secrets.source.password}" }];
  const till = app(ns, "till", { services: { shop: { ref: "shop" } }, env });
  await hear(kube.tryApply([web, shop, till, app(ns, "lost", reading("pasword"))]), 'has no key "pasword"');
  await hear(kube.tryApply(app(ns, "bad", { ...reading("password"), securityContext: { runAsUser: -1 } })), "refused");
  await settled(kube, till, "ready");
  await expect.poll(() => kube.get(service(ns, "web"))).toBeDefined();

  // A restart, and a rollout that waits.
  const staged = await kube.create(marked("staged"));
  const rollout = { by: "kubernetes.io/metadata.name", order: [a], wait: "0s", manual: ["*"] };
  const owner = await kube.create(replication(ns, "staged", staged, { to: { namespaces: [a, b] }, rollout }));
  await says(kube, owner, "ready");
  await kube.create(consumer(a, "follower", RESTARTING, { env: [fromKey("Secret", "staged", "password")] }));
  await hear(
    kube.tryApply(marked("staged", {}, "-new"), "--dry-run=server", "--server-side", "--force-conflicts"),
    "would restart",
  );
  await kube.merge(staged, { data: marked("staged", {}, "-new").data });
  await says(kube, owner, "paused", "waits for approval");

  // Clusters: stages that print their credentials and the kubeconfig, then one that returns it.
  await kube.create(recipeWith(ns, ["kubernetes", "addons"]));
  await kube.create(marked("keys"));
  const cluster = kubeCluster(ns, "built", { register: true, credentials: { secretName: "keys" } });
  await hear(kube.tryApply(cluster), "created");
  const log = `using ${MARKER}, or ${base64(MARKER)}\n${refused}\n${base64(refused)}\ngiving up`;
  const secrets = { kubeconfig: refused };
  await (await nextRun(kube, cluster)).end(`{"secrets": ${MARKER}`, { exitCode: 1, log });
  await (await nextRun(kube, cluster)).end({ outcome: "failed", secrets, [MARKER]: MARKER }, { log });
  await (await nextRun(kube, cluster)).end({ outcome: "failed", message: `bad ${MARKER}`, secrets }, { log });
  await until(kube, cluster, { phase: "Failed", message: saying("bad [hidden]"), log: saying("giving up") });
  await look();
  await kube.annotate(cluster, { retry: "1" });
  await pass(kube, cluster, ["kubernetes", "addons"], { kubernetes: { secrets } });
  await until(kube, cluster, { phase: "Ready", state: "not ready", message: saying("HTTP 401") });
  for (const name of ["built", "refused", "two-lines", "bad-key"])
    await expect.poll(() => readFile(controller.logFile, "utf8")).toMatch(new RegExp(`"warn".*"cluster":"${name}"`));

  // The commands.
  const written = manifest("v1", "Secret", ns, "written", { "replicate-to": a }, { stringData: { password: MARKER } });
  const edits = listOf([
    marked("source", targets, "-new"),
    written,
    marked("wrong", { stamp: "maybe" }),
    shop,
    cluster,
  ]);
  const head = "apiVersion: v1\nkind: Secret\nmetadata: {name: broken}\n";
  const broken = ['"', "*"].map((start) => `${head}stringData:\n  password: ${start}${MARKER}\n`);
  await hear(kube.pratique(["check", "-f", "-"], edits), "1 error");
  for (const file of [...broken, `{"stringData": {"password": ${MARKER}"}`])
    await hear(kube.pratique(["check", "-f", "-"], file), "1 error");
  await hear(kube.pratique(["plan", "-f", "-"], edits), "password: (hidden, changed)");
  await hear(kube.pratique(["status", "-A"]), "Unauthorized");
  await hear(kube.pratique(["status", "-A", "-o", "json"]), "not valid YAML");
  await hear(kube.pratique(["explain", "secret/source", "-n", ns]), "edited by hand");
  await hear(kube.pratique(["explain", "secret/uncopied", "-n", ns]), "the write is refused");
  await look();

  await kube.delete(cluster);
  await untilGone(kube, cluster);
  await look();
  await Promise.all([controller.stop("SIGTERM"), webhook.stop("SIGTERM")]);
  const logs = await Promise.all([controller, webhook].map(({ logFile }) => readFile(logFile, "utf8")));
  const lines = logs.join("").trim().split("\n");
  const entries = lines.map((line) => JSON.parse(line));
  const uid = expect.stringMatching(/^[0-9a-f-]{36}$/);
  expect(entries).toContainEqual(expect.objectContaining({ msg: "denied", name: "source", uid }));
  expect(entries).toContainEqual(expect.objectContaining({ level: "debug", msg: "wrote", kind: "secrets" }));
  const forms = [MARKER, token.split(".").at(-1)].flatMap(formsOf);
  expect([...said, ...lines].filter((text) => forms.some((form) => text.includes(form)))).toEqual([]);
});
