import { inSlices } from "../../api/event-loop.ts";
import { isRecord, valueAt } from "../../api/json.ts";
import { valueIfFound } from "../../api/read.ts";
import { SECRETS } from "../../api/resources.ts";
import { found, type Found, type Unknown, type View } from "../../api/view.ts";
import { jobsNamespace, type Settings } from "../../api/settings.ts";
import { saidIn, type Evidence, type StageMessages } from "./job-state.ts";
import { stagesOf, type Recipe, type StageSettings } from "./recipe.ts";
import type { ClusterRecord, Files, Run, SecretVersions } from "./record.ts";
import { objectName } from "./schema.ts";

/** Volume sources spell a reference to a Secret in one of a few ways, at any depth. */
function referencesIn(value: unknown): unknown[] {
  if (Array.isArray(value)) return value.flatMap(referencesIn);
  return Object.entries(isRecord(value) ? value : {}).flatMap(([key, inner]) => {
    if (key === "secretName") return [inner];
    return [/^secret$|[sS]ecret(Key)?Ref$/.test(key) ? valueAt(inner, "name") : undefined, ...referencesIn(inner)];
  });
}

/** The Secrets that these stages are given. */
export const secretNamesIn = (stages: Pick<StageSettings, "env" | "volumes">[]): string[] =>
  [...new Set(referencesIn(stages.map(({ env, volumes }) => [env, volumes])))].filter(
    (name): name is string => typeof name === "string" && objectName.safeParse(name).success,
  );

interface RecipeSecrets {
  versions: SecretVersions;
  data: Files[];
}

async function read(view: View, settings: Settings, names: string[]): Promise<Found<RecipeSecrets> | Unknown> {
  const where = { resource: SECRETS, namespace: jobsNamespace(settings) } as const;
  const reads = await Promise.all(names.map((name) => view.get({ ...where, name }, { live: true })));
  const secrets = reads.map(valueIfFound);
  const versions = Object.fromEntries(names.map((name, i) => [name, secrets[i]?.metadata.resourceVersion ?? ""]));
  const data = secrets.flatMap((secret) => (secret ? [secret.data ?? {}] : []));
  return reads.find((one) => one.is === "unknown") ?? found({ versions, data });
}

/** The Secrets of every stage count, since one can hand a value on to the next. */
export const recipeSecrets = (view: View, settings: Settings, recipe: Recipe): ReturnType<typeof read> =>
  read(view, settings, secretNamesIn(stagesOf(recipe)));

/** Whether every value that the run may have seen is one that its Secrets still have. */
export function isUnchanged({ secretVersions }: Pick<Run, "secretVersions">, now: SecretVersions): boolean {
  if (!secretVersions) return Object.keys(now).length === 0;
  return Object.entries(secretVersions).every(([name, version]) => now[name] === version);
}

/** What a run has said, as far as the KubeCluster's readers may see it. */
export async function saidBy(
  view: View,
  settings: Settings,
  { record, run, recipe }: { record: ClusterRecord; run: Run; recipe?: Recipe },
  evidence: Evidence,
): Promise<Found<StageMessages | "withheld"> | Unknown> {
  const given = secretNamesIn([run.settings, ...stagesOf(recipe)]);
  const secrets = await read(view, settings, [...new Set([...Object.keys(run.secretVersions ?? {}), ...given])]);
  if (secrets.is === "unknown") return secrets;
  const { versions, data } = secrets.value;
  const said = await inSlices(saidIn(record, evidence, data));
  return found(isUnchanged(run, versions) || said.message + said.log === "" ? said : "withheld");
}
