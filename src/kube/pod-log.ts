import type { ContainerRef, LogLimits, LogTail } from "../api/view.ts";
import type { Client } from "./client.ts";
import type { Request } from "./transport.ts";

const requestFor = ({ namespace, pod, container }: ContainerRef, query: Request["query"]): Request => ({
  path: `/api/v1/namespaces/${encodeURIComponent(namespace)}/pods/${encodeURIComponent(pod)}/log`,
  query: { container, ...query },
});

/** The last lines of a container's log. The kubelet's limit on bytes cuts off the end, so long lines are asked for in fewer. */
export async function readTail(
  client: Client,
  ref: ContainerRef,
  limits: LogLimits,
  signal: AbortSignal,
): Promise<LogTail> {
  for (let lines = limits.lines; ; lines = Math.ceil(lines / 4)) {
    const request = { ...requestFor(ref, { tailLines: `${lines}`, limitBytes: `${limits.bytes}` }), signal };
    const bytes = await client.transport.exchange(request, async (response) => {
      let read = Buffer.alloc(0);
      for await (const chunk of response as AsyncIterable<Buffer>) {
        read = Buffer.concat([read, chunk]);
        if (read.length > limits.bytes) break;
      }
      return read.subarray(0, limits.bytes);
    });
    if (bytes.length === limits.bytes && lines > 2) continue;
    const text = bytes.toString();
    return { text, isCut: lines < limits.lines || text.split("\n").length >= lines };
  }
}

const TIMESTAMP = /^(\d{4}-\d\d-\d\dT[\d:.]+(?:Z|[+-]\d\d:\d\d)) /;
/** A longer line is handed on in pieces. */
const MAX_LINE = 1024 * 1024;
/** A stage may say nothing for as long as it likes. After this, the connection is made anew in case it has died. */
const SILENCE_MS = 300_000;

/** Reads one container's log line by line. Each read goes on from where the one before it ended. */
export class LogReader {
  readonly #client: Client;
  readonly #ref: ContainerRef;
  /** The time of the newest line so far. The kubelet writes times at a fixed width, so they compare as text. */
  #reached = "";

  constructor(client: Client, ref: ContainerRef) {
    this.#client = client;
    this.#ref = ref;
  }

  /** With `follow`, it returns when the container ends, and also when the stream breaks. */
  async read(onLines: (lines: string[]) => void, { follow = false } = {}): Promise<void> {
    const { transport } = this.#client;
    const since = this.#reached;
    const query = { timestamps: "true", follow: follow ? "true" : undefined, sinceTime: since.replace(/\.\d+/, "") };
    let time = "";
    const give = (lines: string[]): void => {
      const fresh = lines.flatMap((line) => {
        time = TIMESTAMP.exec(line)?.[1] ?? time;
        if (time > this.#reached) this.#reached = time;
        return since === "" || time > since ? line.replace(TIMESTAMP, "") : [];
      });
      if (fresh.length > 0) onLines(fresh);
    };
    const stream = { isOpen: false };
    try {
      await transport.exchange(requestFor(this.#ref, query), async (response, alive) => {
        const silenceMs = follow ? SILENCE_MS : transport.timeoutMs;
        stream.isOpen = true;
        alive(silenceMs);
        let rest = "";
        for await (const chunk of response.setEncoding("utf8") as AsyncIterable<string>) {
          const lines = (rest + chunk).split("\n");
          rest = lines.length === 1 && rest.length > MAX_LINE ? "" : (lines.pop() ?? "");
          give(lines);
          // Only now, since a pager may have held up the output.
          alive(silenceMs);
        }
        if (rest !== "") give([rest]);
      });
    } catch (error) {
      if (!follow || !stream.isOpen) throw error;
    }
  }
}
