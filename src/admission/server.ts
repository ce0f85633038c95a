import express, { type Express } from "express";
import { IncomingMessage, ServerResponse } from "node:http";
import { createServer, type Server, type ServerOptions } from "node:https";
import { reviewHandlers, type HandlerOptions } from "./handler.ts";
import { probes, type ProbeOptions } from "./probes.ts";

// The API server keeps idle connections for 90 s. Closing first would race its next request.
const KEEP_ALIVE_MS = 95_000;
// The API server has given up on a review by then, so a request still arriving is only holding memory.
const RECEIVE_MS = 10_000;
const MAX_CONNECTIONS = 4096;

/** With `answersReviews: false`, it has only the probes and the metrics. */
export function admissionApp(options: HandlerOptions & ProbeOptions & { answersReviews?: boolean }): Express {
  const app = express().disable("x-powered-by").disable("etag");
  if (options.answersReviews !== false) {
    const { mutate, validate } = reviewHandlers(options);
    app.post("/mutate", mutate).post("/validate", validate);
    app.all(["/mutate", "/validate"], (_, response) =>
      response.status(405).set("allow", "POST").type("text").send("POST an AdmissionReview here\n"),
    );
  }
  return app.use(probes(options)).use((_, response) => response.status(404).type("text").send("no such route\n"));
}

/**
 * express gives every request and response a new prototype, which halves its speed. These classes make objects that
 * have that prototype already, so there is nothing to change.
 */
function bornAsExpress(app: Express): Pick<ServerOptions, "IncomingMessage" | "ServerResponse"> {
  class Request extends IncomingMessage {}
  class Response<R extends IncomingMessage> extends ServerResponse<R> {}
  app.request = Object.setPrototypeOf(Request.prototype, app.request) as Express["request"];
  app.response = Object.setPrototypeOf(Response.prototype, app.response) as Express["response"];
  return { IncomingMessage: Request, ServerResponse: Response };
}

/** An HTTPS server for the app, not yet listening. */
export function admissionServer(app: Express, tls: ServerOptions): Server {
  const timeouts = {
    keepAliveTimeout: KEEP_ALIVE_MS,
    handshakeTimeout: RECEIVE_MS,
    headersTimeout: RECEIVE_MS,
    requestTimeout: RECEIVE_MS,
    connectionsCheckingInterval: 1000,
  };
  const server = createServer({ ...tls, ...bornAsExpress(app), ...timeouts }, app);
  server.maxConnections = MAX_CONNECTIONS;
  return server;
}
