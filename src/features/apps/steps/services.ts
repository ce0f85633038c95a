import { isIP } from "node:net";
import { didYouMean } from "../../../api/nearest.ts";
import { dotted, serviceName } from "../../../api/readiness.ts";
import { quote } from "../../../api/text.ts";
import { isDnsName } from "../../../api/values.ts";
import type { Path } from "../../../framework/finding.ts";
import { sizeOf } from "../budget.ts";
import { readPorts } from "../port-lists.ts";
import type { Request, Step } from "../request.ts";
import { checkLabel } from "../rules.ts";
import type { ServiceSpec } from "../schema/app.ts";
import { lackedBy, describeLack, MAX_RIGHTS, rightsIn } from "../services/permissions.ts";
import { providerOf } from "../services/provider.ts";
import { statusOf } from "../services/status.ts";
import { accountOf } from "./service-account.ts";

function checkRef(request: Request, ref: string, path: Path): void {
  for (const problem of serviceName(ref.trim()).problems ?? []) request.refuse("invalid-value", path, problem);
}

function checkService(request: Request, name: string, { app, ref, address, ports }: ServiceSpec): void {
  const path = ["spec", "services", name];
  checkLabel(request, name, path);
  const ways = [app, ref, address].filter((way) => way !== undefined).length;
  const isLinked = Object.hasOwn(request.spec.links ?? {}, name);
  if (ways > 1 || (ways === 0 && !isLinked))
    request.refuse("conflicting-fields", path, "needs exactly one of app, ref and address");
  if (ref !== undefined) checkRef(request, ref, [...path, "ref"]);
  if (address !== undefined && !isIP(address) && !isDnsName(address.toLowerCase().replace(/\.$/, ""))) {
    const message = `${quote(address)} is not a host name or an IP address; put any port in ports`;
    request.refuse("invalid-value", [...path, "address"], message);
  }
  if (ports && address === undefined)
    request.refuse("conflicting-fields", [...path, "ports"], "goes only with address; remove it");
  for (const problem of readPorts(request.context.budget, ports, [...path, "ports"]).problems)
    request.refuse(problem.code, problem.path, problem.message);
}

async function checkOwnRules(request: Request): Promise<void> {
  const { namespace, spec, context } = request;
  const path = ["spec", "provides", "consumerRules"];
  const rules = spec.provides?.consumerRules ?? [];
  const account = accountOf(request.name, spec);
  if (rules.length === 0) return;
  if (account === undefined) {
    request.refuse("required", path, "needs spec.image, since the App's ServiceAccount must hold them");
    return;
  }
  if (rightsIn(rules) > MAX_RIGHTS) {
    const message = `come to ${rightsIn(rules)} single rights, and the most is ${MAX_RIGHTS}; list fewer`;
    request.refuse("too-large", path, message);
    return;
  }
  const lacked = await lackedBy(context, { account, namespace }, rules);
  if (lacked.is === "unknown") request.warn("unchecked", path, `could not be checked: ${lacked.why}`);
  else if (lacked.value.length > 0) {
    const message = `${describeLack(account, lacked.value)}; bind a Role to it, or ask for less`;
    request.troubles.push({ code: "missing-permission", path, message });
  }
}

/** Finds out what each service comes to, for the expressions in later steps and for status. */
export const services: Step = async (request) => {
  const { spec, context, name: app, namespace } = request;
  const { services: declared = {}, links = {} } = spec;
  const names = Object.keys(declared).sort();
  for (const [name, service] of Object.entries(declared)) checkService(request, name, service);
  for (const [name, ref] of Object.entries(links)) {
    const path = ["spec", "links", name];
    if (request.hasEnoughErrors) break;
    if (names.includes(name)) checkRef(request, ref, path);
    else request.refuse("no-effect", path, `overrides nothing in spec.services${didYouMean(name, names)}`);
  }
  await checkOwnRules(request);

  const self = { name: app, namespace };
  const resolved = await Promise.all(
    names.map(async (name) => {
      const provider = await providerOf(context, self, spec, name);
      return { name, provider, status: await statusOf(request, name, provider) };
    }),
  );
  for (const { name, provider, status } of resolved) {
    await context.budget.yield();
    // It is compared with the stored status, and written.
    context.budget.spend(4 * sizeOf(status));
    request.services.set(name, status);
    const path = ["spec", status.linkOverride === undefined ? "services" : "links", name];
    // A cycle that this App is no part of is someone else's to fix.
    if (provider.cycle?.includes(dotted(self))) request.refuse("cycle", path, provider.errors.join("; "));
  }
};
