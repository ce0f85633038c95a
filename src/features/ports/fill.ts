import { withAsOn } from "../../api/annotation.ts";
import { canonicalJson } from "../../api/json.ts";
import { withAnnotations, type Labels } from "../../api/object.ts";
import {
  byProtocolThenPort,
  defaultName,
  hasNodePorts,
  PLACEHOLDER,
  portKey,
  type ServicePort,
} from "../../api/service-ports.ts";
import type { Service } from "../../api/types.ts";
import { unpinned } from "../../framework/service-transition.ts";
import { SERVICE_PORTS, SERVICE_SELECTOR } from "./annotations.ts";
import { authorsPorts, authorsSelector, specPorts, type ServiceWrite } from "./authorship.ts";

/** A name that is not yet taken, which it then is. */
function claimName(taken: Set<string>, port: ServicePort): string {
  let name = port.name !== undefined && !taken.has(port.name) ? port.name : defaultName(port);
  // Only repeats of one port, which the API server will refuse, get as far as this skips.
  for (let n = 2; taken.has(name); n = n < 10 ? n + 1 : Math.max(n + 1, taken.size)) name = `${defaultName(port)}-${n}`;
  taken.add(name);
  return name;
}

/** The API server keeps node ports by name, and a name can change. Here they are kept by number and protocol. */
function withNodePorts({ object, old }: ServiceWrite, ports: ServicePort[]): ServicePort[] {
  if (!hasNodePorts(object.spec?.type)) return ports;
  const stored = new Map(specPorts(old).map((port) => [portKey(port), port.nodePort]));
  const sent = new Map(specPorts(object).map((port) => [portKey(port), port.nodePort]));
  // A node port that was sent under another number may have been poured there by client-side apply.
  const allocated = new Set(stored.values());
  const chosen = (key: string): number | undefined => (allocated.has(sent.get(key)) ? undefined : sent.get(key));
  const slot = ({ protocol = "TCP" }: ServicePort, nodePort: number | undefined): string =>
    `${nodePort ?? ""}/${protocol}`;
  const asked = new Set(ports.map((port) => slot(port, port.nodePort)));
  return ports.map((port) => {
    const nodePort = chosen(portKey(port)) ?? stored.get(portKey(port));
    const isKept = port.nodePort === undefined && nodePort !== undefined && !asked.has(slot(port, nodePort));
    return isKept ? { ...port, nodePort } : port;
  });
}

function withSpec(service: Service, fields: object): Service {
  const given = Object.entries<unknown>({ ...service.spec, ...fields }).filter(([, value]) => value !== undefined);
  return { ...service, spec: Object.fromEntries(given) };
}

/** The Service with computed ports beside its author's, which win, and with a selector if its author gave none. */
export function fill(write: ServiceWrite, computed: ServicePort[], selector: Labels | undefined): Service {
  const authors = authorsPorts(write);
  const authored = new Set(authors.map(portKey));
  const wanted = computed.filter((port) => !authored.has(portKey(port)));
  const taken = new Set(authors.flatMap(({ name }) => name ?? []));
  const total = authors.length + wanted.length;
  const named = authors.map((port) =>
    port.name || total <= 1 ? port : { ...port, name: claimName(taken, { ...port, name: undefined }) },
  );
  const ours = total === 0 ? [PLACEHOLDER] : wanted.map((port) => ({ ...port, name: claimName(taken, port) }));

  const ports = withNodePorts(write, [...named, ...ours].sort(byProtocolThenPort));
  const own = authorsSelector(write);
  return withAnnotations(withSpec(write.object, { ports, selector: own ?? selector }), {
    [SERVICE_PORTS.key]: JSON.stringify(ours),
    [SERVICE_SELECTOR.key]: !own && selector ? canonicalJson(selector) : undefined,
  });
}

/** The Service without what `fill` added. If that would leave no port, which is not valid, it all becomes the author's. */
export function empty(write: ServiceWrite): Service {
  const ports = authorsPorts(write);
  const mayHaveNone = write.object.spec?.type === "ExternalName";
  const fields = {
    ports: ports.length > 0 ? withNodePorts(write, ports) : undefined,
    selector: authorsSelector(write),
  };
  // Nothing would ever release a selector that is held to one revision.
  const sent = write.object.spec?.selector;
  const kept = { selector: sent && !fields.selector ? unpinned(sent) : sent };
  const service = withSpec(write.object, ports.length > 0 || mayHaveNone ? fields : kept);
  return withAsOn(service, undefined, [SERVICE_PORTS, SERVICE_SELECTOR]);
}
