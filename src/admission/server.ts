import type { RequestListener } from "node:http";
import { createServer, type Server, type ServerOptions } from "node:https";
import { reviewHandlers, type HandlerOptions } from "./handler.ts";
import { probes, type ProbeOptions } from "./probes.ts";
import { router, sendText, type Handler } from "./routes.ts";

// The API server keeps idle connections for 90 s. Closing first would race its next request.
const KEEP_ALIVE_MS = 95_000;
// The API server has given up on a review by then, so a request still arriving is only holding memory.
const RECEIVE_MS = 10_000;
const MAX_CONNECTIONS = 4096;

const onPost =
  (handler: Handler): Handler =>
  (request, response) =>
    request.method === "POST"
      ? handler(request, response)
      : sendText(response.setHeader("allow", "POST"), 405, "POST an AdmissionReview here");

/** With `answersReviews: false`, it has only the probes and the metrics. */
export function admissionApp(options: HandlerOptions & ProbeOptions & { answersReviews?: boolean }): RequestListener {
  if (options.answersReviews === false) return router(probes(options));
  const { mutate, validate, preflight, preview } = reviewHandlers(options);
  return router({
    "/mutate": onPost(mutate),
    "/validate": onPost(validate),
    "/preflight": onPost(preflight),
    "/preview": onPost(preview),
    ...probes(options),
  });
}

/** An HTTPS server for the app, not yet listening. */
export function admissionServer(app: RequestListener, tls: ServerOptions): Server {
  const timeouts = {
    keepAliveTimeout: KEEP_ALIVE_MS,
    handshakeTimeout: RECEIVE_MS,
    headersTimeout: RECEIVE_MS,
    requestTimeout: RECEIVE_MS,
    connectionsCheckingInterval: 1000,
  };
  const server = createServer({ ...tls, ...timeouts }, app);
  server.maxConnections = MAX_CONNECTIONS;
  return server;
}
