import { encode } from "./base64.ts";
import { isRecord, sameJson } from "./json.ts";
import { DEPLOYMENTS, JOBS, SECRETS, SERVICE_ACCOUNTS, SERVICES, STATEFUL_SETS } from "./resources.ts";
import type { KubeObject } from "./object.ts";

export type Content = Record<string, unknown>;

function without(value: unknown, ...keys: string[]): unknown {
  return isRecord(value) ? Object.fromEntries(Object.entries(value).filter(([key]) => !keys.includes(key))) : value;
}

/** The value with `change` applied at a path. Unchanged where the path leads nowhere. */
export function edit(value: unknown, [key, ...rest]: string[], change: (found: unknown) => unknown): unknown {
  if (key === undefined) return change(value);
  return isRecord(value) && value[key] !== undefined ? { ...value, [key]: edit(value[key], rest, change) } : value;
}

/** A Service's fields that the cluster allocates, besides its node ports. */
export const ALLOCATED = ["clusterIP", "clusterIPs", "ipFamilies", "ipFamilyPolicy", "healthCheckNodePort"];

function service(content: Content): unknown {
  const bare = edit(content, ["spec"], (spec) =>
    // `None` is the author's choice, not an address.
    without(spec, ...ALLOCATED.filter((key) => key !== "clusterIP" || !isRecord(spec) || spec[key] !== "None")),
  );
  return edit(bare, ["spec", "ports"], (ports) =>
    Array.isArray(ports) ? ports.map((port) => without(port, "nodePort")) : ports,
  );
}

/** The API server adds these to a Job's pod template. */
export const JOB_LABELS = [
  "controller-uid",
  "job-name",
  "batch.kubernetes.io/controller-uid",
  "batch.kubernetes.io/job-name",
];

function job(content: Content): unknown {
  if (isRecord(content.spec) && content.spec.manualSelector === true) return content;
  const unselected = edit(content, ["spec"], (spec) => without(spec, "selector"));
  return edit(unselected, ["spec", "template", "metadata"], (metadata) => {
    const bare = edit(metadata, ["labels"], (labels) => without(labels, ...JOB_LABELS));
    return isRecord(bare) && sameJson(bare.labels, {}) ? without(bare, "labels") : bare;
  });
}

/** A Secret in a file, as the API server will store it. */
function secret({ stringData, ...content }: Content): unknown {
  content.type ??= "Opaque";
  if (!isRecord(stringData)) return content;
  const encoded = Object.entries(stringData).map(([key, text]) => [key, encode(String(text))] as const);
  return { ...content, data: { ...(isRecord(content.data) && content.data), ...Object.fromEntries(encoded) } };
}

/** The kinds of which the cluster manages just one field, and where that is. */
const MANAGED_FIELD: Record<string, { within: string[]; key: string } | undefined> = {
  [DEPLOYMENTS]: { within: ["spec"], key: "replicas" },
  [STATEFUL_SETS]: { within: ["spec"], key: "replicas" },
  [SERVICE_ACCOUNTS]: { within: [], key: "secrets" },
  persistentvolumeclaims: { within: ["spec"], key: "volumeName" },
};

/** The kinds that need more than that. */
const BY_RESOURCE: Record<string, (content: Content) => unknown> = {
  [SECRETS]: secret,
  [SERVICES]: service,
  [JOBS]: job,
};

/** What an object says, apart from what it is called and what the cluster did with it. */
export function contentOf(resource: string, object: KubeObject): Content {
  const { apiVersion, kind: typeName, metadata, status, ...content } = object;
  // What the cluster manages changes with no write from the author.
  const managed = MANAGED_FIELD[resource];
  if (managed) return edit(content, managed.within, (found) => without(found, managed.key)) as Content;
  return (BY_RESOURCE[resource]?.(content) ?? content) as Content;
}

export const sameContent = (resource: string, a: KubeObject, b: KubeObject): boolean =>
  sameJson(contentOf(resource, a), contentOf(resource, b));
