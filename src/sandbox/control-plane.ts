import { generateKeyPairSync, randomBytes } from "node:crypto";
import { once } from "node:events";
import { chmod, mkdir, readFile, rm, writeFile } from "node:fs/promises";
import { connect } from "node:net";
import { join, resolve } from "node:path";
import { text } from "node:stream/consumers";
import { encode } from "../api/base64.ts";
import { bearer, type Connection } from "../kube/connection.ts";
import { Transport } from "../kube/transport.ts";
import { LOOPBACK_ONLY, NO_CLUSTER_EGRESS } from "./egress.ts";
import { type Child, freePort, startProcess, waitUntil } from "./processes.ts";

export interface ControlPlaneOptions {
  /** A folder for its data, keys and logs. What an earlier control plane left there is removed. */
  dir: string;
  programs: { etcd: string; "kube-apiserver": string; "kube-controller-manager"?: string };
  /** Default: true. */
  controllerManager?: boolean;
  apiServerFlags?: string[];
}

export interface ControlPlane {
  /** `https://127.0.0.1:PORT` */
  server: string;
  /** The PEM certificate of the authority behind `server`. */
  ca: string;
  /** The bearer token of the user `admin`, in `system:masters`. */
  token: string;
  /** The running programs. A restart replaces the API server's entry. */
  children: Child[];
  /** Kills the API server and starts another, with the same address, certificate and data. */
  restartApiServer(): Promise<void>;
  stop(): Promise<void>;
}

type Server = keyof ControlPlaneOptions["programs"];

// Every program runs in the private folder, so these names are relative to it. That keeps etcd from other users
// and the sockets' paths under the kernel's limit of about 100 bytes. etcd 3.4 wants a socket named like HOST:PORT.
const FILES = {
  etcdData: "etcd-data",
  clientSocket: "etcd-client:0",
  peerSocket: "etcd-peer:0",
  certificates: "apiserver-certificates",
  signingKey: "service-account.key",
  tokens: "tokens.csv",
  managerConfig: "controller-manager.kubeconfig",
  volumePlugins: "volume-plugins",
  egress: "egress-selector.json",
};
const SERVERS: Server[] = ["etcd", "kube-apiserver", "kube-controller-manager"];
const SERVING_CHAIN = `${FILES.certificates}/apiserver.crt`;
const PRIVATE = { mode: 0o600 };
const REQUEST_TIMEOUT_MS = 5_000;

const ETCD_FLAGS = [
  `--data-dir=${FILES.etcdData}`,
  `--listen-client-urls=unix://${FILES.clientSocket}`,
  `--advertise-client-urls=unix://${FILES.clientSocket}`,
  `--listen-peer-urls=unix://${FILES.peerSocket}`,
  "--enable-grpc-gateway=false",
  // A lone member still waits out an election before it serves.
  "--heartbeat-interval=20",
  "--election-timeout=100",
];

const API_SERVER_FLAGS = [
  `--etcd-servers=unix://${FILES.clientSocket}`,
  `--cert-dir=${FILES.certificates}`,
  "--bind-address=127.0.0.1",
  "--advertise-address=127.0.0.1",
  // The Endpoints of the `kubernetes` Service may not hold a loopback address.
  "--endpoint-reconciler-type=none",
  `--service-account-key-file=${FILES.signingKey}`,
  `--service-account-signing-key-file=${FILES.signingKey}`,
  "--service-account-issuer=https://kubernetes.default.svc.cluster.local",
  `--token-auth-file=${FILES.tokens}`,
  "--authorization-mode=RBAC",
  "--service-cluster-ip-range=10.96.0.0/16",
  "--allow-privileged=true",
  `--egress-selector-config-file=${FILES.egress}`,
];

const CONTROLLER_MANAGER_FLAGS = [
  `--kubeconfig=${FILES.managerConfig}`,
  "--use-service-account-credentials",
  `--service-account-private-key-file=${FILES.signingKey}`,
  `--root-ca-file=${SERVING_CHAIN}`,
  "--secure-port=0",
  "--leader-elect=false",
  // No kubelet reports in, so this one would declare the stand-in node dead.
  "--controllers=*,-nodelifecycle",
  "--kube-api-qps=500",
  "--kube-api-burst=1000",
  // It creates this folder, by default under /usr.
  `--flex-volume-plugin-dir=${FILES.volumePlugins}`,
];

