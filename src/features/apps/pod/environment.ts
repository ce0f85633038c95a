import { CONFIG_MAPS, SECRETS } from "../../../api/resources.ts";
import type { Path } from "../../../framework/finding.ts";
import type { Request, Use } from "../request.ts";
import type { Container } from "../schema.ts";
import { expand, secretKeyIn } from "./expressions.ts";

export type Variable = NonNullable<Container["env"]>[number];

const usesOf = (resource: string, reference: Omit<Use, "resource" | "path"> | undefined, path: Path): Use[] =>
  reference ? [{ ...reference, resource, path }] : [];

/** A variable as a container takes it, and what it reads. */
export function variableOf(request: Request, given: Variable, path: Path): { variable: Variable; uses: Use[] } {
  const { name, value, valueFrom } = given;
  const secretKeyRef = value === undefined ? undefined : secretKeyIn(request, value);
  if (secretKeyRef)
    return { variable: { name, valueFrom: { secretKeyRef } }, uses: usesOf(SECRETS, secretKeyRef, [...path, "value"]) };
  return {
    variable: { name, value: value && expand(request, value, [...path, "value"]), valueFrom },
    uses: [
      ...usesOf(CONFIG_MAPS, valueFrom?.configMapKeyRef, [...path, "valueFrom", "configMapKeyRef"]),
      ...usesOf(SECRETS, valueFrom?.secretKeyRef, [...path, "valueFrom", "secretKeyRef"]),
    ],
  };
}

export const usesOfEnvFrom = ({ envFrom = [] }: Container, path: Path): Use[] =>
  envFrom.flatMap(({ configMapRef, secretRef }, i) => [
    ...usesOf(CONFIG_MAPS, configMapRef, [...path, "envFrom", i, "configMapRef"]),
    ...usesOf(SECRETS, secretRef, [...path, "envFrom", i, "secretRef"]),
  ]);
