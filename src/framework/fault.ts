import type { Feature } from "./feature.ts";

/** A bug in a feature. Its message is safe to show; the cause, which may quote an object, is for the log. */
export class FeatureFault extends Error {
  constructor(feature: Feature, cause: unknown) {
    super(`Pratique's ${feature.name} feature failed on this object`, { cause });
  }
}

/** What may be said of a bug to the author of the object. */
export const faultMessage = (fault: unknown): string =>
  fault instanceof FeatureFault ? fault.message : "Pratique failed on this object";

/** An error as it may be logged: its type and stack, but no message of Node's own, since those can quote a Secret. */
export function describeFault(fault: unknown): { error: string; stack?: string[] } {
  const cause = fault instanceof FeatureFault ? fault.cause : fault;
  if (!(cause instanceof Error)) return { error: typeof cause };
  const mayQuote = cause instanceof SyntaxError || "code" in cause;
  const frames = (cause.stack ?? "").slice(String(cause).length).split("\n");
  return {
    error: mayQuote ? `${cause.name} ${"code" in cause ? String(cause.code) : ""}`.trim() : String(cause),
    stack: frames.map((frame) => frame.trim()).filter((frame) => frame.startsWith("at ")),
  };
}
