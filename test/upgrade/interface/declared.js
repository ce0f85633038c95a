import { readFile } from "node:fs/promises";
import { join } from "node:path";
import { parse } from "yaml";
import { annotationsOf } from "./annotations.js";
import { commandsOf, exitCodesOf } from "./commands.js";

/** A field that is called "description" has a schema for its value, and so stays. */
export const withoutDescriptions = (value) =>
  JSON.parse(
    JSON.stringify(value, (key, member) => (key === "description" && typeof member === "string" ? undefined : member)),
  );

const byName = (list, describe) =>
  Object.fromEntries(list.map((one) => [one.metadata?.name ?? one.name, describe(one)]));

/** The CRDs and ClusterRoles in the output of `pratique manifests`. */
export function declaredBy({ crds, hub }) {
  const versionOf = ({ served, subresources, additionalPrinterColumns = [], schema }) => ({
    served,
    subresources,
    columns: byName(additionalPrinterColumns, ({ type, jsonPath, priority = 0 }) => ({ type, jsonPath, priority })),
    accepts: schema.openAPIV3Schema,
  });
  return {
    crds: byName(crds, ({ spec: { scope, names, versions } }) => ({
      scope,
      names,
      versions: byName(versions, versionOf),
    })),
    clusterRoles: hub.filter(({ kind }) => kind === "ClusterRole").map(({ metadata }) => metadata.name),
  };
}

/** The rest of what a version promises that can be seen with no cluster. */
export async function interfaceOf(version) {
  const read = async (path) => withoutDescriptions(parse(await readFile(join(version.root, path), "utf8")));
  const [commands, exitCodes, annotations] = await Promise.all(
    [commandsOf, exitCodesOf, annotationsOf].map((one) => one(version)),
  );
  const defaults = await read("chart/values.yaml");
  defaults.image = defaults.image.replace((await read("package.json")).version, "VERSION");
  return {
    commands,
    exitCodes,
    annotations,
    chart: { defaults, accepts: await read("chart/values.schema.json") },
    stageContract: {
      produces: await read("recipes/contract/v1/input.schema.json"),
      accepts: await read("recipes/contract/v1/output.schema.json"),
    },
  };
}
