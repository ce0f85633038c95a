import { has, textOf } from "../../api/annotation.ts";
import { isRecord, parseJsonOrNothing, sameJson, valueAt } from "../../api/json.ts";
import { LAST_APPLIED, type Labels } from "../../api/object.ts";
import { portKey, type ServicePort } from "../../api/service-ports.ts";
import type { Service } from "../../api/types.ts";
import { STATE } from "../../api/health.ts";
import { SERVICE_PORTS, SERVICE_SELECTOR } from "./annotations.ts";

// Pratique shares a Service with its author. This file tells whose each port is, and whose the selector.

export interface ServiceWrite {
  object: Service;
  old?: Service;
  fieldManager?: string;
}

/** Anyone can edit an annotation, so what is no port is left out. A schema would have every command load zod. */
function portsIn(list: unknown): ServicePort[] {
  const isPort = (port: unknown): port is ServicePort =>
    isRecord(port) && typeof port.port === "number" && typeof (port.protocol ?? "") === "string";
  return Array.isArray(list) ? list.filter(isPort) : [];
}

/** It also takes the file of a client-side apply, which can hold anything. */
export const specPorts = (service: unknown): ServicePort[] => portsIn(valueAt(service, "spec", "ports"));

const recordOn = (service: unknown): ServicePort[] => {
  const text = valueAt(service, "metadata", "annotations", SERVICE_PORTS.key);
  return portsIn(parseJsonOrNothing(typeof text === "string" ? text : undefined));
};

const byKey = (ports: ServicePort[]): Map<string, ServicePort> => new Map(ports.map((port) => [portKey(port), port]));

/** A node port is the cluster's to choose, so it does not make a port someone else's. */
const isAsIn = (record: Map<string, ServicePort>, { nodePort, ...port }: ServicePort): boolean =>
  sameJson(port, record.get(portKey(port)));

/** The ports that Pratique added last time. */
export const recordedPorts = ({ object, old }: ServiceWrite): ServicePort[] =>
  recordOn(textOf(SERVICE_PORTS, object) === undefined ? old : object);

/** The file behind this write, if it is a client-side apply to a Service that exists. */
function appliedFile({ object, old, fieldManager }: ServiceWrite): unknown {
  const text = object.metadata.annotations?.[LAST_APPLIED];
  const isApply = fieldManager === "kubectl-client-side-apply" || text !== old?.metadata.annotations?.[LAST_APPLIED];
  return old && isApply ? parseJsonOrNothing(text) : undefined;
}

/** A replace sends the author's file whole, and so drops all that Pratique has recorded. */
const isReplace = (write: ServiceWrite): boolean =>
  !has(SERVICE_PORTS, write.object) && !has(STATE, write.object) && appliedFile(write) === undefined;

/** What those who apply on the server claim in this field of the spec. */
const appliedAt = ({ metadata }: Service, field: string): Record<string, unknown>[] =>
  (metadata.managedFields ?? [])
    .filter(({ operation }) => operation === "Apply")
    .map(({ fieldsV1 }) => valueAt(fieldsV1, "f:spec", field))
    .filter(isRecord);

/** Tells which fields of a port they claim. */
function appliedFieldsIn(service: Service): (port: ServicePort) => string[] {
  const claims = new Map<string, string[]>();
  for (const [key, fields] of appliedAt(service, "f:ports").flatMap((ports) => Object.entries(ports)))
    claims.set(key, [...new Set([...(claims.get(key) ?? []), ...Object.keys(fields ?? {})])]);
  return ({ port, protocol = "TCP" }) => claims.get(`k:${JSON.stringify({ port, protocol })}`) ?? [];
}

/** The ports that are not Pratique's, as their authors meant them. */
export function authorsPorts(write: ServiceWrite): ServicePort[] {
  const { object, old } = write;
  const sent = specPorts(object);
  const record = byKey(recordedPorts(write));
  if (record.size === 0 || isReplace(write)) return sent;

  // Client-side apply merges on the number alone, so a port of the file may have been poured into one of Pratique's.
  const file = appliedFile(write);
  const numbers = new Set([...record.values()].map(({ port }) => port));
  const exported = byKey(recordOn(file));
  const fromFile = specPorts(file)
    .filter((port) => numbers.has(port.port) && !isAsIn(exported, port))
    .map((port): ServicePort => ({ protocol: "TCP", targetPort: port.port, ...port }));
  const repaired = new Set(fromFile.map(({ port }) => port));

  const [stored, appliedFields] = [byKey(specPorts(old)), appliedFieldsIn(object)];
  const others = new Map<string | ServicePort, ServicePort>();
  for (const port of sent.filter((one) => !repaired.has(one.port))) {
    const key = portKey(port);
    const fields = record.has(key) ? appliedFields(port) : [];
    if (isAsIn(record, port) && fields.length === 0) continue;
    // Of twins that such a merge has left, the stored one is the real one. Others are for the API server to refuse.
    if (others.has(key) && sameJson(others.get(key), stored.get(key))) continue;
    // Server-side apply leaves Pratique's values in a port that the author has taken over without giving any.
    const inherits = (field: "targetPort" | "appProtocol"): boolean =>
      fields.length > 0 && !fields.includes(`f:${field}`) && port[field] === record.get(key)?.[field];
    const meant = inherits("targetPort") ? { ...port, targetPort: port.port } : { ...port };
    if (inherits("appProtocol")) delete meant.appProtocol;
    others.set(old && numbers.has(port.port) ? key : port, meant);
  }
  return [...fromFile, ...others.values()];
}

const selectorIn = (value: unknown): Labels | undefined =>
  isRecord(value) && Object.keys(value).length > 0 ? (value as Labels) : undefined;

/** The selector that Pratique filled in last time. */
export const recordedSelector = ({ object, old }: ServiceWrite): Labels | undefined =>
  selectorIn(parseJsonOrNothing(textOf(SERVICE_SELECTOR, object) ?? textOf(SERVICE_SELECTOR, old)));

export function authorsSelector(write: ServiceWrite): Labels | undefined {
  const sent = selectorIn(write.object.spec?.selector);
  const record = recordedSelector(write);
  if (!record || isReplace(write)) return sent;
  // Client-side apply merges the file's labels into Pratique's. An export has Pratique's own, with their record.
  const file = appliedFile(write);
  const inFile = selectorIn(valueAt(file, "spec", "selector"));
  const isExported =
    valueAt(file, "metadata", "annotations", SERVICE_SELECTOR.key) !== undefined && sameJson(inFile, record);
  if (inFile && !isExported) return inFile;
  return sameJson(sent, record) && appliedAt(write.object, "f:selector").length === 0 ? undefined : sent;
}
