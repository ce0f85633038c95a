// The stages infrastructure and destroy.
import { cpSync, mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { failedOutput, Failure, refusal, type Report, type StageInput } from "./contract.ts";
import { CREDENTIALS, entriesOf, loginIn, MODULE, siteDocuments } from "./files.ts";
import { machinesIn, mayHaveState, moduleVariables, needsModule, reportOf } from "./machines.ts";
import { tofuMessage } from "./messages.ts";
import { run } from "./programs.ts";
import { rangesOf } from "./site.ts";
import { checkSupported } from "./supported.ts";

type Tofu = (command: string, ...args: string[]) => Promise<string>;

const NOTHING = { nodes: [], loadBalancers: [] };
// Pratique never runs two Jobs for a cluster, and the lock of one that was killed would stop every later one.
const UNATTENDED = ["-input=false", "-lock=false"];
const CHANGING = [...UNATTENDED, "-auto-approve", "-compact-warnings", "-var-file=../variables.json"];

async function initialized(input: StageInput, work: string): Promise<Tofu> {
  const { publicKey } = await loginIn(work);
  const namespace = process.env.STATE_NAMESPACE;
  if (!namespace) throw refusal("the recipe must set STATE_NAMESPACE");
  const entries = entriesOf(MODULE);
  if (entries.length === 0)
    throw refusal(
      `pools with a count and load balancers need an OpenTofu module, and the recipe has none in ${MODULE}`,
    );
  const cwd = join(work, "module");
  mkdirSync(cwd);
  for (const name of entries) cpSync(join(MODULE, name), join(cwd, name), { recursive: true, dereference: true });
  // The suffix may not end in a number, as an id can.
  const kubernetes = { namespace, secret_suffix: `${input.cluster.id}-state`, in_cluster_config: true };
  writeFileSync(join(cwd, "pratique.tf.json"), JSON.stringify({ terraform: { backend: { kubernetes } } }));
  writeFileSync(join(work, "variables.json"), JSON.stringify(moduleVariables(input, CREDENTIALS, publicKey)));

  const env = { HOME: work, TF_IN_AUTOMATION: "1", TF_CLI_ARGS: "-no-color" };
  const tofu: Tofu = async (command, ...args) => {
    const quiet = command === "output" || command === "show";
    const { ok, stdout, stderr } = await run("tofu", [command, ...args], { cwd, env, quiet });
    if (!ok) throw new Error(`tofu ${command}: ${tofuMessage(stderr)}`);
    return stdout;
  };
  await tofu("init", ...UNATTENDED);
  return tofu;
}

/** Says that no machine exists, which lets the KubeCluster be deleted with the same bad credentials. */
function withNothingMade(error: unknown): Failure {
  const { message = "", permanent } = failedOutput(error);
  return new Failure(message, { permanent, ...NOTHING });
}

async function hasEmptyState(tofu: Tofu): Promise<boolean> {
  const shown = JSON.parse(await tofu("show", "-json")) as { values?: { root_module?: object } };
  return Object.keys(shown.values?.root_module ?? {}).length === 0;
}

export async function infrastructure(input: StageInput, work: string): Promise<Report> {
  let tofu: Tofu | undefined;
  try {
    checkSupported(input, rangesOf(await siteDocuments()));
    if (!needsModule(input)) return reportOf(input.target);
    tofu = await initialized(input, work);
    await tofu("apply", ...CHANGING);
  } catch (error) {
    const isEmpty = tofu ? await hasEmptyState(tofu).catch(() => false) : !mayHaveState(input);
    throw isEmpty ? withNothingMade(error) : error;
  }
  return reportOf(input.target, machinesIn(JSON.parse(await tofu("output", "-json")), input.target));
}

export async function destroy(input: StageInput, work: string): Promise<Report> {
  if (needsModule(input)) {
    const tofu = await initialized(input, work);
    await tofu("destroy", ...CHANGING);
  }
  return NOTHING;
}
