import type { Logger } from "pino";
import { getOrInsert } from "../api/get-or-insert.ts";
import { Cache } from "../kube/cache.ts";
import { CachedView, type AllPolls } from "../kube/cached-view.ts";
import { Client } from "../kube/client.ts";
import { clusterProbes } from "../kube/cluster-probes.ts";
import type { Connection } from "../kube/connection.ts";
import { PER_CLUSTER, type Flow } from "../kube/fair-limiter.ts";
import { logTails } from "../kube/log-tails.ts";
import type { RemoteOptions } from "../kube/registered.ts";
import { outcomeOf } from "../kube/outcome.ts";
import type { KeySource } from "../api/installation-key.ts";
import { HUB } from "../api/registration.ts";
import { LOCAL, logFields, refKey, type Ref } from "../api/object.ts";
import { NOT_SERVED } from "../api/resources.ts";
import { keepsOutOf } from "../api/settings.ts";
import { isForbidden } from "../api/view.ts";
import { isTransient, isLostRace, type Outcome, type Write } from "../api/write.ts";
import { FAILED } from "../framework/fan-out.ts";
import { describeFault, faultMessage } from "../framework/fault.ts";
import type { Event, Sample } from "../framework/plan.ts";
import type { Suite } from "../framework/suite.ts";
import { Debouncer } from "./debounce.ts";
import type { Term } from "./election.ts";
import { Events } from "./events.ts";
import { Fleet } from "./fleet.ts";
import type { Metrics, Observed } from "./metrics.ts";
import { Monitor } from "./preflight/monitor.ts";
import { Queue, type Requeue, type Streak } from "./queue.ts";
import { reconcile, reportFault, type Memory, type Pass, type Result } from "./reconcile.ts";
import type { PassContext } from "./reconcile-target.ts";
import { isPlanned, wokenBy } from "./subjects.ts";
import { Targets } from "./targets.ts";

export interface ControllerOptions extends RemoteOptions {
  suite: Suite;
  keys: KeySource;
  connection: Connection;
  /** The cluster to pull from, if any. */
  hub?: Connection;
  namespace: string;
  identity: string;
  timeoutMs: number;
  log: Logger;
}

const CANNOT_WATCH =
  "cannot watch; trying again. If it is forbidden, apply manifests made with the same --features and --replicate-kinds";

const MAY_NOT_WATCH = "may not watch, so rollouts wait only for time there; to change that, apply manifests --for-hub";

/** Stands in the queue for the list of registered clusters. */
const FLEET: Ref = { resource: "registrations", name: "" };

/** A pass over an object, or over one target of its fan-outs. */
interface Work {
  ref: Ref;
  target?: Ref;
}

interface Tracked {
  /** The last pass's. It stays subscribed to what it read, and so is what wakes the object. */
  view?: CachedView;
  memory: Memory;
  targets: Targets;
}

const keyOf = ({ ref, target }: Work): string => (target ? `${refKey(ref)} ${refKey(target)}` : refKey(ref));

/** A namespace's targets have a share of their own, so that its objects never wait behind them. */
const flowOf = ({ ref, target }: Work): Flow =>
  target ? { ...ref, namespace: `${ref.namespace ?? ""}/targets` } : ref;

/** Reconciles for one term as leader. Nothing that it knows outlives the term, or needs to. */
export class Controller implements Observed {
  readonly #options: ControllerOptions;
  readonly #term: Term;
  readonly #metrics: Metrics;
  readonly #cache: Cache;
  readonly #queues = new Map<string, Queue<Work>>();
  readonly #events: Events;
  readonly #fleet: Fleet;
  readonly #polls: AllPolls;
  readonly #monitor: Monitor | undefined;
  readonly #tracked = new Map<string, Tracked>();
  readonly #debouncer = new Debouncer();
  #isStopped = false;

