import type { Logger } from "pino";
import { Cache } from "../kube/cache.ts";
import { CachedView } from "../kube/cached-view.ts";
import { Client } from "../kube/client.ts";
import type { Connection } from "../kube/connection.ts";
import type { RemoteOptions } from "../kube/registered.ts";
import { outcomeOf } from "../kube/outcome.ts";
import type { InstallationKey } from "../api/installation-key.ts";
import { HUB } from "../api/registration.ts";
import { LOCAL, logFields, refKey, type Ref } from "../api/object.ts";
import { isHiccup, isLostRace, type Outcome, type Write } from "../api/write.ts";
import { describeFault, FeatureFault } from "../framework/fault.ts";
import type { Sample } from "../framework/plan.ts";
import type { Suite } from "../framework/suite.ts";
import type { Term } from "./election.ts";
import { Events } from "./events.ts";
import { Fleet } from "./fleet.ts";
import type { Metrics, Observed } from "./metrics.ts";
import { Queue, type Again } from "./queue.ts";
import { reconcile, reportFault, type Memory, type Pass, type Result } from "./reconcile.ts";
import { wokenBy } from "./subjects.ts";

export interface ControllerOptions extends RemoteOptions {
  suite: Suite;
  key: InstallationKey;
  connection: Connection;
  /** The cluster to pull from, if any. */
  hub?: Connection;
  namespace: string;
  identity: string;
  timeoutMs: number;
  log: Logger;
}

const WORKERS = 16;
const CANNOT_WATCH =
  "cannot watch; trying again. If it is forbidden, apply manifests made with the same --features and --replicate-kinds";

/** Stands in the queue for the list of registered clusters. */
const FLEET: Ref = { resource: "registrations", name: "" };

/** Reconciles for one term as leader. Nothing that it knows outlives the term, or needs to. */
export class Controller implements Observed {
  readonly #options: ControllerOptions;
  readonly #term: Term;
  readonly #metrics: Metrics;
  readonly #cache: Cache;
  readonly #queue: Queue<Ref>;
  readonly #events: Events;
  readonly #fleet: Fleet;
  /** Each object's last view stays subscribed to what it read, and so is what wakes the object. */
  readonly #tracked = new Map<string, { view: CachedView; memory: Memory }>();

  constructor(options: ControllerOptions, term: Term, metrics: Metrics) {
    const { suite, connection, hub, timeoutMs, log } = options;
    this.#options = options;
    this.#term = term;
    this.#metrics = metrics;
    this.#queue = new Queue({ keyOf: refKey, workers: WORKERS, job: (ref, failures) => this.#pass(ref, failures) });
    const cache = (this.#cache = new Cache({
      changed: (ref, change) => {
        for (const woken of wokenBy(suite, ref, change)) this.#queue.add(woken);
      },
      outage({ cluster, watched }, why) {
        if (why === undefined) log.info({ cluster, kind: watched.resource }, "the watch is working again");
        else log.warn({ cluster, kind: watched.resource, error: why }, CANNOT_WATCH);
      },
    }));
    const clientFor = (cluster: string): Client | undefined => cache.clientFor(cluster);
    this.#events = new Events({ ...options, clientFor, isPermitted: () => term.isHeld(), signal: term.signal });

    const watchesIn = (place: string | undefined): Suite["watches"] =>
      suite.watches.filter((watch) => watch.in === place);
    const remote = watchesIn("registered");
    const local = new Client(connection, timeoutMs);
    cache.connect(LOCAL, local, watchesIn(undefined));
    if (hub) cache.connect(HUB, new Client(hub, timeoutMs, local.discovery), watchesIn("hub"));
    this.#fleet = new Fleet({ ...options, cache, local, watches: remote });
    if (remote.length > 0) this.#queue.add(FLEET);
  }

  async stop(): Promise<void> {
    await this.#queue.stop();
    this.#cache.stop();
  }

  depth(): number {
    return this.#queue.depth;
  }

  informers(): ReturnType<Cache["informers"]> {
    return this.#cache.informers();
  }

  *samples(): Iterable<Sample> {
    for (const { memory } of this.#tracked.values()) yield* memory.samples ?? [];
  }

  async #pass(ref: Ref, failures: number): Promise<Again> {
    const { suite, key, log } = this.#options;
    const earlier = this.#tracked.get(refKey(ref));
    const memory = earlier?.memory ?? {};
    const view = new CachedView(this.#cache, () => this.#queue.add(ref), this.#term.signal);
    const stopClock = this.#metrics.seconds.startTimer({ kind: ref.resource });
    const pass: Pass = {
      suite,
      key,
      view,
      memory,
      failures,
      send: (write) => this.#send(view, write),
      notify: (event, occasion) => this.#events.give(event, occasion),
      count: ({ metric, labels, value }) => this.#metrics.counters.get(metric)?.inc(labels, value),
    };
    let result: Result;
    try {
      result = ref === FLEET ? { ...(await this.#fleet.sync(view)), retry: view.failed } : await reconcile(pass, ref);
    } catch (fault) {
      const what = fault instanceof FeatureFault ? fault.message : "Pratique failed on this object";
      log.error({ ...logFields(ref), ...describeFault(fault) }, `${what}; this is a bug in Pratique`);
      result = { retry: true };
      if (ref !== FLEET) await reportFault(pass, ref, `${what}; this is a bug in Pratique, and its log has the cause`);
    }
    stopClock();
    if (result.retry) this.#metrics.errors.inc({ kind: ref.resource });
    // Only now, so that what both passes read stays in the cache throughout.
    earlier?.view.release();
    if (result.forget) view.release();
    if (result.forget) this.#tracked.delete(refKey(ref));
    else this.#tracked.set(refKey(ref), { view, memory });
    return result;
  }

  async #send(view: CachedView, write: Write): Promise<Outcome> {
    const { log } = this.#options;
    const what = { ...logFields(write.ref), do: write.do, dryRun: write.dryRun };
    const sending = view.write(write, () => this.#term.isHeld());
    const outcome = await outcomeOf(write, sending);
    const { failure } = outcome;
    if (write.isProbe && failure && !isHiccup(failure)) return outcome;
    this.#metrics.writes.inc({ kind: write.ref.resource, outcome: failure ? "failed" : "done" });
    if (failure) {
      const level = isLostRace(failure) || !this.#term.isHeld() ? "debug" : "warn";
      log[level]({ ...what, code: failure.code, error: failure.message }, "a write failed");
    } else if (write.do === "delete") log.info(what, "deleted");
    else log.debug(what, "wrote");
    return outcome;
  }
}
