import express, { Router } from "express";
import { createServer, type Server } from "node:http";
import type { Registry } from "prom-client";

export interface ProbeOptions {
  registry: Registry;
  /** Whether reviews should be sent here. It depends on neither leadership nor other clusters. */
  isReady(): boolean;
}

/** `/healthz`, `/readyz` and `/metrics`. */
export function probes(options: ProbeOptions): Router {
  return Router()
    .get("/healthz", (_, response) => response.type("text").send("ok\n"))
    .get("/readyz", (_, response) => {
      if (options.isReady()) response.type("text").send("ok\n");
      else response.status(503).type("text").send("not ready\n");
    })
    .get("/metrics", async (_, response) =>
      response.type(options.registry.contentType).send(await options.registry.metrics()),
    );
}

/** Those routes alone, over plain HTTP, for callers that have no business with the webhook's port. Not yet listening. */
export function probeServer(options: ProbeOptions): Server {
  const app = express().disable("x-powered-by").disable("etag").use(probes(options));
  app.use((_, response) => response.status(404).type("text").send("no such route\n"));
  const server = createServer({ headersTimeout: 10_000, requestTimeout: 10_000 }, app);
  server.maxConnections = 1024;
  return server;
}
