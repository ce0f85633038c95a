import { valueAt } from "../../../api/json.ts";
import { SERVICES } from "../../../api/resources.ts";
import { covers } from "../../../api/projection.ts";
import { dotted, readinessOf, serviceAt, serviceName, type ServiceName } from "../../../api/readiness.ts";
import type { KubeObject } from "../../../api/object.ts";
import type { ServicePort } from "../../../api/service-ports.ts";
import { storedHealth, type Facts } from "../../../api/health.ts";
import { quote } from "../../../api/text.ts";
import { REQUEST_COST } from "../budget.ts";
import { isApplied } from "../commit/inventory.ts";
import { APPS } from "../resources.ts";
import { labelledFor } from "../ownership.ts";
import { ownServicesOf } from "../own-services.ts";
import { asServicePort, readPorts } from "../port-lists.ts";
import type { RenderContext } from "../request.ts";
import type { Provides, Spec } from "../schema/app.ts";
import { readSpec } from "../spec.ts";
import { accountOf } from "../steps/service-account.ts";

/** What a service comes to, once references have been followed to their end. */
export interface Provider extends Facts {
  waits: string[];
  address?: string;
  ports?: ServicePort[];
  /** What it offers in its own namespace, and the ServiceAccount that must hold its rules. */
  offer?: Provides & { account?: string };
  /** Unlike the offer, this is heeded across namespaces, since it only chooses among addresses. */
  isDefault?: boolean;
  /** The Apps of a cycle of references, as `NAME.NAMESPACE`. */
  cycle?: string[];
}

interface Walk extends RenderContext {
  /** The Apps that led here. */
  trail: string[];
  /** Shared by all branches, so that no web of Apps makes the work explode. */
  left: { apps: number };
}

const MAX_APPS = 50;

const READY = { defined: true, upToDate: true, ready: true, errors: [], waits: [] };
const ABSENT = { ...READY, defined: false, upToDate: false, ready: false };
const awaited = (message: string): Provider => ({ ...ABSENT, waits: [message] });
const broken = (message: string): Provider => ({ ...ABSENT, errors: [message] });

const addressOf = (at: ServiceName, { clusterDomain }: RenderContext): string => `${dotted(at)}.svc.${clusterDomain}`;

async function ofService(walk: Walk, at: ServiceName): Promise<Provider> {
  const read = await readinessOf(walk.view, at, walk.clusterDomain);
  if (read.is === "unknown") return awaited(`could not read ${dotted(at)}: ${read.why}`);
  const { service, message, ...facts } = read.value;
  if (facts.errors.length > 0) return broken(message);
  const external = service?.spec?.externalName;
  const isOutside = typeof external === "string" && !serviceAt(external, walk.clusterDomain);
  return {
    ...facts,
    waits: facts.ready ? [] : [`${dotted(at)}: ${message}`],
    address: service && (isOutside ? external : addressOf(at, walk)),
    ports: service?.spec?.ports,
  };
}

/** The service that an App with no image stands for: its only one, or the one whose provider says `default`. */
async function defaultOf(walk: Walk, at: ServiceName, spec: Spec): Promise<Provider> {
  const names = Object.keys(spec.services ?? {}).sort();
  const all: Provider[] = [];
  for (const name of names) all.push(await follow(walk, at, spec, name));
  const chosen = all.length === 1 ? all : all.filter(({ isDefault }) => isDefault);
  if (chosen.length > 1) return broken(`${dotted(at)} has several default services; leave provides.default on one`);
  // One that is not there yet may turn out to be the default.
  return chosen[0] ?? all.find(({ defined }) => !defined) ?? READY;
}

/** An App's address, ports and offer come from its spec, so Apps that use each other never wait on each other. */
async function ofApp(walk: Walk, at: ServiceName, spec: Spec, stored: KubeObject | undefined): Promise<Provider> {
  const trail = [...walk.trail, dotted(at)];
  if (walk.trail.includes(dotted(at))) {
    const cycle = trail.slice(trail.indexOf(dotted(at)));
    return { ...broken(`references form a cycle: ${cycle.join(" -> ")}; make one of them lead elsewhere`), cycle };
  }
  if (--walk.left.apps < 0) return broken(`it leads through more than ${MAX_APPS} Apps; refer to the last directly`);

  let end: Provider = READY;
  const [own] = ownServicesOf(walk.budget, at.name, spec);
  if (spec.image === undefined) end = await defaultOf({ ...walk, trail }, at, spec);
  else if (own) {
    const [service, ports] = [{ ...at, name: own.name }, own.ports.map(({ port }) => port)];
    end = { ...(await ofService(walk, service)), defined: true, address: addressOf(service, walk), ports };
  }

  const { provides } = spec;
  const isCurrent = stored !== undefined && isApplied(stored);
  const rules = provides?.consumerRules && { account: accountOf(at.name, spec) };
  return {
    ...end,
    upToDate: end.upToDate && isCurrent,
    ready: end.ready && isCurrent,
    waits: isCurrent ? end.waits : [`waiting for the App ${dotted(at)} to apply its latest spec`],
    offer: { ...end.offer, ...provides, ...rules, default: provides?.default },
    isDefault: provides?.default,
  };
}

