import { X509Certificate } from "node:crypto";
import type { Server } from "node:https";
import type { Logger } from "pino";
import { Counter, Gauge, type Registry } from "prom-client";
import { followFiles, readCertificates, readPair } from "../../install/certificate-files.ts";
import { CertificateKeeper } from "../../install/certificate-keeper.ts";
import type { KeyPair } from "../../install/certificates.ts";
import type { Client } from "../../kube/client.ts";
import type { ServeOptions } from "./options.ts";
import { withRetries } from "./retry.ts";

/** The server's own pair, unless it makes one, and the authority of its callers. */
type TlsFiles = Partial<KeyPair> & { ca?: string };

export const readTlsFiles = ({ tlsCert, tlsKey, clientCa }: ServeOptions): TlsFiles => ({
  ...(tlsCert !== undefined && tlsKey !== undefined ? readPair(tlsCert, tlsKey) : {}),
  ...(clientCa === undefined ? {} : { ca: readCertificates("--client-ca", clientCa) }),
});

interface TlsOptions {
  options: ServeOptions;
  files: TlsFiles;
  client: Client;
  log: Logger;
  registry: Registry;
}

/** Gives the server its certificate, and each later one, until the function that it resolves to is called. */
export async function secure(
  server: Server,
  { options, files, client, log, registry }: TlsOptions,
): Promise<() => void> {
  const expiry = new Gauge({
    name: "pratique_certificate_expiry_timestamp_seconds",
    help: "When the certificate that this instance serves expires.",
    registers: [],
  });
  const failures = new Counter({
    name: "pratique_tls_handshake_errors_total",
    help: "Connections to the HTTPS port that ended before TLS was set up.",
    registers: [registry],
  });
  server.on("tlsClientError", (error: NodeJS.ErrnoException) => {
    failures.inc();
    log.debug({ error: error.code }, "a TLS handshake failed");
  });

  let context: TlsFiles = {};
  function use(change: TlsFiles): void {
    context = { ...context, ...change };
    if (context.cert === undefined) return;
    server.setSecureContext(context);
    expiry.set(Date.parse(new X509Certificate(context.cert).validTo) / 1000);
  }
  use(files);

  const stoppers: (() => void)[] = [];
  if (files.cert === undefined) {
    const { namespace, certLifetime: lifetimeMs } = options;
    // The pair's own authority must not become one that callers may come from.
    const keeper = new CertificateKeeper({
      client,
      namespace,
      lifetimeMs,
      log,
      use: ({ cert, key }) => use({ cert, key }),
    });
    await withRetries("a certificate", () => keeper.sync(), log);
    stoppers.push(keeper.follow());
  }
  if (Object.keys(files).length > 0) stoppers.push(followFiles(files, () => readTlsFiles(options), use, log));
  registry.registerMetric(expiry);
  return () => {
    for (const stop of stoppers) stop();
  };
}
