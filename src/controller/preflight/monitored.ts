import type { Logger } from "pino";
import { sameJson } from "../../api/json.ts";
import { logFields, refKey, type PartialObjectMetadata } from "../../api/object.ts";
import { messageOf } from "../../api/text.ts";
import { auditNamespace, type Audited } from "../../apply/audit.ts";
import { describeFault } from "../../framework/fault.ts";
import { fieldOf } from "../../framework/finding.ts";
import type { Sample } from "../../framework/plan.ts";
import { FINDINGS_METRIC, type Inspected, type Preflight, type Reported } from "../../framework/preflight.ts";
import type { Client } from "../../kube/client.ts";
import { dryRunPod, LiveReader, type ReaderOptions } from "../../kube/reader.ts";
import { ApiError } from "../../kube/transport.ts";
import type { Term } from "../election.ts";
import { Dependencies, Revisions } from "./dependencies.ts";
import { PassedDryRuns } from "./dry-runs.ts";
import { eventsFor, FindingEvents } from "./finding-events.ts";

export interface MonitorOptions extends Pick<ReaderOptions, "shared"> {
  preflight: Preflight;
  client: Client;
  term: Term;
  identity: string;
  log: Logger;
}

/** How a pass went. It is `incomplete` if something could not be read or written. */
export type PassResult = "clean" | "same" | "changed" | "incomplete";

const isUnchecked = ({ code }: Reported): boolean => code === "unchecked";

/** The findings of one labelled namespace. */
export class Monitored {
  readonly #name: string;
  readonly #options: MonitorOptions;
  readonly #events: FindingEvents;
  readonly #revisions = new Revisions();
  readonly #dryRuns = new PassedDryRuns();
  /** Those of the last pass, and of one under way. */
  #dependencies: Dependencies[] = [];
  #audited: Audited[] = [];
  #hasBeenWhole = false;

  constructor(name: string, options: MonitorOptions) {
    const { client, term } = options;
    this.#name = name;
    this.#options = options;
    this.#events = new FindingEvents(client, name, (write) =>
      term.isHeld()
        ? client.write(write, { signal: term.signal })
        : Promise.reject(new ApiError(0, "the Lease is not held")),
    );
  }

  dependsOn(resource: string, partial: PartialObjectMetadata): boolean {
    return this.#dependencies.some((one) => one.covers(resource, partial));
  }

  /** Whether this news of an object in the namespace calls for a pass. */
  isAffectedBy(kind: Inspected, partial: PartialObjectMetadata, isGone: boolean): boolean {
    const isKnown = this.#revisions.has(kind.resource, partial) || this.dependsOn(kind.resource, partial);
    return isKnown && this.#revisions.note(kind, partial, isGone);
  }

  *samples(): Iterable<Sample> {
    for (const { findings } of this.#audited)
      for (const { code } of findings)
        yield { metric: FINDINGS_METRIC, labels: { namespace: this.#name, code }, value: 1 };
  }

  async pass(): Promise<PassResult> {
    const [before, audited] = [this.#audited, await this.#audit()];
    const failure = audited.flatMap(({ findings }) => findings).find(isUnchecked);
    if (failure) this.#options.log.warn({ namespace: this.#name }, failure.message);
    this.#hasBeenWhole ||= !failure;
    this.#audited = keepingUnchecked(before, audited);
    const isWritten = await this.#writeEvents(this.#hasBeenWhole || before.length > 0);
    if (failure || !isWritten) return "incomplete";
    return this.#audited.length === 0 ? "clean" : sameJson(before, this.#audited) ? "same" : "changed";
  }

  /** Takes back all that it has said. Gives whether it could. */
  clear(): Promise<boolean> {
    this.#audited = [];
    return this.#writeEvents(true);
  }

  async #audit(): Promise<Audited[]> {
    const { preflight, client, term, log } = this.#options;
    const dependencies = new Dependencies();
    this.#dependencies.push(dependencies);
    const dryRun: ReaderOptions["dryRun"] = (pod) => dryRunPod(client, pod, undefined, term.signal);
    const live = dependencies.around(new LiveReader({ ...this.#options, signal: term.signal, dryRun }));
    const reader = { ...live, dryRun: this.#dryRuns.forPass(await preflight.podRulesIn(live, this.#name), dryRun) };
    const audited = await auditNamespace({
      preflight,
      reader,
      namespace: this.#name,
      level: "warn",
      onFault: (ref, fault) => (
        log.error(
          { ...logFields(ref), ...describeFault(fault) },
          "preflight failed on this object; this is a bug in Pratique",
        ),
        []
      ),
    });
    this.#dependencies = [dependencies];
    // An Event needs no more of an object than this.
    return audited.map(({ object, ...rest }) => ({
      ...rest,
      object: object && { apiVersion: object.apiVersion, kind: object.kind, metadata: { uid: object.metadata.uid } },
    }));
  }

  async #writeEvents(mayDelete: boolean): Promise<boolean> {
    const { identity, log, term } = this.#options;
    try {
      await this.#events.sync(new Map(this.#audited.flatMap((one) => eventsFor(one, identity))), mayDelete);
      return true;
    } catch (error) {
      if (!term.signal.aborted)
        log.warn({ namespace: this.#name, error: messageOf(error) }, "could not write preflight's Events");
      return false;
    }
  }
}

const placeOf = ({ code, path }: Reported): string => `${code} ${fieldOf(path)}`;

/** What could not be checked again keeps the findings that it had, since nothing shows that their cause has gone. */
function keepingUnchecked(before: Audited[], now: Audited[]): Audited[] {
  const earlier = new Map(before.map((one) => [refKey(one.ref), one]));
  return now.flatMap((one): Audited[] => {
    if (!one.object) return before.filter(({ ref }) => ref.resource === one.ref.resource);
    const findings = one.findings.filter((finding) => !isUnchecked(finding));
    const hidden = new Set(one.findings.flatMap(({ mayHide = [] }) => mayHide));
    const kept = earlier.get(refKey(one.ref))?.findings.filter(({ code }) => hidden.has(code)) ?? [];
    const fresh = new Set(findings.map(placeOf));
    const all = [...findings, ...kept.filter((old) => !fresh.has(placeOf(old)))];
    return all.length > 0 ? [{ ...one, findings: all }] : [];
  });
}
