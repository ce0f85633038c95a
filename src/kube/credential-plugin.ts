import { spawn } from "node:child_process";
import { once } from "node:events";
import { json } from "node:stream/consumers";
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

async function run(exec: z.infer<typeof Exec>, cluster: object): Promise<z.infer<typeof ExecCredential>["status"]> {
  const spec = {
    interactive: exec.interactiveMode !== "Never" && isatty(0),
    ...(exec.provideClusterInfo && { cluster }),
  };
  const info = { apiVersion: exec.apiVersion ?? "client.authentication.k8s.io/v1beta1", kind: "ExecCredential", spec };
  const env = Object.fromEntries((exec.env ?? []).map(({ name, value }) => [name, value]));
  const child = spawn(exec.command, exec.args ?? [], {
    env: { ...process.env, ...env, KUBERNETES_EXEC_INFO: JSON.stringify(info) },
    // Its prompts are for a person, and never for a log.
    stdio: [spec.interactive ? "inherit" : "ignore", "pipe", isatty(2) ? "inherit" : "ignore"],
    // Every request waits for this one run, so one that hangs with nobody there is ended.
    signal: isatty(0) ? undefined : AbortSignal.timeout(60_000),
  });
  const [output] = await Promise.all([json(child.stdout), once(child, "close")]);
  return child.exitCode === 0 ? ExecCredential.parse(output).status : pluginFailed();
}

/** Runs a plugin when what it last gave has expired or been refused, and once for all who ask meanwhile. */
export function credentialPlugin(exec: z.infer<typeof Exec>, cluster: object): () => Promise<Credentials> {
  let latest: Promise<Credentials>;
  let expiresAt = 0;
  async function renew(): Promise<Credentials> {
    expiresAt = Infinity;
    const status = await run(exec, cluster).catch(() => {
      expiresAt = 0;
      return pluginFailed();
    });
    const { token, clientCertificateData: cert, clientKeyData: key, expirationTimestamp } = status;
    expiresAt = expirationTimestamp ? Date.parse(expirationTimestamp) : Infinity;
    const own = latest;
    const refused = (): void => {
      if (latest === own) expiresAt = 0;
    };
    return { headers: bearer(token), tls: cert && key ? { cert, key } : {}, refused };
  }
  return () => (Date.now() < expiresAt ? latest : (latest = renew()));
}
