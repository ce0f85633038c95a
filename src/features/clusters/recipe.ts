import { z } from "zod";
import { valueAt } from "../../api/json.ts";
import type { KubeObject } from "../../api/object.ts";
import { firstFew } from "../../api/text.ts";
import { duration } from "../../api/values.ts";
import { error, warning, type Finding } from "../../framework/finding.ts";
import { OPTIONAL_STAGES, REQUIRED_STAGES, STAGES, type OptionalStage, type Stage } from "./contract.ts";
import { isCidr } from "./network.ts";
import { objectName, parseSpec, type Checked } from "./schema.ts";
import { compareVersions } from "./version.ts";

const span = z.string().refine((text) => Boolean(duration(text).value), 'write a duration such as "10m"');
const asInPod = (what: string): string => `${what}, as in a pod.`;
const namedItems = z.array(z.looseObject({ name: z.string() }));

const stageSettings = z
  .strictObject({
    image: z.string().regex(/^\S+$/, "write an image's name").describe("Any image. It needs no shell."),
    imagePullPolicy: z.enum(["Always", "IfNotPresent", "Never"]).describe(asInPod("When to pull")),
    imagePullSecrets: namedItems.describe("Secrets in the namespace for Jobs."),
    command: z.array(z.string()).describe("By default, the image's entrypoint."),
    args: z.array(z.string()).describe(asInPod("Arguments")),
    env: namedItems.describe("Variables, as in a pod. A stage's are added to the defaults."),
    serviceAccountName: objectName.describe("In the namespace for Jobs. Without it, the stage gets no token."),
    runAsUser: z.int().min(0).describe("The stage's user and group. 65532 by default."),
    resources: z.looseObject({}).describe(asInPod("Requests and limits")),
    volumes: namedItems.describe(asInPod("Volumes")),
    volumeMounts: namedItems.describe(asInPod("Mounts")),
    nodeSelector: z.record(z.string(), z.string()).describe(asInPod("Where it may run")),
    tolerations: z.array(z.looseObject({})).describe(asInPod("Tolerations")),
    timeout: span.describe("How long one attempt may take. 30m by default."),
    gracePeriod: span.describe("The time between SIGTERM and SIGKILL. 1m by default."),
    attempts: z.int().min(1).max(20).describe("How often it is tried. 3 by default."),
    backoff: span.describe("The wait before the second attempt, which then doubles. 10s by default."),
    skip: z.boolean().describe("The recipe has nothing to do here: the stage succeeds with no Job."),
  })
  .partial();

const bound = z.string().regex(/^v\d{1,3}\.\d{1,3}(\.\d{1,3})?$/, 'write a version such as "v1.34" or "v1.34.3"');

const supports = z
  .strictObject({
    minVersion: bound.describe("The oldest Kubernetes version."),
    maxVersion: bound.describe("The newest. Without a patch number, it stands for all of that minor version."),
    serviceNetwork: z
      .string()
      .refine(isCidr, 'write a CIDR such as "10.96.0.0/12"')
      .describe(
        "The Services' addresses. The pods' must be of the same IP family, and apart from these and the hosts.",
      ),
    nodeCIDRMaskSize: z.int().min(1).max(128).describe("The prefix length of each node's part of the pods' addresses."),
  })
  .partial();
export type Supports = z.output<typeof supports>;

export const recipeSpec = z
  .strictObject({
    defaults: stageSettings.optional().describe("What holds for every stage that does not say otherwise."),
    stages: z
      .strictObject(Object.fromEntries(STAGES.map((stage) => [stage, stageSettings.optional()])))
      .optional()
      .describe("Each stage's own settings."),
    optionalStages: z
      .array(z.enum(OPTIONAL_STAGES))
      .max(OPTIONAL_STAGES.length)
      .optional()
      .describe("Those that the recipe has. It is never sent the others."),
    supports: supports.optional().describe("What it can build. A KubeCluster that asks for anything else is refused."),
  })
  .describe("How each stage runs.");

type Given = z.output<typeof stageSettings>;
const STANDARD = { runAsUser: 65532, timeout: "30m", gracePeriod: "1m", attempts: 3, backoff: "10s" };
const IN_STANDARD = { runAsUser: true, timeout: true, gracePeriod: true, attempts: true, backoff: true } as const;

/** A stage's settings once the defaults are in. */
export const fullSettings = stageSettings.required(IN_STANDARD);
export type StageSettings = z.output<typeof fullSettings>;

/** The settings of each stage that it has. */
export type Recipe = Partial<Record<Stage, StageSettings>> & { supports?: Supports };

export const stagesOf = (recipe: Recipe = {}): StageSettings[] => STAGES.flatMap((name) => recipe[name] ?? []);

export const optionalStagesOf = (recipe: Recipe): OptionalStage[] => OPTIONAL_STAGES.filter((name) => recipe[name]);

export const millisecondsOf = (text: string): number => duration(text).value ?? 0;

function over(defaults: Given, own: Given = {}): StageSettings {
  const env = own.env && new Map([...(defaults.env ?? []), ...own.env].map((variable) => [variable.name, variable]));
  return { ...STANDARD, ...defaults, ...own, env: env ? [...env.values()] : (defaults.env ?? []) };
}

/** Every stage's settings. A recipe must have them all, or a cluster could be built that cannot be destroyed. */
export function recipeIn({ spec }: KubeObject): Checked<Recipe> {
  const { value, errors } = parseSpec(recipeSpec, spec);
  if (errors) return { errors };
  const defaults = over({}, value.defaults);
  const names = [...new Set([...REQUIRED_STAGES, ...(value.optionalStages ?? [])])];
  const stages = names.map((name) => [name, over(defaults, value.stages?.[name])] as const);
  const lacking = stages.filter(([, { image, skip }]) => image === undefined && !skip).map(([name]) => name);
  if (lacking.length === 0) return { value: { ...Object.fromEntries(stages), supports: value.supports } };
  const message = `there is no image for ${firstFew(lacking, 10)}; give one here or in spec.stages, or "skip: true" there`;
  return { errors: [error("required", ["spec", "defaults", "image"], message)] };
}

export function checkRecipe(object: KubeObject): Finding[] {
  const { value: recipe, errors } = recipeIn(object);
  if (!recipe) return errors;
  const { minVersion, maxVersion } = recipe.supports ?? {};
  const isEmpty = minVersion && maxVersion && compareVersions(minVersion, maxVersion) > 0;
  const unlisted = OPTIONAL_STAGES.filter((name) => !recipe[name] && valueAt(object.spec, "stages", name));
  return [
    ...(isEmpty
      ? [error("invalid-value", ["spec", "supports", "minVersion"], "it is later than maxVersion; swap them")]
      : []),
    ...unlisted.map((name) =>
      warning("no-effect", ["spec", "stages", name], "it never runs; list it in spec.optionalStages"),
    ),
  ];
}
