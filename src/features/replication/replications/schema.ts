import { z } from "zod";
import type { KubeObject } from "../../../api/object.ts";
import { MAX_ITEMS } from "../../../api/values.ts";
import { crdOf, jsonPatch, LabelSelector, text } from "../../../framework/crd.ts";
import { REPLICATION } from "../resources.ts";
import { RolloutSpec, RolloutStatus } from "../rollout/schema.ts";

const MAX_OVERRIDES = 50;

const texts = (description: string): z.ZodOptional<z.ZodArray<z.ZodString>> =>
  z.array(z.string()).max(MAX_ITEMS).optional().describe(description);

const places = {
  namespaces: texts('Names, globs such as "team-*", and exceptions such as "!team-x".'),
  namespaceSelector: LabelSelector.optional().describe("More namespaces, by label."),
  clusters: texts("Clusters, as for namespaces. This one is local."),
  clusterSelector: LabelSelector.optional().describe("More clusters, by the labels of their registration."),
};

export const Places = z.strictObject(places);

export const ReplicationSpec = z
  .strictObject({
    source: z
      .strictObject({
        apiVersion: text("For a kind that is not built in. Only its group counts."),
        kind: z.string().min(1).describe("Its kind, such as Secret."),
        name: z.string().min(1).describe("Its name."),
        namespace: text("To ask for a source that another namespace shares. Default: this one."),
      })
      .describe("The object to copy. It is never written to."),
    to: Places.optional().describe("The targets. Default: this namespace, in this cluster."),
    as: z
      .strictObject({
        kind: text("ConfigMap or Secret, for a source that is the other."),
        name: text("The replicas' name."),
        type: text("The type of a replica that is a Secret."),
      })
      .optional()
      .describe("What the replicas are, where that is not what the source is."),
    keys: texts('The data keys to copy: names, globs, "!exceptions" and "NEW=OLD". Default: all.'),
    metadata: texts(
      'Label and annotation keys: "!glob" leaves some out, and a name copies one that stays behind by default.',
    ),
    overrides: z
      .array(z.strictObject({ ...places, patch: jsonPatch("/data/region") }))
      .max(MAX_OVERRIDES)
      .optional()
      .describe("Patches for some targets. Each that matches is applied, in order."),
    onDrift: text("Hold (default) or Overwrite: what becomes of a replica that was edited."),
    onDelete: text(
      "A delay such as 10m (default), Delete or Keep: what becomes of a replica that is no longer wanted.",
    ),
    adopt: text("Never (default), Identical or Always: whether to take over an object that is in the way."),
    allowDetach: z
      .boolean()
      .optional()
      .describe("With false, a target's users cannot detach, edit or delete its replica."),
    paused: z.boolean().optional().describe("Nothing is written or deleted within the grant."),
    rollout: RolloutSpec.optional(),
  })
  .describe("What to copy, where to, and in what shape.");

export type ReplicationSpec = z.infer<typeof ReplicationSpec>;

const count = (description: string): z.ZodOptional<z.ZodInt> => z.int().optional().describe(description);

const status = {
  inSync: text("How many targets are in sync, of how many."),
  targets: z
    .object({
      inSync: count("They have the source's present content."),
      waiting: count("Their namespace does not exist, or the object there is being deleted."),
      held: count("They were edited, or are newer than the source."),
      blocked: count("Another object has the name."),
      failed: count("They cannot be made, read or written."),
      detached: count("Their namespace has taken them over."),
      orphaned: count("They are no longer targets."),
      terminating: count("Their namespace is being deleted."),
      staged: count("A rollout has not reached them, or was reverted."),
    })
    .optional()
    .describe("How many targets have each outcome."),
  notInSync: z
    .array(
      z.object({ cluster: z.string(), namespace: z.string().optional(), outcome: z.string(), message: z.string() }),
    )
    .optional()
    .describe("The first 20 targets that are not in sync, worst first. pratique explain has them all."),
  pendingDeletions: count("How many replicas are due to be deleted."),
  nextDeletionTime: text("When the first of them is."),
  rollout: RolloutStatus.optional(),
};

export type ReplicationStatus = z.infer<z.ZodObject<typeof status>>;

export const replicationDefinition = (): KubeObject =>
  crdOf({
    served: REPLICATION,
    description: "Copies of one object in other namespaces and clusters, or a request for an object that is shared.",
    spec: ReplicationSpec,
    status,
    columns: [
      { name: "Kind", type: "string", jsonPath: ".spec.source.kind" },
      { name: "Source", type: "string", jsonPath: ".spec.source.name" },
      { name: "In sync", type: "string", jsonPath: ".status.inSync" },
      { name: "Revision", type: "string", jsonPath: ".status.rollout.revision", priority: 1 },
      { name: "Phase", type: "string", jsonPath: ".status.rollout.phase", priority: 1 },
      { name: "Stage", type: "string", jsonPath: ".status.rollout.stage", priority: 1 },
    ],
  });
