import { Counter, Gauge, Histogram, type Registry } from "prom-client";
import type { Informer } from "../kube/cache.ts";
import type { Sample } from "../framework/plan.ts";
import type { Suite } from "../framework/suite.ts";

/** What the gauges read at each scrape. */
export interface Observed {
  depth(): number;
  informers(): Informer[];
  samples(): Iterable<Sample>;
}

export interface Metrics {
  seconds: Histogram<"kind">;
  errors: Counter<"kind">;
  writes: Counter<"kind" | "outcome">;
  /** The features' own, by name. */
  counters: ReadonlyMap<string, Counter>;
}

/** `observed` gives nothing while this instance does not lead, and its gauges are then empty. */
export function controllerMetrics(registry: Registry, suite: Suite, observed: () => Observed | undefined): Metrics {
  const registers = [registry];
  const gauge = (name: string, help: string, labelNames: string[], fill: (gauge: Gauge) => void): Gauge =>
    new Gauge({
      name,
      help,
      labelNames,
      registers,
      collect(): void {
        this.reset();
        fill(this);
      },
    });
  const counter = <Label extends string>(name: string, help: string, labelNames: Label[]): Counter<Label> =>
    new Counter({ name, help, labelNames, registers });

  gauge("pratique_controller_leader", "1 while this instance reconciles.", [], (it) => it.set(observed() ? 1 : 0));
  gauge("pratique_controller_queue_depth", "Objects and replicas waiting to be reconciled.", [], (it) =>
    it.set(observed()?.depth() ?? 0),
  );
  gauge(
    "pratique_controller_watch_age_seconds",
    "Time since a watch last showed that it is alive.",
    ["cluster", "kind", "watched_namespace"],
    (it) => {
      for (const { cluster, watched, heardAt, hasWorked } of observed()?.informers() ?? []) {
        if (watched.isOptional && !hasWorked) continue;
        const labels = { cluster, kind: watched.resource, watched_namespace: watched.namespace ?? "" };
        it.set(labels, (performance.now() - heardAt) / 1000);
      }
    },
  );
  const metrics = suite.features.flatMap((feature) => feature.metrics ?? []);
  for (const { name, help, labels } of metrics.filter(({ type }) => type === "gauge")) {
    gauge(name, help, labels, (it) => {
      for (const sample of observed()?.samples() ?? []) if (sample.metric === name) it.inc(sample.labels, sample.value);
    });
  }

  const counters = metrics.filter(({ type }) => type === "counter");
  return {
    counters: new Map(counters.map(({ name, help, labels }) => [name, counter(name, help, labels)])),
    seconds: new Histogram({
      name: "pratique_controller_reconcile_duration_seconds",
      help: "Time of one pass over one object or replica.",
      labelNames: ["kind"],
      buckets: [0.001, 0.01, 0.05, 0.25, 1, 5, 30, 120],
      registers,
    }),
    errors: counter("pratique_controller_errors_total", "Passes that failed and will be retried.", ["kind"]),
    writes: counter(
      "pratique_controller_writes_total",
      "Writes to objects, Events and the Lease apart, by outcome (done or failed).",
      ["kind", "outcome"],
    ),
  };
}
