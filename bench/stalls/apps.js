import { app, bundle, IMAGE } from "../../test/support/apps.js";
import { configMap } from "../../test/support/objects.js";
import { inParallel, range } from "../rig.js";
import { entries, manyKeys } from "./stamps.js";

const cronJobs = range(20).map((i) => ({ name: `j${i}`, schedule: "0 3 * * *" }));
const variables = (n, value) => range(n).map((i) => ({ name: `V${i}`, value }));
const sidecars = (fields) => range(10).map((i) => ({ name: `s${i}`, image: IMAGE, ...fields(i) }));
const children = (spec) =>
  entries(
    20,
    (i) => `c${i}`,
    () => ({ app: { image: IMAGE, ...spec } }),
  );
const adding = (path, value) => ({ op: "add", path, value });
const patching = (kind, ...patch) => ({ patches: [{ kind, patch }] });

const doubling = {
  cronJobs,
  ...patching(
    "CronJob",
    adding("/spec/x", [0]),
    ...Array(14).fill({ op: "copy", from: "/spec/x", path: "/spec/x/-" }),
    ...Array(35).fill(adding("/spec/suspend", true)),
  ),
};

const written =
  (spec) =>
  ({ create, ns }) =>
    create(app(ns, "web", spec));

/** A provider with this data, and a consumer with this value in each variable. */
const consuming =
  (data, env, more) =>
  async ({ create, ns }) => {
    await create(bundle(ns, "p", { provides: { data } }));
    await create(app(ns, "web", { env, services: { p: { ref: "p" } }, ...more }));
  };

export default {
  "patches that double each of 20 cron jobs": written(doubling),
  "16 of those at once": ({ create, ns }) => inParallel(range(16), (i) => create(app(ns, `web-${i}`, doubling))),
  "the same in 20 child Apps": written({ services: children(doubling) }),
  "20 child Apps with 20 cron jobs each": written({ services: children({ cronJobs }) }),
  "a patch that adds 12,000 keys, and 3 more": written(
    patching(
      "Deployment",
      adding(
        "/spec/template/spec/nodeSelector",
        entries(
          12_000,
          (i) => `k${i}`,
          () => "v",
        ),
      ),
      ...Array(3).fill(adding("/spec/paused", true)),
    ),
  ),
  "a patch that adds 12,000 variables": written(
    patching("Deployment", adding("/spec/template/spec/containers/0/env", variables(12_000, ""))),
  ),
  "500 variables in each of 11 containers": written({
    env: variables(500, "v"),
    sidecars: sidecars(() => ({ env: variables(500, "v") })),
  }),
  "5,500 keys of a ConfigMap of 40,000": async ({ create, ns }) => {
    const data = manyKeys();
    await create(configMap(ns, "c", {}, data));
    const from = (i) =>
      Object.keys(data)
        .slice(500 * i, 500 * i + 500)
        .map((key, j) => ({ name: `V${j}`, valueFrom: { configMapKeyRef: { name: "c", key } } }));
    await create(
      app(ns, "web", {
        env: from(10),
        envFrom: [{ configMapRef: { name: "c" } }],
        sidecars: sidecars((i) => ({ env: from(i) })),
      }),
    );
  },
  "20 ConfigMaps of 1 MB": async ({ create, ns }) => {
    await inParallel(range(20), (i) =>
      create(configMap(ns, `c${i}`, {}, { text: "\n".repeat(500_000) + "x".repeat(500_000) })),
    );
    await create(app(ns, "web", { envFrom: range(20).map((i) => ({ configMapRef: { name: `c${i}` } })) }));
  },
  "30,000 expressions that each give 500 KB": consuming(
    { k: "x".repeat(500_000) },
    variables(500, "@{services.p.data.k}".repeat(60)),
  ),
  "expressions that give nothing but $": consuming({ k: "$".repeat(400_000) }, variables(1, "@{services.p.data.k}"), {
    cronJobs,
  }),
  "expressions that miss among 12,000 keys": consuming(manyKeys(12_000), variables(500, "@{services.p.data.missing}")),
  "300,000 expressions that are malformed": written({ env: variables(1, "@{}".repeat(300_000)) }),
  "40,000 expressions that wait": written({
    env: variables(1, "@{services.p.port}".repeat(40_000)),
    services: { p: { ref: "late" } },
  }),
  "7,500 mounts in 15 containers, and 20 cron jobs": written({
    sidecars: range(15).map((i) => ({
      name: `s${i}`,
      image: "a",
      mounts: range(500).map((j) => ({ path: `/${j}`, emptyDir: {} })),
    })),
    cronJobs,
  }),
  "21 Services with 1,000 ports each": written({
    ports: ["1-1000"],
    extraServices: range(20).map((i) => ({ name: `s${i}` })),
  }),
  "1,000 ports": written({ ports: ["1-1000"] }),
  "200 ranges that overlap, in each of 11 containers": written({
    sidecars: sidecars(() => ({ ports: Array(200).fill("1-1000,1-1000/udp") })),
  }),
  "a child with 45,000 fields of the wrong type": written({
    services: { c: { app: { args: Array(45_000).fill(0) } } },
  }),
  "12,000 links to nothing": written({ links: manyKeys(12_000), services: children({}) }),
  "20 references through Apps with 20,000 ports": async ({ create, ns }) => {
    const refs = (to) =>
      entries(
        20,
        (i) => `s${i}`,
        () => to,
      );
    for (const i of range(3))
      await create(
        bundle(ns, `p${i}`, {
          services: refs(i === 0 ? { address: "example.com", ports: ["1-1000"] } : { ref: `p${i - 1}` }),
        }),
      ).catch(() => undefined);
    await create(app(ns, "web", { services: refs({ ref: "p0" }) }));
  },
  "a review of 12,000 wrong quantities, in 20 cron jobs": ({ review, ns }) =>
    review(app(ns, "web", { resources: { limits: manyKeys(12_000) }, cronJobs })),
  "a review of a spec with 100,000 keys": ({ review, ns }) =>
    review(app(ns, "web", { provides: { data: manyKeys(100_000) } })),
};
