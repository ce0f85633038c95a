import { EXPRESSION } from "../../../api/expression.ts";
import { didYouMean } from "../../../api/nearest.ts";
import { firstFew, quote } from "../../../api/text.ts";
import type { Path } from "../../../framework/finding.ts";
import { FULL_BUDGET, sizeOf, sizeOfText, type Budget } from "../budget.ts";
import type { ServiceStatus } from "../crd.ts";
import type { Request } from "../request.ts";

interface SecretKey {
  name: string;
  key: string;
}

type Value = string | SecretKey | { problem: string } | { awaits: string };

const FORM = 'write @{services.NAME.FIELD} or @{secrets.NAME.KEY}, or "@@{" for the text "@{"';
const FIELDS = "address, endpoint, port, ports.NAME, data.KEY or secrets.SECRET.KEY";

/** What evaluating an expression counts as, besides what it searches and what it gives. */
const COST_OF_AN_EXPRESSION = 20;

function serviceFieldOf(budget: Budget, service: ServiceStatus, field: string, rest: string): Value {
  function lacks(what: string, known: string[] = []): Value {
    budget.spend(COST_OF_AN_EXPRESSION * known.length);
    const hint = didYouMean(rest, known) || (known.length > 0 ? `; it has ${firstFew(known.map(quote), 5)}` : "");
    return { problem: `the service has no ${what}${hint}` };
  }
  const offersNo = (what: string, known: string[]): Value =>
    known.length > 0
      ? lacks(`${what} ${quote(rest)}`, known)
      : lacks(`${what}; only an App in this namespace can offer any, in spec.provides`);
  const { address, endpoint, ports = [], data = {}, secrets = [] } = service;
  if (field === "address") return address ?? lacks("address");
  if (field === "endpoint") return endpoint ?? lacks("ports");
  if (field === "port") return ports[0]?.port.toString() ?? lacks("ports");
  if (field === "ports") {
    budget.spend(ports.length / COST_OF_AN_EXPRESSION);
    const names = (): string[] => ports.flatMap(({ name }) => name ?? []);
    return ports.find(({ name }) => name === rest)?.port.toString() ?? lacks(`port ${quote(rest)}`, names());
  }
  if (field === "data")
    return (Object.hasOwn(data, rest) ? data[rest] : undefined) ?? offersNo("data", Object.keys(data));
  budget.spend(sizeOf(secrets));
  // Both a Secret's name and its keys may have dots.
  const [name] = secrets.filter((one) => rest.startsWith(`${one}.`)).sort((a, b) => b.length - a.length);
  const keys = secrets.map((one) => `${one}.KEY`);
  return name === undefined ? offersNo("secrets", keys) : { name, key: rest.slice(name.length + 1) };
}

function evaluate({ name: app, services, spec, context: { budget } }: Request, body: string): Value {
  const [, map, name, whole] = /^(services|secrets)\.([^.]+)\.(.+)$/.exec(body.trim()) ?? [];
  if (name === undefined || whole === undefined) return { problem: FORM };
  const declared = (map === "secrets" ? spec.secrets : spec.services) ?? {};
  if (!Object.hasOwn(declared, name))
    return { problem: `spec.${map} has no ${quote(name)}${didYouMean(name, Object.keys(declared))}` };
  if (map === "secrets") {
    const keys = spec.secrets?.[name]?.keys ?? [];
    const problem = `spec.secrets.${name} has no key ${quote(whole)}${didYouMean(whole, keys)}`;
    return keys.includes(whole) ? { name: `${app}-${name}`, key: whole } : { problem };
  }
  if (!/^(address|endpoint|port|(ports|data|secrets)\..+)$/.test(whole))
    return { problem: `a service has no ${quote(whole)}; write ${FIELDS}` };
  const service = services.get(name);
  if (!service?.defined) return { awaits: name };
  const [field = "", ...rest] = whole.split(".");
  return serviceFieldOf(budget, service, field, rest.join("."));
}

/** A text with its expressions filled in. What cannot be filled in stays, and is recorded on the request. */
export function expand(request: Request, text: string, path: Path): string {
  const { budget } = request.context;
  // The whole text is paid for first, since `replace` finds every match before it calls back.
  budget.spend(COST_OF_AN_EXPRESSION * (text.split("@{", FULL_BUDGET / COST_OF_AN_EXPRESSION + 2).length - 1));
  const [, escaped] = /@@\{\s*services\.([\w-]+)/.exec(text) ?? [];
  if (escaped !== undefined && request.services.has(escaped)) {
    const fix = 'to have "@" before an expression, put that in a variable of its own and write @$(NAME)';
    request.warn("bad-expression", path, `"@@{" stands for the text "@{"; ${fix}`);
  }
  const awaited = new Set<string>();
  const expanded = text.replace(EXPRESSION, (whole, body?: string, closing?: string) => {
    if (body === undefined) return "@{";
    if (request.hasEnoughErrors) return whole;
    const value = closing ? evaluate(request, body) : { problem: FORM };
    if (typeof value === "string") {
      budget.spend(value.includes("$") ? value.length : sizeOfText(value.length));
      // The kubelet would expand $(NAME), and so let a provider read the consumer's variables.
      return value.replaceAll("$", () => "$$");
    }
    if ("awaits" in value) awaited.add(value.awaits);
    else {
      const why =
        "problem" in value ? value.problem : "a Secret's key must be a variable's whole value; use $(NAME) here";
      request.refuse("bad-expression", path, `${quote(whole)} cannot be resolved: ${why}`);
    }
    return whole;
  });
  for (const name of awaited)
    request.waits.push({ code: "missing-object", path, message: `waiting for the service ${quote(name)}` });
  return expanded;
}

/** The Secret's key that a variable's whole value stands for, if it does. Pratique passes on the name, never the data. */
export function secretKeyIn(request: Request, text: string): SecretKey | undefined {
  const body = /^@\{([^{}]*)\}$/.exec(text)?.[1];
  const value = body === undefined ? "" : evaluate(request, body);
  return typeof value !== "string" && "key" in value ? value : undefined;
}
