import { refOf } from "../../test/support/kube.js";
import { manifest, service, workload } from "../../test/support/objects.js";
import { inParallel, range } from "../rig.js";
import { manyKeys } from "./stamps.js";

const list = (n, item) => range(n).map(item).join(",");
const EXCEPTIONS = `1-1000, ${list(998, (i) => `!${60_000 + i}`)}`;

function withContainerPorts(ns, n, marks) {
  const web = workload(ns, "web", marks);
  web.spec.template.spec.containers[0].ports = range(n).map((i) => ({ containerPort: 1 + i }));
  return web;
}

export default {
  "an exposed workload with 1,000 ports, 998 exceptions": ({ create, ns }) =>
    create(workload(ns, "web", { expose: "ClusterIP", "open-ports": EXCEPTIONS }, { ports: {} })),
  "9,000 container ports, 999 exceptions": ({ create, ns }) =>
    create(
      withContainerPorts(ns, 9000, {
        expose: "ClusterIP",
        "open-ports": `!1001-9000, ${list(998, (i) => `!${60_000 + i}`)}`,
      }),
    ),
  "a Service that repeats one port 10,000 times": ({ create, ns }) =>
    create(service(ns, "web", { "ports-from": "deployment/web" }, { ports: Array(10_000).fill({ port: 80 }) })),
  async "200 pods that each open 1,000 ports"({ create, ns }) {
    await create(manifest("v1", "ServiceAccount", ns, "default"));
    const { spec } = await create(workload(ns, "web", {}, { ports: {} }));
    await inParallel(range(200), (i) =>
      create(manifest("v1", "Pod", ns, `p${i}`, { "open-ports": EXCEPTIONS }, spec.template)),
    );
    await create(service(ns, "web", { "ports-from": "deployment/web" }));
  },
  async "1,000 ports, with 100 field managers"({ create, cluster, ns }) {
    for (const i of range(100)) {
      if (i === 99) await create(workload(ns, "web", { "open-ports": "1-1000" }, { ports: {} }));
      const object = service(ns, "web", i === 0 || i === 99 ? { "ports-from": "deployment/web" } : {}, {
        ports: [{ name: `p${i}`, port: 1 + i }],
      });
      await cluster.client.write({ do: "apply", ref: refOf(object), object, manager: `m${i}` });
    }
  },
  "a review of 43,000 container ports": ({ review, ns }) =>
    review(
      withContainerPorts(ns, 43_000, {
        expose: "NodePort",
        "open-ports": `${list(998, (i) => `!${60_000 + i}`)}, !1001-43000`,
      }),
    ),
  "a review of a Service with 60,000 ports": ({ review, ns }) =>
    review(
      service(ns, "web", { "ports-from": "deployment/web" }, { ports: range(60_000).map((i) => ({ port: 1 + i })) }),
    ),
  async "100 Services and a pod, on a selector of 12,000 labels"({ create, ns }) {
    await create(manifest("v1", "ServiceAccount", ns, "default"));
    await inParallel(range(100), (i) => create(service(ns, `s${i}`, { "ports-from": "deployment/web" })));
    const web = workload(ns, "web");
    web.spec.selector.matchLabels = web.spec.template.metadata.labels = manyKeys(12_000);
    await create(web);
    await create(manifest("v1", "Pod", ns, "p", { "open-ports": "80" }, web.spec.template));
  },
};
