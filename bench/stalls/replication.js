import { refOf } from "../../test/support/kube.js";
import { configMap, manifest, namespace, secret } from "../../test/support/objects.js";
import { replication } from "../../test/support/replications.js";
import { inParallel, range } from "../rig.js";
import { entries, manyKeys } from "./stamps.js";

const list = (n, item) => range(n).map(item).join(",");

/** So many overrides, with four operations each. */
const adding = (n) =>
  range(n).map((i) => ({
    patch: range(4).map((j) => ({ op: "add", path: `/data/added-${i}-${j}`, value: "@{namespace.name}" })),
  }));

/** Grants everything, makes some target namespaces, and writes a source. */
const replicating =
  (targets, source) =>
  async ({ create, cluster, ns }) => {
    const { metadata } = namespace(ns, { "allow-replicate-to": "*" });
    await cluster.client.write({ do: "merge", ref: refOf(namespace(ns)), patch: { metadata }, manager: "bench" });
    await inParallel(range(targets), (i) => create(namespace(`${ns}-${"a".repeat(40)}-${i}`)));
    await source({ create, ns, marks: { "replicate-to": `${ns}-*` } });
  };

export default {
  "a Secret of 700 KB to 200 namespaces": replicating(200, ({ create, ns, marks }) =>
    create(secret(ns, "s", marks, { text: "x".repeat(700_000) })),
  ),
  "a ConfigMap of 20,000 keys to 20 namespaces": replicating(20, ({ create, ns, marks }) =>
    create(configMap(ns, "c", marks, manyKeys(20_000))),
  ),
  "990 labels to 1,000 namespaces": replicating(1000, ({ create, ns, marks }) =>
    create(configMap(ns, "c", marks, undefined, { metadata: { labels: entries(990, (i) => `label-${i}`) } })),
  ),
  "1,000 globs against 5,000 namespaces": replicating(3800, ({ create, ns }) =>
    create(configMap(ns, "c", { "replicate-to": list(1000, (i) => `*aaaab${i}*`) })),
  ),
  "500 names against 500 exceptions, twice": replicating(0, ({ create, ns }) => {
    const lists = `${list(500, (i) => `${"a".repeat(58)}-${i}`)},${list(500, (i) => `!*a*a*aaaab${i}*`)}`;
    return create(configMap(ns, "c", { "replicate-to": lists, "replicate-to-clusters": lists }));
  }),
  "a Secret of 700 KB that 16 namespaces refuse": replicating(16, async ({ create, ns, marks }) => {
    const policy = (kind, spec) =>
      create(manifest("admissionregistration.k8s.io/v1", kind, undefined, ns, {}, { spec }));
    await policy("ValidatingAdmissionPolicy", {
      matchConstraints: {
        resourceRules: [{ apiGroups: [""], apiVersions: ["v1"], operations: ["CREATE"], resources: ["secrets"] }],
      },
      validations: [{ expression: `!request.namespace.startsWith("${ns}-")`, message: "no Secrets are wanted here" }],
    });
    await policy("ValidatingAdmissionPolicyBinding", { policyName: ns, validationActions: ["Deny"] });
    const probe = () => create(secret(`${ns}-${"a".repeat(40)}-0`, `probe-${Date.now()}`)).then(probe, () => undefined);
    await probe();
    await create(secret(ns, "s", marks, { text: range(100_000).join(" ") }));
  }),
  "20,000 keys through 50 globs and 950 renamings, to 20 namespaces": replicating(20, ({ create, ns, marks }) => {
    const data = manyKeys(20_000);
    const renamed = Object.keys(data)
      .slice(0, 950)
      .map((key) => `new-${key}=${key}`);
    const keys = ["*", ...range(24).map((i) => `!*aaaab${i}*`), ...renamed].join();
    return create(configMap(ns, "c", { ...marks, "replicate-as": "secret/s", "replicate-keys": keys }, data));
  }),
  "4 operations on 20,000 keys, to 16 named namespaces": replicating(16, async ({ create, ns }) => {
    const source = await create(configMap(ns, "c", {}, manyKeys(20_000)));
    const to = { namespaces: range(16).map((i) => `${ns}-${"a".repeat(40)}-${i}`) };
    await create(replication(ns, "r", source, { to, overrides: adding(1) }));
  }),
  "200 operations on 250 keys, to 200 namespaces": replicating(200, async ({ create, ns }) => {
    const spec = { to: { namespaces: [`${ns}-*`] }, overrides: adding(50) };
    await create(replication(ns, "r", await create(configMap(ns, "c", {}, manyKeys(250))), spec));
  }),
  "an override with 40,000 expressions, to 20 namespaces": replicating(20, async ({ create, ns }) => {
    const patch = [{ op: "add", path: "/data/a", value: "@{cluster.name}".repeat(40_000) }];
    await create(
      replication(ns, "r", await create(configMap(ns, "c")), {
        to: { namespaces: [`${ns}-*`] },
        overrides: [{ patch }],
      }),
    );
  }),
  "overrides with 1,590 globs, to 200 namespaces": replicating(200, async ({ create, ns }) => {
    const overrides = range(3).map(() => ({ namespaces: range(530).map((i) => `*aaaab${i}*`), patch: [] }));
    await create(
      replication(ns, "r", await create(configMap(ns, "c")), { to: { namespaces: [`${ns}-*`] }, overrides }),
    );
  }),
  "a review of a source with 100,000 labels": ({ review, ns }) =>
    review(configMap(ns, "c", { "replicate-to": "other" }, {}, { metadata: { labels: manyKeys(100_000) } })),
};
