import { z } from "zod";
import { NAMESPACES, resourceNamed } from "../api/resources.ts";
import type { Ref, KubeObject } from "../api/object.ts";
import { clip, printable } from "../api/text.ts";
import type { Context } from "../framework/feature.ts";
import { fieldOf, type Path, type User } from "../framework/finding.ts";
import { BadRequest } from "./body.ts";

export const API_VERSION = "admission.k8s.io/v1";

const strings = z.record(z.string(), z.string()).nullish();
const objects = z.array(z.object({})).nullish();
const ObjectShape = z.object({
  metadata: z.object({
    name: z.string().nullish(),
    annotations: strings,
    labels: strings,
    finalizers: z.array(z.string()).nullish(),
    ownerReferences: objects,
    managedFields: objects,
  }),
});

/** Go writes some absent fields as null. A patch that adds one is just as good where it is null. */
function withoutNullMetadata(object: KubeObject | null | undefined): KubeObject | undefined {
  const metadata = (object?.metadata ?? {}) as Record<string, unknown>;
  for (const key in metadata) if (metadata[key] === null) Reflect.deleteProperty(metadata, key);
  return object ?? undefined;
}

const AdmissionReview = z.compile(
  z.object({
    apiVersion: z.literal(API_VERSION),
    kind: z.literal("AdmissionReview"),
    request: z.object({
      uid: z.string().min(1).max(128),
      operation: z.enum(["CREATE", "UPDATE", "DELETE", "CONNECT"]),
      resource: z.object({ group: z.string().optional(), resource: z.string() }),
      subResource: z.string().optional(),
      namespace: z.string().optional(),
      userInfo: z
        .object({
          username: z.string().optional(),
          uid: z.string().optional(),
          groups: z.array(z.string()).optional(),
          extra: z.record(z.string(), z.array(z.string())).optional(),
        })
        .optional(),
      object: ObjectShape.nullish(),
      oldObject: ObjectShape.nullish(),
      dryRun: z.boolean().nullish(),
      options: z.object({ fieldManager: z.string().optional() }).nullish(),
    }),
  }),
);

export interface Review {
  uid: string;
  operation: string;
  ref: Ref;
  subresource: string | undefined;
  /** Absent for operations that store nothing. */
  object: KubeObject | undefined;
  old: KubeObject | undefined;
  user: User;
  fieldManager: string | undefined;
  dryRun: boolean;
  /** Only a large review has one. */
  nextSlice: Context["nextSlice"];
}

/** A review of a write that stores an object. */
export type Stored = Review & { object: KubeObject };

export const isStored = (review: Review): review is Stored => review.object !== undefined;

/** Checks the body's shape, and takes the objects from the body itself: zod's copy would lack the unknown fields. */
export function reviewIn(body: unknown, nextSlice?: Context["nextSlice"]): Review {
  if (!z.validate(AdmissionReview, body)) {
    const [issue] = AdmissionReview.safeParse(body).error?.issues ?? [];
    const where = printable(clip(fieldOf((issue?.path ?? []) as Path), 200)) || "the body";
    throw new BadRequest(400, `the body is not an ${API_VERSION} AdmissionReview: ${where}: ${issue?.message ?? ""}`);
  }
  const { uid, operation, resource: served, subResource, namespace, userInfo, options, dryRun } = body.request;
  const { object, oldObject } = body.request as unknown as Record<string, KubeObject | null | undefined>;
  const stores = operation === "CREATE" || operation === "UPDATE";
  if (stores && !object) throw new BadRequest(400, `the review of a ${operation} has no request.object`);
  const resource = resourceNamed(served.resource, served.group ?? "");
  // A request about a Namespace is said to be in that namespace.
  const within = resource === NAMESPACES ? undefined : namespace || undefined;
  return {
    uid,
    operation,
    ref: { resource, namespace: within, name: (object ?? oldObject)?.metadata.name ?? "" },
    subresource: subResource || undefined,
    object: stores ? withoutNullMetadata(object) : undefined,
    old: withoutNullMetadata(oldObject),
    user: userInfo ?? {},
    fieldManager: options?.fieldManager,
    dryRun: dryRun ?? false,
    nextSlice,
  };
}
