import { openLedger } from "../ledger.js";
import { apps } from "./apps.js";
import { maintenance } from "./maintenance.js";
import { preflight } from "./preflight.js";
import { replications } from "./replications.js";
import { restarts } from "./restarts.js";
import { rollouts } from "./rollouts.js";

/**
 * Each feature has namespaces and a `ledger` of its own, and gives:
 * - `setUp()`, before the troubles begin;
 * - `write({ seed, deadline })`, its random writes;
 * - `problems()`, what is not as its model says;
 * - optionally `replicas()`, those that it should have in any cluster;
 * - optionally `conclude()`, last writes whose outcome does not depend on timing. It gives the problems with that outcome.
 */
export const openFeatures = (world) =>
  Object.entries({ preflight, replications, restarts, rollouts, apps, maintenance }).map(([name, open]) => {
    const ledger = openLedger(world.kube);
    return { name, ledger, ...open(ledger, world) };
  });
