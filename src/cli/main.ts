#!/usr/bin/env node
import { Command, CommanderError, Option } from "commander";
import { createRequire } from "node:module";
import { API_TIMEOUT_MS, PROBE_PORT, WEBHOOK_PORT } from "../api/installed.ts";
import { basename } from "node:path";
import { LEVELS } from "../api/preflight.ts";
import { PUBLISHED_SETTINGS, SETTINGS_READERS } from "../api/settings.ts";
import { STAGE_DIR, WRAPPER_PORT } from "../api/stage-result.ts";
import { either, messageOf, printable } from "../api/text.ts";
import { durationWithin, listOf, oneOf, refuse, type Parser } from "../api/values.ts";
import { anyText, label, option, toggle, wholeNumber, withVariable } from "./options.ts";
import { addSettings, ALL_SETTINGS, type Setting } from "./options.ts";
import { formatOption } from "./report/index.ts";

const { version, description } = createRequire(import.meta.url)("../../package.json") as Record<string, string>;
// kubectl runs a plugin by the name of its link, which Node leaves in the arguments.
const name = basename(process.argv[1] ?? "") === "kubectl-pratique" ? "kubectl pratique" : "pratique";
const program = new Command(name)
  .description(description ?? "")
  .version(version ?? "")
  .exitOverride();

/** It gives the exit code. */
type Run = (options: never, ...operands: string[]) => Promise<number>;

/** Its code is in commands/NAME.ts, which is loaded only when it runs, so that `check` does not pay for a server. */
function command(usage: string, summary: string, settings: Setting[], options: Option[]): Command {
  const it = program.command(usage, { hidden: usage === "wrapper" }).description(summary);
  it.showHelpAfterError(`See: ${name} ${it.name()} --help`);
  for (const one of options) it.addOption(one);
  // The server is where the settings come from.
  const readsSettings = usage !== "serve" && settings.length > 0 && options.some(({ long }) => long === "--kubeconfig");
  return addSettings(it, settings).action(async () => {
    if (readsSettings) await (await import("./installed-settings.ts")).addInstalledSettings(it, settings);
    const { run } = (await import(`./commands/${it.name()}.js`)) as { run: Run };
    process.exitCode = await run(it.opts<never>(), ...it.args);
  });
}

const INSTALLED: Setting[] = [...PUBLISHED_SETTINGS];
const SANDBOX: Setting[] = ["features", "replicateKinds", "excludeNamespaces", "enforcement"];
const OFFLINE: Setting[] = [...SANDBOX, "clusterDomain", "namespace"];
const REPLICATING: Setting[] = ["replicateKinds", "excludeNamespaces", "excludeKeys", "clusterName", "namespace"];

const inNamespace = (): Option => option("-n, --namespace <NAME>", "the namespace, as for kubectl", label);
const cluster = (): Option[] => [
  option("--kubeconfig <FILE>", "the kubeconfig to use", anyText),
  option("--context <NAME>", "the kubeconfig's context to use", anyText),
];
const clientCa = (): Option =>
  option("--client-ca <FILE>", "answer only callers with a certificate from this authority, given as PEM", anyText);
