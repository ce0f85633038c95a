import { once } from "node:events";
import { Worker } from "node:worker_threads";
import type { Logger } from "pino";
import { encode, textIn } from "../api/base64.ts";
import { refTo, type Ref, type KubeObject } from "../api/object.ts";
import { resourceOf, SECRETS } from "../api/resources.ts";
import { messageOf } from "../api/text.ts";
import type { ObjectOf } from "../api/types.ts";
import type { Permission } from "../framework/feature.ts";
import type { Client } from "../kube/client.ts";
import { hasCode } from "../kube/transport.ts";
import { Watch } from "../kube/watch.ts";
import { INJECTION } from "./cert-manager.ts";
import { BACKDATE_MS, bundleOf, nextStep, type Certificates, type Issued } from "./certificate-rotation.ts";
import type { KeyPair } from "./certificates.ts";
import { hostIn, labelled, NAME } from "./names.ts";

export const TLS_SECRET = `${NAME}-tls`;
export const CONFIGURATIONS = (["mutating", "validating"] as const).map((type) => ({
  resource: `${type}webhookconfigurations.admissionregistration.k8s.io` as const,
  name: NAME,
}));
type Configuration = ObjectOf<(typeof CONFIGURATIONS)[number]["resource"]>;

/** What a keeper needs, besides the right to create Secrets that every installation has. */
export function keeperPermissions(namespace: string): Permission[] {
  const verbs = ["get", "list", "watch", "update"];
  return [
    { resource: SECRETS, namespace, names: [TLS_SECRET], verbs },
    ...CONFIGURATIONS.map(({ resource, name }) => ({ resource, names: [name], verbs })),
  ];
}

/** A new authority and a certificate under it. A thread makes them, so that its large library leaves memory with it. */
async function issue(host: string, lifetimeMs: number): Promise<Issued> {
  const validity = { notBefore: new Date(Date.now() - BACKDATE_MS), notAfter: new Date(Date.now() + lifetimeMs) };
  const thread = new Worker(new URL("issuer-thread.js", import.meta.url), { workerData: { host, validity } });
  const [issued] = (await once(thread, "message")) as [Issued];
  return issued;
}

function certificatesIn(secret: KubeObject | undefined): Partial<Certificates> {
  const issued = (prefix: string): Issued | undefined => {
    const [cert, key, ca] = ["tls.crt", "tls.key", "ca.crt"].map((name) => textIn(secret, prefix + name));
    return cert && key && ca ? { cert, key, ca } : undefined;
  };
  return { current: issued(""), next: issued("next-"), previousCa: textIn(secret, "previous-ca.crt") };
}

function dataOf({ current, next, previousCa }: Certificates): Record<string, string> {
  const entries = (prefix: string, { cert, key, ca }: Issued): Record<string, string> => ({
    [`${prefix}tls.crt`]: encode(cert),
    [`${prefix}tls.key`]: encode(key),
    [`${prefix}ca.crt`]: encode(ca),
  });
  return {
    ...entries("", current),
    ...(next && entries("next-", next)),
    ...(previousCa === undefined ? {} : { "previous-ca.crt": encode(previousCa) }),
  };
}

/** One that calls another server, or whose bundle cert-manager keeps, would be broken by this certificate's authority. */
const isOurs = ({ metadata, webhooks = [] }: Configuration, namespace: string): boolean =>
  metadata.annotations?.[INJECTION] === undefined &&
  webhooks.every(({ clientConfig }) => clientConfig.service?.namespace === namespace);

interface KeeperOptions {
  client: Client;
  namespace: string;
  lifetimeMs: number;
  log: Logger;
  /** Called with each new certificate that this replica must serve. */
  use(pair: KeyPair): void;
}

/**
 * Keeps a self-made certificate in a Secret, and its authority in the webhook configurations. Every replica runs one.
 * They need no leader, since each write names the version that it replaces.
 */
export class CertificateKeeper {
  readonly #options: KeeperOptions;
  readonly #secret: Ref;
  /** How long each step of a rotation is given to reach every API server and replica. */
  readonly #settleMs: number;
  #served: Issued | undefined;
  #foreign = 0;
  /** The version of the Secret whose bundle was last found in place, and since when. */
  #published: { version?: string; since: number } | undefined;

