import { record, textOf } from "./annotation.ts";
import { valueAt } from "./json.ts";
import { isOwnResource } from "./resources.ts";
import type { PartialObjectMetadata } from "./object.ts";
import { clip, printable } from "./text.ts";

export const STATE = record("state");
export const MESSAGE = record("message");

/** Worst first. */
export const STATES = ["error", "failing", "pending", "updating", "not ready", "paused", "ready"] as const;
export type State = (typeof STATES)[number];

/** What one feature has to say of an object. */
export interface Health {
  state: State;
  message: string;
  /** It is as its author asked, so nothing more is expected of it even if it is not ready. */
  isAtRest?: boolean;
}

export interface Facts {
  ready: boolean;
  upToDate: boolean;
  defined: boolean;
  errors: string[];
}

/** The state of a service, from three facts that each imply the next. */
export function stateFrom({ ready, upToDate, defined, errors }: Facts): State {
  if (errors.length > 0) return upToDate ? "failing" : "error";
  if (ready) return "ready";
  if (upToDate) return "not ready";
  return defined ? "updating" : "pending";
}

const worstFirst = (a: { state: State }, b: { state: State }): number =>
  STATES.indexOf(a.state) - STATES.indexOf(b.state);

/** An Event's note holds 1 KiB, and states become Events. */
export const MAX_MESSAGE = 1000;

/** The worst state, with every message, worst first. */
export function fold(conditions: Health[]): Health | undefined {
  const sorted = conditions.toSorted(worstFirst);
  if (!sorted[0]) return undefined;
  const message = [...new Set(sorted.map((condition) => condition.message))].filter(Boolean).join("; ");
  const isAtRest =
    sorted.some((one) => one.isAtRest) && sorted.every((one) => one.isAtRest === true || one.state === "ready");
  return { state: sorted[0].state, message: clip(printable(message), MAX_MESSAGE), ...(isAtRest && { isAtRest }) };
}

export const anError = (message: string): Health => ({ state: "error", message });

/** The state that an object carries: in `status` on Pratique's kinds, and in annotations on others. */
export function storedHealth(resource: string, object: PartialObjectMetadata & { status?: unknown }): Partial<Health> {
  const [state, message] = isOwnResource(resource)
    ? [valueAt(object.status, "state"), valueAt(object.status, "message")]
    : [textOf(STATE, object), textOf(MESSAGE, object)];
  return { state: STATES.find((known) => known === state), message: typeof message === "string" ? message : undefined };
}
