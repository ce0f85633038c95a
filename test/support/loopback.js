import { once } from "node:events";
import http from "node:http";
import https from "node:https";
import net from "node:net";
import { text } from "node:stream/consumers";
import { onTestFinished } from "vitest";
import { makeAuthority, makeLeaf } from "../../dist/install/certificates.js";
import { Client } from "../../dist/kube/client.js";
import { fromKubeconfig } from "../../dist/kube/kubeconfig.js";

export const validity = { notBefore: new Date(Date.now() - 60_000), notAfter: new Date(Date.now() + 3_600_000) };
export const authority = await makeAuthority("test", validity);
export const certificateFor = (...hosts) => makeLeaf(authority, hosts, validity);
export const base64 = (pem) => Buffer.from(pem).toString("base64");

/** Listens on loopback until the test ends, and gives the port. */
async function listen(server) {
  const sockets = [];
  server.on("connection", (socket) => sockets.push(socket.on("error", () => {})));
  onTestFinished(() => {
    server.close();
    for (const socket of sockets) socket.destroy();
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  return server.address().port;
}

/** A listener that is also given the body. A request that is cut off, as when its test ends, never reaches it. */
export const withBody = (listener) => (request, response) =>
  text(request).then(
    (body) => listener(request, response, body),
    () => response.destroy(),
  );

/** Stands in for an API server. `answer` is given each request and its index, and may give `[code, headers, body]`. */
export async function startApiServer({ answer = () => undefined, pair } = {}) {
  const requests = [];
  const tls = { ...(pair ?? (await certificateFor("127.0.0.1"))), requestCert: true, rejectUnauthorized: false };
  const listener = withBody(({ method, headers, socket }, response, sent) => {
    const certificate = socket.getPeerX509Certificate()?.toString();
    const seen = { method, headers, certificate, at: performance.now(), body: sent };
    const [code, extra, body = {}] = answer(seen, requests.push(seen) - 1) ?? [200];
    response.writeHead(code, extra).end(`${JSON.stringify(body)}\n`);
  });
  const port = await listen(https.createServer(tls, listener));
  return { requests, port, server: `https://127.0.0.1:${port}` };
}

/** A proxy that notes each destination that it is asked for, and connects to that port of loopback instead. */
export async function startProxy(scheme = "http", { refusal } = {}) {
  const tunnels = [];
  function tunnel(socket, to, accepted, authorization) {
    tunnels.push({ to, authorization });
    if (refusal) return socket.end(refusal);
    const onward = net.connect(Number(to.split(":").at(-1)), "127.0.0.1").on("error", () => socket.destroy());
    socket.write(accepted);
    socket.pipe(onward).pipe(socket);
  }
  async function socks5(socket) {
    await once(socket, "data");
    socket.write(Buffer.from([5, 0]));
    const [request] = await once(socket, "data");
    const to = `${request.subarray(5, -2)}:${request.readUInt16BE(request.length - 2)}`;
    tunnel(socket, to, Buffer.from([5, 0, 0, 1, 0, 0, 0, 0, 0, 0]));
  }
  const connect = ({ url, headers }, socket) =>
    tunnel(socket, url, "HTTP/1.1 200 OK\r\n\r\n", headers["proxy-authorization"]);
  const server = scheme === "socks5" ? net.createServer(socks5) : http.createServer().on("connect", connect);
  return { tunnels, url: `${scheme}://127.0.0.1:${await listen(server)}` };
}

/** A kubeconfig whose cluster trusts `authority`, unless it says otherwise. */
export const kubeconfigWith = (cluster, user = {}) =>
  JSON.stringify({
    "current-context": "x",
    contexts: [{ name: "x", context: { cluster: "c", user: "u" } }],
    clusters: [{ name: "c", cluster: { "certificate-authority-data": base64(authority.cert), ...cluster } }],
    users: [{ name: "u", user }],
  });

export const connectionFor = (cluster, user, dir = "/") =>
  fromKubeconfig([{ text: kubeconfigWith(cluster, user), dir }], { trusted: true });

export async function clientFor(cluster, user, dir) {
  const client = new Client(await connectionFor(cluster, user, dir));
  onTestFinished(() => client.close());
  return client;
}

export const REF = { resource: "configmaps", namespace: "a", name: "b" };
