import { z } from "zod";
import { decode, encode } from "../../api/base64.ts";
import { isRecord, MAX_DEPTH, parseJson, stringifyJson } from "../../api/json.ts";
import type { Ref, KubeObject } from "../../api/object.ts";
import { quote } from "../../api/text.ts";
import { found, unknown, type Read, type View } from "../../api/view.ts";
import type { Settings } from "../../api/settings.ts";
import { OPERATIONS, stageInput } from "./contract.ts";
import { HOSTS, marksFor, OWNER, ownerText, recordRef } from "./names.ts";
import { fullSettings } from "./recipe.ts";
import { clusterSpec } from "./schema.ts";
import { factsSchema, stepSchema } from "./step.ts";
import { currentSchema, hostsIn, hostsOf } from "./topology.ts";

export const FORMAT = 1;

/** The `resourceVersion` of each Secret, by name. It is empty for one that does not exist. */
const secretVersions = z.record(z.string(), z.string());

/** One attempt at a step. It is recorded before its Job exists, with all that is needed to make that Job. */
const run = z.object({
  job: z.string(),
  idempotencyKey: z.string(),
  attempt: z.int(),
  step: stepSchema,
  settings: fullSettings,
  /** Those of the recipe's Secrets when it began. If absent, they are not known. */
  secretVersions: secretVersions.optional(),
  /** The KubeCluster's UID when it began. Another one means a restore, which may have lost the Job. */
  uid: z.string().optional(),
  /** Why its stage has not started. It is kept here because it goes with the pod. */
  trouble: z.string().optional(),
  /** Pratique is deleting its Job, having seen that the stage has not started. */
  cancelled: z.boolean().optional(),
});

const failure = run.pick({ job: true, attempt: true }).extend({
  message: z.string(),
  log: z.string().optional(),
  /** When to try again, in milliseconds since the epoch. Absent once there are no more attempts. */
  retryAt: z.number().optional(),
});

/** A plan under way. Its steps follow from `from`, `facts` and the record's spec, and `id` shows that they still do. */
const workflow = z.object({
  id: z.string(),
  operation: z.enum(OPERATIONS),
  from: currentSchema.optional(),
  /** Absent in a plan of the first release. */
  facts: factsSchema.optional(),
  /** The record's `serial` when it was planned, so that no approval fits a later plan with the same steps. */
  serial: z.int(),
  done: z.int(),
  approved: z.boolean().optional(),
  setback: failure.optional(),
  /** An attempt at the present step has failed. Unlike `setback`, this outlasts a retry. */
  hasFailed: z.boolean().optional(),
});

/** What is in `record.json`. */
const recordJson = z.object({
  format: z.literal(FORMAT),
  /** Tells this cluster from an earlier one of the same name. */
  born: z.string(),
  /** The last spec that was taken up. */
  spec: clusterSpec,
  current: currentSchema.optional(),
  workflow: workflow.optional(),
  run: run.optional(),
  /** How many attempts have begun. */
  serial: z.int(),
  /** The last value seen of the annotation `retry`. */
  retry: z.string().optional(),
  /** Likewise of `reconcile` and `abandon-upgrade`. */
  reconcile: z.string().optional(),
  abandonUpgrade: z.string().optional(),
  /** The latest, for the next plan. Admission has no other way to know them. */
  facts: factsSchema.optional(),
  /** As the last stage that issued certificates said. Times are in milliseconds since the epoch. */
  certificatesExpireAt: z.number().optional(),
  renewalBegan: z.number().optional(),
  lastSnapshotAt: z.number().optional(),
  built: z.boolean().optional(),
  destroyed: z.boolean().optional(),
  /** Hosts that are `drained` only because a reset began on them, which shows no access. */
  neverJoined: z.array(z.string()).optional(),
  /** Failures that were only reported, since the latest workflow began. */
  notes: z.array(z.string()),
  outputs: stageInput.shape.outputs,
});

export type SecretVersions = z.infer<typeof secretVersions>;
export type Run = z.infer<typeof run>;
export type Workflow = z.infer<typeof workflow>;

/** Files by name, in base64. */
export type Files = Record<string, string>;