  constructor(options: ControllerOptions, term: Term, metrics: Metrics) {
    const { suite, connection, hub, timeoutMs, log } = options;
    this.#options = options;
    this.#term = term;
    this.#metrics = metrics;
    const cache = (this.#cache = new Cache({
      changed: (ref, change) => {
        for (const woken of wokenBy(suite, ref, change))
          if (woken === ref || !this.#tracked.get(refKey(woken))?.targets.covers(ref)) this.#wake(woken);
      },
      keeps: (ref, partial) => isPlanned(suite, ref, partial),
      outage({ cluster, watched }, why) {
        if (why === undefined) log.info({ cluster, kind: watched.resource }, "the watch is working again");
        else if (watched.namesOnly && isForbidden(why)) log.info({ cluster, kind: watched.resource }, MAY_NOT_WATCH);
        else if (watched.isOptional && why.includes(NOT_SERVED)) log.info({ cluster, kind: watched.resource }, why);
        else log.warn({ cluster, kind: watched.resource, error: why }, CANNOT_WATCH);
      },
    }));
    const clientFor = (cluster: string): Client | undefined => cache.clientFor(cluster);
    this.#events = new Events({ ...options, clientFor, isPermitted: () => term.isHeld(), signal: term.signal });

    const watchesIn = (place: string | undefined): Suite["watches"] =>
      suite.watches.filter((watch) => watch.in === place);
    const remote = watchesIn("registered");
    const local = new Client(connection, timeoutMs);
    this.#polls = {
      probes: clusterProbes(local, options),
      tails: logTails(local, (container, error) =>
        log.info({ ...container, error }, "cannot read a container's log; trying again"),
      ),
    };
    cache.connect(LOCAL, local, watchesIn(undefined));
    const { preflight } = suite;
    const isChecked = (namespace: string): boolean => suite.admits({ namespace });
    this.#monitor =
      preflight &&
      new Monitor(
        { ...options, preflight, term, client: new Client(connection, timeoutMs) },
        cache.informers(),
        isChecked,
      );
    if (hub) cache.connect(HUB, new Client(hub, timeoutMs, local.discovery), watchesIn("hub"));
    this.#fleet = new Fleet({ ...options, cache, local, watches: remote });
    if (remote.length > 0) this.#wake(FLEET);
  }

  async stop(): Promise<void> {
    this.#isStopped = true;
    await Promise.all([...[...this.#queues.values()].map((queue) => queue.stop()), this.#monitor?.stop()]);
    for (const polls of Object.values(this.#polls)) polls.stop();
    this.#cache.stop();
  }

  depth(): number {
    return [...this.#queues.values()].reduce((sum, { depth }) => sum + depth, 0);
  }

  informers(): ReturnType<Cache["informers"]> {
    return this.#cache.informers();
  }

  *samples(): Iterable<Sample> {
    for (const { memory } of this.#tracked.values()) yield* memory.samples ?? [];
    yield* this.#monitor?.samples() ?? [];
  }

  /** Asks for a pass over an object, because of a change to what its plan reads. */
  #wake(ref: Ref): void {
    this.#tracked.get(refKey(ref))?.targets.ownerChanged();
    this.#add({ ref });
  }

  #add(work: Work): void {
    if (this.#isStopped) return;
    const { cluster = LOCAL } = work.target ?? work.ref;
    const newQueue = (): Queue<Work> =>
      new Queue({ keyOf, flowOf, workers: PER_CLUSTER, job: (one, streak) => this.#run(one, streak) });
    getOrInsert(this.#queues, cluster, newQueue).add(work);
  }

  async #run({ ref, target }: Work, streak: Streak): Promise<Requeue> {
    const began = performance.now();
    const result = await (target ? this.#passOverTarget(ref, target, streak) : this.#pass(ref, streak));
    this.#metrics.seconds.observe({ kind: ref.resource }, (performance.now() - began) / 1000);
    if (result.retry) this.#metrics.errors.inc({ kind: ref.resource });
    return result;
  }

  #contextFor(work: Work, streak: Streak, onChange: (object?: Ref) => void): PassContext & { view: CachedView } {
    const view = new CachedView(this.#cache, this.#polls, flowOf(work), onChange, this.#term.signal);
    return {
      key: this.#options.keys.current,
      view,
      streak,
      send: (write) => this.#send(view, write),
      notify: (event, occasion) => this.#notify(event, occasion),
    };
  }

  #notify(event: Event, occasion?: string): void {
    // The Events of a cluster-scoped object go in `default`.
    const { cluster, namespace = "default" } = event.about;
    if (!this.#options.suite.excludes({ cluster, namespace })) this.#events.give(event, occasion);
  }

  /** Logs a bug, and gives what to say of it on the object. */
  #describe(ref: Ref, fault: unknown): string {
    const what = faultMessage(fault);
    this.#options.log.error({ ...logFields(ref), ...describeFault(fault) }, `${what}; this is a bug in Pratique`);
    return `${what}; this is a bug in Pratique, and its log has the cause`;
  }

  #track(ref: Ref): Tracked {
    const listener = { due: (target: Ref) => this.#add({ ref, target }), news: () => this.#add({ ref }) };
    return getOrInsert(this.#tracked, refKey(ref), () => ({ memory: {}, targets: new Targets(listener) }));
  }

  async #pass(ref: Ref, streak: Streak): Promise<Requeue> {
    const tracked = this.#track(ref);
    const { memory, targets } = tracked;
    const context = this.#contextFor({ ref }, streak, () => this.#wake(ref));
    const { view } = context;
    const pass: Pass = {
      ...context,
      suite: this.#options.suite,
      memory,
      count: ({ metric, labels, value }) => this.#metrics.counters.get(metric)?.inc(labels, value),
      fanOut: (all) => targets.update(view, all),
      waitFor: (debounce) => this.#debouncer.waitFor(refKey(ref), debounce, () => this.#add({ ref })),
    };
    let result: Result;
    targets.ownerPassBegan();
    try {
      result = ref === FLEET ? { ...(await this.#fleet.sync(view)), retry: view.failed } : await reconcile(pass, ref);
    } catch (fault) {
      const message = this.#describe(ref, fault);
      result = { retry: true };
      if (ref !== FLEET) await reportFault(pass, ref, message);
    }
    targets.ownerPassEnded();
    // Only now, so that what both passes read stays in the cache throughout.
    tracked.view?.release();
    tracked.view = view;
    if (result.forget && targets.finish()) {
      view.release();
      this.#tracked.delete(refKey(ref));
    }
    return result;
  }

  async #passOverTarget(ref: Ref, target: Ref, streak: Streak): Promise<Requeue> {
    const targets = this.#tracked.get(refKey(ref))?.targets;
    if (!targets) return {};
    const context = this.#contextFor({ ref, target }, streak, (object) => targets.changed(target, object));
    return targets.reconcile(context, target, (fault) => ({
      retry: true,
      report: { outcomes: { [FAILED]: this.#describe(target, fault) } },
    }));
  }

  async #send(view: CachedView, write: Write): Promise<Outcome> {
    const { log, suite } = this.#options;
    if (suite.excludes(write.ref)) return { failure: { code: 403, message: keepsOutOf(write.ref.namespace) } };
    const what = { ...logFields(write.ref), do: write.do, dryRun: write.dryRun };
    const sending = view.write(write, () => this.#term.isHeld());
    const outcome = await outcomeOf(write, sending);
    const { failure } = outcome;
    if (write.isProbe && failure && !isTransient(failure)) return outcome;
    this.#metrics.writes.inc({ kind: write.ref.resource, outcome: failure ? "failed" : "done" });
    if (failure) {
      const level = isLostRace(failure) || !this.#term.isHeld() ? "debug" : "warn";
      log[level]({ ...what, code: failure.code, error: failure.message }, "a write failed");
    } else if (write.do === "delete") log.info(what, "deleted");
    else log.debug(what, "wrote");
    return outcome;
  }
}
