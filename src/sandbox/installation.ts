import { rm, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { text } from "node:stream/consumers";
import { PREFIX } from "../api/annotation.ts";
import { encode } from "../api/base64.ts";
import { BOTH_COMPONENTS, COMPONENTS, SEMI_SPACE, type Component } from "../api/installed.ts";
import { nameOf, type ObjectMeta } from "../api/object.ts";
import { LEVEL_LABEL } from "../api/preflight.ts";
import { NAMESPACES } from "../api/resources.ts";
import { ownNamespaces, type Settings } from "../api/settings.ts";
import { crdsOf, type Suite } from "../framework/suite.ts";
import { makeAuthority, makeLeaf } from "../install/certificates.ts";
import { flowControlFor } from "../install/flow-control.ts";
import { publishedSettings } from "../install/published-settings.ts";
import { certificateRolesIn, rbacOf, userRolesFor } from "../install/rbac.ts";
import { webhookConfigurations } from "../install/webhooks.ts";
import type { Credentials } from "../kube/connection.ts";
import { Transport } from "../kube/transport.ts";
import { applyAll, kubeconfigAs, namespaceNamed, type Cluster } from "./cluster.ts";
import { freePort, startProcess, waitUntil, type Child } from "./processes.ts";

export interface InstallOptions {
  suite: Suite;
  settings: Settings;
  /** Node's arguments for `pratique serve` with that suite and those settings. */
  serve: string[];
}

/** An instance that is `both` has the controller's account. */
type Role = Component | "both";

export interface Instance extends Child {
  logFile: string;
  /** Where it has its probes and metrics. */
  origin: string;
  /** The body of a GET there. */
  fetch(path: string): Promise<string>;
}

/** Pratique in a sandbox's cluster: everything that a real installation has, but with processes for pods. */
export interface Installation {
  /** The files that give the rights of Pratique's accounts. */
  kubeconfigs: Record<Component, string>;
  /** Where the API server sends reviews, and the authority that it trusts there. */
  webhook: { port: number; ca: string };
  /** Starts an instance under its account, and waits until it is ready. */
  start(role: Role, flags?: string[]): Promise<Instance>;
  /** Waits until the API server sends its reviews to this instance. */
  waitToBeCalled(instance: Instance): Promise<void>;
  stop(): Promise<void>;
}

const DAY_MS = 86_400_000;

export async function install(cluster: Cluster, { suite, settings, serve }: InstallOptions): Promise<Installation> {
  const file = (name: string): string => join(cluster.dir, `pratique.${name}`);
  const validity = { notBefore: new Date(Date.now() - DAY_MS), notAfter: new Date(Date.now() + 365 * DAY_MS) };
  const authority = await makeAuthority("pratique sandbox", validity);
  const leaf = await makeLeaf(authority, ["127.0.0.1"], validity);
  const webhook = { port: await freePort(), ca: authority.cert };

  const crds = await crdsOf(suite);
  const namespaces = ownNamespaces(settings).map(namespaceNamed);
  await applyAll(cluster, [...crds, ...namespaces, ...userRolesFor(crds), ...flowControlFor(settings.namespace)]);
  await applyAll(cluster, publishedSettings(suite, settings));
  for (const resource of crds.map(nameOf))
    await waitUntil(resource, () => cluster.client.list({ resource }).then(() => true), []);
  await applyAll(cluster, [...rbacOf(suite, settings), ...certificateRolesIn(settings.namespace)]);
  const save = (path: string, content: string): Promise<void> => writeFile(path, content, { mode: 0o600 });
  await Promise.all([save(file("crt"), leaf.cert), save(file("key"), leaf.key)]);
  const kubeconfigs = { webhook: file("webhook.kubeconfig"), controller: file("controller.kubeconfig") };
  for (const component of BOTH_COMPONENTS) {
    const account = { namespace: settings.namespace, name: COMPONENTS[component].account };
    await save(kubeconfigs[component], await kubeconfigAs(cluster, account));
  }
  const caBundle = encode(webhook.ca);
  const reach = (path: string): object => ({ url: `https://127.0.0.1:${webhook.port}${path}`, caBundle });
  await applyAll(cluster, webhookConfigurations(suite, settings, reach));

  const instances: Child[] = [];
  const started = { webhook: 0, controller: 0, both: 0 };
  async function start(role: Role, flags: string[] = []): Promise<Instance> {
    const logFile = file(`${role}${++started[role] === 1 ? "" : `.${started[role]}`}.log`);
    await rm(logFile, { force: true });
    const isController = role === "controller";
    const server = new URL(isController ? `http://127.0.0.1:${await freePort()}` : `https://127.0.0.1:${webhook.port}`);
    const listening = isController
      ? ["--webhook-port=0", `--probe-port=${server.port}`]
      : [`--webhook-port=${server.port}`, "--tls-cert", file("crt"), "--tls-key", file("key")];
    const account = ["--kubeconfig", kubeconfigs[role === "webhook" ? role : "controller"]];
    const only = role === "both" ? [] : [`--${role}-only`];
    const args = [...serve, ...only, ...account, "--host=127.0.0.1", ...listening, "--loopback-only", ...flags];
    // The user's own variables could point it at another cluster.
    const env = Object.fromEntries(Object.entries(process.env).filter(([name]) => !/^(PRATIQUE_|KUBE)/.test(name)));
    env.NODE_OPTIONS = `${SEMI_SPACE} ${env.NODE_OPTIONS ?? ""}`;
    const name = role === "both" ? "pratique" : `Pratique's ${role}`;
    const child = startProcess({ name, command: process.execPath, args, env, logFile });
    instances.push(child);
    const credentials = (): Promise<Credentials> => Promise.resolve({ headers: { connection: "close" } });
    const transport = new Transport({ server, tls: { ca: webhook.ca }, credentials }, 10_000);
    const fetch = (path: string): Promise<string> => transport.exchange({ path }, (response) => text(response));
    await waitUntil(name, () => fetch("/readyz").then(() => true), [child]);
    return { ...child, logFile, origin: server.origin, fetch };
  }

  async function waitToBeCalled(instance: Instance): Promise<void> {
    async function probe(phase: string, resource: string, marks: ObjectMeta): Promise<void> {
      const { apiVersion, kind } = await cluster.client.discovery.served(resource);
      const ref = { resource, namespace: "default", name: "probe" };
      const object = { apiVersion, kind, metadata: { name: ref.name, ...marks } };
      const isCalled = async (): Promise<boolean> => {
        await cluster.client.write({ do: "create", ref, object, dryRun: true }).catch(() => undefined);
        return (await instance.fetch("/metrics")).includes(`phase="${phase}"`);
      };
      await waitUntil("the API server to call Pratique", isCalled, [instance]);
    }
    const [resource] = suite.subjects;
    if (resource !== undefined) await probe("mutate", resource, { annotations: { [`${PREFIX}state`]: "" } });
    if (suite.preflight) await probe("preflight", NAMESPACES, { labels: { [LEVEL_LABEL]: "" } });
  }

  async function stop(): Promise<void> {
    await Promise.all(instances.map((instance) => instance.stop("SIGKILL")));
  }
  return { kubeconfigs, webhook, start, waitToBeCalled, stop };
}
