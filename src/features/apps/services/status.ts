import { isIPv6 } from "node:net";
import { stateFrom, type Health } from "../../../api/health.ts";
import type { ServiceStatus } from "../crd.ts";
import { unlessEmpty, type Request } from "../request.ts";
import type { Rule } from "../schema/app.ts";
import { accountOf } from "../steps/service-account.ts";
import { lackedBy, describeLack } from "./permissions.ts";
import type { Provider } from "./provider.ts";

/** A provider may ask its consumers to hold only what it holds itself, so that asking gains it nothing. */
async function withRights(request: Request, provider: Provider): Promise<Provider & { missing?: Rule[] }> {
  const { consumerRules: rules, account: theirs } = provider.offer ?? {};
  const { namespace, context } = request;
  if (!rules?.length || theirs === undefined) return provider;
  const ours = accountOf(request.name, request.spec) ?? theirs;
  const [providers, consumers] = await Promise.all([
    lackedBy(context, { account: theirs, namespace }, rules),
    lackedBy(context, { account: ours, namespace }, rules),
  ]);
  const waiting = (message: string): Provider => ({ ...provider, ready: false, waits: [...provider.waits, message] });
  if (providers.is === "unknown") return waiting(`could not check its consumerRules: ${providers.why}`);
  if (consumers.is === "unknown") return waiting(`could not check its consumerRules: ${consumers.why}`);
  if (providers.value.length > 0) {
    const message = `its consumerRules ask for more than it holds itself: ${describeLack(theirs, providers.value)}; bind a Role to that account`;
    return { ...provider, upToDate: false, ready: false, errors: [message] };
  }
  if (consumers.value.length === 0) return provider;
  const message = `${describeLack(ours, consumers.value)}, which its consumers need; bind a Role to it`;
  return { ...waiting(message), missing: consumers.value };
}

export async function statusOf(request: Request, name: string, found: Provider): Promise<ServiceStatus> {
  const provider = await withRights(request, found);
  const { defined, upToDate, address, ports, offer, errors } = provider;
  const { links = {}, services = {} } = request.spec;
  const linkOverride = Object.hasOwn(links, name) ? links[name] : undefined;
  const host = address !== undefined && isIPv6(address) ? `[${address}]` : address;
  return {
    state: stateFrom(provider),
    defined,
    upToDate,
    ready: provider.ready && errors.length === 0,
    linkOverride,
    child: linkOverride === undefined && services[name]?.app ? `${request.name}-${name}` : undefined,
    address,
    endpoint: host && ports?.[0] && `${host}:${ports[0].port}`,
    ports: unlessEmpty(ports?.map(({ name, port, protocol }) => ({ name, port, protocol }))),
    data: offer?.data,
    secrets: unlessEmpty(offer?.secrets),
    default: offer?.default,
    consumerRules: unlessEmpty(offer?.consumerRules),
    missingConsumerPermissions: provider.missing,
    errorMessages: unlessEmpty(errors),
    transitioningMessages: unlessEmpty(provider.waits),
  };
}

export const healthOf = ({ state, errorMessages = [], transitioningMessages = [] }: ServiceStatus): Health => ({
  state,
  message: [...errorMessages, ...transitioningMessages].join("; "),
});
