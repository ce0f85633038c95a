import { destination, pino, type DestinationStream, type Logger } from "pino";

const BATCH_BYTES = 32_768;
const FLUSH_MS = 100;
/** The most bytes that UTF-8 takes for one unit of a string. */
const WIDEST = 3;

/** pino's destination can batch too, but it copies all that it holds for each line that it is given. */
function batched(output: DestinationStream): DestinationStream & { flush: () => void } {
  const batch = Buffer.alloc(BATCH_BYTES);
  let used = 0;
  function flush(): void {
    if (used > 0) output.write(batch.toString("utf8", 0, used));
    used = 0;
  }
  function write(line: string): void {
    const most = line.length * WIDEST;
    if (used + most > BATCH_BYTES) flush();
    if (most > BATCH_BYTES) output.write(line);
    else used += batch.write(line, used);
  }
  return { write, flush };
}

/** JSON lines on standard output. They are written in batches, which keeps the pipe out of the time of a review. */
export function openLog(level: string): { log: Logger; close: () => Promise<void> } {
  const output = destination({ sync: false, maxWrite: 2 * BATCH_BYTES, maxLength: 8 * 1024 * 1024 });
  const lines = batched(output);
  const timer = setInterval(lines.flush, FLUSH_MS).unref();
  // On a crash, this must come before the destination writes what it holds.
  process.prependListener("exit", lines.flush);
  const log = pino({ level, base: undefined, formatters: { level: (name) => ({ level: name }) } }, lines);
  const close = (): Promise<void> =>
    new Promise((resolve) => {
      clearInterval(timer);
      process.off("exit", lines.flush);
      lines.flush();
      // Nobody may be reading.
      setTimeout(resolve, 2000).unref();
      output.once("close", resolve).once("error", () => resolve());
      output.end();
    });
  return { log, close };
}
