import { valueAt } from "../../../api/json.ts";
import type { KubeObject } from "../../../api/object.ts";
import { compareText } from "../../../api/text.ts";
import type { Owned } from "../crd.ts";
import { RENDERED } from "../resources.ts";

export type Inventory = Map<string, Owned>;

export const keyOf = (it: { name: string } & ({ resource: string } | { kind: string })): string =>
  `${"kind" in it ? it.kind : it.resource}/${it.name}`;

export const enter = (inventory: Inventory, entry: Owned): Inventory => inventory.set(keyOf(entry), entry);

export function inventoryOf(app: KubeObject): Inventory {
  const entries = valueAt(app.status, "ownedResources");
  const known = (Array.isArray(entries) ? (entries as Owned[]) : []).filter(({ kind }) => RENDERED.includes(kind));
  return new Map(known.map((entry) => [keyOf(entry), entry]));
}

export const listed = (inventory: Inventory): Owned[] =>
  [...inventory.values()].sort((a, b) => compareText(keyOf(a), keyOf(b)));

/** Whether the entry records an intent that has not been carried out. */
export const isOpen = (entry: Owned | undefined): boolean =>
  entry?.state === "changePending" || entry?.state === "failed";

/** The inventory as a new commit finds it. Until then, it keeps the last one's outcomes, so that nothing is written at rest. */
export function forNewCommit(inventory: Inventory): Inventory {
  const kept = [...inventory].filter(([, { state }]) => state !== "deleted");
  return new Map(kept.map(([key, entry]) => [key, { ...entry, state: "unchanged" }]));
}

/** The last generation that was carried out in full, or 0. A status with no such field has it as `observedGeneration`. */
export const appliedGenerationOf = ({ status }: KubeObject): number =>
  Math.max(Number(valueAt(status, "appliedGeneration") ?? valueAt(status, "observedGeneration") ?? 0), 0);

export const isApplied = (app: KubeObject): boolean => appliedGenerationOf(app) === app.metadata.generation;
