import { valueAt } from "../../api/json.ts";
import { nameOf } from "../../api/object.ts";
import { jobsNamespace } from "../../api/settings.ts";
import { clip } from "../../api/text.ts";
import type { LogLimits, LogTail } from "../../api/view.ts";
import type { Report } from "../../framework/plan.ts";
import { STAGE_CONTAINER, stageIn, type Evidence } from "./job-state.ts";
import type { Subject } from "./observed.ts";
import { saidBy } from "./recipe-secrets.ts";
import type { Recipe } from "./recipe.ts";
import type { ClusterRecord } from "./record.ts";

/** Far more than is shown, so that a key which begins before those lines is seen to begin. */
const LIMITS: LogLimits = { lines: 128, bytes: 32 * 1024 };
const MAX_LINE = 300;

/** A piece of a secret may be too short to be recognised, so a line that may lack its start or its end is left out. */
function wholeLinesOf({ text, isCut }: LogTail): string {
  return text.slice(isCut ? text.indexOf("\n") + 1 : 0, text.lastIndexOf("\n") + 1);
}

/** The last lines of the running stage, with secrets hidden. While they cannot be had, those that status has stay. */
export async function runningLog(
  { settings, view, object }: Subject,
  record: ClusterRecord,
  recipe: Recipe | undefined,
  evidence: Evidence,
): Promise<string | undefined> {
  const { run } = record;
  if (!run) return undefined;
  const stored = valueAt(object.status, "job") === run.job ? valueAt(object.status, "log") : undefined;
  const shown = typeof stored === "string" ? stored : undefined;
  const pod = evidence.pods.find((one) => stageIn(one).running);
  const container = pod && { namespace: jobsNamespace(settings), pod: nameOf(pod), container: STAGE_CONTAINER };
  const tail = container && view.logTail?.(container, LIMITS);
  const log = tail && wholeLinesOf(tail);
  if (!log) return shown;
  const said = await saidBy(view, settings, { record, run, recipe }, { ...evidence, log });
  if (said.is === "unknown") return shown;
  if (said.value === "withheld") return undefined;
  return said.value.log.replace(/[^\n]+/g, (line) => clip(line, MAX_LINE));
}

export const withLog = (report: Report, log: string | undefined): Report =>
  log ? { ...report, status: { ...report.status, log } } : report;
