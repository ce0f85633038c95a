import { readFileSync } from "node:fs";
import { dirname, resolve } from "node:path";
import { createSecureContext } from "node:tls";
import { isatty } from "node:tty";
import { parse } from "yaml";
import { z } from "zod";
import { decode, encode } from "../api/base64.ts";
import { messageOf, quote } from "../api/text.ts";
import { bearer, isLoopback, tokenIn, type Connection, type Credentials } from "./connection.ts";
import { credentialPlugin, Exec, pluginFailed } from "./credential-plugin.ts";
import { agentsThrough, proxyFromEnvironment } from "./proxy.ts";

const text = z.string().nullish();

const Cluster = z.object({
  server: z.url({ protocol: /^https?$/ }),
  "certificate-authority": text,
  "certificate-authority-data": text,
  "insecure-skip-tls-verify": z.boolean().nullish(),
  "tls-server-name": text,
  "proxy-url": text,
  extensions: z.array(z.looseObject({})).optional().catch([]),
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
  exec: Exec.nullish(),
  "auth-provider": z.looseObject({}).nullish(),
});

const Context = z.object({ cluster: z.string(), user: text, namespace: text });

/** Only the entries in use are checked further, so that a broken one spoils no other. */
const entries = z.array(z.looseObject({ name: z.string() })).nullish();
const Kubeconfig = z.object({ "current-context": text, contexts: entries, clusters: entries, users: entries });

const RISKY = ["exec", "auth-provider", "tokenFile", "client-certificate", "client-key", "certificate-authority"];

/** A kubeconfig's text, and the folder that its relative paths start from. */
type Source = { text: string; dir: string };
type InDir<T> = T & { dir: string };
type Parsed = InDir<z.infer<typeof Kubeconfig>>;
type Section = "context" | "cluster" | "user";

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

function parsed({ text, dir }: Source): Parsed {
  let document: unknown;
  try {
    document = parse(text, { logLevel: "error" });
  } catch {
    throw new Error("the kubeconfig is not valid YAML");
  }
  return { ...checked(Kubeconfig, document ?? {}, "the kubeconfig"), dir };
}

/** As in kubectl, the first of several files to define a name wins. */
function entry<T>(configs: Parsed[], kind: Section, name: string, schema: z.ZodType<T>): InDir<T> {
  for (const { [`${kind}s` as const]: entries, dir } of configs) {
    const found = entries?.find((one) => one.name === name);
    if (found) return { ...checked(schema, found[kind] ?? {}, `the kubeconfig's ${kind}`), dir };
  }
  throw new Error(`the kubeconfig has no ${kind} ${quote(name)}`);
}

const pemOf = (dir: string, data?: string | null, path?: string | null): string | undefined =>
  data ? decode(data) : path ? readFileSync(resolve(dir, path), "utf8") : undefined;

/** client-node knows the oidc, gcp and azure providers. It takes 80 MB, so it is loaded only for those. */
async function authProvider(provider: object): Promise<() => Promise<Credentials>> {
  const config = new (await import("@kubernetes/client-node")).KubeConfig();
  config.loadFromClusterAndUser({ name: "", server: "", skipTLSVerify: false }, { name: "", authProvider: provider });
  return async () => {
    const options: Credentials & Credentials["tls"] = { headers: {} };
    await config.applyToHTTPSOptions(options).catch(pluginFailed);
    return { headers: options.headers, tls: options.cert ? { cert: options.cert, key: options.key } : {} };
  };
}

/** What a plugin with `provideClusterInfo` is told: the cluster's entry, with its authority embedded. */
function clusterInfo({ dir, extensions, ...cluster }: InDir<z.infer<typeof Cluster>>, ca?: string): object {
  const config = extensions?.find(({ name }) => name === "client.authentication.k8s.io/exec")?.extension;
  return { ...cluster, "certificate-authority": undefined, "certificate-authority-data": ca && encode(ca), config };
}

/** The connection of one context. */
export async function fromKubeconfig(sources: Source[], options: KubeconfigOptions): Promise<Connection> {
  const configs = sources.map(parsed);
  const [only, another] = configs.flatMap(({ contexts }) => contexts ?? []);
  const wanted = options.context ?? configs.map((config) => config["current-context"]).find(Boolean);
  const name = wanted || (another ? undefined : only?.name);
  if (name === undefined) throw new Error("the kubeconfig has no current-context");
  const context = entry(configs, "context", name, Context);
  const cluster = entry(configs, "cluster", context.cluster, Cluster);
  const user = context.user ? entry(configs, "user", context.user, User) : { dir: "" };

  const [risky] =
    Object.entries({ ...cluster, ...user }).find(([field, value]) => value && RISKY.includes(field)) ?? [];
  if (risky && !options.trusted) {
    throw new Error(
      `the kubeconfig uses ${quote(risky)}, and may not run commands or name files; ` +
        "embed its credentials, or start the server with --trust-kubeconfigs, which no other command takes",
    );
  }
  const server = new URL(cluster.server);
  if (server.protocol === "http:" && !isLoopback(server))
    throw new Error("the kubeconfig's server is plain http, which is allowed only on loopback; use https");

  const tls = {
    ca: pemOf(cluster.dir, cluster["certificate-authority-data"], cluster["certificate-authority"]),
    cert: pemOf(user.dir, user["client-certificate-data"], user["client-certificate"]),
    key: pemOf(user.dir, user["client-key-data"], user["client-key"]),
    rejectUnauthorized: cluster["insecure-skip-tls-verify"] !== true,
    servername: cluster["tls-server-name"] || undefined,
  };
  // hpagent would throw on a bad key from an event handler, which ends the process.
  try {
    if (tls.cert ?? tls.key) createSecureContext(tls);
  } catch {
    throw new Error("the kubeconfig's client certificate and key are not a pair in PEM");
  }
  const proxy = cluster["proxy-url"] || proxyFromEnvironment(server);
  const { exec, "auth-provider": provider } = user;
  if (exec?.command.includes("/")) exec.command = resolve(user.dir, exec.command);
  const execPlugin = exec && !tls.cert ? credentialPlugin(exec, clusterInfo(cluster, tls.ca)) : undefined;
  const plugin = execPlugin ?? (provider && (await authProvider(provider)));
  const tokenFile = user.tokenFile ? tokenIn(resolve(user.dir, user.tokenFile)) : undefined;
  const impersonation = user.as ? { "impersonate-user": user.as, "impersonate-group": user["as-groups"] ?? [] } : {};
  return {
    server,
    tls,
    proxy: proxy ? await agentsThrough(proxy, server) : undefined,
    namespace: context.namespace ?? undefined,
    async credentials() {
      const token = (await tokenFile?.()) ?? user.token?.trim();
      // As in kubectl, a kubeconfig's own token or certificate wins over its plugin.
      const given = plugin && !token ? await plugin() : { headers: bearer(token) };
      return { ...given, headers: { ...impersonation, ...given.headers } };
    },
  };
}

/** The connection from the user's own kubeconfig files. */
export async function fromKubeconfigFiles(paths: string[], context?: string): Promise<Connection> {
  try {
    const sources = paths.map((path) => ({ text: readFileSync(path, "utf8"), dir: dirname(path) }));
    const connection = await fromKubeconfig(sources, { context, trusted: true });
    // Someone may have to log in, which takes longer than a request may.
    if (isatty(0)) await connection.credentials();
    return connection;
  } catch (cause) {
    throw new Error(`cannot use ${paths.join(", ")}: ${messageOf(cause)}`, { cause });
  }
}
