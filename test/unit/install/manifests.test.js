import { join } from "node:path";
import { beforeAll, describe, expect, test } from "vitest";
import { parseAllDocuments } from "yaml";
import { manifestsFor } from "../../../dist/cli/commands/manifests.js";
import { suiteFor } from "../../../dist/cli/features.js";
import { DEFAULTS } from "../../../dist/api/settings.js";
import { makeAuthority } from "../../../dist/install/certificates.js";
import { userRolesFor } from "../../../dist/install/rbac.js";
import { findPrograms } from "../../../dist/sandbox/programs.js";
import { ok, PRATIQUE, run } from "../../support/kube.js";
import { crd } from "../../support/objects.js";
import { overlayFor } from "../../support/overlay.js";
import { scratchFolder } from "../../support/scratch.js";

const ROOT = join(import.meta.dirname, "../../..");
const FEATURES = suiteFor(DEFAULTS).features.map(({ name }) => name);
const image = "registry.example/pratique:7";

const objectsIn = ({ stdout }) => parseAllDocuments(stdout, { version: "1.1" }).flatMap((one) => one.toJS() ?? []);
const idOf = ({ kind, metadata }) => [kind, metadata.namespace, metadata.name].filter(Boolean).join(" ");
const byId = (objects) => Object.fromEntries(objects.map((object) => [idOf(object), object]));
const pratique = (...args) => run(process.execPath, [PRATIQUE, "manifests", ...args], { env: {} });

/** Rules as the set of what they allow or match, however they are grouped. */
const atomsOf = (rules) =>
  [
    ...new Set(
      rules.flatMap(({ apiGroups, resources, resourceNames = [], verbs, operations }) =>
        resources.flatMap((resource) =>
          (verbs ?? operations).map((verb) => [verb, resource, ...apiGroups, ...resourceNames].join(" ").trim()),
        ),
      ),
    ),
  ].sort();

let programs, authority;
beforeAll(async () => {
  programs = await findPrograms(["kubectl", "helm"]);
  authority = await makeAuthority("callers", { notBefore: new Date(0), notAfter: new Date() });
}, 300_000);

describe("pratique manifests", () => {
  test("prints the same each time, with no Secret, key, CRD or wildcard right", async () => {
    const [first, second] = await Promise.all([ok(pratique()), ok(pratique())]);
    expect(first.stdout).toBe(second.stdout);
    expect(first.stdout).not.toMatch(/BEGIN|caBundle|kind: (Secret|CustomResourceDefinition)/);
    const rights = objectsIn(first).flatMap(({ rules = [] }) => atomsOf(rules));
    expect(rights.filter((right) => /\*|escalate|bind |impersonate|clusterrole/.test(right))).toEqual([]);
  });

  test("gives a narrow installation only its own rights", async () => {
    const rights = atomsOf(byId(await manifestsFor({ image, features: ["status"] }))["ClusterRole pratique"].rules);
    expect(rights).toContain("watch endpointslices discovery.k8s.io");
    expect(rights.filter((right) => /secrets|configmaps|pods|^(update|delete)/.test(right))).toEqual([]);
  });

  test("takes the namespace as -n, as kubectl and Helm do", async () => {
    expect(byId(objectsIn(await ok(pratique("-n", "tools"))))).toHaveProperty(["Deployment tools pratique"]);
  });

  test("leaves alone a namespace that came with the cluster", async () => {
    expect(byId(await manifestsFor({ image, namespace: "default" }))).not.toHaveProperty(["Namespace default"]);
  });

  test("takes only the certificates from --client-ca, never a key beside them", async () => {
    const clientCa = join(scratchFolder({ "both.pem": authority.key + authority.cert }), "both.pem");
    const objects = byId(await manifestsFor({ image, clientCa }));
    expect(objects["ConfigMap pratique-system pratique-client-ca"].data).toEqual({ "ca.crt": authority.cert });
  });

  test("keeps Kubernetes from expanding a setting as a variable", async () => {
    const objects = byId(await manifestsFor({ image, excludeKeys: ["$(HOME)"] }));
    const [{ args }] = objects["Deployment pratique-system pratique"].spec.template.spec.containers;
    expect(args).toContain("--exclude-keys=$$(HOME)");
  });

  test.each([
    [["--image", "two words"], "--image"],
    [["--features", "prots"], '"prots" is not a feature'],
    [["--crds", "--for-hub"], "--for-hub"],
    [["--client-ca", import.meta.filename], "is not a certificate"],
  ])("refuses %j", async (args, complaint) => {
    expect(await pratique(...args)).toMatchObject({ code: 2, stdout: "", stderr: expect.stringContaining(complaint) });
  });

  test("offers users the namespaced kinds, and keeps cluster-scoped ones for administrators", () => {
    const [view, edit] = userRolesFor([crd("Gadget", "Namespaced"), crd("Widget", "Cluster")]);
    expect(view.metadata.labels).toHaveProperty(["rbac.authorization.k8s.io/aggregate-to-view"], "true");
    expect(atomsOf(view.rules)).toEqual(["get", "list", "watch"].map((verb) => `${verb} gadgets example.com`));
    expect(atomsOf(edit.rules).join()).toMatch(/^(?!.*widgets).*create gadgets/);
  });
});

