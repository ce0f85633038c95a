import { z } from "zod";
import { firstFew } from "../../api/text.ts";
import { OPTIONAL_STAGES, STAGES, topology, type Endpoint, type Node, type Stage, type Topology } from "./contract.ts";
import { namesOf } from "./topology.ts";

/** One Job's worth of work. */
export const stepSchema = z.object({
  stage: z.enum(STAGES),
  description: z.string(),
  target: topology,
  /** The nodes that it acts on, or that are new. */
  nodes: z.array(z.string()),
  /** Its failure is only reported. */
  optional: z.boolean().optional(),
});
export type Step = z.infer<typeof stepSchema>;

/** What a plan's steps depend on, besides the spec and what there is. */
export const factsSchema = z.object({
  /** Those that the recipe has. */
  stages: z.array(z.enum(OPTIONAL_STAGES)).optional(),
  /** Control nodes that a health check has found to be ready, and to be down. */
  up: z.array(z.string()).optional(),
  down: z.array(z.string()).optional(),
  /** The node that is the endpoint, if it does not answer. It may only be out of Pratique's reach. */
  unreachable: z.string().optional(),
});
export type Facts = z.infer<typeof factsSchema>;

export const listed = (items: { name: string }[]): string => firstFew(namesOf(items), 5);

export const endpointText = ({ node, loadBalancer = "" }: Endpoint): string => node ?? `load balancer ${loadBalancer}`;

export function step(stage: Stage, description: string, target: Topology, nodes: Node[] = []): Step {
  return { stage, description, target, nodes: namesOf(nodes) };
}
