import type { Logger } from "pino";
import { backoffMs } from "../kube/backoff.ts";
import type { Cache } from "../kube/cache.ts";
import type { Client } from "../kube/client.ts";
import { connectTo, kubeconfigIn, type RemoteOptions } from "../kube/registered.ts";
import {
  CLUSTER_LABEL,
  namesACluster,
  registrationsFrom,
  registrationsIn,
  type Registration,
} from "../api/registration.ts";
import { nameOf, type KubeObject } from "../api/object.ts";
import { messageOf } from "../api/text.ts";
import type { View } from "../api/view.ts";
import type { Watched } from "../framework/feature.ts";
import type { Requeue } from "./queue.ts";

const MISLABELLED = `it registers nothing: ${CLUSTER_LABEL} must be small letters, digits and "-", and not "local"`;

interface FleetOptions extends RemoteOptions {
  cache: Cache;
  local: Client;
  namespace: string;
  watches: Watched[];
  log: Logger;
}

/** The last attempt to connect to a cluster. */
interface Attempt {
  /** What it was made from, so that a client which works is replaced only when that changes. */
  madeFrom: string;
  error?: string;
  /** How many attempts in a row have failed before it. */
  failures: number;
}

/** Keeps the cache connected to the clusters that are registered. */
export class Fleet {
  readonly #options: FleetOptions;
  readonly #attempts = new Map<string, Attempt>();
  /** The Secrets that have been reported for a label that names no cluster. */
  #mislabelled: string[] = [];

  constructor(options: FleetOptions) {
    this.#options = options;
  }

  async sync(view: View): Promise<Pick<Requeue, "afterMs">> {
    const { cache, namespace, log } = this.#options;
    const secrets = await view.list(registrationsIn(namespace));
    if (secrets.is === "unknown") return {};
    const mislabelled = secrets.value.filter((one) => !namesACluster(one)).map(nameOf);
    for (const secret of mislabelled.filter((name) => !this.#mislabelled.includes(name)))
      log.warn({ secret }, MISLABELLED);
    this.#mislabelled = mislabelled;
    const registrations = registrationsFrom(secrets.value).filter(({ pulls }) => !pulls);
    for (const cluster of this.#attempts.keys()) {
      if (registrations.some(({ name }) => name === cluster)) continue;
      this.#attempts.delete(cluster);
      cache.disconnect(cluster);
      log.info({ cluster }, "the cluster is no longer registered; what was written there stays as it is");
    }
    let afterMs = Infinity;
    for (const registration of registrations) {
      const read = await view.get(registration.secret);
      if (read.is !== "found") continue;
      const { error, failures } = await this.#connect(registration, read.value);
      // A kubeconfig may name a file or a command that is not there yet, and no watch reports its arrival.
      if (error !== undefined && registration.problem === undefined) afterMs = Math.min(afterMs, backoffMs(failures));
    }
    return { afterMs };
  }

  async #connect(registration: Registration, secret: KubeObject): Promise<Attempt> {
    const { cache, local, watches, log } = this.#options;
    const cluster = registration.name;
    const madeFrom = registration.problem ?? kubeconfigIn(secret) ?? "";
    const last = this.#attempts.get(cluster);
    const earlier = last?.madeFrom === madeFrom ? last : undefined;
    if (earlier && earlier.error === undefined) return earlier;
    const attempt: Attempt = { madeFrom, failures: earlier ? earlier.failures + 1 : 0 };
    try {
      cache.connect(cluster, await connectTo(registration, secret, local, this.#options), watches);
      log.info({ cluster }, "connecting to a registered cluster");
    } catch (error) {
      attempt.error = messageOf(error);
      // Disconnecting queues every object that reads another cluster.
      if (attempt.error !== earlier?.error) {
        cache.disconnect(cluster, attempt.error);
        log.warn({ cluster, error: attempt.error }, "cannot use a registered cluster");
      }
    }
    this.#attempts.set(cluster, attempt);
    return attempt;
  }
}
