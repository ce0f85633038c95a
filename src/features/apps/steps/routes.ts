import { hash } from "node:crypto";
import { groupBy } from "../../../api/group-by.ts";
import { valueAt } from "../../../api/json.ts";
import { isNotServed } from "../../../api/read.ts";
import { serviceName } from "../../../api/readiness.ts";
import { HTTP_ROUTES, INGRESSES, SECRETS, shortName } from "../../../api/resources.ts";
import { eitherOrFirstFew, quote } from "../../../api/text.ts";
import type { KubeObject } from "../../../api/object.ts";
import type { Path } from "../../../framework/finding.ts";
import { REQUEST_COST } from "../budget.ts";
import { copied, derived, unlessEmpty, type Request, type Step } from "../request.ts";
import { refuseRepeats, type Entry } from "../rules.ts";
import type { Spec } from "../schema/app.ts";

interface Backend {
  name: string;
  port: number;
}

type Route = NonNullable<Spec["routes"]>[number] & { path: string; at: Path; backend: Backend | undefined };

function backendFor(request: Request, wanted: string | number | undefined, path: Path): Backend | undefined {
  const usable = request.ownServices
    .flatMap(({ name: service, ports }) => ports.map(({ port }) => ({ ...port, service })))
    .filter(({ protocol = "TCP" }) => protocol === "TCP");
  const word = wanted?.toString().toLowerCase();
  const found = usable.find(({ name, port }) => word === undefined || word === name || word === String(port));
  if (found) return { name: found.service, port: found.port };
  const names = [...new Set(usable.map(({ name, port }) => quote(name ?? String(port))))];
  if (word === undefined || usable.length === 0)
    request.refuse("required", path, "a route needs a TCP port; add one to spec.ports");
  else {
    const choices = eitherOrFirstFew(names);
    request.refuse(
      "unknown-port",
      [...path, "port"],
      `no Service of the App has a TCP port ${quote(word)}; write ${choices}`,
    );
  }
  return undefined;
}

function addIngress(request: Request, routes: Route[]): void {
  const rules = routes.map(({ host, path, backend: to }) => {
    const backend = { service: { name: to?.name, port: { number: to?.port } } };
    return { host, http: { paths: [{ path, pathType: "Prefix", backend }] } };
  });
  const secured = routes.flatMap(({ host, tls, at }) => (tls ? { host, ...tls, at } : []));
  // A certificate is often issued because of the Ingress, so the Ingress does not wait for it.
  for (const { secretName: name, at } of secured)
    request.uses.push({ resource: SECRETS, name, path: [...at, "tls"], optional: true });
  const tls = secured.map(({ host, secretName }) => ({ hosts: host === undefined ? undefined : [host], secretName }));

  const origins = [
    ...copied(["spec"], ["spec"], ["ingressClassName"]),
    ...routes.flatMap(({ at }, i) => [
      ...copied(["spec", "rules", i], at, ["host"]),
      ...copied(["spec", "rules", i, "http", "paths", 0], at, ["path"]),
    ]),
    ...secured.flatMap(({ at }, i) => [
      derived(["spec", "tls", i, "hosts"], [...at, "host"]),
      ...copied(["spec", "tls", i], [...at, "tls"], ["secretName"]),
    ]),
  ];
  const spec = { ingressClassName: request.spec.ingressClassName, rules, tls: unlessEmpty(tls) };
  request.add(INGRESSES, { spec }, { path: ["spec", "routes"], origins });
}

/** What the Gateway's controller has against the route as it now is. */
function objectionsTo(route: KubeObject): string[] {
  const conditions = [valueAt(route.status, "parents")].flat().flatMap((parent) => valueAt(parent, "conditions"));
  return conditions.flatMap((condition) => {
    const { type, status, reason, message, observedGeneration } = (condition ?? {}) as Record<string, unknown>;
    const isAgainst = (type === "Accepted" || type === "ResolvedRefs") && status === "False";
    return isAgainst && observedGeneration === route.metadata.generation ? `${String(reason)}: ${String(message)}` : [];
  });
}

/** An HTTPRoute has its hosts and Gateways for all of its rules, so these routes agree in both. */
async function addHttpRoute(request: Request, name: string, [first, ...others]: Route[]): Promise<void> {
  if (!first) return;
  const { gateway = "", sectionName, host, at } = first;
  const path = [...at, "gateway"];
  const parent = serviceName(gateway.trim()).value;
  if (!parent)
    request.refuse("invalid-value", path, `${quote(gateway)} does not name a Gateway; write NAME or NAME.NAMESPACE`);
  request.context.budget.spend(REQUEST_COST);
  const read = await request.read(HTTP_ROUTES, name);
  const isHeld = isNotServed(read);
  const lack = "the cluster has no Gateway API; install its CRDs, or leave gateway out for an Ingress";
  if (isHeld) request.waits.push({ code: "missing-object", path, message: lack });
  for (const objection of read.is === "found" ? objectionsTo(read.value) : []) {
    const message = `the Gateway does not take ${shortName({ resource: HTTP_ROUTES, name })}: ${objection}`;
    request.troubles.push({ code: "not-ready", path, message });
  }

  const rules = [first, ...others].map(({ path: value, backend }) => ({
    matches: [{ path: { type: "PathPrefix", value } }],
    backendRefs: [backend ?? {}],
  }));
  const origins = [
    derived(["spec", "parentRefs"], path),
    derived(["spec", "hostnames"], [...at, "host"]),
    ...[first, ...others].map((route, i) => derived(["spec", "rules", i], [...route.at, "path"])),
  ];
  const spec = { parentRefs: [{ ...parent, sectionName }], hostnames: host === undefined ? undefined : [host], rules };
  request.add(HTTP_ROUTES, { name, spec }, { path: at, origins, isHeld });
}

const entranceOf = ({ gateway, sectionName, host = "" }: Route): string =>
  gateway === undefined ? host : `${[gateway, sectionName].filter(Boolean).join("/")}: ${host}`;

export const routes: Step = async (request) => {
  const given = request.spec.image === undefined ? [] : (request.spec.routes ?? []);
  const all = given.map(({ host, path = "/", ...route }, i): Route => {
    const at = ["spec", "routes", i];
    if (route.gateway !== undefined && route.tls)
      request.refuse("conflicting-fields", [...at, "tls"], "a Gateway's listener has the certificate; remove this");
    if (route.gateway === undefined && route.sectionName !== undefined)
      request.refuse("conflicting-fields", [...at, "sectionName"], "goes only with gateway; remove it");
    return { ...route, host: host?.toLowerCase(), path, at, backend: backendFor(request, route.port, at) };
  });
  refuseRepeats(
    request,
    all.map((route): Entry => [entranceOf(route) + route.path, route.at]),
  );
  const ofIngress = all.filter(({ gateway }) => gateway === undefined);
  if (ofIngress.length > 0) addIngress(request, ofIngress);

  const ofGateways = all.filter(({ gateway }) => gateway !== undefined);
  const entrances = groupBy(ofGateways, entranceOf);
  for (const [entrance, group] of entrances) {
    // No HTTPRoute that serves one host is ever rewritten to serve another while that host is still wanted.
    const name = entrances.size === 1 ? request.name : `${request.name}-${hash("sha256", entrance).slice(0, 6)}`;
    await addHttpRoute(request, name, group);
  }
};
