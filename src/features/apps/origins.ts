import type { Origin, Path } from "../../framework/finding.ts";

export const derived = (at: Path, from: Path): Origin => ({ at, from });

/** Fields that have the same name and shape in both. */
export const copied = (at: Path, from: Path, fields: string[]): Origin[] =>
  fields.map((field) => ({ at: [...at, field], from: [...from, field], how: "copy" }));

export const under = (prefix: Path, origins: Origin[]): Origin[] =>
  origins.map((origin) => ({ ...origin, at: [...prefix, ...origin.at] }));