/** All that is known of a cluster. It is one Secret, so a step's result and its secrets are stored together or not at all. */
export interface ClusterRecord extends z.infer<typeof recordJson> {
  secrets: Files;
  /** A copy, so that destroy can run after the original has gone. */
  credentials: Files;
}

export interface Stored {
  record: ClusterRecord;
  secret: KubeObject;
}

const prefixed = (prefix: string, files: Files): Files =>
  Object.fromEntries(Object.entries(files).map(([name, data]) => [`${prefix}.${name}`, data]));

/** The data of a Secret with one JSON document and a cluster's files. */
export const dataWith = (key: string, json: object, { secrets, credentials }: ClusterRecord): Files => ({
  [key]: encode(stringifyJson(json)),
  ...prefixed("secrets", secrets),
  ...prefixed("credentials", credentials),
});

function under(prefix: string, data: Files): Files {
  const keys = Object.keys(data).filter((key) => key.startsWith(`${prefix}.`));
  return Object.fromEntries(keys.map((key) => [key.slice(prefix.length + 1), data[key] ?? ""]));
}

/** Every host that the record names. It is an index for finding the records to read, and claims nothing. */
function hostIndexOf({ spec, current, destroyed }: ClusterRecord): string {
  const hosts = [...hostsOf(spec), ...hostsIn(current?.nodes)];
  return destroyed ? "" : [...new Set(hosts)].sort().join(",");
}

/** The Secret that holds a record, over the one that held it before. */
export function secretOf(settings: Settings, owner: Ref, record: ClusterRecord, before?: KubeObject): KubeObject {
  const { secrets, credentials, ...rest } = record;
  const { namespace, name } = recordRef(settings, owner);
  const { labels, annotations } = marksFor(owner);
  const metadata = {
    ...before?.metadata,
    namespace,
    name,
    labels: { ...before?.metadata.labels, ...labels },
    annotations: { ...before?.metadata.annotations, ...annotations, [HOSTS]: hostIndexOf(record) },
  };
  return { apiVersion: "v1", kind: "Secret", metadata, data: dataWith("record.json", rest, record) };
}

function bodyOf(data: Files): unknown {
  try {
    // It holds params and outputs, which may be nested to the limit themselves.
    return parseJson(decode(data["record.json"] ?? ""), { depth: 2 * MAX_DEPTH, values: Infinity });
  } catch {
    return undefined;
  }
}

/**
 * Only a field that is missing or of the wrong type counts against a record. Another release may have stored more fields,
 * or had other limits, so the record is used as it was stored and not as the schema gives it back.
 */
const isIntact = (body: unknown): body is z.infer<typeof recordJson> =>
  recordJson.safeParse(body).error?.issues.every(({ code }) => code !== "invalid_type") ?? true;

/** With `isUnreadable`, the Secret is there and another try will not help. */
export type RecordRead = Read<Stored> & { isUnreadable?: boolean };

const unreadable = (why: string): RecordRead => ({ ...unknown(why), isUnreadable: true });

/** A record that is there but cannot be read is unknown, and so nothing is built or deleted on the strength of it. */
export async function readRecord(view: View, settings: Settings, owner: Ref, live = false): Promise<RecordRead> {
  const ref = recordRef(settings, owner);
  const read = await view.get(ref, { live });
  if (read.is !== "found") return read;
  const [secret, data] = [read.value, read.value.data ?? {}];
  const body = bodyOf(data);
  const where = `Secret ${quote(ref.name)} in ${ref.namespace ?? ""}`;
  if (secret.metadata.annotations?.[OWNER] !== ownerText(owner))
    return unreadable(`${where} is not this cluster's; choose another name`);
  if (isRecord(body) && Number(body.format) > FORMAT)
    return unreadable(`${where} was written by a later Pratique; upgrade this one`);
  if (!isRecord(body) || body.format !== FORMAT || !isIntact(body))
    return unreadable(`${where} is damaged; restore it from a backup`);
  const files = { secrets: under("secrets", data), credentials: under("credentials", data) };
  return found({ secret, record: { ...body, ...files } });
}
