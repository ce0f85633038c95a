import { z } from "zod";
import type { KubeObject } from "../../api/object.ts";
import { crdOf, text } from "../../framework/crd.ts";
import { KUBE_CLUSTER, RECIPE } from "./names.ts";
import { recipeSpec } from "./recipe.ts";
import { clusterSpec } from "./schema.ts";

const part = z.object({ name: z.string(), state: z.string(), address: z.string().optional() });
const node = part.extend({
  pool: z.string(),
  role: z.string(),
  version: z.string().optional(),
  ready: z.boolean().optional(),
});
const step = z.object({ stage: z.string(), description: z.string(), state: z.string() });

const clusterStatus = {
  phase: text(
    "Pending, Building, Changing, Destroying, AwaitingApproval, Paused, Failed, or Ready once there is no plan under way.",
  ),
  plan: text("The ID of the plan under way, for pratique.dev/approve."),
  stage: text("The stage of the present step."),
  progress: text("The present step and the number of steps, as [2/4]."),
  description: text("What the present step does."),
  attempt: z.int().optional().describe("The attempt that is running, or that failed last."),
  job: text("The Job of that attempt, in Pratique's namespace for Jobs."),
  log: text("The end of the log of the attempt that is running, or that failed last, with secrets hidden."),
  steps: z.array(step).optional().describe("The plan under way. Each step is done, running, failed or waiting."),
  version: text("The Kubernetes version that the cluster runs."),
  endpoint: text("The node or load balancer through which its API is reached."),
  nodes: z.array(node).optional().describe("Every machine that exists or may."),
  loadBalancers: z.array(part).optional().describe("Every load balancer that exists or may."),
  certificatesExpireAt: text("When the first of its certificates expires, if that is known."),
  lastSnapshotAt: text("When the stage snapshot last saved etcd."),
  kubeconfigSecret: text("The Secret in this namespace that holds the cluster's kubeconfig."),
};

const statusSchema = z.object(clusterStatus);
export type ClusterStatus = z.infer<typeof statusSchema>;

/** Empty if there is none, or it is malformed. */
export const statusOf = (object: KubeObject | undefined): ClusterStatus =>
  statusSchema.safeParse(object?.status).data ?? {};

/** Every field, so that one which no longer applies is removed. */
export const NO_STATUS = Object.fromEntries(Object.keys(clusterStatus).map((field) => [field, undefined]));

export const clusterDefinition = (): KubeObject =>
  crdOf({
    served: KUBE_CLUSTER,
    description: "A Kubernetes cluster that Pratique builds, changes and destroys by running a recipe's stages.",
    spec: clusterSpec,
    status: clusterStatus,
    columns: [
      { name: "Phase", type: "string", jsonPath: ".status.phase" },
      { name: "Stage", type: "string", jsonPath: ".status.stage" },
      { name: "Progress", type: "string", jsonPath: ".status.progress" },
      { name: "Version", type: "string", jsonPath: ".status.version" },
      { name: "Recipe", type: "string", jsonPath: ".spec.recipe", priority: 1 },
      { name: "Job", type: "string", jsonPath: ".status.job", priority: 1 },
    ],
  });

export const recipeDefinition = (): KubeObject =>
  crdOf({
    served: RECIPE,
    description: "How each stage of a KubeCluster's workflows runs. Whoever writes one can run any Job of Pratique's.",
    spec: recipeSpec,
    status: {},
    columns: [{ name: "Image", type: "string", jsonPath: ".spec.defaults.image" }],
  });
