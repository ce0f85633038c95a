import { decode } from "../../api/base64.ts";
import { isRecord, parseJsonOrNothing, valueAt } from "../../api/json.ts";
import { MAX_OUTPUT_BYTES, type StageResult } from "../../api/stage-result.ts";
import { fieldOf } from "../../framework/finding.ts";
import { pathOfIssue } from "../../framework/shape.ts";
import { SECRET_NAME, stageOutput, type StageOutput } from "./contract.ts";

/** What a stage hands on to later ones. */
export type CarriedOutput = Pick<StageOutput, "outputs" | "secrets">;

/** All that can be had from a stage's output.json. */
interface Reading {
  /** The output, or what is wrong with it. That never quotes the file, which may hold secrets. */
  read: StageOutput | string;
  /** The secrets that it declares, even if it is otherwise of no use. */
  declared: string[];
  /** What can be kept of it if it breaks the contract. It is then not trusted to remove a secret. */
  salvaged: CarriedOutput;
}

/**
 * Only the first fault is reported, and the schema would take its time over each of a hundred thousand. For the same
 * reason it is not shown the secrets that are valid.
 */
function upToFirstFault(json: unknown): unknown {
  if (!isRecord(json)) return json;
  const short = { ...json };
  for (const field of ["nodes", "loadBalancers"] as const) {
    const [list, { element }] = [json[field], stageOutput.shape[field].unwrap()];
    if (!Array.isArray(list)) continue;
    const at = list.findIndex((item) => !element.safeParse(item).success);
    if (at !== -1) short[field] = list.slice(0, at + 1);
  }
  const { secrets } = json;
  if (isRecord(secrets)) {
    const isValid = (name: string): boolean =>
      SECRET_NAME.test(name) && (typeof secrets[name] === "string" || secrets[name] === null);
    const fault = Object.keys(secrets).find((name) => !isValid(name));
    short.secrets = fault === undefined ? {} : { [fault]: secrets[fault] };
  }
  return short;
}

function checked({ output, problem }: StageResult, json: unknown): StageOutput | string {
  if (problem !== undefined && decode(problem) === "oversized")
    return `its output.json is over ${MAX_OUTPUT_BYTES / 1024} KiB`;
  if (problem !== undefined) return "its output.json is not a file that can be read";
  if (output === undefined) return "it wrote no output.json";
  if (json === undefined) return "its output.json is not JSON";
  const { data, error } = stageOutput.safeParse(upToFirstFault(json));
  if (data) return data.secrets ? { ...data, secrets: valueAt(json, "secrets") as StageOutput["secrets"] } : data;
  const [issue] = error.issues;
  const path = issue?.path[0] === "secrets" ? ["secrets"] : issue ? pathOfIssue(issue) : [];
  const what = issue?.code === "unrecognized_keys" ? "it has an unknown field" : (issue?.message ?? "");
  return `its output.json breaks the contract${path.length > 0 ? ` at ${fieldOf(path)}` : ""}: ${what}`;
}

/** For a text that was refused for its depth. Secrets are flat, so they need no limit. */
function parseAtAnyDepth(text: string): unknown {
  try {
    return JSON.parse(text);
  } catch {
    return undefined;
  }
}

/** An output is read once for its secrets and again for its result. */
const readings = new WeakMap<StageResult, Reading>();

export function readingOf(result: StageResult = {}): Reading {
  const earlier = readings.get(result);
  if (earlier) return earlier;
  const text = decode(result.output ?? "");
  const json = parseJsonOrNothing(text);
  const [outputs, given] = [valueAt(json, "outputs"), valueAt(json ?? parseAtAnyDepth(text), "secrets")];
  const secrets = Object.entries(isRecord(given) ? given : {}).filter(
    (entry): entry is [string, string] => typeof entry[1] === "string",
  );
  const read = checked(result, json);
  const salvage = (): CarriedOutput => ({
    outputs: isRecord(outputs) ? outputs : undefined,
    secrets: Object.fromEntries(secrets.filter(([name]) => SECRET_NAME.test(name))),
  });
  const declared = secrets.map(([, secret]) => secret);
  const reading = { read, declared, salvaged: typeof read === "string" ? salvage() : {} };
  readings.set(result, reading);
  return reading;
}
