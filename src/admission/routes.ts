import type { IncomingMessage, RequestListener, ServerResponse } from "node:http";

export type Handler = (request: IncomingMessage, response: ServerResponse) => void | Promise<void>;

/** Handlers by path, in lower case. */
export type Routes = Record<string, Handler>;

export function send(response: ServerResponse, status: number, type: string, body: string): void {
  response.writeHead(status, ["content-type", type, "content-length", String(Buffer.byteLength(body))]);
  response.end(body);
}

export function sendText(response: ServerResponse, status: number, text: string): void {
  send(response, status, "text/plain; charset=utf-8", `${text}\n`);
}

export const notFound: Handler = (_, response) => sendText(response, 404, "no such route");

/** Routes by path alone. Case, a last slash, and the origin that a proxy may leave in front do not count. */
export function router(routes: Routes): RequestListener {
  const byPath = new Map(Object.entries(routes));
  const loosely = (path: string): string => path.toLowerCase().replace(/^https?:\/\/[^/]*|\/$/g, "");
  return (request, response) => {
    const { url = "" } = request;
    const query = url.indexOf("?");
    const path = query === -1 ? url : url.slice(0, query);
    void (byPath.get(path) ?? byPath.get(loosely(path)) ?? notFound)(request, response);
  };
}
