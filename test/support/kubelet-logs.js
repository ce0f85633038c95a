import { once } from "node:events";
import { mkdtemp, rm, writeFile } from "node:fs/promises";
import http from "node:http";
import https from "node:https";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { NO_CLUSTER_EGRESS } from "../../dist/sandbox/egress.js";
import { certificateFor } from "./loopback.js";
import { manifest } from "./objects.js";
import { nextRun } from "./played-kubelet.js";

const NODE = "with-logs";

/** One container's log, as a kubelet serves it. */
class Log {
  /** The query of each request so far. */
  requests = [];
  /** Requests get no answer. */
  isSilent = false;
  #entries = [];
  #followers = new Map();
  #hasEnded = false;

  write(text) {
    for (const line of text.split(/(?<=\n)/)) {
      const time = new Date().toISOString().replace("Z", `${String(this.#entries.length).padStart(6, "0")}Z`);
      this.#entries.push({ time, line });
      for (const [response, format] of this.#followers) response.write(format({ time, line }));
    }
  }

  /** Ends the streams, as a kubelet does when it restarts. */
  hangUp() {
    for (const response of this.#followers.keys()) response.end();
    this.#followers.clear();
  }

  end() {
    this.#hasEnded = true;
    this.hangUp();
  }

  serve(query, response) {
    this.requests.push(query);
    if (this.isSilent) return;
    const { timestamps, follow, sinceTime = 0, tailLines = Infinity, limitBytes = Infinity } = query;
    const format = ({ time, line }) => (timestamps ? `${time} ${line}` : line);
    const entries = this.#entries.slice(-tailLines).filter(({ time }) => new Date(time) >= new Date(sinceTime));
    response.flushHeaders();
    response.write(Buffer.from(entries.map(format).join("")).subarray(0, Number(limitBytes)));
    if (follow && !this.#hasEnded) this.#followers.set(response, format);
    else response.end();
  }
}

/**
 * Serves /containerLogs to the API server of a sandbox that is started with `apiServerFlags`. All that it dials
 * inside the cluster ends here, so that sandbox too reaches nothing else.
 */
export async function startLogKubelet() {
  const dir = await mkdtemp(join(tmpdir(), "pratique-kubelet-"));
  const [udsName, config] = [join(dir, "socket"), join(dir, "egress.json")];
  const egress = structuredClone(NO_CLUSTER_EGRESS);
  egress.egressSelections[0].connection.transport.uds = { udsName };
  await writeFile(config, JSON.stringify(egress));

  const [logs, sockets] = [new Map(), []];
  const kubelet = https.createServer(await certificateFor("127.0.0.1"), (request, response) => {
    const { pathname, searchParams } = new URL(request.url, "https://127.0.0.1");
    const log = logs.get(pathname);
    if (log) log.serve(Object.fromEntries(searchParams), response);
    else response.writeHead(404).end();
  });
  const tunnel = http.createServer().on("connect", (_, socket) => {
    sockets.push(socket.on("error", () => {}));
    socket.write("HTTP/1.1 200 OK\r\n\r\n");
    kubelet.emit("connection", socket);
  });
  await once(tunnel.listen(udsName), "listening");

  return {
    apiServerFlags: [`--egress-selector-config-file=${config}`],
    async join(kube) {
      const node = await kube.create(manifest("v1", "Node", undefined, NODE));
      const addresses = [{ type: "InternalIP", address: "127.0.0.1" }];
      await kube.merge(node, { status: { addresses } }, { subresource: "status" });
    },
    /** As `nextRun`, with the pod on this kubelet's node, and its `log`. */
    async nextRun(kube, cluster) {
      const [run, log] = [await nextRun(kube, cluster), new Log()];
      const { namespace, name } = run.pod.metadata;
      logs.set(`/containerLogs/${namespace}/${name}/stage`, log);
      const body = { metadata: { name }, target: { kind: "Node", name: NODE } };
      const path = `/api/v1/namespaces/${namespace}/pods/${name}/binding`;
      await kube.client.transport.json({ method: "POST", path, body });
      return { ...run, log, end: (...how) => (log.end(), run.end(...how)) };
    },
    async stop() {
      tunnel.close();
      for (const socket of sockets) socket.destroy();
      await rm(dir, { recursive: true, force: true });
    },
  };
}
