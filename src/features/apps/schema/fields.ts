import { z } from "zod";

/** Kubernetes checks these itself, in the dry run, so fields of any version of it can be used. */
export const asInKubernetes = (description: string): z.ZodOptional<z.ZodRecord<z.ZodString, z.ZodUnknown>> =>
  z.record(z.string(), z.unknown()).optional().describe(description);

export const listOf = <T extends z.ZodType>(item: T, max: number, description: string): z.ZodOptional<z.ZodArray<T>> =>
  z.array(item).max(max).optional().describe(description);

export const required = (description: string): z.ZodString => z.string().min(1).describe(description);

export const flag = (description: string): z.ZodOptional<z.ZodBoolean> => z.boolean().optional().describe(description);

export const texts = (description: string): z.ZodOptional<z.ZodRecord<z.ZodString, z.ZodString>> =>
  z.record(z.string(), z.string()).optional().describe(description);

export const intOrString = z.union([z.int(), z.string()]);

/** What every long field has besides the fields of its object's spec. */
export const metadata = { labels: texts("Its labels."), annotations: texts("Its annotations.") };
