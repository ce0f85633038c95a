import fc from "fast-check";
import { configMap, namespace, secret } from "../../../test/support/objects.js";
import { consumer, fromKey, RESTARTING } from "../../../test/support/restarts.js";
import { differs, inEach, settle } from "../compare.js";
import { PLAYED, variablesIn } from "../kubelet.js";
import { oneIn, stepsOf } from "../ledger.js";

const NS = "restarting";
const MAKERS = { ConfigMap: configMap, Secret: secret };

/** The key that each workload uses of each kind. `steady` never changes, though the rest of its object does. */
const WORKLOADS = [
  { name: "of-map", uses: { ConfigMap: "level" } },
  { name: "of-secret", uses: { Secret: "token" } },
  { name: "of-both", uses: { ConfigMap: "token", Secret: "level" } },
  { name: "undisturbed", uses: { ConfigMap: "steady", Secret: "steady" } },
  { name: "opted-out", uses: { ConfigMap: "level" }, isOptedOut: true },
];

const STEP = {
  what: fc.constantFrom("edit", "edit", "edit", "edit", "remake", "workload"),
  kind: fc.constantFrom(...Object.keys(MAKERS)),
  key: fc.constantFrom("level", "token", "unused"),
  workload: fc.constantFrom(...WORKLOADS),
  hasNewImage: oneIn(2),
};

/** Keys of a ConfigMap and a Secret change under workloads that use some of them, and that are applied again. */
export function restarts(ledger, { kube }) {
  const first = { level: "0", token: "0", unused: "0", steady: "0" };
  const texts = { ConfigMap: { ...first }, Secret: { ...first } };
  /** By workload: its image, and how many writes have given it a reason for new pods. */
  const histories = new Map(WORKLOADS.map((one) => [one, { image: "registry.example/app:0", reasons: 0 }]));

  const settings = (kind) => MAKERS[kind](NS, "settings", {}, { ...texts[kind] });
  const manifestOf = (one) =>
    consumer(NS, one.name, one.isOptedOut ? { "restart-on-change": "false" } : RESTARTING, {
      replicas: 1,
      image: histories.get(one).image,
      env: Object.entries(one.uses).map(([kind, key]) => ({ ...fromKey(kind, "settings", key), name: kind })),
      pod: PLAYED,
    });

  async function problemsOf(one) {
    const [object, { reasons }] = [manifestOf(one), histories.get(one)];
    const { metadata } = await kube.get(object);
    const rollouts = Number(metadata.annotations["deployment.kubernetes.io/revision"]) - 1;
    const current = Object.fromEntries(Object.entries(one.uses).map(([kind, key]) => [kind, texts[kind][key]]));
    return [
      ...(rollouts <= reasons ? [] : [`${one.name} has had ${rollouts} rollouts, for ${reasons} reasons`]),
      ...differs(`the pods of ${one.name}`, await variablesIn(kube, object), [
        one.isOptedOut ? { ConfigMap: "0" } : current,
      ]),
    ];
  }

  return {
    async setUp() {
      await ledger.put(namespace(NS));
      for (const kind of Object.keys(MAKERS)) await ledger.put(settings(kind));
      for (const one of WORKLOADS) await ledger.put(manifestOf(one));
      await settle(() => inEach(WORKLOADS, problemsOf));
    },

    async write(run) {
      for await (const { what, kind, key, workload, hasNewImage, serial } of stepsOf(STEP, run, 700)) {
        if (what === "workload") {
          const history = histories.get(workload);
          if (hasNewImage && !workload.isOptedOut)
            Object.assign(history, { image: `registry.example/app:${serial}`, reasons: history.reasons + 1 });
          await ledger.put(manifestOf(workload));
          continue;
        }
        if (what === "remake") await ledger.remove(settings(kind));
        else {
          // No value comes back: a pod that started between a change and its undoing could not be known to be stale.
          texts[kind][key] = String(serial);
          for (const [one, history] of histories) if (one.uses[kind] === key && !one.isOptedOut) history.reasons++;
        }
        await ledger.put(settings(kind));
      }
    },

    problems: () => inEach(WORKLOADS, problemsOf),
  };
}
