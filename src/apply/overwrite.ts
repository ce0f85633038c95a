import { isRecord, valueAt } from "../api/json.ts";
import type { KubeObject } from "../api/object.ts";

/** Each of these, or each item of it, takes one of several members: `value` or `valueFrom`, `httpGet` or `exec`, or as its `type` says. */
export const CHOICES = [
  ...["env", "volumes", "livenessProbe", "readinessProbe", "startupProbe", "postStart", "preStop"],
  ...["strategy", "updateStrategy", "seccompProfile", "appArmorProfile"],
];

const nameIn = (item: unknown): unknown => valueAt(item, "name");

function numberIn(item: unknown): string | undefined {
  const port = valueAt(item, "port") ?? valueAt(item, "containerPort");
  return port === undefined ? undefined : JSON.stringify([port, valueAt(item, "protocol") ?? "TCP"]);
}

/** Finds the first of these items that has another's name or number. */
function twinsAmong(items: unknown[]): (item: unknown) => unknown {
  const indexes = [nameIn, numberIn].map((idIn) => {
    const positions = new Map(items.map((item, i) => [idIn(item), i] as const).reverse());
    positions.delete(undefined);
    return (item: unknown) => positions.get(idIn(item)) ?? Infinity;
  });
  return (item) => items[Math.min(...indexes.map((positionOf) => positionOf(item)))];
}

/** A Service's port can go without a name only while it is the only one. */
const needsToBeAlone = (item: unknown): boolean => valueAt(item, "port") !== undefined && nameIn(item) === undefined;

const isAnotherChoice = (live: Record<string, unknown>, applied: Record<string, unknown>): boolean =>
  (applied.type ?? live.type) !== live.type || Object.keys(applied).some((key) => live[key] === undefined);

function over(live: unknown, applied: unknown, field: string): unknown {
  if (Array.isArray(live) && Array.isArray(applied)) {
    const [theirs, ours]: [unknown[], unknown[]] = [live, applied];
    if (ours.length === 0 || ours.some((item) => (nameIn(item) ?? numberIn(item)) === undefined)) return ours;
    const [amongOurs, amongTheirs] = [twinsAmong(ours), twinsAmong(theirs)];
    const others = theirs.filter((item) => !needsToBeAlone(item) && amongOurs(item) === undefined);
    return [...ours.map((item) => over(amongTheirs(item), item, field)), ...others];
  }
  if (!isRecord(live) || !isRecord(applied)) return applied;
  if (CHOICES.includes(field) && isAnotherChoice(live, applied)) return applied;
  const members = Object.entries(applied).map(([key, member]) => [key, over(live[key], member, key)] as const);
  return { ...live, ...Object.fromEntries(members) };
}

/**
 * The stored object as an apply would leave it, less what someone has put in the place of an applied part, such as a
 * port's name on another number. An apply keeps that beside the original, which makes the object invalid.
 */
export const overwritten = (live: KubeObject, applied: KubeObject): KubeObject => over(live, applied, "") as KubeObject;
