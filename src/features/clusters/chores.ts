import { refTo, type PartialObjectMetadata } from "../../api/object.ts";
import type { Health } from "../../api/health.ts";
import type { Unknown } from "../../api/view.ts";
import type { Write } from "../../framework/plan.ts";

/** Writes that are due, and what stands in the way of others. With neither, all is as it should be. */
export interface Chores {
  writes: Write[];
  conditions: Health[];
}

export const due = (write?: Write): Chores => ({ writes: write ? [write] : [], conditions: [] });

export const hindered = (message: string): Chores => ({ writes: [], conditions: [{ state: "error", message }] });

export const unread = (what: string, { why }: Unknown): Chores => hindered(`could not read ${what}: ${why}`);

export const together = (all: Chores[]): Chores => ({
  writes: all.flatMap(({ writes }) => writes),
  conditions: all.flatMap(({ conditions }) => conditions),
});

export const deleting = (resource: string, partial: PartialObjectMetadata): Write => ({
  do: "delete",
  ref: refTo(resource, partial),
  uid: partial.metadata.uid,
});