const imageName: Parser<string> = (value) =>
  /^[a-z0-9[][\w.:/@[\]-]*$/i.test(value) ? { value } : refuse('write one like "registry.example/pratique:1"');
const pageAddress: Parser<string> = (value) =>
  /^https?:\/\/[\w.~:/?@!$&()*+,;=%[\]-]+$/.test(value)
    ? { value }
    : refuse('write the address of docs/reference/alerts.md, with no "#"');
const files = (): Option[] => [
  new Option("-f, --filename <PATH...>", "files, folders, or - for standard input"),
  new Option("-k, --kustomize <DIR...>", "folders to build with kustomize"),
  new Option("--exclude <GLOB...>", "files and folders for -f to leave out"),
];

const port = wholeNumber(1, 65535);
const unprivilegedPort = wholeNumber(1024, 65535);
const level = oneOf("debug", "info", "warn", "error");

const serving = [
  ...cluster(),
  toggle("--webhook-only", "answer reviews, and reconcile nothing"),
  toggle("--controller-only", "reconcile, and answer no reviews"),
  option("--host <ADDRESS>", "the address to listen on (default: all in a pod, else 127.0.0.1)", anyText),
  option("--webhook-port <PORT>", "the HTTPS port; with --controller-only, 0 for none", wholeNumber(0, 65535)).default(
    WEBHOOK_PORT,
  ),
  option("--probe-port <PORT>", "a plain HTTP port for probes and metrics (default: none)", port),
  option("--tls-cert <FILE>", "the server's certificate, as PEM (default: it makes and renews its own)", anyText),
  option("--tls-key <FILE>", "its private key, as PEM", anyText),
  clientCa(),
  option("--cert-lifetime <DURATION>", "how long a self-made certificate lasts", durationWithin("1m", "3650d")).default(
    90 * 86_400_000,
    "90d",
  ),
  option(
    "--shutdown-delay <DURATION>",
    "when told to stop, serve until no review has come for this long (default: 5s in a pod, else 0s)",
    durationWithin("0s", "30s"),
  ),
  option("--pull-from <KUBECONFIG>", "a hub to pull replicas from", anyText),
  toggle("--trust-kubeconfigs", "let registered clusters' kubeconfigs run commands and name files"),
  toggle("--loopback-only", "connect only to registered clusters that are on loopback"),
  option(
    "--api-timeout <DURATION>",
    "how long an API server may take to answer; the Lease lasts 1.5 times this",
    durationWithin("1s", "5m"),
  ).default(API_TIMEOUT_MS, `${API_TIMEOUT_MS / 1000}s`),
  option("--log-level <LEVEL>", "debug, info, warn or error", level).default("info"),
];
const serve = command("serve", "run the webhook and the controller", ALL_SETTINGS, serving.map(withVariable));
serve.hook("preAction", async (it) => (await import("./serving/variables.ts")).refuseUnknownVariables(it));

const image = `localhost/pratique:${version ?? ""}`;
command("manifests", "print the installation, for kubectl apply", INSTALLED, [
  option("--image <IMAGE>", "the image that you built; none is published", imageName).default(image),
  new Option("--crds", "print only the CRDs, which are otherwise left out"),
  new Option("--for-hub", "print only the account that a hub needs in a cluster that it pushes to").conflicts("crds"),
  new Option("--cert-manager", "have cert-manager issue the certificate"),
  new Option("--monitoring", "add a ServiceMonitor, alert rules and a Grafana dashboard"),
  option("--runbook-url <URL>", "the address of docs/reference/alerts.md, for the alerts' links", pageAddress),
  new Option("--host-network", "put the webhook on its node's network, for an API server that cannot reach pods"),
  option("--webhook-port <PORT>", "the webhook's HTTPS port", unprivilegedPort).default(WEBHOOK_PORT),
  option("--probe-port <PORT>", "its port for probes and metrics", unprivilegedPort).default(PROBE_PORT),
  option("--settings-readers <GROUPS>", "who may read the settings, as commands do", listOf(anyText)).default(
    SETTINGS_READERS,
    SETTINGS_READERS.join(),
  ),
  clientCa(),
]);

command(
  "audit",
  "find what keeps live workloads from working; it needs no installation, and writes nothing",
  [],
  [inNamespace(), new Option("-A, --all-namespaces", "every namespace"), formatOption(), ...cluster()],
);

command("check", "run admission on files, with no cluster", OFFLINE, [
  ...files(),
  inNamespace(),
  option("-o, --output <FORMAT>", "print the objects as they would be stored: yaml or json", oneOf("yaml", "json")),
  option("--preflight <LEVEL>", `${either(LEVELS)} (default: as a Namespace among the files says)`, oneOf(...LEVELS)),
  formatOption(),
]);

const converting = (): Option[] => [
  ...files(),
  inNamespace(),
  option("-o, --output <FORMAT>", "yaml, or json for one List", oneOf("yaml", "json")).default("yaml"),
];
command("render", "print the objects that Apps become, with no cluster", ["clusterDomain"], converting());

command(
  "import",
  "print files again, with their workloads turned into Apps",
  ["namespace"],
  [...converting(), new Option("--adopt", "mark the Apps to take over the objects that exist")],
);

command("plan", "show what applying files would change in the cluster", INSTALLED, [
  ...files(),
  inNamespace(),
  formatOption(),
  ...cluster(),
]);

command("status [KIND/NAME]", "show how all that uses Pratique stands, worst first", INSTALLED, [
  inNamespace(),
  new Option("-A, --all-namespaces", "every namespace"),
  option("--by <cluster>", "sum up the replicas, in one line for each cluster", oneOf("cluster")),
  new Option("--exit-code", "exit with 1 unless all is ready"),
  option("-o, --output <FORMAT>", "json", oneOf("json")),
  ...cluster(),
]);

command("explain <KIND/NAME>", "say why a replica is or is not there, and what to do", REPLICATING, [
  option("--to <[CLUSTER/]NAMESPACE>", "the target to explain (default: all of them)", anyText),
  inNamespace(),
  ...cluster(),
]);

command(
  "logs <kubecluster/NAME>",
  "print the log of a cluster's running or last stage",
  ["namespace"],
  [
    new Option("-f, --follow", "go on through the plan's stages, until it ends, fails or waits"),
    inNamespace(),
    ...cluster(),
  ],
);

command(
  "rotate-key",
  "replace the installation's key; no pod restarts",
  ["namespace"],
  [
    // A dead watch is noticed after 50 s, at the default --api-timeout.
    option("--wait <DURATION>", "how long running instances get for each step", durationWithin("0s", "1h")).default(
      60_000,
      "1m",
    ),
    new Option("--revoke-previous", "then stop trusting the seals of earlier keys, as after a leak"),
    ...cluster(),
  ],
);

command("sandbox", "run Pratique on a real control plane on loopback, until Ctrl-C", SANDBOX, [
  option("--dir <DIR>", "the folder for its kubeconfig, data and logs", anyText).default(".sandbox"),
  option("--clusters <N>", "how many clusters: local, then edge-1 and so on", wholeNumber(1, 8)).default(1),
  new Option("--no-examples", "start empty"),
]);

const wrapping = [
  option("--namespace <NAME>", "the namespace of the Secret", label).makeOptionMandatory(),
  option("--secret <NAME>", "the Secret to write to", anyText).makeOptionMandatory(),
  option("--dir <DIR>", "the folder that the stage writes to", anyText).default(STAGE_DIR),
  option("--port <PORT>", "where to listen once the stage may start", port).default(WRAPPER_PORT),
  option("--kubeconfig <FILE>", "the kubeconfig to use outside a pod", anyText),
];
command("wrapper", "carry a stage's output back; the Jobs of clusters run it", [], wrapping);

// A reader such as `head` may leave early, which is no failure.
process.stdout.on("error", (error: NodeJS.ErrnoException) =>
  process.exit(error.code === "EPIPE" ? process.exitCode : 2),
);

try {
  await program.parseAsync();
} catch (error) {
  if (!(error instanceof CommanderError))
    console.error(`${name}: ${messageOf(error).split("\n").map(printable).join("\n")}`);
  process.exit(error instanceof CommanderError && error.exitCode === 0 ? 0 : 2);
}
