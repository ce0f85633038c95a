import { z } from "zod";
import { stringifyJson } from "../../api/json.ts";
import { either, quote } from "../../api/text.ts";
import { duration } from "../../api/values.ts";
import { error, MAX_SHOWN, type Finding, type Problem } from "../../framework/finding.ts";
import { misshapen, pathOfIssue } from "../../framework/shape.ts";
import { TAINT_EFFECTS } from "./contract.ts";
import { VERSION } from "./version.ts";

export const MAX_NODES = 500;

/** A record holds a few topologies and the stages' secrets, in a Secret's 1 MiB. */
export const MAX_TOPOLOGY_BYTES = 80 * 1024;

export const bytesOf = (value: unknown): number => (value === undefined ? 0 : Buffer.byteLength(stringifyJson(value)));

const OVER_LIMIT = "with params, labels and taints counted for each node, it is over 80 KiB; shorten the params";
export const TOO_LARGE = error("too-large", ["spec"], OVER_LIMIT);

const matching = (pattern: RegExp, example: string): z.ZodString => z.string().regex(pattern, `write ${example}`);

const name = matching(/^[a-z]([a-z0-9-]{0,38}[a-z0-9])?$/, 'up to 40 small letters, digits and "-", from a letter');
export const objectName = matching(/^[a-z0-9]([a-z0-9.-]{0,251}[a-z0-9])?$/, "the name of a Kubernetes object");
const port = z.int().min(1).max(65535);
const params = z.record(z.string(), z.unknown()).optional();

const taint = z.strictObject({
  key: z.string().describe("As a label's key."),
  value: z.string().optional().describe("As a label's value."),
  effect: z.enum(TAINT_EFFECTS).describe("What it does to pods that do not tolerate it."),
});

const pool = z.strictObject({
  name: name.describe("Its machines are called NAME-1, NAME-2 and so on."),
  role: z.enum(["control", "worker"]).describe("What its nodes do. It cannot change."),
  count: z.int().min(0).max(MAX_NODES).optional().describe("How many machines the recipe makes."),
  hosts: z.array(z.string()).max(MAX_NODES).optional().describe("Machines that you have, by address or DNS name."),
  remove: z.array(z.string()).max(MAX_NODES).optional().describe("Nodes to give up before any other, by name."),
  params: params.describe("For the recipe. With count, a change replaces the pool's machines."),
  labels: z.record(z.string(), z.string()).optional().describe("For its Nodes. A change replaces no machine."),
  taints: z.array(taint).max(50).optional().describe("For its Nodes. A change replaces no machine."),
});

const role = z.strictObject({
  name: name.describe('The role named "api" makes this load balancer the API endpoint.'),
  port: port.describe("The port that it listens on."),
  targetPort: port.optional().describe("The port on the nodes. By default, the same."),
  pools: z.array(z.string()).min(1).max(50).describe("The pools whose nodes it sends traffic to."),
});

const loadBalancer = z.strictObject({
  name: name.describe("Tells it from the cluster's others."),
  count: z.int().min(1).max(10).default(1).describe("How many machines serve it."),
  roles: z.array(role).min(1).max(20).describe("What it forwards."),
  params: params.describe("For the recipe."),
});

// No field has a default, which would be an edit of every stored spec, and so would try failed steps again.
const maintenance = z
  .strictObject({
    // A month written as "1m" would leave a minute.
    renewBefore: z
      .string()
      .refine((text) => (duration(text).value ?? 0) >= 3_600_000, 'write an hour or more, such as "30d"')
      .describe("How long before they expire the certificates are renewed. 30d by default."),
    skipSnapshot: z.boolean().describe("Removes and upgrades control nodes without saving etcd first."),
    skipHealthCheck: z.boolean().describe("Pratique does not connect to the cluster to see how it is doing."),
  })
  .partial();

export const clusterSpec = z
  .strictObject({
    recipe: objectName.describe("The ClusterRecipe whose stages do the work. It cannot change."),
    version: matching(VERSION, 'a version such as "v1.34.3"').describe(
      "The Kubernetes version. It can only rise, by one minor version at a time.",
    ),
    network: z.string().default("10.244.0.0/16").describe("The pods' addresses, as a CIDR. It cannot change."),
    onDelete: z.enum(["Destroy", "Keep"]).describe("What deleting this object does to the machines."),
    approval: z
      .enum(["Automatic", "Manual"])
      .default("Automatic")
      .describe(
        "With Manual, a plan that can destroy or restart something waits for the annotation pratique.dev/approve.",
      ),
    paused: z.boolean().optional().describe("No new stage starts. One that is running goes on to its end."),
    maintenance: maintenance.optional().describe("Renewal, snapshots and health checks."),
    register: z.boolean().default(false).describe("Whether it becomes a replication target once built."),
    credentials: z
      .strictObject({ secretName: objectName.describe("A Secret in this namespace.") })
      .optional()
      .describe("What the stages find in /pratique/credentials."),
    params: params.describe("For the recipe."),
    pools: z.array(pool).min(1).max(50).describe("Groups of like nodes."),
    loadBalancers: z.array(loadBalancer).max(10).optional().describe("What stands in front of the pools."),
  })
  .describe("The cluster that is wanted.");

export type Spec = z.output<typeof clusterSpec>;
export type Pool = Spec["pools"][number];

export type Checked<T> = { value: T; errors?: undefined } | { value?: undefined; errors: Finding[] };

function remarkOn(issue: z.core.$ZodIssue): Problem {
  const [path, given] = [pathOfIssue(issue), issue.input];
  const advice =
    issue.code === "invalid_value" ? `write ${either(issue.values.map((one) => quote(String(one))))}` : issue.message;
  if (given === undefined) return { code: "required", path, message: `is required; ${advice}` };
  const message = typeof given === "string" ? `${quote(given)} will not do; ${advice}` : advice;
  return { code: "invalid-value", path, message };
}

/** A spec with its defaults, or what the API server would refuse in it. Files reach `check` without passing there. */
export function parseSpec<T>(schema: z.ZodType<T>, spec: unknown): Checked<T> {
  const { data, error: failure } = schema.safeParse(spec, { reportInput: true });
  if (!failure) return { value: data };
  const remarks = failure.issues.slice(0, MAX_SHOWN).flatMap((issue) => misshapen(schema, issue) ?? remarkOn(issue));
  return {
    errors: remarks.slice(0, MAX_SHOWN).map(({ code, path, message }) => error(code, ["spec", ...path], message)),
  };
}

/** The size is looked at first, since the schema takes time for each fault, and a mutator is sent any number. */
export const checkedSpec = (spec: unknown): Checked<Spec> =>
  bytesOf(spec) > MAX_TOPOLOGY_BYTES ? { errors: [TOO_LARGE] } : parseSpec(clusterSpec, spec);

export const parsedSpec = (spec: unknown): Spec | undefined =>
  bytesOf(spec) > MAX_TOPOLOGY_BYTES ? undefined : clusterSpec.safeParse(spec).data;
