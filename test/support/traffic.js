import { service } from "./objects.js";

/** Where the Service `web` sends traffic, as `PORT>VERSION:TARGET` for each ready pod. */
export async function routes(kube, ns) {
  const list = async (path) => (await kube.client.transport.json({ path })).items;
  const [stored, pods, slices] = await Promise.all([
    kube.get(service(ns, "web")),
    list(`/api/v1/namespaces/${ns}/pods`),
    list(`/apis/discovery.k8s.io/v1/namespaces/${ns}/endpointslices?labelSelector=kubernetes.io/service-name%3Dweb`),
  ]);
  const numberOf = (name) => stored?.spec.ports.find((port) => (port.name ?? "") === name)?.port;
  const versionOf = ({ name }) => pods.find(({ metadata }) => metadata.name === name)?.metadata.labels.version;
  const routesOf = ({ endpoints, ports }) =>
    (endpoints ?? [])
      .filter(({ conditions }) => conditions.ready)
      .flatMap(({ targetRef }) =>
        (ports ?? []).map(({ name, port }) => `${numberOf(name)}>${versionOf(targetRef)}:${port}`),
      );
  return [...new Set(slices.flatMap(routesOf))].sort().join(" ");
}
