import { z } from "zod";
import { isRecord } from "../../../api/json.ts";
import type { KubeObject } from "../../../api/object.ts";
import { LabelSelector } from "../../../framework/crd.ts";
import type { FieldMessage } from "../../../framework/finding.ts";
import { misshapen, pathOfIssue } from "../../../framework/shape.ts";
import { KINDS } from "../resources.ts";
import { intOrString } from "../schema/fields.ts";

// Nothing has validated a file. These have the fields that the conversion takes apart, and it copies the rest.

const [name, text] = [z.string(), z.string().optional()];
const int = z.int("must be a whole number, with no quotes");
const texts = z.record(z.string(), z.string()).optional();
const listOf = <T extends z.ZodRawShape>(shape: T): z.ZodOptional<z.ZodArray<z.ZodObject<T, z.core.$loose>>> =>
  z.array(z.looseObject(shape)).optional();

const marks = { labels: texts, annotations: texts };
const metadata = z.looseObject({ name, ...marks });

const Container = z.looseObject({
  name,
  image: z.string(),
  command: z.array(z.string()).optional(),
  args: z.array(z.string()).optional(),
  ports: listOf({ name: text, containerPort: int, protocol: text }),
  env: listOf({ name, value: text }),
  volumeMounts: listOf({ name, mountPath: z.string() }),
});

const Pod = z.looseObject({
  containers: z.array(Container),
  initContainers: z.array(Container).optional(),
  volumes: listOf({ name }),
  serviceAccountName: text,
  nodeSelector: texts,
});

const Workload = z.object({
  kind: z.enum(KINDS),
  metadata,
  spec: z.looseObject({
    replicas: int.optional(),
    selector: LabelSelector,
    serviceName: text,
    template: z.object({ metadata: z.looseObject(marks).optional(), spec: Pod }),
    volumeClaimTemplates: listOf({}),
  }),
});

const Service = z.object({
  kind: z.literal("Service"),
  metadata,
  spec: z.looseObject({
    selector: texts,
    ports: listOf({ name: text, port: int, targetPort: intOrString.optional(), protocol: text, appProtocol: text }),
  }),
});

const Autoscaler = z.object({
  kind: z.literal("HorizontalPodAutoscaler"),
  metadata,
  spec: z.looseObject({
    scaleTargetRef: z.looseObject({ apiVersion: text, kind: z.string(), name }),
    minReplicas: int.optional(),
    maxReplicas: int,
    metrics: listOf({}),
  }),
});

const Budget = z.object({
  kind: z.literal("PodDisruptionBudget"),
  metadata,
  spec: z.looseObject({ selector: LabelSelector.optional() }),
});

export type Container = z.infer<typeof Container>;
export type Pod = z.infer<typeof Pod>;
export type Workload = z.infer<typeof Workload>;
export type Service = z.infer<typeof Service>;
export type Autoscaler = z.infer<typeof Autoscaler>;
export type Budget = z.infer<typeof Budget>;

/** What may join a workload in its App. */
export type Part = Service | Autoscaler | Budget;

const Importable = z.discriminatedUnion("kind", [Workload, Service, Autoscaler, Budget]);

/** An export has its fields in alphabetical order. A person starts with the one that says what a map is. */
const LEADING = ["name", "secretName", "type", "key", "exec", "httpGet", "tcpSocket", "grpc", "requests"];

function inReadingOrder(value: unknown): unknown {
  if (Array.isArray(value)) return value.map(inReadingOrder);
  if (!isRecord(value)) return value;
  const keys = new Set([...LEADING.filter((key) => Object.hasOwn(value, key)), ...Object.keys(value)]);
  return Object.fromEntries([...keys].map((key) => [key, inReadingOrder(value[key])]));
}

/** An object with its type, or the first field that does not fit that. */
export function readShape(object: KubeObject): Workload | Part | FieldMessage {
  const { data, error } = Importable.safeParse(inReadingOrder(object), { reportInput: true });
  if (!error) return data;
  const [issue] = error.issues as [z.core.$ZodIssue];
  const message = issue.code === "invalid_union" ? "must be a whole number or a string" : issue.message;
  return misshapen(Importable, issue)?.[0] ?? { path: pathOfIssue(issue), message };
}
