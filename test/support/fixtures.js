import { randomBytes } from "node:crypto";
import { inject, onTestFinished, test as base, vi } from "vitest";
import { isAllowed } from "../../dist/kube/access.js";
import { resourceNamed, partsOf } from "../../dist/api/resources.js";
import { untilRefused } from "./clusters.js";
import { connect, refOf } from "./kube.js";
import { manifest, namespace } from "./objects.js";

/** A new namespace in which `NAME-*` are granted, on every cluster. */
export async function grantedNamespace(kube) {
  const name = `t${randomBytes(4).toString("hex")}`;
  await kube.create(
    namespace(name, { "allow-replicate-to": `${name}, ${name}-*`, "allow-replicate-to-clusters": "*" }),
  );
  return name;
}

/** Creates the namespaces `NS-SUFFIX`, and gives their names. */
export const namespacesUnder = (kube, ns, ...suffixes) =>
  Promise.all(suffixes.map(async (suffix) => (await kube.create(namespace(`${ns}-${suffix}`))).metadata.name));

/** Gives a user these rules in a namespace, or cluster-wide without one, and gives kubectl's flag to act as them. */
export async function userWith(kube, ns, name, rules) {
  const [rbac, kind] = ["rbac.authorization.k8s.io", ns ? "Role" : "ClusterRole"];
  const role = `${name}-${randomBytes(3).toString("hex")}`;
  await kube.create(manifest(`${rbac}/v1`, kind, ns, role, {}, { rules }));
  const binding = { roleRef: { apiGroup: rbac, kind, name: role }, subjects: [{ apiGroup: rbac, kind: "User", name }] };
  await kube.create(manifest(`${rbac}/v1`, `${kind}Binding`, ns, role, {}, binding));
  // The authorizer learns of a binding a moment after it is stored.
  for (const { apiGroups, resources, verbs, resourceNames } of rules.slice(0, 1)) {
    const [resource, subresource] = resources[0].split("/");
    const access = {
      resource: resourceNamed(resource, apiGroups[0]),
      subresource,
      verb: verbs[0],
      namespace: ns,
      name: resourceNames?.[0],
    };
    await vi.waitUntil(() => isAllowed(kube.client, { username: name }, access), { timeout: 45_000 });
  }
  return `--as=${name}`;
}

/** A quota of none of a resource. It is in force, which takes a moment, once it refuses `sample`. */
export async function quotaOfNo(kube, resource, sample) {
  const spec = { hard: { [resource]: "0" } };
  const quota = await kube.create(manifest("v1", "ResourceQuota", sample.metadata.namespace, "none", {}, { spec }));
  await kube.merge(quota, { status: { ...spec, used: spec.hard } }, { subresource: "status" });
  await untilRefused(() => kube.create(sample, { dryRun: true }), "exceeded quota");
  return quota;
}

export const may = (apiGroup, resource, verbs = ["*"]) => ({ apiGroups: [apiGroup], resources: [resource], verbs });

const cluster = (context) => [
  // eslint-disable-next-line no-empty-pattern -- vitest reads a fixture's needs from this pattern
  async ({}, use) => {
    const kube = await connect(inject("sandbox").kubeconfig, context);
    await use(kube);
    kube.client.close();
  },
  { scope: "file" },
];

/** A test on the shared sandbox: `kube` is the hub, `edge` is edge-1, and `ns` is a namespace of the test's own. */
export const test = base.extend({
  kube: cluster("local"),
  edge: cluster("edge-1"),
  ns: async ({ kube }, use) => use(await grantedNamespace(kube)),
});

/** A connection that acts as a new user with these rules in a namespace, until the test ends. */
export async function tenantWith(kube, ns, rules, name = `${ns}-tenant`) {
  await userWith(kube, ns, name, rules);
  const tenant = await connect(await kube.kubeconfigAs(name));
  onTestFinished(() => tenant.client.close());
  return tenant;
}

/** Has a ValidatingAdmissionPolicy hold the writes that a rule matches in one namespace to a validation. Gives its binding. */
export async function denyIn(kube, name, rule, validation) {
  const policy = (kind, spec) => manifest("admissionregistration.k8s.io/v1", kind, undefined, name, {}, { spec });
  const namespaceSelector = { matchLabels: { "kubernetes.io/metadata.name": name } };
  await kube.create(
    policy("ValidatingAdmissionPolicy", {
      matchConstraints: { namespaceSelector, resourceRules: [rule] },
      validations: [validation],
    }),
  );
  return kube.create(policy("ValidatingAdmissionPolicyBinding", { policyName: name, validationActions: ["Deny"] }));
}

/** Has a policy refuse the deletion of `sample`'s kind in its namespace. Gives the way to lift it. */
export async function freezeDeletions(kube, sample) {
  const { group, resource } = partsOf(refOf(sample).resource);
  const rule = { apiGroups: [group], apiVersions: ["*"], operations: ["DELETE"], resources: [resource] };
  const validation = { expression: "false", message: "not during the freeze" };
  const binding = await denyIn(kube, sample.metadata.namespace, rule, validation);
  const isFrozen = () =>
    kube.client.write({ do: "delete", ref: refOf(sample), dryRun: true }).then(
      () => false,
      ({ message }) => message.includes("freeze"),
    );
  await vi.waitUntil(isFrozen, { timeout: 45_000 });
  return async () => {
    await kube.delete(binding);
    await vi.waitUntil(async () => !(await isFrozen()), { timeout: 45_000 });
  };
}
