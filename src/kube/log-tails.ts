import { messageOf } from "../api/text.ts";
import type { ContainerRef, LogLimits, LogTail } from "../api/view.ts";
import type { Client } from "./client.ts";
import { readTail } from "./pod-log.ts";
import { pause, Polls } from "./polls.ts";

const POLL_MS = 10_000;

export type LogTails = Polls<[ContainerRef, LogLimits], LogTail>;

/** Polls the ends of containers' logs. `onFailure` is told of the first failure in a row. */
export const logTails = (client: Client, onFailure: (ref: ContainerRef, why: string) => void): LogTails =>
  new Polls(async function* ([ref, limits], signal) {
    let isFailing = false;
    do {
      try {
        yield await readTail(client, ref, limits, signal);
        isFailing = false;
      } catch (error) {
        if (!isFailing && !signal.aborted) onFailure(ref, messageOf(error));
        isFailing = true;
      }
    } while (await pause(POLL_MS, signal));
  });
