// Only types come from Pratique. Node strips them, so the image needs none of its source.
import type { StageInput, StageOutput } from "../../../src/features/clusters/contract.ts";

export type { StageInput, StageOutput };
export type Node = StageInput["target"]["nodes"][number];
export type Report = Omit<StageOutput, "outcome">;

/** A stage's failure, with what else its output should say. */
export class Failure extends Error {
  readonly report: Report;

  constructor(message: string, report: Report = {}) {
    super(message);
    this.report = report;
  }
}

/** A failure that another attempt would repeat. */
export const refusal = (message: string): Failure => new Failure(message, { permanent: true });

export function failedOutput(error: unknown): StageOutput {
  const message = error instanceof Error ? error.message : String(error);
  return { outcome: "failed", message, ...(error instanceof Failure && error.report) };
}

export const isRecord = (value: unknown): value is Record<string, unknown> =>
  typeof value === "object" && value !== null && !Array.isArray(value);

export const field = (value: unknown, key: string): unknown => (isRecord(value) ? value[key] : undefined);

export const named = <T extends { name: string }>(items: T[] | undefined, name: string | undefined): T | undefined =>
  items?.find((item) => item.name === name);
