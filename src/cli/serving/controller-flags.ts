import type { Logger } from "pino";
import { COMPONENTS, NAME } from "../../api/installed.ts";
import type { Container } from "../../api/pod-template.ts";
import { DEPLOYMENTS, LEASES } from "../../api/resources.ts";
import type { Client } from "../../kube/client.ts";
import { ALL_SETTINGS, flagOf, variableFor } from "../options.ts";

const { deployment } = COMPONENTS.controller;

/** The flags that the controller acts on. */
const FLAGS = [
  ...ALL_SETTINGS.filter((setting) => setting !== "enforcement").map(flagOf),
  ...["--pull-from", "--trust-kubeconfigs", "--loopback-only"],
];

/** Those of a process's flags and variables that the controller acts on, and that this container lacks. */
export function lackedBy({ args = [], env = [], envFrom }: Container, argv: string[], variables: string[]): string[] {
  // Kubernetes has expanded the process's own arguments, and no value of `envFrom` can be seen.
  const has = (flag: string, arg: string): boolean =>
    args.some((one) => one === arg || (one.startsWith(`${flag}=`) && one.includes("$")));
  const lacks = (name: string): boolean =>
    variables.includes(name) && !envFrom && !env.some((one) => one.name === name);
  return FLAGS.flatMap((flag) => [
    ...(argv.some((arg) => arg.split("=")[0] === flag && !has(flag, arg)) ? [flag] : []),
    ...[variableFor(flag)].filter(lacks),
  ]);
}

/**
 * A patch that was written for the first release, which had one Deployment, now reaches only the webhook. While a pod of
 * that release leads, to stop here keeps it running, and the controller from taking over without those flags.
 */
export async function checkControllerFlags(client: Client, namespace: string, log: Logger): Promise<void> {
  const [controller, lease] = await Promise.all([
    client.get({ resource: DEPLOYMENTS, namespace, name: deployment }),
    client.get({ resource: LEASES, namespace, name: NAME }),
  ]).catch(() => []);
  const container = controller?.spec?.template.spec?.containers.find(({ name }) => name === NAME);
  const lacked = container ? lackedBy(container, process.argv, Object.keys(process.env)) : [];
  if (lacked.length === 0) return;
  const message = `deployment/${deployment} does not have this pod's ${lacked.join(", ")}, and acts on it; give it to both`;
  const leader = lease?.spec?.holderIdentity;
  if (leader && !leader.startsWith(`${deployment}-`)) throw new Error(message);
  log.warn(message);
}
