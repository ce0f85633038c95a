// Not fast-json-patch, which admission needs for `compare`: it applies a patch in place, or to a copy made through JSON.
import jsonpatch from "jsonpatch";
import { isRecord, sameJson } from "./json.ts";
import { quote } from "./text.ts";

/** One step of a JSON Patch (RFC 6902). */
export interface Operation {
  op: "add" | "remove" | "replace" | "move" | "copy" | "test";
  path: string;
  from?: string;
  value?: unknown;
}

/** Maps that a patch may add a key to without first making them, so that it need not replace what is there. */
export const MADE_ON_DEMAND = ["annotations", "labels"];

export const isPointer = (text: string): boolean => text.startsWith("/") && !/\/__proto__(\/|$)/.test(text);

export const stepsOf = (pointer: string): string[] => new jsonpatch.JSONPointer(pointer).path;

export const parentOf = (pointer: string): string => pointer.slice(0, pointer.lastIndexOf("/"));

/** The value at a JSON Pointer, or `undefined` where that leads nowhere. */
export function valueAtPointer(document: unknown, pointer: string): unknown {
  let value = document;
  // The library's own `get` would index into a string, and so give away a Secret's value bit by bit.
  for (const step of stepsOf(pointer)) {
    const isMember = Array.isArray(value) ? /^(0|[1-9]\d*)$/.test(step) : isRecord(value) && Object.hasOwn(value, step);
    value = isMember ? (value as Record<string, unknown>)[step] : undefined;
  }
  return value;
}

/** The document after one operation, sharing with it what has not changed. Throws, quoting no value, if it does not apply. */
export function applyOperation(document: unknown, operation: Operation): unknown {
  const { op, path, from, value } = operation;
  if (![path, from ?? path].every(isPointer)) throw new Error('write a JSON Pointer, such as "/spec/minReadySeconds"');
  // The library's own test passes for any two objects.
  if (op === "test") {
    if (sameJson(valueAtPointer(document, path), value)) return document;
    throw new Error("the value there is another");
  }
  if ((op === "copy" || op === "move") && from !== undefined && valueAtPointer(document, from) === undefined)
    throw new Error(`there is no ${quote(from)}`);
  const parent = parentOf(path);
  const container = valueAtPointer(document, parent);
  const isMissing = container === undefined;
  if (!isMissing && !isRecord(container) && !Array.isArray(container))
    throw new Error(`${quote(parent)} is no map or list`);
  const isMade = op === "add" && isMissing && MADE_ON_DEMAND.some((field) => parent.endsWith(`/metadata/${field}`));
  const wayOut = /\/metadata\/(labels|annotations)\/./.test(parent) ? 'write a "/" in a key as "~1"' : "add that first";
  if (isMissing && !isMade) throw new Error(`there is no ${quote(parent)}; ${wayOut}`);
  if ((op === "replace" || op === "remove") && valueAtPointer(document, path) === undefined)
    throw new Error(`there is nothing at that path${op === "replace" ? '; write "add" to set it in any case' : ""}`);
  return jsonpatch.apply_patch(document, [...(isMade ? [{ op, path: parent, value: {} }] : []), operation]);
}
