import { decode, encode } from "../../api/base64.ts";
import { isRecord, MAX_DEPTH, parseJson, stringifyJson } from "../../api/json.ts";
import type { Ref, KubeObject } from "../../api/object.ts";
import { quote } from "../../api/text.ts";
import { found, unknown, type Read, type View } from "../../api/view.ts";
import type { Settings } from "../../api/settings.ts";
import type { Operation, StageInput } from "./contract.ts";
import { HOSTS, marksFor, OWNER, ownerText, recordRef } from "./names.ts";
import type { Step } from "./planner.ts";
import type { StageSettings } from "./recipe.ts";
import type { Spec } from "./schema.ts";
import { hostsOf, type Current } from "./topology.ts";

export const FORMAT = 1;

/** The `resourceVersion` of each Secret, by name. It is empty for one that does not exist. */
export type SecretVersions = Record<string, string>;

/** One attempt at a step. It is recorded before its Job exists, with all that is needed to make that Job. */
export interface Run {
  job: string;
  idempotencyKey: string;
  attempt: number;
  step: Step;
  settings: StageSettings;
  /** Those of the recipe's Secrets when it began. If absent, they are not known. */
  secretVersions?: SecretVersions;
  /** The KubeCluster's UID when it began. Another one means a restore, which may have lost the Job. */
  uid?: string;
  /** Why its stage has not started. It is kept here because it goes with the pod. */
  trouble?: string;
  /** Pratique is deleting its Job, having seen that the stage has not started. */
  cancelled?: boolean;
}

interface Failure {
  job: string;
  attempt: number;
  message: string;
  log?: string;
  /** When to try again, in milliseconds since the epoch. Absent once there are no more attempts. */
  retryAt?: number;
}

/** A plan under way. Its steps follow from `from` and the record's spec, and `id` shows that they still do. */
export interface Workflow {
  id: string;
  operation: Operation;
  from?: Current;
  /** The record's `serial` when it was planned, so that no approval fits a later plan with the same steps. */
  serial: number;
  done: number;
  approved?: boolean;
  setback?: Failure;
}

/** Files by name, in base64. */
export type Files = Record<string, string>;

/** All that is known of a cluster. It is one Secret, so a step's result and its secrets are stored together or not at all. */
export interface ClusterRecord {
  format: typeof FORMAT;
  /** Tells this cluster from an earlier one of the same name. */
  born: string;
  /** The last spec that was taken up. */
  spec: Spec;
  current?: Current;
  workflow?: Workflow;
  run?: Run;
  /** How many attempts have begun. */
  serial: number;
  /** The last value seen of the annotation `retry`. */
  retry?: string;
  built?: boolean;
  destroyed?: boolean;
  /** Hosts that are `drained` only because a reset began on them, which shows no access. */
  neverJoined?: string[];
  /** Failures that were only reported, since the latest workflow began. */
  notes: string[];
  outputs: StageInput["outputs"];
  secrets: Files;
  /** A copy, so that destroy can run after the original has gone. */
  credentials: Files;
}

export interface Stored {
  record: ClusterRecord;
  secret: KubeObject;
}

export const dataOf = ({ data }: KubeObject): Files => (isRecord(data) ? (data as Files) : {});

export const prefixed = (prefix: string, files: Files): Files =>
  Object.fromEntries(Object.entries(files).map(([name, data]) => [`${prefix}.${name}`, data]));

function under(prefix: string, data: Files): Files {
  const keys = Object.keys(data).filter((key) => key.startsWith(`${prefix}.`));
  return Object.fromEntries(keys.map((key) => [key.slice(prefix.length + 1), data[key] ?? ""]));
}

/** Every host that the record names. It is an index for finding the records to read, and claims nothing. */
function hostIndexOf({ spec, current, destroyed }: ClusterRecord): string {
  const hosts = [...hostsOf(spec), ...(current?.nodes.flatMap(({ host }) => host ?? []) ?? [])];
  return destroyed ? "" : [...new Set(hosts)].sort().join(",");
}

/** The Secret that holds a record, over the one that held it before. */
export function secretOf(settings: Settings, owner: Ref, record: ClusterRecord, before?: KubeObject): KubeObject {
  const { secrets, credentials, ...rest } = record;
  const { namespace, name } = recordRef(settings, owner);
  const { labels, annotations } = marksFor(owner);
  return {
    apiVersion: "v1",
    kind: "Secret",
    metadata: {
      ...before?.metadata,
      namespace,
      name,
      labels: { ...before?.metadata.labels, ...labels },
      annotations: { ...before?.metadata.annotations, ...annotations, [HOSTS]: hostIndexOf(record) },
    },
    data: {
      "record.json": encode(stringifyJson(rest)),
      ...prefixed("secrets", secrets),
      ...prefixed("credentials", credentials),
    },
  };
}

function bodyOf(data: Files): unknown {
  try {
    // It holds params and outputs, which may be nested to the limit themselves.
    return parseJson(decode(data["record.json"] ?? ""), { depth: 2 * MAX_DEPTH, values: Infinity });
  } catch {
    return undefined;
  }
}

/** A record that is there but cannot be read is unknown, and so nothing is built or deleted on the strength of it. */
export async function readRecord(view: View, settings: Settings, owner: Ref, live = false): Promise<Read<Stored>> {
  const ref = recordRef(settings, owner);
  const read = await view.get(ref, { live });
  if (read.is !== "found") return read;
  const [secret, data] = [read.value, dataOf(read.value)];
  const body = bodyOf(data);
  const where = `Secret ${quote(ref.name)} in ${ref.namespace ?? ""}`;
  if (secret.metadata.annotations?.[OWNER] !== ownerText(owner))
    return unknown(`${where} is not this cluster's; choose another name`);
  if (isRecord(body) && Number(body.format) > FORMAT)
    return unknown(`${where} was written by a later Pratique; upgrade this one`);
  if (!isRecord(body) || body.format !== FORMAT || !isRecord(body.spec))
    return unknown(`${where} is damaged; restore it from a backup`);
  const files = { secrets: under("secrets", data), credentials: under("credentials", data) };
  return found({ secret, record: { ...body, ...files } as unknown as ClusterRecord });
}
