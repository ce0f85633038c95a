import { compareText } from "../../api/text.ts";
import type { Unknown } from "../../api/view.ts";
import type { Outcomes } from "../../framework/fan-out.ts";
import type { TargetOutcomes } from "../../framework/plan.ts";
import type { ReplicationStatus } from "./replications/schema.ts";
import { withRemedy, type Site } from "./sites.ts";
import type { Reach } from "./survey.ts";
import { DELETING, UNSELECTED } from "./target-report.ts";

export type Listed = NonNullable<ReplicationStatus["notInSync"]>[number];

/** The outcomes of one owner's targets, over all its fan-outs. */
export class Results {
  readonly read: { site: string; outcomes: Outcomes }[] = [];
  /** The clusters that have targets, and could not be read. */
  readonly unread: (Unknown & { site: string })[] = [];
  readonly #sites: Site[];

  constructor({ fanOuts, sites }: Reach, targets: TargetOutcomes) {
    this.#sites = sites;
    for (const { site, isTarget, fanOut } of fanOuts) {
      const outcomes = targets.get(fanOut);
      if (outcomes?.is === "found") this.read.push({ site, outcomes: outcomes.value });
      else if (outcomes && isTarget)
        this.unread.push({ ...outcomes, site, why: withRemedy(sites, site, outcomes.why) });
    }
  }

  count(...wanted: string[]): number {
    return this.read
      .flatMap(({ outcomes }) => wanted.map((one) => outcomes.get(one)?.size ?? 0))
      .reduce((a, b) => a + b, 0);
  }

  /** In the order of their names. */
  list(...wanted: string[]): Listed[] {
    const all = this.read.flatMap(({ site, outcomes }) =>
      wanted.flatMap((outcome) =>
        [...(outcomes.get(outcome) ?? [])].map(([namespace, why]) => {
          return {
            cluster: site,
            namespace: namespace || undefined,
            outcome,
            message: withRemedy(this.#sites, site, why),
          };
        }),
      ),
    );
    return all.sort((a, b) => compareText(a.cluster, b.cluster) || compareText(a.namespace ?? "", b.namespace ?? ""));
  }

  get total(): number {
    return this.count("in-sync", "waiting", "held", "blocked", "failed", "staged", UNSELECTED);
  }

  /** The first and the last deadline of the replicas that are due to be deleted. */
  get deadlines(): string[] {
    const all = this.read.flatMap(({ outcomes }) => [...(outcomes.get(DELETING)?.values() ?? [])]).sort();
    return [...new Set([...all.slice(0, 1), ...all.slice(-1)])];
  }
}
