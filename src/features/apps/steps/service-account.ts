import { SERVICE_ACCOUNTS } from "../../../api/resources.ts";
import { wasMadeFor } from "../ownership.ts";
import type { Request, Step } from "../request.ts";
import type { Spec } from "../schema/app.ts";

const namedIn = ({ serviceAccountName, pod }: Spec): string | undefined =>
  serviceAccountName ?? pod?.serviceAccountName;

/** The ServiceAccount that an App's pods run as, if it has any pods. */
export const accountOf = (name: string, spec: Spec): string | undefined =>
  spec.image !== undefined || spec.cronJobs?.length ? (namedIn(spec) ?? name) || "default" : undefined;

/** Naming the account that the App has made leaves it the App's. */
async function isOwn(request: Request, account: string): Promise<boolean> {
  const read = account === request.name ? await request.read(SERVICE_ACCOUNTS) : undefined;
  return read?.is === "found" && wasMadeFor(request.name, read.value);
}

export const serviceAccount: Step = async (request) => {
  const name = accountOf(request.name, request.spec);
  if (name === undefined) return;
  if (namedIn(request.spec) === undefined || (await isOwn(request, name)))
    request.add(SERVICE_ACCOUNTS, {}, { path: ["metadata", "name"] });
};