  constructor(options: KeeperOptions) {
    this.#options = options;
    this.#secret = { resource: SECRETS, namespace: options.namespace, name: TLS_SECRET };
    this.#settleMs = Math.min(options.lifetimeMs / 12, 60_000);
  }

  /** Takes the step that is due. Once it resolves, `use` has had a certificate that the configurations trust. */
  async sync(): Promise<void> {
    try {
      await this.#pass();
    } catch (error) {
      if (!hasCode(error, 409)) throw error;
      await this.sync();
    }
  }

  /** Syncs on every change, and often enough to do without one that is missed. The function that it gives stops that. */
  follow(): () => void {
    const { client, log } = this.#options;
    let [last, isQueued, isStopped] = [Promise.resolve(), false, false];
    const wake = (): void => {
      if (isQueued) return;
      isQueued = true;
      last = last.then(async () => {
        isQueued = false;
        if (isStopped) return;
        await this.sync().catch((error: unknown) =>
          log.warn({ error: messageOf(error) }, "cannot check the certificate; trying again"),
        );
      });
    };
    const listener = { seen: wake, gone: wake, listEnded: wake };
    const watches = [this.#secret, ...CONFIGURATIONS].map((ref) => new Watch(client, ref, listener));
    const timer = setInterval(wake, this.#settleMs / 4);
    return () => {
      isStopped = true;
      clearInterval(timer);
      for (const watch of watches) watch.stop();
    };
  }

  async #pass(): Promise<void> {
    const { client, namespace, lifetimeMs, log } = this.#options;
    // These are read before the Secret, so that a slow replica cannot put an older bundle over a newer one.
    const found = await Promise.all(CONFIGURATIONS.map((ref) => client.get(ref)));
    const present = found.filter((one) => one !== undefined);
    const configurations = present.filter((one) => isOurs(one, namespace));
    const foreign = present.length - configurations.length;
    if (foreign > this.#foreign)
      log.warn(
        `not setting the caBundle of the webhook configuration ${NAME}: it names cert-manager, or calls another server`,
      );
    this.#foreign = foreign;
    let secret = await client.get(this.#secret);
    const stored = certificatesIn(secret);
    const lacking = (certificates: Certificates): Configuration[] =>
      configurations.filter((one) =>
        one.webhooks?.some(({ clientConfig }) => clientConfig.caBundle !== encode(bundleOf(certificates))),
      );

    const { current } = stored;
    const isInPlace = current !== undefined && lacking({ ...stored, current }).length === 0;
    if (!isInPlace || this.#published?.version !== secret?.metadata.resourceVersion) this.#published = undefined;
    const isSettled = performance.now() - (this.#published?.since ?? Infinity) >= this.#settleMs;
    const host = hostIn(namespace);
    const state = { stored, served: this.#served, isSettled, host, lifetimeMs, now: Date.now() };
    const due = await nextStep({ ...state, issue: () => issue(host, lifetimeMs) });
    if (due) {
      const object = {
        ...(secret ?? labelled("v1", "Secret", { name: TLS_SECRET, namespace })),
        data: dataOf(due.store),
      };
      secret = await client.write({ do: secret ? "replace" : "create", ref: this.#secret, object });
      this.#published = undefined;
      log.info({ secret: TLS_SECRET }, due.step);
    }

    const certificates = due?.store ?? (stored as Certificates);
    if (certificates.current.cert !== this.#served?.cert) this.#options.use(certificates.current);
    this.#served = certificates.current;
    for (const configuration of lacking(certificates)) await this.#publish(configuration, bundleOf(certificates));
    this.#published ??= { version: secret?.metadata.resourceVersion, since: performance.now() };
  }

  async #publish(configuration: Configuration, bundle: string): Promise<void> {
    const { client, log } = this.#options;
    const webhooks = configuration.webhooks?.map((webhook) => ({
      ...webhook,
      clientConfig: { ...webhook.clientConfig, caBundle: encode(bundle) },
    }));
    const ref = refTo(resourceOf(configuration), configuration);
    await client.write({ do: "replace", ref, object: { ...configuration, webhooks } });
    log.info({ kind: configuration.kind }, "set the caBundle");
  }
}
