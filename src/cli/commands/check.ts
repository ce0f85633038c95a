import { randomBytes } from "node:crypto";
import { installationKey, KEY_BYTES } from "../../api/installation-key.ts";
import { stringifyJson } from "../../api/json.ts";
import type { KubeObject } from "../../api/object.ts";
import { PODS } from "../../api/resources.ts";
import { count, printable } from "../../api/text.ts";
import { found, unknown, type View } from "../../api/view.ts";
import { yamlOf } from "../../install/yaml.ts";
import { complete, judge } from "../admit.ts";
import { suiteFor } from "../features.ts";
import { readObjects } from "../files/read.ts";
import { lineFor, place, unreadable, withFiles } from "../located.ts";
import { settingsOf, type ClientOptions } from "../options.ts";

interface CheckOptions extends ClientOptions {
  filename: string[];
  output?: "yaml" | "json";
}

/** Files say nothing of what else the cluster holds, except that they start no pods. */
const NO_CLUSTER: View = {
  get: () => Promise.resolve(unknown("it is not in the files")),
  list: ({ resource }) => Promise.resolve(resource === PODS ? found([]) : unknown("there is no cluster to ask")),
};

function format(objects: KubeObject[], output: "yaml" | "json"): string {
  if (output === "json") return `${stringifyJson({ apiVersion: "v1", kind: "List", items: objects }, 2)}\n`;
  return yamlOf(objects);
}

export async function run(options: CheckOptions): Promise<number> {
  const suite = suiteFor(settingsOf(options));
  const { objects, problems } = await readObjects(options.filename);
  const placed = place(objects, options.namespace ?? "default");
  // The installation's key is in the cluster, so a Secret's hash here is only a stand-in, which admission replaces.
  const key = installationKey(randomBytes(KEY_BYTES));
  const context = { view: withFiles(placed, NO_CLUSTER), now: new Date(), key };

  const lines = problems.map(unreadable);
  const tally = { error: problems.length, warning: 0 };
  const results: KubeObject[] = [];
  for (const one of placed) {
    const input = { ...context, ref: one.ref, object: one.object };
    const { mutated, refusals } = await complete(suite, input);
    const findings = [...(mutated ? await judge(suite, { ...input, object: mutated }) : []), ...refusals];
    if (options.output && mutated) results.push(mutated);
    const remarks = findings
      .filter((finding) => finding.is === "error" || finding.is === "warning")
      .map((finding) => ({ finding, line: one.lineOf(finding.path) }));
    const name = `${one.object.kind}/${one.ref.name || (one.object.metadata.generateName ?? "")}`;
    for (const { finding, line } of remarks.sort((a, b) => a.line - b.line)) {
      tally[finding.is]++;
      lines.push(lineFor(one.file, line, finding, name));
    }
  }

  if (!options.output)
    lines.push(`${count(placed.length, "object")}, ${count(tally.error, "error")}, ${count(tally.warning, "warning")}`);
  process.exitCode = tally.error > 0 ? 1 : 0;
  (options.output ? process.stderr : process.stdout).write(lines.map((line) => `${printable(line)}\n`).join(""));
  if (options.output && tally.error === 0) process.stdout.write(format(results, options.output));
  return process.exitCode;
}
