import { inSlices } from "../api/event-loop.ts";
import { isRecord, valueAt } from "../api/json.ts";
import { redacting, secretsOf } from "../api/redact.ts";
import { ApiError } from "./transport.ts";

/** How the API server introduces the words of a webhook or a policy. */
const BY_ANOTHER = /denied (the )?request/;

function* secretsIn(objects: unknown[]): Generator<string> {
  for (const data of objects.map((object) => valueAt(object, "data")).filter(isRecord))
    for (const key in data) yield* secretsOf({ [key]: data[key] });
}

/** The failure of a write to a Secret, without the data that was sent or is stored. A refusal may quote either. */
export async function withoutSecretData(
  error: ApiError,
  sent: unknown,
  read: () => Promise<unknown>,
): Promise<ApiError> {
  const isAnothers = BY_ANOTHER.test(error.message);
  // The API server's own words on rights, quotas and races quote nothing, and hiding would only garble them.
  if (!isAnothers && [401, 403, 404, 409, 429].includes(error.code)) return error;
  const objects = [sent];
  if (isAnothers) {
    try {
      objects.push(await read());
    } catch {
      return new ApiError(error.code, `a webhook or a policy refused it with ${error.code}`);
    }
  }
  const [message = ""] = await inSlices(redacting([error.message], secretsIn(objects)));
  return new ApiError(error.code, message, undefined, error.retryAfterMs);
}
