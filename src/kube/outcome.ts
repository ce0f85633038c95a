import { clip } from "../api/text.ts";
import type { KubeObject } from "../api/object.ts";
import type { Outcome, Write } from "../api/write.ts";
import { ApiError } from "./transport.ts";

/** How a write went, with a reason that is fit to be shown if the API server refused it. */
export async function outcomeOf(write: Write, sending: Promise<KubeObject | undefined>): Promise<Outcome> {
  try {
    return { stored: await sending };
  } catch (error) {
    if (!(error instanceof ApiError)) throw error;
    if (write.do === "delete" && error.code === 404) return {};
    return { failure: { code: error.code, message: clip(error.message, 600) } };
  }
}
