import { z } from "zod";
import { didYouMean } from "../api/nearest.ts";
import { MAX_SHOWN, type Path, type Problem } from "./finding.ts";

/** JSON has no symbols for keys. */
export const pathOfIssue = ({ path }: z.core.$ZodIssue): Path => path.filter((key) => typeof key !== "symbol");

/** The fields that a schema has at a path. */
function fieldsAt(schema: unknown, path: Path): string[] {
  if (schema instanceof z.ZodOptional || schema instanceof z.ZodDefault || schema instanceof z.ZodPrefault)
    return fieldsAt(schema.unwrap(), path);
  if (schema instanceof z.ZodArray) return fieldsAt(schema.element, path.slice(1));
  if (schema instanceof z.ZodRecord) return fieldsAt(schema.valueType, path.slice(1));
  if (!(schema instanceof z.ZodObject)) return [];
  return path[0] === undefined ? Object.keys(schema.shape) : fieldsAt(schema.shape[path[0]], path.slice(1));
}

function shapeWanted(schema: z.ZodType, issue: z.core.$ZodIssueInvalidType): string {
  const { expected, input, message } = issue;
  if (expected === "string") return `must be a string${typeof input === "object" ? "" : "; put it in quotes"}`;
  if (expected === "object" || expected === "record") return "must be a map";
  if (expected === "boolean") return "must be true or false, with no quotes";
  if (expected !== "array") return message;
  const fields = fieldsAt(schema, [...pathOfIssue(issue), 0]).slice(0, 2);
  return `must be a list${fields.length > 0 ? `, as in [{ ${fields.map((name) => `${name}: …`).join(", ")} }]` : ""}`;
}

/** What to say of a field that is unknown, missing or of the wrong type. The issue must come with `reportInput`. */
export function misshapen(schema: z.ZodType, issue: z.core.$ZodIssue): Problem[] | undefined {
  const path = pathOfIssue(issue);
  if (issue.code === "unrecognized_keys") {
    const known = fieldsAt(schema, path);
    return issue.keys.slice(0, MAX_SHOWN).map((key) => ({
      code: "unknown-field",
      path: [...path, key],
      message: `unknown field${didYouMean(key, known)}`,
    }));
  }
  if (issue.code !== "invalid_type") return undefined;
  if (issue.input === undefined) return [{ code: "required", path, message: "is required" }];
  return [{ code: "invalid-value", path, message: shapeWanted(schema, issue) }];
}

/** The same, or for any other issue this message. */
export const problemsOf = (schema: z.ZodType, issue: z.core.$ZodIssue, message = issue.message): Problem[] =>
  misshapen(schema, issue) ?? [{ code: "invalid-value", path: pathOfIssue(issue), message }];
