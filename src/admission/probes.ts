import { createServer, type Server } from "node:http";
import type { Registry } from "prom-client";
import { notFound, router, send, sendText, type Handler, type Routes } from "./routes.ts";

export interface ProbeOptions {
  registry: Registry;
  /** Whether reviews should be sent here. It depends on neither leadership nor other clusters. */
  isReady(): boolean;
}

const onGet =
  (handler: Handler): Handler =>
  (request, response) =>
    (request.method === "GET" || request.method === "HEAD" ? handler : notFound)(request, response);

/** `/healthz`, `/readyz` and `/metrics`. */
export function probes(options: ProbeOptions): Routes {
  const { registry } = options;
  return {
    "/healthz": onGet((_, response) => sendText(response, 200, "ok")),
    "/readyz": onGet((_, response) =>
      options.isReady() ? sendText(response, 200, "ok") : sendText(response, 503, "not ready"),
    ),
    "/metrics": onGet((_, response) =>
      registry.metrics().then(
        (text) => send(response, 200, registry.contentType, text),
        () => sendText(response, 500, "the metrics could not be collected"),
      ),
    ),
  };
}

/** Those routes alone, over plain HTTP, for callers that have no business with the webhook's port. Not yet listening. */
export function probeServer(options: ProbeOptions): Server {
  const server = createServer({ headersTimeout: 10_000, requestTimeout: 10_000 }, router(probes(options)));
  server.maxConnections = 1024;
  return server;
}
