import { ENDPOINT_SLICES, SERVICES } from "./resources.ts";
import { withLabels } from "./selector.ts";
import type { Facts } from "./health.ts";
import { quote } from "./text.ts";
import type { EndpointSlice, Service } from "./types.ts";
import { isDnsLabel, refuse, type Parser } from "./values.ts";
import { found, getAll, type FieldsOf, type Found, type Unknown, type View } from "./view.ts";

export interface ServiceName {
  name: string;
  namespace: string;
}

/** `NAME[.NAMESPACE]`. */
export const serviceName: Parser<{ name: string; namespace?: string }> = (text) => {
  const [name = "", namespace, ...rest] = text.toLowerCase().split(".");
  if (isDnsLabel(name) && isDnsLabel(namespace ?? name) && rest.length === 0) return { value: { name, namespace } };
  return refuse(`${quote(text)} does not name a Service; write NAME or NAME.NAMESPACE`);
};

interface Readiness extends Facts {
  /** What the facts come to, in a few words. */
  message: string;
  /** The last Service of the chain, if it exists. */
  service?: Service;
}

const MAX_HOPS = 16;

/** On an EndpointSlice. */
export const SERVICE_NAME_LABEL = "kubernetes.io/service-name";

export const dotted = ({ name, namespace }: ServiceName): string => `${name}.${namespace}`;

/** The Service that a DNS name in the cluster's domain belongs to, also by way of one of its pods. */
export function serviceAt(host: string, clusterDomain: string): ServiceName | undefined {
  const suffix = `.svc.${clusterDomain}`;
  const whole = host.toLowerCase().replace(/\.$/, "");
  const [namespace, name] = whole.endsWith(suffix) ? whole.slice(0, -suffix.length).split(".").reverse() : [];
  return namespace && name ? { name, namespace } : undefined;
}

/** The API says to read a missing condition as ready, and serves `null` for no endpoints. */
const hasReadyEndpoint = ({ endpoints }: EndpointSlice): boolean =>
  Array.isArray(endpoints) && endpoints.some(({ conditions }) => conditions?.ready !== false);

/** A slice changes with each of its pods. All that matters here is whether any is ready. */
const readinessFields: FieldsOf<typeof ENDPOINT_SLICES> = (slice) => {
  const isReady = hasReadyEndpoint(slice);
  return {
    apiVersion: slice.apiVersion,
    kind: slice.kind,
    metadata: {},
    endpoints: isReady ? [{ addresses: [] }] : [],
  };
};

/** How a Service stands, following ExternalNames within the cluster to their end. */
export async function readinessOf(
  view: View,
  start: ServiceName,
  clusterDomain: string,
): Promise<Found<Readiness> | Unknown> {
  const path: string[] = [];
  for (let at = start; ;) {
    const isCycle = path.includes(dotted(at));
    path.push(dotted(at));
    if (isCycle || path.length > MAX_HOPS) {
      const message = `${isCycle ? "ExternalNames form a cycle" : `more than ${MAX_HOPS} ExternalNames in a row`}: ${path.join(" -> ")}`;
      return found({ defined: true, upToDate: false, ready: false, errors: [message], message });
    }
    const via = path.length > 1 ? ` (${path.join(" -> ")})` : "";
    const read = await view.get({ resource: SERVICES, ...at });
    if (read.is === "unknown") return read;
    if (read.is === "missing")
      return found({ defined: false, upToDate: false, ready: false, errors: [], message: `no such Service${via}` });

    const facts = { defined: true, upToDate: true, errors: [], service: read.value };
    if (read.value.spec?.type === "ExternalName") {
      const next = serviceAt(read.value.spec.externalName ?? "", clusterDomain);
      if (!next) return found({ ...facts, ready: true, message: `outside the cluster${via}` });
      at = next;
      continue;
    }
    const labels = withLabels({ [SERVICE_NAME_LABEL]: at.name });
    const query = { resource: ENDPOINT_SLICES, namespace: at.namespace, labels } as const;
    const slices = await getAll(view, query, { fieldsOf: readinessFields });
    if (slices.is === "unknown") return slices;
    const ready = slices.value.some(hasReadyEndpoint);
    return found({ ...facts, ready, message: `${ready ? "has a" : "no"} ready endpoint${via}` });
  }
}

/** What a feature must watch to use `readinessOf`. */
export const READINESS_WATCHES = [{ resource: SERVICES }, { resource: ENDPOINT_SLICES, all: true }];
