import { marksOf } from "../../test/support/kube.js";
import { differs, holds, inEach, unmatched } from "./compare.js";
import { WIDE, WIDE_TARGETS } from "./neighbours.js";
import { BYSTANDER, HOME } from "./users.js";

const all = async ({ client }, path) => (await client.transport.json({ path })).items;
const named = (objects) => objects.map(({ metadata }) => metadata.name).sort();

const lineOf = (place, { kind, metadata, data }) =>
  `${kind} ${place}/${metadata.name} ${JSON.stringify(data, Object.keys(data ?? {}).sort())}`;

/** `others` are the replicas that the features expect, each with its `cluster`. */
async function replicaProblems({ kube, edge }, sources, others) {
  const expected = sources.flatMap((source) => {
    const marks = marksOf(source);
    const namespaces = marks["replicate-to"] === WIDE ? WIDE_TARGETS : marks["replicate-to"].split(",");
    const places = marks["replicate-to-clusters"]
      .split(",")
      .flatMap((cluster) => namespaces.map((ns) => `${cluster}/${ns}`));
    return places.filter((place) => place !== `local/${BYSTANDER}`).map((place) => lineOf(place, source));
  });
  expected.push(...others.map((one) => lineOf(`${one.cluster}/${one.metadata.namespace}`, one)));
  const actual = [];
  for (const [cluster, one] of Object.entries({ local: kube, "edge-1": edge })) {
    for (const kind of ["Secret", "ConfigMap"]) {
      const replicas = (await all(one, `/api/v1/${kind.toLowerCase()}s`)).filter(
        (object) => marksOf(object)["replica-of"],
      );
      actual.push(...replicas.map((one) => lineOf(`${cluster}/${one.metadata.namespace}`, { ...one, kind })));
    }
  }
  return unmatched(actual, expected);
}

async function featureProblems(kube, { name, ledger, problems }) {
  const lost = await inEach(ledger.all(), async (object) =>
    holds(await kube.get(object), object)
      ? []
      : [`${object.kind}/${object.metadata.name} has lost something that its user wrote`],
  );
  return [...ledger.misjudged, ...lost, ...(await problems())].map((one) => `${name}: ${one}`);
}

/** Everything that is not as the accepted writes say it should be. */
export async function audit(sandbox, accepted, bystanders, features) {
  const { kube } = sandbox;
  const of = (...kinds) => accepted.filter(({ kind }) => kinds.includes(kind));
  const replicas = await inEach(features, (one) => one.replicas?.() ?? []);
  const problems = await inEach(features, (one) => featureProblems(kube, one));
  problems.push(...(await replicaProblems(sandbox, of("Secret", "ConfigMap"), replicas)));
  const compare = (...args) => problems.push(...differs(...args));

  for (const object of bystanders) compare(`the bystander ${object.metadata.name}`, await kube.get(object), object);
  for (const object of accepted) {
    const [stored, what] = [await kube.get(object), `${object.kind}/${object.metadata.name}`];
    const generation = object.kind === "App" ? "appliedGeneration" : "observedGeneration";
    if (!holds(stored, object)) problems.push(`${what} has lost something that its user wrote`);
    else if (object.apiVersion.startsWith("pratique.dev/"))
      compare(what, [stored.status.state, stored.status[generation]], ["ready", stored.metadata.generation]);
    else if (marksOf(stored).message.includes("waiting for the controller"))
      problems.push(`${what} was never reported on`);
  }

  const [services, pods, apps] = await Promise.all([
    all(kube, `/api/v1/namespaces/${HOME}/services`),
    all(kube, `/api/v1/namespaces/${HOME}/pods`),
    all(kube, `/apis/pratique.dev/v1alpha1/namespaces/${HOME}/apps`),
  ]);
  for (const { metadata, spec } of of("Deployment")) {
    const opened = pods
      .filter((pod) => pod.metadata.labels.app === metadata.name)
      .map((pod) => Number(marksOf(pod)["open-ports"]));
    const ports = [
      ...new Set([spec.template.spec.containers[0].ports[0].containerPort, ...opened.filter(Boolean)]),
    ].sort();
    for (const service of services.filter((one) => marksOf(one)["ports-from"] === `deployment/${metadata.name}`)) {
      compare(
        `the ports of ${service.metadata.name}`,
        service.spec.ports.filter(({ name }) => name !== "own").map(({ port }) => port),
        ports,
      );
    }
  }
  compare("the number of Apps", apps.length, of("App").length + of("App").filter(({ spec }) => spec.services).length);
  compare(
    "the Services",
    named(services),
    named([...of("Service"), ...apps, ...of("Deployment").filter((one) => marksOf(one).expose)]),
  );
  compare(
    "the Deployments",
    named(await all(kube, `/apis/apps/v1/namespaces/${HOME}/deployments`)),
    named([...of("Deployment"), ...apps]),
  );
  compare(
    "the KubeClusters",
    named(await all(kube, `/apis/pratique.dev/v1alpha1/namespaces/${HOME}/kubeclusters`)),
    named(of("KubeCluster")),
  );
  return problems;
}
