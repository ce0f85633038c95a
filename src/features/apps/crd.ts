import { z } from "zod";
import type { KubeObject } from "../../api/object.ts";
import { STATES } from "../../api/health.ts";
import { crdOf } from "../../framework/crd.ts";
import { ProfileSpec } from "./profiles/profile.ts";
import { APP, APP_PROFILE, REPLICAS_AT } from "./resources.ts";
import { Rule, Spec } from "./schema/app.ts";

const identity = {
  kind: z.string().describe("The kind, as PLURAL[.GROUP]."),
  name: z.string().describe("The name, in the App's namespace."),
  message: z.string().optional().describe("What is wrong."),
};

const Owned = z.object({
  ...identity,
  state: z
    .enum(["changePending", "created", "updated", "unchanged", "deleted", "alreadyExists", "failed"])
    .describe("What the latest commit is about to do to it, or did."),
  uid: z.string().optional().describe("Only the object with this UID is ever pruned."),
  digest: z.string().optional().describe("Of what was applied and what was stored. It shows when either changes."),
});

const Used = z.object({ ...identity, state: z.enum(["found", "missing", "error"]).describe("How reading it went.") });

const texts = (description: string): z.ZodOptional<z.ZodArray<z.ZodString>> =>
  z.array(z.string()).optional().describe(description);

const ServiceStatus = z.object({
  state: z.enum(STATES).describe("What the three facts and the errors come to."),
  defined: z.boolean().describe("The provider exists."),
  upToDate: z.boolean().describe("The provider has carried out its latest spec."),
  ready: z.boolean().describe("It can be used."),
  linkOverride: z.string().optional().describe("The link that stands in for it."),
  child: z.string().optional().describe("The name of the child App."),
  address: z.string().optional().describe("Its host name or IP address."),
  endpoint: z.string().optional().describe("The address with the first port."),
  ports: z
    .array(z.object({ name: z.string().optional(), port: z.int(), protocol: z.string().optional() }))
    .optional()
    .describe("Its ports."),
  data: z.record(z.string(), z.string()).optional().describe("The values that the provider offers."),
  secrets: texts("The names of the Secrets that the provider offers."),
  default: z.boolean().optional().describe("The provider offers itself as a default service."),
  consumerRules: z.array(Rule).optional().describe("The rights that the provider says a consumer needs."),
  missingConsumerPermissions: z.array(Rule).optional().describe("Those that this App's ServiceAccount lacks."),
  errorMessages: texts("What is wrong."),
  transitioningMessages: texts("What is waited for."),
});

export type Owned = z.infer<typeof Owned>;
export type Used = z.infer<typeof Used>;
export type ServiceStatus = z.infer<typeof ServiceStatus>;

export const appDefinition = (): KubeObject =>
  crdOf({
    served: APP,
    description: "A workload with its Service, routes, cron jobs and the services that it uses, checked at apply.",
    spec: Spec,
    status: {
      appliedGeneration: z.int().optional().describe("The last generation that was carried out in full, or 0."),
      pods: z.string().optional().describe("How many pods are available, of how many wanted."),
      replicas: z.int().optional().describe("How many pods there are, for autoscalers."),
      selector: z.string().optional().describe("The labels of its pods, for autoscalers."),
      profiles: texts("The AppProfiles that apply to it, in order."),
      errors: texts("What keeps the latest spec from being carried out."),
      ownedResources: z.array(Owned).optional().describe("The inventory: what the App made, and how that went."),
      usedResources: z.array(Used).optional().describe("What the App refers to."),
      services: z.record(z.string(), ServiceStatus).optional().describe("How each of its services stands."),
    },
    scale: {
      specReplicasPath: `.${REPLICAS_AT.join(".")}`,
      statusReplicasPath: ".status.replicas",
      labelSelectorPath: ".status.selector",
    },
    columns: [
      { name: "Pods", type: "string", jsonPath: ".status.pods" },
      { name: "Image", type: "string", jsonPath: ".spec.image", priority: 1 },
    ],
  });

export const profileDefinition = (): KubeObject =>
  crdOf({
    served: APP_PROFILE,
    description: "Defaults and patches that administrators add to the Apps that it selects.",
    spec: ProfileSpec,
    status: {},
  });
