import { manifest, service, workload } from "../../test/support/objects.js";
import { inParallel, range } from "../rig.js";

const needs = range(50)
  .map((i) => `s${i}-0`)
  .join(",");

export default {
  async "50 needs, each through 16 ExternalNames"({ create, ns }) {
    const hop = (n) => {
      const [i, j] = [n % 50, Math.floor(n / 50)];
      return service(
        ns,
        `s${i}-${j}`,
        {},
        { type: "ExternalName", externalName: `s${i}-${j + 1}.${ns}.svc.cluster.local` },
      );
    };
    await inParallel(range(50 * 16), (n) => create(hop(n)));
    await create(workload(ns, "web", { needs }));
  },
  async "a need with 100 EndpointSlices of 1,000 endpoints"({ create, ns }) {
    await create(service(ns, "s0-0", {}, { ports: [{ port: 80 }] }));
    const endpoints = range(1000).map((i) => ({
      addresses: [`192.0.2.${1 + (i % 250)}`],
      conditions: { ready: false },
    }));
    const body = { metadata: { labels: { "kubernetes.io/service-name": "s0-0" } }, addressType: "IPv4", endpoints };
    await inParallel(range(100), (i) =>
      create(manifest("discovery.k8s.io/v1", "EndpointSlice", ns, `s${i}`, {}, body)),
    );
    await create(workload(ns, "web", { needs }));
  },
};
