import { z } from "zod";
import type { KubeObject } from "../../api/object.ts";
import { firstFew } from "../../api/text.ts";
import { duration } from "../../api/values.ts";
import { error } from "../../framework/finding.ts";
import { STAGES, type Stage } from "./contract.ts";
import { objectName, parseSpec, type Checked } from "./schema.ts";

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

export const recipeSpec = z
  .strictObject({
    defaults: stageSettings.optional().describe("What holds for every stage that does not say otherwise."),
    stages: z
      .strictObject(Object.fromEntries(STAGES.map((stage) => [stage, stageSettings.optional()])))
      .optional()
      .describe("Each stage's own settings."),
  })
  .describe("How each stage runs.");

type Given = z.output<typeof stageSettings>;
const STANDARD = { runAsUser: 65532, timeout: "30m", gracePeriod: "1m", attempts: 3, backoff: "10s" };
const IN_STANDARD = { runAsUser: true, timeout: true, gracePeriod: true, attempts: true, backoff: true } as const;

/** A stage's settings once the defaults are in. */
export const fullSettings = stageSettings.required(IN_STANDARD);
export type StageSettings = z.output<typeof fullSettings>;
export type Recipe = Record<Stage, StageSettings>;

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
  const recipe = Object.fromEntries(STAGES.map((name) => [name, over(defaults, value.stages?.[name])])) as Recipe;
  const lacking = STAGES.filter((name) => recipe[name].image === undefined && !recipe[name].skip);
  if (lacking.length === 0) return { value: recipe };
  const message = `there is no image for ${firstFew(lacking, 10)}; give one here or in spec.stages, or "skip: true" there`;
  return { errors: [error("required", ["spec", "defaults", "image"], message)] };
}
