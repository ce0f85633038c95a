import { z } from "zod";
import { withoutNulls } from "../../../api/json.ts";
import { nameOf, type KubeObject } from "../../../api/object.ts";
import { shortName } from "../../../api/resources.ts";
import { requirementsOf, type Selector } from "../../../api/selector.ts";
import { LabelSelector } from "../../../framework/crd.ts";
import type { Path, Problem } from "../../../framework/finding.ts";
import { problemsOf } from "../../../framework/shape.ts";
import type { Budget } from "../budget.ts";
import { givenAt } from "../long-fields.ts";
import { APP_PROFILES } from "../resources.ts";
import { Patch, type Spec } from "../schema/app.ts";
import { asInKubernetes, listOf } from "../schema/fields.ts";
import { readSpec } from "../spec.ts";

export const ProfileSpec = z
  .strictObject({
    namespaceSelector: LabelSelector.optional().describe("The namespaces whose Apps it applies to. Default: all."),
    selector: LabelSelector.optional().describe("The Apps that it applies to, by their labels. Default: all."),
    defaults: asInKubernetes("Fields of an App's spec, under the App's own."),
    patches: listOf(Patch, 20, "Changes to the rendered objects, after the App's own."),
  })
  .describe("Which Apps get what.");

export interface Profile {
  name: string;
  namespaces: Selector;
  apps: Selector;
  defaults: Spec;
  patches: Patch[];
  /** By paths within its spec. */
  problems: Problem[];
}

/** They say what an App is, and other Apps go by them. */
const NOT_DEFAULTS = ["image", "services", "links", "provides", "patches", "secrets", "service.name", "workload.kind"];

/** A field of a profile, where one of an App is expected. */
export const profilePath = ({ name }: Profile, ...path: Path): Path => [
  shortName({ resource: APP_PROFILES, name }),
  "spec",
  ...path,
];

export const isProfilePath = ([top]: Path): boolean => String(top).includes("/");

/** One that is malformed is taken to match every App, so that none is rendered without it. */
export async function readProfile(budget: Budget, object: KubeObject): Promise<Profile> {
  const { data = {}, error } = ProfileSpec.safeParse(withoutNulls(object.spec ?? {}), { reportInput: true });
  const { spec: defaults = {}, problems: ofDefaults = [] } = await readSpec(budget, data.defaults ?? {});
  const problems: Problem[] = [
    ...(error?.issues ?? []).flatMap((issue) => problemsOf(ProfileSpec, issue)),
    ...ofDefaults.map((problem) => ({ ...problem, path: ["defaults", ...problem.path] })),
    ...NOT_DEFAULTS.filter((field) => givenAt(defaults, field) !== undefined).map((field): Problem => ({
      code: "conflicting-fields",
      path: ["defaults", ...field.split(".")],
      message: field === "patches" ? "belongs in spec.patches" : "is for each App to say; remove it",
    })),
  ];
  const [namespaces = [], apps = []] = [data.namespaceSelector, data.selector].map((one) => requirementsOf(one ?? {}));
  return { name: nameOf(object), namespaces, apps, defaults, patches: data.patches ?? [], problems };
}
