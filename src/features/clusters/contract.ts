import { isIP } from "node:net";
import { z } from "zod";
import { isDnsName } from "../../api/values.ts";

export const CONTRACT = "stage.pratique.dev/v1";

export const REQUIRED_STAGES = [
  "infrastructure",
  "configure",
  "kubernetes",
  "addons",
  "move-endpoint",
  "cluster-info",
  "drain",
  "reset",
  "cleanup",
  "destroy",
] as const;

/** A recipe is sent only those that it lists. */
export const OPTIONAL_STAGES = ["snapshot", "renew", "label-nodes"] as const;
export type OptionalStage = (typeof OPTIONAL_STAGES)[number];

export const STAGES = [...REQUIRED_STAGES, ...OPTIONAL_STAGES] as const;
export type Stage = (typeof STAGES)[number];

export const OPERATIONS = ["build", "change", "destroy"] as const;
export type Operation = (typeof OPERATIONS)[number];

export const isAddress = (text: string): boolean => (isIP(text) !== 0 && !text.includes("%")) || isDnsName(text);

const anyObject = z.record(z.string(), z.unknown());
const params = anyObject.optional().describe("As the KubeCluster's writer gave them. Treat them as untrusted data.");
const address = z.string().refine(isAddress, "not an IP address or DNS name").optional();

export const TAINT_EFFECTS = ["NoSchedule", "PreferNoSchedule", "NoExecute"] as const;
const taint = z.object({ key: z.string(), value: z.string().optional(), effect: z.enum(TAINT_EFFECTS) });

const node = z.object({
  name: z.string().describe("Unique in the cluster, and fit to be the Node's name."),
  pool: z.string(),
  role: z.enum(["control", "worker"]),
  host: z.string().optional().describe("Set if the user brought this machine. The recipe makes the others."),
  params,
  labels: z.record(z.string(), z.string()).optional().describe("For its Node. Remove those that you set before."),
  taints: z.array(taint).optional().describe("For its Node, likewise."),
  leaving: z.literal(true).optional().describe("It is about to be drained: keep its machine, and leave it alone."),
});

const targets = z.array(z.string()).describe("Names of nodes.");
const role = z.object({ name: z.string(), port: z.int(), targetPort: z.int(), targets });
const loadBalancer = z.object({
  name: z.string(),
  count: z.int(),
  params,
  roles: z.array(role),
  leaving: z
    .literal(true)
    .optional()
    .describe("It is about to be destroyed: keep it, and go on if it does not answer."),
});

const endpoint = z
  .object({ node: z.string().optional(), loadBalancer: z.string().optional() })
  .describe("Where the API is reached: one of the two, by name. Neither, once all is to be destroyed.");

export const topology = z.object({
  version: z.string(),
  network: z.string(),
  params,
  nodes: z.array(node),
  loadBalancers: z.array(loadBalancer),
  endpoint,
});

export type Node = z.infer<typeof node>;
export type LoadBalancer = z.infer<typeof loadBalancer>;
export type Endpoint = z.infer<typeof endpoint>;
export type Topology = z.infer<typeof topology>;

const nodeState = z.enum(["may exist", "exists", "may have joined", "joined", "drained"]);

const nodeVersion = z.string().optional().describe("That of its kubelet, after a kubernetes stage that failed.");

export const inventory = topology.extend({
  nodes: z.array(node.extend({ state: nodeState, address, version: nodeVersion })),
  loadBalancers: z.array(loadBalancer.extend({ state: z.enum(["may exist", "exists"]), address })),
});

export const stageInput = z
  .object({
    apiVersion: z.literal(CONTRACT),
    cluster: z.object({
      namespace: z.string(),
      name: z.string(),
      id: z.string().describe("A DNS label that is this cluster's alone, and survives a restore. Key state by it."),
    }),
    operation: z.enum(OPERATIONS),
    stage: z.enum(STAGES),
    idempotencyKey: z.string().describe("The same for every attempt at one step, and for no other step."),
    attempt: z.int().min(1),
    nodes: z
      .array(z.string())
      .describe(
        "The nodes to drain, reset, clean up, renew or label, or to take a snapshot from. Otherwise the new ones.",
      ),
    current: inventory.optional().describe("What there was before this attempt. Absent at first."),
    target: topology.describe("What there should be after this stage and those that go with it."),
    outputs: z.partialRecord(z.enum(STAGES), anyObject).describe("The latest outputs of each stage."),
  })
  .describe("What a stage finds in /pratique/input.json. Fields may be added within a version.");

export const SECRET_NAME = /^\w[\w.-]{0,99}$/;

export const stageOutput = z
  .strictObject({
    apiVersion: z.literal(CONTRACT).optional(),
    outcome: z.enum(["succeeded", "failed"]).describe("Success takes exit code 0 as well."),
    permanent: z.boolean().optional().describe("Trying again would fail in the same way."),
    message: z.string().optional().describe("Shown in status on failure."),
    nodes: z
      .array(z.strictObject({ name: z.string(), address, joined: z.boolean().optional(), version: nodeVersion }))
      .optional()
      .describe("Every node whose machine exists. Leave it out unless you know: an empty list says that none does."),
    loadBalancers: z
      .array(z.strictObject({ name: z.string(), address }))
      .optional()
      .describe("Every load balancer that exists, likewise."),
    version: z
      .string()
      .optional()
      .describe("From a failed kubernetes stage: the newest version that any part of any node runs, if you know."),
    certificatesExpireAt: z.iso
      .datetime({ offset: true })
      .optional()
      .describe(
        "From kubernetes and renew: when the first certificate that renew renews expires, on any control node.",
      ),
    outputs: anyObject.optional().describe("For later stages. It replaces this stage's earlier outputs."),
    secrets: z
      .record(z.string().regex(SECRET_NAME), z.string().nullable())
      .optional()
      .describe('Files for /pratique/secrets in later stages; null removes one. "kubeconfig" is also published.'),
  })
  .describe("What a stage writes to /pratique/output.json, also on failure.");

export type StageInput = z.infer<typeof stageInput>;
export type StageOutput = z.infer<typeof stageOutput>;

/** The contract as JSON Schemas, by file name. */
export const contractSchemas = (): Record<string, object> => ({
  "input.schema.json": z.toJSONSchema(stageInput, { io: "input" }),
  "output.schema.json": z.toJSONSchema(stageOutput, { io: "input" }),
});