/** Whether an App gives consumers an address without the help of someone else's Service. */
const hasAddress = ({ budget }: Walk, { name }: ServiceName, spec: Spec): boolean =>
  (spec.image === undefined ? Object.keys(spec.services ?? {}) : ownServicesOf(budget, name, spec)).length > 0;

async function ofRef(walk: Walk, at: ServiceName): Promise<Provider> {
  const [service, app] = await Promise.all([
    walk.view.get({ resource: SERVICES, ...at }),
    walk.view.get({ resource: APPS, ...at }),
  ]);
  if (app.is === "unknown") return awaited(`could not read ${dotted(at)}: ${app.why}`);
  if (app.is === "missing")
    return service.is === "missing" ? awaited(`there is no Service or App ${dotted(at)}`) : ofService(walk, at);
  const { spec } = await readSpec(walk.budget, app.value.spec);
  if (service.is === "found" && labelledFor(service.value) === undefined) {
    // If either won, whoever can create one of that kind could change the variables of the other's consumers.
    if (spec && hasAddress(walk, at, spec))
      return broken(`${dotted(at)} is both an App and someone else's Service; delete one`);
    return ofService(walk, at);
  }
  return spec ? ofApp(walk, at, spec, app.value) : broken(`the App ${dotted(at)} is invalid; its status says why`);
}

/** A child must itself be ready, and what it has to say is passed on. */
async function ofChild(walk: Walk, at: ServiceName, spec: Spec): Promise<Provider> {
  const read = await walk.view.get({ resource: APPS, ...at });
  await walk.budget.yield();
  const child = read.is === "found" && covers(read.value.spec, spec) ? read.value : undefined;
  const provider = await ofApp(walk, at, spec, child);
  const { state, message: says = "waiting for the child App" } = child ? storedHealth(APPS, child) : {};
  // A child that is scaled to zero has no endpoint, and is as its parent asked.
  const isIdle = state === "ready" && provider.upToDate && valueAt(child?.status, "pods") === "0/0";
  if (isIdle) return { ...provider, ready: true, waits: [] };
  if (state === "ready" || provider.errors.length > 0) return provider;
  const isTrouble = state === "error" || state === "failing";
  return { ...provider, ready: false, errors: isTrouble ? [says] : [], waits: isTrouble ? [] : [says] };
}

/** What another namespace may know of a provider. Its messages can name or quote anything in its own. */
function fromOutside(at: ServiceName, provider: Provider): Provider {
  const { defined, upToDate, ready, address, ports, isDefault, cycle } = provider;
  const error = cycle
    ? `references form a cycle by way of ${dotted(at)}; make one of them lead elsewhere`
    : `${dotted(at)} has an error; look for it in that namespace`;
  const wait = `${dotted(at)} ${defined ? "is not ready" : "does not exist, or leads to nothing yet"}`;
  const [errors, waits] = [provider.errors.length > 0 ? [error] : [], provider.waits.length > 0 ? [wait] : []];
  return { defined, upToDate, ready, address, ports, isDefault, cycle, errors, waits };
}

async function follow(walk: Walk, owner: ServiceName, ownerSpec: Spec, name: string): Promise<Provider> {
  const { services = {}, links = {} } = ownerSpec;
  await walk.budget.yield();
  walk.budget.spend(2 * REQUEST_COST);
  const { app, ref: given, address, ports } = services[name] ?? {};
  const ref = Object.hasOwn(links, name) ? links[name] : given;
  const target = ref === undefined ? undefined : serviceName(ref.trim()).value;
  if (target) {
    const at = { name: target.name, namespace: target.namespace ?? owner.namespace };
    const provider = await ofRef(walk, at);
    return at.namespace === owner.namespace ? provider : fromOutside(at, provider);
  }
  const spec = ref === undefined && app ? (await readSpec(walk.budget, app)).spec : undefined;
  if (spec) return ofChild(walk, { name: `${owner.name}-${name}`, namespace: owner.namespace }, spec);
  if (ref !== undefined || address === undefined)
    return broken(`the service ${quote(name)} of ${dotted(owner)} is invalid`);
  return { ...READY, address, ports: readPorts(walk.budget, ports).listed.map(asServicePort) };
}

/** What one of an App's services comes to. */
export const providerOf = (context: RenderContext, owner: ServiceName, spec: Spec, name: string): Promise<Provider> =>
  follow({ ...context, trail: [], left: { apps: MAX_APPS } }, owner, spec, name);
