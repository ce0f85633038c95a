import { readFileSync } from "node:fs";
import type { Agent, RequestOptions } from "node:https";
import { dirname, resolve } from "node:path";
import { parse } from "yaml";
import { z } from "zod";
import { messageOf, quote } from "../api/text.ts";
import { isLoopback, tokenIn, type Connection } from "./connection.ts";

const text = z.string().nullish();

const Cluster = z.object({
  server: z.url({ protocol: /^https?$/ }),
  "certificate-authority": text,
  "certificate-authority-data": text,
  "insecure-skip-tls-verify": z.boolean().nullish(),
  "tls-server-name": text,
  "proxy-url": text,
});

const User = z.object({
  token: text,
  tokenFile: text,
  "client-certificate": text,
  "client-certificate-data": text,
  "client-key": text,
  "client-key-data": text,
  as: text,
  "as-groups": z.array(z.string()).nullish(),
  exec: z.looseObject({ command: z.string() }).nullish(),
  "auth-provider": z.looseObject({}).nullish(),
});

const Kubeconfig = z.object({
  "current-context": text,
  contexts: z
    .array(z.object({ name: z.string(), context: z.object({ cluster: z.string(), user: text, namespace: text }) }))
    .nullish(),
  clusters: z.array(z.object({ name: z.string(), cluster: z.unknown() })).nullish(),
  users: z.array(z.object({ name: z.string(), user: z.unknown() })).nullish(),
});

/** A kubeconfig's text, and the folder that its relative paths start from. */
interface KubeconfigSource {
  text: string;
  dir: string;
}

interface KubeconfigOptions {
  context?: string;
  /** Whether it may run commands and name files. One that came from the cluster could do harm with either. */
  trusted: boolean;
}

// Messages name fields and never values, since a kubeconfig holds credentials.
function checked<T>(schema: z.ZodType<T>, value: unknown, what: string): T {
  const { data, error } = schema.safeParse(value);
  if (error) throw new Error(`${what} is malformed at ${quote(error.issues[0]?.path.join(".") || "its top")}`);
  return data;
}

function parsed({ text, dir }: KubeconfigSource): z.infer<typeof Kubeconfig> & { dir: string } {
  let document: unknown;
  try {
    document = parse(text, { logLevel: "error" });
  } catch {
    throw new Error("the kubeconfig is not valid YAML");
  }
  return { ...checked(Kubeconfig, document ?? {}, "the kubeconfig"), dir };
}

type Tls = Partial<Record<"ca" | "cert" | "key", Buffer>> & { rejectUnauthorized: boolean; servername?: string };

/** The library runs credential plugins and speaks to proxies. It takes 80 MB, so it is loaded only for those. */
async function throughLibrary(
  cluster: z.infer<typeof Cluster>,
  user: z.infer<typeof User>,
  tls: Tls,
): Promise<() => Promise<RequestOptions>> {
  const { KubeConfig } = await import("@kubernetes/client-node");
  const config = new KubeConfig();
  config.loadFromClusterAndUser(
    {
      name: "cluster",
      server: cluster.server,
      proxyUrl: cluster["proxy-url"] ?? undefined,
      caData: tls.ca?.toString("base64"),
      tlsServerName: tls.servername,
      skipTLSVerify: !tls.rejectUnauthorized || cluster.server.startsWith("http:"),
    },
    {
      name: "user",
      certData: tls.cert?.toString("base64"),
      keyData: tls.key?.toString("base64"),
      exec: user.exec ?? undefined,
      authProvider: user["auth-provider"] ?? undefined,
    },
  );
  return async () => {
    const options: RequestOptions = { headers: {} };
    // A plugin's error is its output, which may hold credentials.
    await config.applyToHTTPSOptions(options).catch(() => {
      throw new Error("the kubeconfig's credential plugin failed; run it by hand to see why");
    });
    return options;
  };
}

const RISKY = [
  "exec",
  "auth-provider",
  "tokenFile",
  "client-certificate",
  "client-key",
  "certificate-authority",
] as const;

