import type { z } from "zod";
import { isRecord, valueAt, withoutNulls } from "../../api/json.ts";
import { MAX_SHOWN, type Problem } from "../../framework/finding.ts";
import { problemsOf } from "../../framework/shape.ts";
import { MAX_VALUES, sizeOf, TOO_LARGE, type Budget } from "./budget.ts";
import { Spec } from "./schema/app.ts";

const MAX_DEPTH = 3;
const MAX_CHILDREN = 20;
const MAX_SERVICES = 20;

/** A Deployment's field that an App has under another name. */
const isReplicas = ({ path, message }: Problem): boolean => path.at(-1) === "replicas" && message.startsWith("unknown");

function remarksOn(issue: z.core.$ZodIssue): Problem[] {
  const shapes = issue.code === "invalid_union" && issue.errors.length > 2 ? ", or a port in Kubernetes' shape" : "";
  const message = issue.code === "invalid_union" ? `must be a whole number or a string${shapes}` : issue.message;
  return problemsOf(Spec, issue, message).map((remark) =>
    isReplicas(remark) ? { ...remark, message: "unknown field; the number of pods is scale.min" } : remark,
  );
}

const servicesOf = (spec: unknown): unknown[] => {
  const services = valueAt(spec, "services");
  return isRecord(services) ? Object.values(services) : [];
};

function excess(spec: unknown): string | undefined {
  if (servicesOf(spec).length > MAX_SERVICES) return `has more than ${MAX_SERVICES} services; split the App`;
  let [level, total] = [[spec], 0];
  for (let depth = 1; level.length > 0; depth++) {
    level = level.flatMap(servicesOf).flatMap((service) => valueAt(service, "app") ?? []);
    const fix = "make some of them Apps of their own, and use ref";
    if ((total += level.length) > MAX_CHILDREN) return `has more than ${MAX_CHILDREN} child Apps in all; ${fix}`;
    if (depth > MAX_DEPTH && level.length > 0) return `nests child Apps more than ${MAX_DEPTH} deep; ${fix}`;
  }
  return undefined;
}

/**
 * An App's spec, or what is wrong with its shape, by paths within it. The CRD says the same to the API server, but
 * cannot describe a child App, and files have not been through it.
 */
export async function readSpec(
  budget: Budget,
  raw: unknown,
): Promise<{ spec: Spec; problems?: undefined } | { spec?: undefined; problems: Problem[] }> {
  await budget.yield();
  const size = sizeOf(raw);
  budget.spend(Math.min(size, MAX_VALUES));
  if (size > MAX_VALUES)
    return { problems: [{ code: "too-large", path: [], message: `has ${TOO_LARGE}; split the App` }] };
  const tooMuch = excess(raw);
  if (tooMuch) return { problems: [{ code: "too-large", path: ["services"], message: tooMuch }] };
  await budget.yield();
  const given = withoutNulls(raw);
  await budget.yield();
  const { data, error } = Spec.safeParse(given, { reportInput: true });
  if (!error) return { spec: data };
  await budget.yield();
  const problems: Problem[] = [];
  for (const issue of error.issues) if (problems.length <= MAX_SHOWN) problems.push(...remarksOn(issue));
  return { problems };
}
