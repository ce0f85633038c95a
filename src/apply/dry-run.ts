import { isRecord } from "../api/json.ts";
import { clip } from "../api/text.ts";
import type { Cause, DryRunResult, Write } from "../api/write.ts";
import { asError, asWarning, lineOf, MAX_SHOWN, only, warning } from "../framework/finding.ts";
import type { DryRun, Finding, Origin, Path, Problem } from "../framework/finding.ts";

type Try = (write: Write) => Promise<DryRunResult>;

/** A field as a path. Validation writes `containers[0].image`, and server-side apply `containers[name="a"].image`. */
export function pathIn(object: unknown, field: string): Path {
  let value = object;
  return [...field.matchAll(/\[([^\]]*)\]|[^.[]+/g)].map(([whole, bracketed]) => {
    const word = bracketed ?? whole;
    const parent = value;
    if (!Array.isArray(parent)) {
      value = isRecord(parent) ? parent[word] : undefined;
      return word;
    }
    const keys = [...word.matchAll(/(\w+)="?([^",]*)/g)];
    // The one key that has a default is a port's protocol.
    const isNamed = (item: unknown): boolean =>
      keys.every(([, key = "", wanted]) => isRecord(item) && String({ protocol: "TCP", ...item }[key]) === wanted);
    const index = keys.length > 0 ? parent.findIndex(isNamed) : Number(word);
    value = parent[index];
    return index;
  });
}

export const startsWith = (path: Path, prefix: Path): boolean =>
  prefix.every((step, i) => String(step) === String(path[i]));

/** Gives the owner's field behind a field of a desired object. */
export function locator(origins: Origin[]): (path: Path) => Path | undefined {
  const patches = origins.filter(({ how }) => how === "patch");
  const byPlace = new Map(origins.toReversed().map((origin) => [origin.at.join("\n"), origin]));
  return (path) => {
    let origin = patches.findLast(({ at }) => startsWith(path, at) || startsWith(at, path));
    for (let depth = path.length; !origin && depth >= 0; depth--) origin = byPlace.get(path.slice(0, depth).join("\n"));
    return origin?.how === "copy" ? [...origin.from, ...path.slice(origin.at.length)] : origin?.from;
  };
}

/** A cause in terms of the writer's own field, where there is one. */
function remarkOn(dryRun: DryRun, { field, message }: Cause, verdict: string): Problem {
  const path = field === undefined ? undefined : locator(dryRun.origins ?? [])(pathIn(dryRun.object, field));
  const isSameField = path !== undefined && field?.replace(/\]$/, "").endsWith(String(path.at(-1)));
  const where = field === undefined || isSameField ? "" : `${field}: `;
  return {
    code: "rejected",
    path: path ?? dryRun.path,
    message: `${dryRun.message}${verdict}: ${where}${clip(message, 1000)}`,
  };
}

async function judge(dryRun: DryRun, attempt: Try): Promise<Finding[]> {
  const { write, before, warns } = dryRun;
  const first = await attempt(write);
  const second = first.why === undefined && first.isInvalid ? dryRun.second?.() : undefined;
  const next = second && (await attempt(second));
  const result = next && next.why === undefined && next.faults.length === 0 ? next : first;
  if (result.why !== undefined)
    return [warning("unchecked", dryRun.path, `${dryRun.message} was not checked: ${result.why}`)];
  const faultsOf = (causes: Cause[]): Map<string, Problem> =>
    new Map(
      causes
        .slice(0, MAX_SHOWN)
        .map((cause) => remarkOn(dryRun, cause, " would be refused"))
        .map((one) => [lineOf(one), one]),
    );
  const earlier = before && !warns && result.faults.length > 0 ? await attempt(before) : undefined;
  const stored = faultsOf(earlier && earlier.why === undefined ? earlier.faults : []);
  return [
    ...[...faultsOf(result.faults)].map(([line, problem]) =>
      (warns || stored.has(line) ? asWarning : asError)(problem),
    ),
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
