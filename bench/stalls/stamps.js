import { configMap, secret } from "../../test/support/objects.js";
import { inParallel, range } from "../rig.js";

export const entries = (n, key, value = () => "") => Object.fromEntries(range(n).map((i) => [key(i), value(i)]));

/** As many keys as fit in a review of 1 MiB, where managedFields repeats each. They are in no order. */
export const manyKeys = (n = 40_000) => entries(n, (i) => ((i * 7919) % 1_000_003).toString(36));

const STAMP = { stamp: "true" };

export default {
  "a ConfigMap of 40,000 keys": ({ create, ns }) => create(configMap(ns, "keys", STAMP, manyKeys())),
  "16 of those at once": ({ create, ns }) =>
    inParallel(range(16), (i) => create(configMap(ns, `keys-${i}`, STAMP, manyKeys()))),
  "a Secret of 40,000 keys": ({ create, ns }) => create(secret(ns, "keys", STAMP, manyKeys())),
  "30,000 annotations": ({ create, ns }) =>
    create(configMap(ns, "notes", STAMP, {}, { metadata: { annotations: manyKeys(30_000) } })),
  "8,000 misspelt annotations": ({ create, ns }) =>
    create(
      configMap(
        ns,
        "typos",
        entries(8000, (i) => `replicate-${i}`),
      ),
    ),
  "a review of 100,000 keys": ({ review, ns }) => review(configMap(ns, "keys", STAMP, manyKeys(100_000))),
  "a review of 60,000 annotations": ({ review, ns }) =>
    review(configMap(ns, "notes", STAMP, {}, { metadata: { annotations: manyKeys(60_000) } })),
  "a review of an update with 20,000 unknown annotations": ({ review, ns }) =>
    review(...[{}, { key: "old" }].map((data) => configMap(ns, "typos", manyKeys(20_000), data))),
};
