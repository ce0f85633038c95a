import type { Cause, DryRunResult, Failure, Write } from "../api/write.ts";
import { callBy, type Client } from "./client.ts";
import { ApiError } from "./transport.ts";

/** Server-side apply reports a field of the wrong name or type as its own failure, a 500. */
const MALFORMED =
  /^failed to (?:create typed patch object|convert new object) \([^)]*\)(?: to proper version)?: (?:errors:)?/;
export const LACKS_RIGHTS = /is forbidden: User "[^]*" cannot \w+ resource/;

/** A line that may start with a field. */
function causeIn(line: string): Cause {
  const [, field, message] = /^\.?((?:spec|metadata)\S*): (.*)$/.exec(line.trim()) ?? [];
  return { field, message: message ?? line.trim() };
}

/** Whether a failure says something of the object, and not of who sent it or of the moment. */
export const isRefusal = ({ code, message }: Failure): boolean =>
  MALFORMED.test(message) || ([400, 403, 413, 422].includes(code) && !LACKS_RIGHTS.test(message));

/** The causes of a refusal that name a field. */
export const namedCauses = ({ status }: ApiError): Cause[] =>
  (status?.details?.causes ?? []).flatMap(({ field, message }) =>
    typeof field === "string" && typeof message === "string" ? { field, message } : [],
  );

/** What is wrong with the object, or nothing if the failure says nothing of the object. */
function faultsIn(error: ApiError): Cause[] | undefined {
  const { code, message } = error;
  if (MALFORMED.test(message)) return message.replace(MALFORMED, "").split("\n").filter(Boolean).map(causeIn);
  if (!isRefusal({ code, message })) return undefined;
  const named = namedCauses(error);
  // The object changed hands between being read and being tried.
  if (named.some(({ field }) => field === "metadata.uid")) return undefined;
  return named.length > 0 ? named : [{ message }];
}

/** `299 - "text"`, with the text as a quoted string. */
export const warningIn = (header: string): string =>
  (/^\d{3} \S+ "(.*)"$/.exec(header)?.[1] ?? header).replace(/\\(.)/g, "$1");

/** Tries a write without storing anything. The `deadline` is on `performance.now()`. */
export async function dryRun(client: Client, write: Write, deadline?: number): Promise<DryRunResult> {
  const warnings: Cause[] = [];
  const onWarnings = (headers: string[]): void => void warnings.push(...headers.map(warningIn).map(causeIn));
  try {
    await client.write({ ...write, dryRun: true }, { ...callBy(deadline), onWarnings });
    return { faults: [], warnings };
  } catch (error) {
    if (!(error instanceof ApiError)) throw error;
    // A taken name is the last thing that the API server looks for.
    const faults = write.do === "create" && error.code === 409 ? [] : faultsIn(error);
    return faults ? { faults, warnings, isInvalid: error.code === 422 } : { why: error.message };
  }
}
