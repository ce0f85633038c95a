import type { V1CustomResourceColumnDefinition, V1CustomResourceSubresourceScale } from "@kubernetes/client-node";
import { z } from "zod";
import { GROUP } from "../api/annotation.ts";
import { isRecord } from "../api/json.ts";
import type { Operation } from "../api/json-patch.ts";
import { resourceOf, partsOf, type ApiResource } from "../api/resources.ts";
import type { KubeObject } from "../api/object.ts";
import { STATES } from "../api/health.ts";
import type { Json } from "../api/types.ts";
import { MAX_ITEMS } from "../api/values.ts";

type Column = Json<V1CustomResourceColumnDefinition>;

interface Definition {
  served: ApiResource;
  description: string;
  spec: z.ZodType;
  /** The fields that its reports give. Without it, the kind has no status at all. */
  status?: z.ZodRawShape;
  columns?: Column[];
  /** The fields that `kubectl scale` and autoscalers go by. */
  scale?: Json<V1CustomResourceSubresourceScale>;
}

/** An optional field of text. */
export const text = (description: string): z.ZodOptional<z.ZodString> => z.string().optional().describe(description);

export const LabelSelector = z.strictObject({
  matchLabels: z.record(z.string(), z.string()).optional().describe("Labels that must have these values."),
  matchExpressions: z
    .array(
      z.strictObject({
        key: z.string().describe("The label's key."),
        operator: z.enum(["In", "NotIn", "Exists", "DoesNotExist"]).describe("How it is compared."),
        values: z.array(z.string()).max(MAX_ITEMS).optional().describe("For In and NotIn."),
      }),
    )
    .max(MAX_ITEMS)
    .optional()
    .describe("Requirements that must all hold."),
});

/** A JSON Patch, with a pointer to show as an example. */
export const jsonPatch = (example: string): z.ZodType<Operation[]> =>
  z
    .array(
      z.strictObject({
        op: z.enum(["add", "remove", "replace", "move", "copy", "test"]).describe("What to do."),
        path: z.string().describe(`A JSON Pointer, such as ${example}.`),
        from: text("The pointer to move or copy from."),
        value: z.unknown().optional().describe("The value to add, replace with or test for."),
      }),
    )
    .max(50)
    .describe("A JSON Patch (RFC 6902).");

const condition = z.object({
  type: z.string(),
  status: z.string(),
  reason: z.string(),
  message: z.string(),
  lastTransitionTime: z.string(),
  observedGeneration: z.int().optional(),
});

/** What the one status writer keeps on each of Pratique's kinds. The defaults show before the controller has been. */
const COMMON_STATUS = {
  state: z.enum(STATES).default("pending").describe("The worst of what there is to say."),
  message: text("What the state comes from, worst first."),
  observedGeneration: z.int().default(-1).describe("The generation that this status is about."),
  conditions: z.array(condition).optional().describe("Ready, and Reconciling or Stalled while they hold."),
};

/** Rewrites one node of a JSON Schema into the structural form that a CRD must have. */
function makeStructural(schema: Record<string, unknown>): void {
  delete schema.propertyNames;
  if (schema.minimum === Number.MIN_SAFE_INTEGER) delete schema.minimum;
  if (schema.maximum === Number.MAX_SAFE_INTEGER) delete schema.maximum;
  const { additionalProperties: rest, anyOf } = schema;
  const takesAnything =
    rest === true || (isRecord(rest) && rest.type === undefined && !rest["x-kubernetes-int-or-string"]);
  if (rest === false || takesAnything) delete schema.additionalProperties;
  delete schema.anyOf;
  // The only union that a CRD can express. Any other takes anything, and is checked at admission.
  if (Array.isArray(anyOf) && anyOf.length === 2) {
    schema["x-kubernetes-int-or-string"] = true;
  } else if (takesAnything || (schema.type === undefined && !schema["x-kubernetes-int-or-string"])) {
    schema["x-kubernetes-preserve-unknown-fields"] = true;
  }
}

export function crdOf({ served, description, spec, status, columns = [], scale }: Definition): KubeObject {
  const { apiVersion, kind: type, namespaced } = served;
  const resource = resourceOf(served);
  const statusSchema = status && {
    status: z
      .object({ ...COMMON_STATUS, ...status })
      .prefault({})
      .describe("What Pratique has observed."),
  };
  const root = z.object({ spec, ...statusSchema }).describe(description);
  const openAPIV3Schema = z.toJSONSchema(root, {
    target: "openapi-3.0",
    io: "input",
    override: ({ jsonSchema }) => makeStructural(jsonSchema),
  });
  const age: Column = { name: "Age", type: "date", jsonPath: ".metadata.creationTimestamp" };
  const state: Column = { name: "State", type: "string", jsonPath: ".status.state" };
  const message: Column = { name: "Message", type: "string", jsonPath: ".status.message" };
  const version = {
    name: apiVersion.slice(GROUP.length + 1),
    served: true,
    storage: true,
    ...(status ? { subresources: { status: {}, ...(scale && { scale }) } } : {}),
    additionalPrinterColumns: status ? [state, ...columns, age, message] : [...columns, age],
    schema: { openAPIV3Schema: { ...openAPIV3Schema } },
  };
  return {
    apiVersion: "apiextensions.k8s.io/v1",
    kind: "CustomResourceDefinition",
    metadata: { name: resource },
    spec: {
      group: GROUP,
      scope: namespaced ? "Namespaced" : "Cluster",
      names: { kind: type, plural: partsOf(resource).resource, singular: type.toLowerCase(), categories: ["pratique"] },
      versions: [version],
    },
  };
}
