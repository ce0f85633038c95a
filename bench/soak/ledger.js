import fc from "fast-check";
import { setTimeout as sleep } from "node:timers/promises";
import { refOf } from "../../test/support/kube.js";

/** Repeats a request until the cluster has answered it. Gives whether it was accepted. */
export async function insist(request) {
  for (;;) {
    try {
      await request();
      return true;
    } catch ({ code }) {
      if (code === 404 || code === 422) return false;
      await sleep(200);
    }
  }
}

export const apply = (kube, object) => kube.client.write({ do: "apply", manager: "soak", ref: refOf(object), object });

/** Random steps until the deadline, with a pause before each. `serial` is different in every one. */
export async function* stepsOf(fields, { seed, deadline }, pauseMs) {
  const numRuns = Math.max(1, Math.ceil((deadline - Date.now()) / pauseMs));
  for (const [i, step] of fc.sample(fc.record(fields), { seed, numRuns, unbiased: true }).entries()) {
    await sleep(pauseMs);
    if (Date.now() > deadline) return;
    yield { ...step, serial: i + 1 };
  }
}

/** True one time in `n`. */
export const oneIn = (n) => fc.integer({ min: 1, max: n }).map((drawn) => drawn === 1);

/** Makes one feature's writes, and keeps what was last accepted for each object. The models go by this alone. */
export function openLedger(kube) {
  const objects = new Map();
  const keyOf = ({ kind, metadata }) => `${kind} ${metadata.namespace ?? ""}/${metadata.name}`;
  const ledger = {
    accepted: 0,
    refused: 0,
    /** Writes that were refused though nothing is wrong with them, or accepted though they must not be. */
    misjudged: [],
    get: (object) => objects.get(keyOf(object)),
    all: (kind) => [...objects.values()].filter((one) => !kind || one.kind === kind),
    async put(object, { mustBeRefused = false, mayBeRefused = mustBeRefused } = {}) {
      let refusal;
      const remember = (error) => Promise.reject((refusal = error));
      if (await insist(() => apply(kube, object).catch(remember))) {
        objects.set(keyOf(object), object);
        ledger.accepted++;
        if (mustBeRefused) ledger.misjudged.push(`${keyOf(object)} was accepted: ${JSON.stringify(object)}`);
        return;
      }
      ledger.refused++;
      if (!mayBeRefused) ledger.misjudged.push(`${keyOf(object)} was refused: ${refusal.message}`);
    },
    async remove(object) {
      if (!objects.delete(keyOf(object))) return;
      await insist(() => kube.delete(object));
      ledger.accepted++;
    },
  };
  return ledger;
}
