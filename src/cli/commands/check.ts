import { randomBytes } from "node:crypto";
import { installationKey, KEY_BYTES } from "../../api/installation-key.ts";
import type { KubeObject } from "../../api/object.ts";
import type { Level } from "../../api/preflight.ts";
import { PODS } from "../../api/resources.ts";
import { found, unknown, type View } from "../../api/view.ts";
import { APP_PROFILES } from "../../features/apps/resources.ts";
import { promisedBy } from "../../features/replication/promised.ts";
import { fieldOf, only, type Finding } from "../../framework/finding.ts";
import { mutateObject, validateObject, validatePatch } from "../checks/admit.ts";
import { invalidNames } from "../checks/names.ts";
import { validateSecretTemplate } from "../checks/secret-templates.ts";
import { typosInBuiltInType } from "../checks/unknown-kinds.ts";
import { suiteFor } from "../features.ts";
import { readInputs, type InputOptions } from "../files/index.ts";
import { itemsFor, place, withFiles, type Placed } from "../located.ts";
import { settingsOf, type ClientOptions } from "../options.ts";
import { printed, type Output } from "../output.ts";
import type { Judged } from "../preflight/files.ts";
import { addOfflinePreflight } from "../preflight/offline.ts";
import { exitCodeFor, report, summaryOf, type ReportOptions } from "../report/index.ts";

interface CheckOptions extends ClientOptions, InputOptions, ReportOptions {
  output?: Output;
  preflight?: Level;
}

/** Files say nothing of what else the cluster holds, except that they start no pods, and Apps are taken to have no other profiles. */
const NO_CLUSTER: View = {
  get: () => Promise.resolve(unknown("it is not in the files")),
  list: ({ resource }) =>
    Promise.resolve([PODS, APP_PROFILES].includes(resource) ? found([]) : unknown("there is no cluster to ask")),
};

/** What the API server would refuse before admission, unless a finding already says so. */
function identityWarnings(object: KubeObject, findings: Finding[]): Finding[] {
  const blamed = new Set(only("error", findings).map(({ path }) => fieldOf(path)));
  return [...typosInBuiltInType(object), ...invalidNames(object)].filter(({ path }) => !blamed.has(fieldOf(path)));
}

export async function run(options: CheckOptions): Promise<number> {
  if (options.output && options.format !== "text")
    throw new Error(`--output and --format ${options.format} would both print to standard output; leave one out`);
  const settings = settingsOf(options);
  const suite = suiteFor(settings);
  if (options.preflight && !suite.preflight)
    throw new Error('--preflight needs the feature "preflight", which --features leaves out');
  const { objects, patches, problems } = await readInputs(options);
  const placed = place(objects, options.namespace ?? "default");
  // The installation's key is in the cluster, so a Secret's hash here is only a stand-in, which admission replaces.
  const key = installationKey(randomBytes(KEY_BYTES));
  const context = { view: withFiles(placed, NO_CLUSTER), now: new Date(), key };

  const judged: (Placed & Judged)[] = [];
  const results: KubeObject[] = [];
  for (const one of placed) {
    const input = { ...context, ref: one.ref, object: one.object };
    const { mutated, refusals } = await mutateObject(suite, input);
    const findings = [...(mutated ? await validateObject(suite, { ...input, object: mutated }) : []), ...refusals];
    if (options.output && mutated) results.push(mutated);
    findings.push(...(await validateSecretTemplate(suite, input)), ...identityWarnings(one.object, findings));
    judged.push({ ...one, object: mutated ?? one.object, findings });
  }
  if (suite.preflight) {
    const replicas = await Promise.all(
      placed.map(({ ref, object }) => promisedBy(settings, context.view, ref, object)),
    );
    const files = judged.filter(({ ref }) => !suite.excludes(ref));
    await addOfflinePreflight(suite, suite.preflight, { files, replicas: replicas.flat() }, options.preflight);
  }
  const items = [...problems, ...judged.flatMap((one) => itemsFor(one, one.findings))];
  for (const patch of place(patches, options.namespace ?? "default"))
    items.push(...itemsFor(patch, validatePatch(suite, { ...context, ref: patch.ref, object: patch.object })));

  const code = (process.exitCode = exitCodeFor(items));
  if (options.output) process.stderr.write(report("text", items));
  else process.stdout.write(report(options.format, items, summaryOf(placed.length, items)));
  if (options.output && code === 0) process.stdout.write(printed(results, options.output));
  return code;
}
