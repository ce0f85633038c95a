import { clip } from "../api/text.ts";
import {
  asError,
  asWarning,
  lineOf,
  MAX_SHOWN,
  only,
  warning,
  type DryRun,
  type DryRunRequest,
  type Finding,
  type Problem,
} from "./finding.ts";

/** Something that the API server said of an object, and of which field if it named one. */
export interface Cause {
  field?: string;
  message: string;
}

/** How a dry run went. With no faults, the object would be taken. */
export type DryRunResult = { faults: Cause[]; warnings: Cause[]; why?: undefined } | { why: string };

type Try = (request: DryRunRequest) => Promise<DryRunResult>;

/** A cause in terms of the writer's own field, where there is one. */
function remarkOn(dryRun: DryRun, { field, message }: Cause, verdict: string): Problem {
  const path = field === undefined ? undefined : dryRun.locate(field);
  const isSameField = path !== undefined && field?.replace(/\]$/, "").endsWith(String(path.at(-1)));
  const where = field === undefined || isSameField ? "" : `${field}: `;
  return {
    code: "rejected",
    path: path ?? dryRun.path,
    message: `${dryRun.message}${verdict}: ${where}${clip(message, 1000)}`,
  };
}

async function judge(dryRun: DryRun, attempt: Try): Promise<Finding[]> {
  const { ref, before } = dryRun;
  const result = await attempt(dryRun);
  if (result.why !== undefined)
    return [warning("unchecked", dryRun.path, `${dryRun.message} was not checked: ${result.why}`)];
  const faultsOf = (causes: Cause[]): Map<string, Problem> =>
    new Map(
      causes
        .slice(0, MAX_SHOWN)
        .map((cause) => remarkOn(dryRun, cause, " would be refused"))
        .map((one) => [lineOf(one), one]),
    );
  const earlier = before && result.faults.length > 0 ? await attempt({ ref, object: before }) : undefined;
  const stored = faultsOf(earlier && earlier.why === undefined ? earlier.faults : []);
  return [
    ...[...faultsOf(result.faults)].map(([line, problem]) => (stored.has(line) ? asWarning : asError)(problem)),
    ...result.warnings
      .slice(0, MAX_SHOWN)
      .map((cause): Finding => ({ is: "warning", ...remarkOn(dryRun, cause, ""), code: "api-warning" })),
  ];
}

/** Carries out the dry runs among these findings, and gives the errors and warnings that they come to. */
export async function dryRunAll(findings: Finding[], attempt: Try): Promise<Finding[]> {
  const dryRuns = only("dry-run", findings);
  return (await Promise.all(dryRuns.map((dryRun) => judge(dryRun, attempt)))).flat();
}
