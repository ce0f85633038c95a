import type { Command } from "commander";
import { PUBLISHED_SETTINGS, SETTINGS_REF } from "../api/settings.ts";
import { printable, quote } from "../api/text.ts";
import { Client } from "../kube/client.ts";
import { FEATURE_NAMES } from "./features.ts";
import { connectionOf, unlessForbidden, type LiveOptions } from "./live.ts";
import { flagOf, parserOf, type Setting } from "./options.ts";

const WHERE = `the ConfigMap ${SETTINGS_REF.namespace}/${SETTINGS_REF.name}`;

/** Nothing if no installation has published any, or the user may not read them. */
async function publishedIn(options: LiveOptions): Promise<Record<string, string>> {
  // The command says so itself, once it has looked at its own arguments.
  const connection = await connectionOf(options).catch(() => undefined);
  if (!connection) return {};
  const client = new Client(connection);
  const published = await unlessForbidden(connection, client.get(SETTINGS_REF)).finally(() => client.close());
  return published?.data ?? {};
}

/** The installation may be newer than this command. */
function knownAmong(features: string[]): string[] {
  for (const name of features.filter((one) => !FEATURE_NAMES.includes(one)))
    console.error(printable(`warning: the installation has the feature ${quote(name)}, which this version lacks`));
  return features.filter((name) => FEATURE_NAMES.includes(name));
}

/** Gives a command the installation's value of each setting that neither a flag nor a variable has given. */
export async function addInstalledSettings(command: Command, settings: Setting[]): Promise<void> {
  const published = await publishedIn(command.opts<LiveOptions>());
  const hasLongerName = command.options.some(({ long }) => long === "--pratique-namespace");
  for (const setting of PUBLISHED_SETTINGS.filter((one) => settings.includes(one))) {
    const name = setting === "namespace" && hasLongerName ? "pratiqueNamespace" : setting;
    const text = published[setting];
    if (text === undefined || (command.getOptionValueSource(name) ?? "default") !== "default") continue;
    const { value, problems } = parserOf(setting)(text);
    if (problems)
      throw new Error(`${WHERE} has a bad ${setting}: ${problems.join("; ")}. To go on, give ${flagOf(name)}`);
    command.setOptionValueWithSource(name, setting === "features" ? knownAmong(value as string[]) : value, "config");
  }
}
