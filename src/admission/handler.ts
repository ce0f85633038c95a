import type { ServerResponse } from "node:http";
import type { Logger } from "pino";
import { Counter, Histogram, type Registry } from "prom-client";
import { LARGE_TEXT, timeSliced } from "../api/event-loop.ts";
import { logFields } from "../api/object.ts";
import { clip, printable } from "../api/text.ts";
import { describeFault, faultMessage } from "../framework/fault.ts";
import { lineOf, withCode } from "../framework/finding.ts";
import { BadRequest, BodyReader } from "./body.ts";
import { failedOpen, preflight } from "./preflight.ts";
import { previewer } from "./preview.ts";
import { ALLOWED, envelope, faulted, type Response } from "./response.ts";
import { isStored, reviewIn, type Review } from "./review.ts";
import { mutate, validate, type Reviewer } from "./reviewer.ts";
import { send, type Handler } from "./routes.ts";

const PHASES = { mutate, validate };
type PhaseName = keyof typeof PHASES | "preflight" | "preview";

export interface HandlerOptions extends Reviewer {
  log: Logger;
  registry: Registry;
}

const DEFAULT_BUDGET_MS = 10_000;

/** The API server sends its deadline as `?timeout=10s`. */
const budgetOf = (url = ""): number => Number(/[?&]timeout=([1-9]\d?)s/.exec(url)?.[1]) * 1000 || DEFAULT_BUDGET_MS;

function outcomeOf({ allowed, patch, status }: Response): string {
  if (allowed) return patch === undefined ? "allowed" : "patched";
  return (status?.code ?? 0) >= 500 ? "failed" : "denied";
}

/** What `--enforcement deny` would have refused the write for. */
function waivedIn({ findings }: Response): string[] | undefined {
  const waived = findings?.filter(({ wouldDeny }) => wouldDeny);
  return waived?.length ? waived.map((one) => printable(clip(lineOf(withCode(one)), 1000))) : undefined;
}

/** The handlers of the review routes. They never throw: each failure becomes an answer and a log line. */
export function reviewHandlers(options: HandlerOptions): Record<PhaseName, Handler> {
  const { log, registry } = options;
  const bodies = new BodyReader();
  const preview = previewer(options);
  const seconds = new Histogram({
    name: "pratique_admission_duration_seconds",
    help: "Time to answer a review, by phase and outcome (allowed, patched, denied or failed).",
    labelNames: ["phase", "outcome"],
    buckets: [0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.1, 0.5, 2.5, 10],
    registers: [registry],
  });
  const rejected = new Counter({
    name: "pratique_admission_rejected_total",
    help: "Requests refused before they became reviews, by HTTP status.",
    labelNames: ["code"],
    registers: [registry],
  });
  const findings = new Counter({
    name: "pratique_admission_findings_total",
    help: "Errors and warnings that writers were given, by code and severity (error, warning or would-deny).",
    labelNames: ["code", "severity"],
    registers: [registry],
  });

  async function answer(phase: PhaseName, review: Review, budgetMs: number): Promise<Response> {
    const { uid, ref } = review;
    // Webhook configurations that are older than this process may still send it.
    if (options.suite.excludes(ref)) return ALLOWED;
    try {
      if (phase === "preflight") return await preflight(options, review, budgetMs);
      if (phase === "preview") return await preview(review);
      if (!isStored(review) || options.suite.admitting(ref.resource).length === 0) return ALLOWED;
      return await PHASES[phase](options, review, budgetMs);
    } catch (fault) {
      const what = faultMessage(fault);
      log.error({ uid, ...logFields(ref), ...describeFault(fault) }, what);
      if (phase === "preflight") return failedOpen(uid);
      if (phase === "preview") return ALLOWED;
      const bug = `This is a bug in Pratique; its log has the cause under uid ${uid}`;
      return faulted(`${what}, so nothing was stored. ${bug}`);
    }
  }

  function reject(response: ServerResponse, error: unknown): void {
    const { status, message } =
      error instanceof BadRequest ? error : { status: 500, message: "Pratique failed on this request" };
    rejected.inc({ code: status });
    log.warn({ status, ...(error instanceof BadRequest ? {} : describeFault(error)) }, message);
    if (status === 429) response.setHeader("retry-after", "1");
    const body = { kind: "Status", apiVersion: "v1", status: "Failure", code: status, message };
    send(response, status, "application/json", JSON.stringify(body));
  }

  const handler =
    (phase: PhaseName): Handler =>
    async (request, response) => {
      const began = performance.now();
      const share = { bytes: 0 };
      try {
        const body = await bodies.read(request, share);
        const nextSlice = share.bytes > LARGE_TEXT ? timeSliced() : undefined;
        if (nextSlice) await nextSlice();
        const review = reviewIn(body, nextSlice);
        const answered = await answer(phase, review, budgetOf(request.url));
        send(response, 200, "application/json", envelope(review.uid, answered));
        const outcome = outcomeOf(answered);
        seconds.observe({ phase, outcome }, (performance.now() - began) / 1000);
        for (const { code, is, wouldDeny } of answered.findings ?? [])
          findings.inc({ code, severity: wouldDeny ? "would-deny" : is });
        const { uid, operation, ref, user } = review;
        const { resource: kind, namespace, name } = ref;
        const dryRun = review.dryRun || undefined;
        const why = answered.status?.message;
        const wouldDeny = waivedIn(answered);
        log.info(
          { uid, phase, operation, kind, namespace, name, user: user.username, dryRun, why, wouldDeny },
          outcome,
        );
      } catch (error) {
        reject(response, error);
      } finally {
        bodies.release(share);
      }
    };
  return {
    mutate: handler("mutate"),
    validate: handler("validate"),
    preflight: handler("preflight"),
    preview: handler("preview"),
  };
}