/** Starts etcd, kube-apiserver and kube-controller-manager, and resolves when they can be used. */
export async function startControlPlane(options: ControlPlaneOptions): Promise<ControlPlane> {
  const { programs, controllerManager = true, apiServerFlags = [] } = options;
  const dir = resolve(options.dir);
  await clearFolder(dir);
  const port = await freePort();
  const server = `https://127.0.0.1:${port}`;
  const { admin: token, manager } = await writeCredentials(dir);
  await writeFile(join(dir, FILES.egress), JSON.stringify(NO_CLUSTER_EGRESS), PRIVATE);
  const children: Child[] = [];
  let stopped = false;

  function start(name: Server, args: string[]): Child {
    const command = programs[name];
    if (command === undefined) throw new Error(`the control plane needs the path of ${name}`);
    if (stopped) throw new Error("the control plane has been stopped");
    const logFile = join(dir, `${name}.log`);
    const child = startProcess({ name, command: resolve(command), args, env: environment(), cwd: dir, logFile });
    children.push(child);
    return child;
  }

  async function startApiServer(): Promise<Child> {
    const child = start("kube-apiserver", [...API_SERVER_FLAGS, `--secure-port=${port}`, ...apiServerFlags]);
    await waitToServe("the API server", ["/readyz", "/api/v1/namespaces/default"]);
    return child;
  }

  async function waitToServe(what: string, paths: string[]): Promise<void> {
    const check = async (): Promise<boolean> => {
      const ca = await readAuthority(dir);
      const transport = new Transport(connectionTo({ server, token, ca }), REQUEST_TIMEOUT_MS);
      await Promise.all(paths.map((path) => transport.exchange({ path }, text))).finally(() => transport.close());
      return true;
    };
    await waitUntil(what, check, children);
  }

  // The data is throwaway, and a graceful API server waits up to a minute for its watches to end.
  async function stop(): Promise<void> {
    stopped = true;
    await Promise.all(children.map((child) => child.stop("SIGKILL")));
  }

  try {
    start("etcd", ETCD_FLAGS);
    let apiServer = await startApiServer();
    const ca = await readAuthority(dir);
    if (controllerManager) {
      const kubeconfig = kubeconfigOf([{ name: "local", server, ca, token: manager }]);
      await writeFile(join(dir, FILES.managerConfig), kubeconfig, PRIVATE);
      start("kube-controller-manager", CONTROLLER_MANAGER_FLAGS);
      await waitToServe("the controller manager", ["/api/v1/namespaces/default/serviceaccounts/default"]);
    }
    const restartApiServer = async (): Promise<void> => {
      await apiServer.stop("SIGKILL");
      if (children.includes(apiServer)) children.splice(children.indexOf(apiServer), 1);
      apiServer = await startApiServer();
    };
    return { server, ca, token, children, restartApiServer, stop };
  } catch (error) {
    await stop();
    throw error;
  }
}

/** Removes only the names that a control plane writes, so a mistaken `dir` costs nobody their files. */
async function clearFolder(dir: string): Promise<void> {
  if (await isListening(join(dir, FILES.clientSocket))) {
    throw new Error(`a control plane is already running in ${dir}; stop it, or choose another folder`);
  }
  await mkdir(dir, { recursive: true, mode: 0o700 });
  await chmod(dir, 0o700);
  const names = [...Object.values(FILES), ...SERVERS.map((name) => `${name}.log`)];
  await Promise.all(names.map((name) => rm(join(dir, name), { recursive: true, force: true })));
}

async function isListening(path: string): Promise<boolean> {
  const socket = connect({ path });
  return once(socket, "connect")
    .then(() => true)
    .catch(() => false)
    .finally(() => socket.destroy());
}

/** Returns the tokens of the administrator and the controller manager. */
async function writeCredentials(dir: string): Promise<{ admin: string; manager: string }> {
  const admin = randomBytes(32).toString("hex");
  const manager = randomBytes(32).toString("hex");
  const { privateKey } = generateKeyPairSync("ec", { namedCurve: "P-256" });
  const tokens = `${admin},admin,admin,system:masters\n${manager},system:kube-controller-manager,manager\n`;
  await writeFile(join(dir, FILES.signingKey), privateKey.export({ type: "sec1", format: "pem" }), PRIVATE);
  await writeFile(join(dir, FILES.tokens), tokens, PRIVATE);
  return { admin, manager };
}

/** etcd refuses to start when one of its variables repeats a flag, so the user's own are left out. */
function environment(): NodeJS.ProcessEnv {
  const inherited = Object.entries(process.env).filter(([name]) => !name.startsWith("ETCD_"));
  // As a variable, this is ignored by an etcd too old to know it. As a flag, it would be fatal.
  return { ...Object.fromEntries(inherited), ETCD_UNSAFE_NO_FSYNC: "true", ...LOOPBACK_ONLY };
}

/** The API server makes its own certificate, and writes the authority that signed it last in the same file. */
async function readAuthority(dir: string): Promise<string> {
  const chain = await readFile(join(dir, SERVING_CHAIN), "utf8");
  return chain.slice(chain.lastIndexOf("-----BEGIN CERTIFICATE-----"));
}

/** A kubeconfig with a context for each entry. The first is the current one. */
export function kubeconfigOf(entries: { name: string; server: string; ca: string; token: string }[]): string {
  const config = {
    apiVersion: "v1",
    kind: "Config",
    "current-context": entries[0]?.name,
    contexts: entries.map(({ name }) => ({ name, context: { cluster: name, user: name } })),
    clusters: entries.map(({ name, server, ca }) => ({
      name,
      cluster: { server, "certificate-authority-data": encode(ca) },
    })),
    users: entries.map(({ name, token }) => ({ name, user: { token } })),
  };
  return `${JSON.stringify(config, undefined, 2)}\n`;
}

export function connectionTo({ server, ca, token }: Pick<ControlPlane, "server" | "ca" | "token">): Connection {
  return { server: new URL(server), tls: { ca }, credentials: () => Promise.resolve({ headers: bearer(token) }) };
}