describe("kustomize", () => {
  const build = async (folder) => byId(objectsIn(await ok(run(programs.kubectl, ["kustomize", folder], { env: {} }))));
  const standard = async () =>
    objectsIn(await ok(pratique())).find(({ kind }) => kind === "Deployment").spec.template.spec.containers[0].image;

  test("the namespace component gives what --namespace does", async () => {
    const built = await build(overlayFor("cron-jobs"));
    expect(built).toEqual(byId(await manifestsFor({ image: await standard(), namespace: "cron-jobs" })));
  });

  test("certs/ gives what --cert-manager does, with no right to a webhook configuration", async () => {
    const built = await build(join(ROOT, "certs"));
    expect(built).toEqual(byId(await manifestsFor({ image: await standard(), certManager: true })));
    expect(JSON.stringify(built)).not.toContain("webhookconfigurations");
  });
});

describe("the Helm chart", () => {
  function template(namespace, values) {
    const folder = scratchFolder({ "values.json": JSON.stringify(values) });
    const args = ["template", "any", join(ROOT, "chart"), "-n", namespace, "-f", join(folder, "values.json")];
    return run(programs.helm, args, { env: { HOME: folder } });
  }

  /** Without what differs only in form: empty values, Helm's own annotation, and the order and grouping of rules. */
  function meaningOf(objects) {
    const tidy = (key, value) => {
      if (key === "openAPIV3Schema") return JSON.stringify(value);
      if (/^(r|resourceR)ules$/.test(key) && value[0]?.apiGroups) return atomsOf(value);
      if (key === "webhooks") return (value ?? []).toSorted((a, b) => a.name.localeCompare(b.name));
      if (key === "args") return value.filter((arg) => !/^--features=|=$/.test(arg)).sort();
      if (key === "annotations" && "helm.sh/resource-policy" in value) return undefined;
      return value === "" || value?.length === 0 ? undefined : value;
    };
    return JSON.parse(JSON.stringify(byId(objects), tidy));
  }

  const kinds = ["secrets", "services", "deployments.apps", "apps.pratique.dev", "networkpolicies.networking.k8s.io"];
  test.each([
    ["pratique-system", {}],
    ["123", { replicateKinds: kinds, excludeKeys: ['a"$(b)', "c/*"], clusterName: "no", monitoring: true }],
    ["true", { certManager: true, replicateKinds: ["services"] }],
    ...FEATURES.map((name) => ["tools", { features: [name], replicateKinds: kinds }]),
    ...FEATURES.map((name) => ["tools", { features: FEATURES.filter((other) => other !== name) }]),
  ])("in %s with %j, it installs what pratique manifests prints", async (namespace, values) => {
    const options = { image, namespace, ...values };
    const printed = [...(await manifestsFor(options)), ...(await manifestsFor({ ...options, crds: true }))];
    const rendered = objectsIn(await ok(template(namespace, { image, ...values })));
    expect(meaningOf(rendered)).toEqual(meaningOf(printed.filter((one) => idOf(one) !== `Namespace ${namespace}`)));
  });

  test("passes on the pod's settings, beside its own", async () => {
    const [volume, mount] = [
      { name: "hub", secret: { secretName: "hub" } },
      { name: "hub", mountPath: "/hub" },
    ];
    const values = {
      replicas: 3,
      clientCA: authority.cert,
      extraVolumes: [volume],
      extraVolumeMounts: [mount],
      extraArgs: ["--log-level=warn"],
    };
    const objects = byId(objectsIn(await ok(template("x", values))));
    const { replicas, template: pod } = objects["Deployment x pratique"].spec;
    expect(replicas).toBe(3);
    expect(pod.spec.volumes).toEqual(expect.arrayContaining([volume, expect.objectContaining({ name: "client-ca" })]));
    expect(pod.spec.containers[0].volumeMounts).toContainEqual(mount);
    expect(pod.spec.containers[0].args.slice(-2)).toEqual([
      "--client-ca=/etc/pratique/client-ca/ca.crt",
      "--log-level=warn",
    ]);
    expect(objects["ConfigMap x pratique-client-ca"].data["ca.crt"]).toBe(authority.cert);
  });

  test.each([
    { features: ["prots"] },
    { replicateKinds: ["roles.rbac.authorization.k8s.io"] },
    { replicateKinds: ["replicasets.apps"] },
    { replicateKinds: ["replications.pratique.dev"] },
    { replicateKinds: ["*"] },
    { replicaCount: 3 },
  ])("refuses %j by name", async (values) => {
    expect(await template("x", values)).toMatchObject({
      code: 1,
      stderr: expect.stringContaining(Object.keys(values)[0]),
    });
  });
});
