import type { V1Condition } from "@kubernetes/client-node";
import { isRecord } from "../api/json.ts";
import type { Health, State } from "../api/health.ts";
import type { Json } from "../api/types.ts";

export const REASONS: Record<State, string> = {
  error: "Error",
  failing: "Failing",
  pending: "Pending",
  updating: "Updating",
  "not ready": "NotReady",
  paused: "Paused",
  ready: "Ready",
};

export const isTrouble = (state: State): boolean => state === "error" || state === "failing";

const TYPES = ["Ready", "Reconciling", "Stalled"];

const isOurs = ({ type, reason }: Record<string, unknown>): boolean =>
  TYPES.includes(String(type)) && Object.values(REASONS).includes(String(reason));

/**
 * The list with a state written in the kstatus convention, or with it taken out: `Ready` always, and `Stalled` or
 * `Reconciling` only while true. Other writers' conditions stay, and a time moves only when a status flips.
 */
export function conditionsFor(
  stored: unknown,
  condition: Health | undefined,
  now: Date,
  generation?: number,
): unknown[] {
  const before = Array.isArray(stored) ? stored.filter(isRecord) : [];
  if (!condition) return before.filter((entry) => !isOurs(entry));
  const { state, message, isAtRest } = condition;
  const entry = (type: string, holds: boolean): Json<V1Condition> => {
    const status = holds ? "True" : "False";
    const since = before.find((earlier) => earlier.type === type && earlier.status === status)?.lastTransitionTime;
    const lastTransitionTime = typeof since === "string" ? since : now.toISOString().replace(/\.\d+/, "");
    return { type, status, reason: REASONS[state], message, lastTransitionTime, observedGeneration: generation };
  };
  const ours = [entry("Ready", state === "ready")];
  const isSettled = state === "ready" || state === "paused" || isAtRest;
  if (!isSettled) ours.push(entry(isTrouble(state) ? "Stalled" : "Reconciling", true));
  return [...before.filter(({ type }) => !TYPES.includes(String(type))), ...ours];
}
