import { spawn } from "node:child_process";
import { once } from "node:events";
import { json } from "node:stream/consumers";
import { createSecureContext } from "node:tls";
import { isatty } from "node:tty";
import { z } from "zod";
import { bearer, type Credentials } from "./connection.ts";

const text = z.string().nullish();

export const Exec = z.object({
  apiVersion: text,
  command: z.string(),
  args: z.array(z.coerce.string()).nullish(),
  env: z.array(z.object({ name: z.string(), value: z.coerce.string().optional() })).nullish(),
  interactiveMode: text,
  provideClusterInfo: z.boolean().nullish(),
});

const ExecCredential = z.object({
  status: z.object({ token: text, clientCertificateData: text, clientKeyData: text, expirationTimestamp: text }),
});

/** A plugin's own error is its output, which may hold credentials. */
export function pluginFailed(): never {
  throw new Error("the kubeconfig's credential plugin failed; run it by hand to see why");
}

async function run(exec: z.infer<typeof Exec>, cluster: object): Promise<Credentials & { until: number }> {
  const interactive = exec.interactiveMode !== "Never" && isatty(0);
  const spec = { interactive, cluster: exec.provideClusterInfo ? cluster : undefined };
  const info = { apiVersion: exec.apiVersion ?? "client.authentication.k8s.io/v1beta1", kind: "ExecCredential", spec };
  const env = Object.fromEntries((exec.env ?? []).map(({ name, value }) => [name, value]));
  const child = spawn(exec.command, exec.args ?? [], {
    env: { ...process.env, ...env, KUBERNETES_EXEC_INFO: JSON.stringify(info) },
    // Its prompts are for a person, and never for a log.
    stdio: [interactive ? "inherit" : "ignore", "pipe", isatty(2) ? "inherit" : "ignore"],
    // Every request waits for this one run, so one that hangs with nobody there is ended.
    signal: isatty(0) ? undefined : AbortSignal.timeout(60_000),
  });
  const [output] = await Promise.all([json(child.stdout), once(child, "close")]);
  const { token, clientCertificateData: cert, clientKeyData: key, ...rest } = ExecCredential.parse(output).status;
  const tls = cert && key ? { cert, key } : undefined;
  if (child.exitCode !== 0 || !(tls ? createSecureContext(tls) : token)) pluginFailed();
  return { headers: bearer(token), tls, until: Date.parse(rest.expirationTimestamp ?? "") || Infinity };
}

/** Runs a plugin when what it last gave has expired or been refused, and once for all who ask meanwhile. */
export function credentialPlugin(exec: z.infer<typeof Exec>, cluster: object): () => Promise<Credentials> {
  let last: Awaited<ReturnType<typeof run>> | undefined;
  let running: Promise<Credentials> | undefined;
  return async () => {
    if (last && Date.now() < last.until) return last;
    if (exec.interactiveMode === "Always" && !isatty(0))
      throw new Error("the kubeconfig's credential plugin needs a terminal, and standard input is not one");
    return (running ??= run(exec, cluster)
      .then((given) => (last = Object.assign(given, { refused: () => (given.until = 0) })), pluginFailed)
      .finally(() => (running = undefined)));
  };
}