/** The connection of one context. As in kubectl, the first of several sources to define a name wins. */
export async function fromKubeconfig(sources: KubeconfigSource[], options: KubeconfigOptions): Promise<Connection> {
  const configs = sources.map(parsed);
  const contexts = configs.flatMap((config) => config.contexts ?? []);
  const wanted = options.context ?? configs.map((config) => config["current-context"]).find(Boolean);
  const context =
    (wanted ? contexts.find(({ name }) => name === wanted) : contexts.length === 1 && contexts[0]) || undefined;
  if (!context) throw new Error(`the kubeconfig has no ${wanted ? `context ${quote(wanted)}` : "current-context"}`);

  const names = context.context;
  const clusterEntry = configs
    .flatMap(({ clusters, dir }) => (clusters ?? []).map((entry) => ({ ...entry, dir })))
    .find(({ name }) => name === names.cluster);
  const userEntry = configs
    .flatMap(({ users, dir }) => (users ?? []).map((entry) => ({ ...entry, dir })))
    .find(({ name }) => name === names.user);
  if (!clusterEntry) throw new Error(`the kubeconfig has no cluster ${quote(names.cluster)}`);
  if (!userEntry && names.user) throw new Error(`the kubeconfig has no user ${quote(names.user)}`);
  const cluster = checked(Cluster, clusterEntry.cluster, "the kubeconfig's cluster");
  const user = checked(User, userEntry?.user ?? {}, "the kubeconfig's user");
  const userDir = userEntry?.dir ?? "";

  const risky = RISKY.find((field) => ({ ...cluster, ...user })[field]);
  if (risky && !options.trusted) {
    throw new Error(
      `the kubeconfig uses ${quote(risky)}, and may not run commands or name files; ` +
        "embed its credentials, or start the server with --trust-kubeconfigs, which no other command takes",
    );
  }

  const server = new URL(cluster.server);
  if (server.protocol === "http:" && !isLoopback(server)) {
    throw new Error("the kubeconfig's server is plain http, which is allowed only on loopback; use https");
  }
  const bytes = (data: string | null | undefined, path: string | null | undefined, dir: string): Buffer | undefined =>
    data ? Buffer.from(data, "base64") : path ? readFileSync(resolve(dir, path)) : undefined;
  const tls = {
    ca: bytes(cluster["certificate-authority-data"], cluster["certificate-authority"], clusterEntry.dir),
    cert: bytes(user["client-certificate-data"], user["client-certificate"], userDir),
    key: bytes(user["client-key-data"], user["client-key"], userDir),
    rejectUnauthorized: cluster["insecure-skip-tls-verify"] !== true,
    ...(cluster["tls-server-name"] ? { servername: cluster["tls-server-name"] } : {}),
  };

  if (user.exec?.command.includes("/")) user.exec.command = resolve(userDir, user.exec.command);
  const needsLibrary = Boolean(user.exec ?? user["auth-provider"] ?? cluster["proxy-url"]);
  const library = needsLibrary ? await throughLibrary(cluster, user, tls) : undefined;
  const proxy = cluster["proxy-url"] ? ((await library?.())?.agent as Agent) : undefined;
  const tokenFile = user.tokenFile ? tokenIn(resolve(userDir, user.tokenFile)) : undefined;
  return {
    server,
    tls,
    proxy,
    namespace: names.namespace ?? undefined,
    async credentials() {
      const token = (await tokenFile?.()) ?? user.token?.trim();
      const plugin = await library?.();
      const headers = {
        ...(token ? { authorization: `Bearer ${token}` } : {}),
        ...(user.as ? { "impersonate-user": user.as, "impersonate-group": user["as-groups"] ?? [] } : {}),
        ...(plugin?.headers as Record<string, string> | undefined),
      };
      return plugin?.cert ? { headers, cert: plugin.cert, key: plugin.key } : { headers };
    },
  };
}

/** The connection from the user's own kubeconfig files. */
export async function fromKubeconfigFiles(paths: string[], context?: string): Promise<Connection> {
  try {
    const sources = paths.map((path) => ({ text: readFileSync(path, "utf8"), dir: dirname(path) }));
    return await fromKubeconfig(sources, { context, trusted: true });
  } catch (cause) {
    throw new Error(`cannot use ${paths.join(", ")}: ${messageOf(cause)}`, { cause });
  }
}
