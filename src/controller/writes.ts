import { ApiError } from "../kube/transport.ts";
import type { KubeObject } from "../api/object.ts";
import { clip } from "../api/text.ts";
import type { Outcome, Write } from "../framework/plan.ts";

/** Sends one write to the API server. */
export type Send = (write: Write) => Promise<KubeObject | undefined>;

/** Why a write failed, fit to be shown. */
export const reasonFor = (error: ApiError): string => clip(error.message, 600);

export const answersProbe = ({ isProbe }: Write, { code }: ApiError): boolean =>
  isProbe === true && !isHiccup({ code });

async function attempt(send: Send, write: Write): Promise<Outcome> {
  try {
    return { is: "done", stored: await send(write) };
  } catch (error) {
    if (!(error instanceof ApiError)) throw error;
    if (write.do === "delete" && error.code === 404) return { is: "done" };
    if (answersProbe(write, error)) return { is: "done" };
    return { is: "failed", code: error.code, message: reasonFor(error) };
  }
}

/** Makes a write and those that follow from it. */
export async function carryOut(send: Send, write: Write): Promise<Outcome> {
  const outcome = await attempt(send, write);
  const next = write.next?.(outcome);
  return next ? carryOut(send, next) : outcome;
}

/** The API server understood the write and will say the same again: someone has to change something. */
export const isUsersError = ({ code }: { code: number }): boolean => code === 400 || code === 413 || code === 422;

/** A lost race or a hiccup, which is usually over before anyone could read of it. */
export const isHiccup = (failure: { code: number }): boolean => failure.code !== 403 && !isUsersError(failure);

/** The object changed between the read and the write, and the next plan will start from that. */
export const isLostRace = ({ code }: { code: number }): boolean => code === 404 || code === 409;
