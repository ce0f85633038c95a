import { withValueAt } from "../../../api/json.ts";
import { podTemplateOf, templatePathOf } from "../../../api/pod-template.ts";
import { valueIfFound } from "../../../api/read.ts";
import { CRON_JOBS, SERVICE_ACCOUNTS, WORKLOADS } from "../../../api/resources.ts";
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

/** The API server keeps a copy of the name in `serviceAccount`, and would fill it in again from there. */
export const defaultAccount: Step = async (request) => {
  if (namedIn(request.spec) !== "") return;
  for (const rendered of request.desired.filter(({ ref }) => [...WORKLOADS, CRON_JOBS].includes(ref.resource))) {
    const {
      ref: { resource, name },
      object,
    } = rendered;
    const read = await request.read(resource, name);
    const [stored, wanted] = [valueIfFound(read), object].map((one) => podTemplateOf(resource, one).spec);
    const cleared = { ...wanted, serviceAccountName: "", serviceAccount: "" };
    if (stored?.serviceAccountName && !wanted?.serviceAccountName)
      rendered.object = withValueAt(object, [...templatePathOf(resource), "spec"], cleared);
  }
};
