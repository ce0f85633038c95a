import { z } from "zod";
import { text } from "../../../framework/crd.ts";

const MAX_STAGES = 20;

const stages = (description: string): z.ZodArray<z.ZodString> =>
  z.array(z.string()).max(MAX_STAGES).describe(description);

export const RolloutSpec = z
  .strictObject({
    by: z.string().describe("The key of a label of the cluster's registration or, failing that, of the namespace."),
    order: stages("Its values, one for each stage. Targets with another value, or none, go last."),
    wait: text("How long a stage must stay healthy. Default: 1m."),
    timeout: text("How long it may take to become so. Default: 10m."),
    manual: stages('The stages that wait for the annotation pratique.dev/approve. "*" is the last.').optional(),
    onFailure: text("Halt (default), or Revert to put the last good content back."),
  })
  .describe("Releases each change in stages, and watches the workloads that use it.");

const Holdup = z.object({
  cluster: text("Without it, this is about the whole stage."),
  namespace: z.string().optional(),
  workload: text("As KIND/NAME. Without it, this is about the replica or the cluster."),
  message: z.string(),
});

export type Holdup = z.infer<typeof Holdup>;

const Baseline = z.object({
  stage: z.string(),
  broken: z.array(z.string()).optional().describe("Hashes of the names of what was broken before."),
  isWatched: z.boolean().optional().describe("Whether it had a workload that restarts for that content."),
  hasPassed: z.boolean().optional().describe("Whether it has stayed healthy on it."),
});

export const RolloutStatus = z
  .object({
    revision: z.string().describe("Stands for the present content of the source, as it is shaped."),
    phase: z.enum(["Progressing", "AwaitingApproval", "Halted", "Reverted", "Complete"]).describe("How it stands."),
    stage: text('The stage that it has come to. "*" is the last.'),
    reason: z.enum(["Timeout", "KeyNeeded", "NoTargets"]).optional().describe("Why the stage has failed."),
    failed: z.array(Holdup).optional().describe("The first 20 workloads and replicas that failed it."),
    waitingFor: z.array(Holdup).optional().describe("The first 20 that hold it up."),
    holdups: z.int().optional().describe("How many there are of those."),
    timeOnly: z
      .array(z.string())
      .optional()
      .describe("Where no restarted workload could be watched, so that the stage passed after its wait alone."),
    lastGood: text("The last revision that was complete."),
    startTime: text("When the revision was first written."),
    stageStartTime: text("When it was written to this stage."),
    waitingSince: text("When the stage's timeout began."),
    healthySince: text("Since when the stage has been healthy."),
    wasHealthy: z.boolean().optional().describe("Whether it has been at some time."),
    availablePods: z.int().optional().describe("How many its workloads had when it last was."),
    approval: text("The value of pratique.dev/approve, once that has been used."),
    baselines: z
      .array(Baseline)
      .optional()
      .describe("The stages that got unproven content, and have yet to recover from it."),
    stagesHash: text("Stands for by and order. When they change, the rollout starts over."),
    sourceVersion: text("The resourceVersion of the source that this is about."),
  })
  .describe("How the latest change is being released.");

export type Progress = z.infer<typeof RolloutStatus>;
