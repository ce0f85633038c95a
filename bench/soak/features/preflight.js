import fc from "fast-check";
import { configMap, namespace } from "../../../test/support/objects.js";
import { LABEL, reading, web } from "../../../test/support/preflight-objects.js";
import { unmatched } from "../compare.js";
import { oneIn, stepsOf } from "../ledger.js";
import { NAMES } from "../users.js";

const LEVELS = { "checked-a": "warn", "checked-b": "enforce", "checked-c": "strict" };
const KEYS = ["host", "port"];
const BAD_IMAGE = "registry.example/app:${TAG}";

const STEP = {
  what: fc.constantFrom("workload", "workload", "workload", "configMap", "configMap", "configMap", "label"),
  ns: fc.constantFrom(...Object.keys(LEVELS)),
  name: fc.constantFrom(...NAMES),
  deletes: oneIn(4),
  level: fc.constantFrom(...Object.values(LEVELS)),
  keys: fc.subarray(KEYS, { minLength: 1 }),
  reads: fc.constantFrom(...NAMES),
  hasBadImage: oneIn(4),
};

/** Workloads and the ConfigMaps that they read come and go, in namespaces whose label changes. */
export function preflight(ledger, { kube, metrics }) {
  const label = (ns, level) => ledger.put(namespace(ns, {}, { [LABEL]: level }));
  const levelOf = (ns) => ledger.get(namespace(ns)).metadata.labels[LABEL];

  function codesOf({ metadata, spec }) {
    const [{ image, env }] = spec.template.spec.containers;
    const { name, key } = env[0].valueFrom.configMapKeyRef;
    const data = ledger.get(configMap(metadata.namespace, name))?.data;
    return [image === BAD_IMAGE && "bad-image", data ? !data[key] && "missing-key" : "missing-object"].filter(Boolean);
  }

  return {
    async setUp() {
      for (const [ns, level] of Object.entries(LEVELS)) await label(ns, level);
    },

    async write(run) {
      for await (const { what, ns, name, deletes, level, keys, reads, hasBadImage } of stepsOf(STEP, run, 300)) {
        const container = { ...reading(reads, keys[0]), ...(hasBadImage && { image: BAD_IMAGE }) };
        const workload = web(ns, { name, container });
        const settings = configMap(ns, name, {}, Object.fromEntries(keys.map((key) => [key, "set"])));
        if (what === "label") await label(ns, deletes ? undefined : level);
        else if (deletes) await ledger.remove(what === "workload" ? workload : settings);
        else if (what === "configMap") await ledger.put(settings);
        // The API server learns of a label a moment late, and lets a write through if the webhook is slow.
        else await ledger.put(workload, { mayBeRefused: codesOf(workload).length > 0 });
      }
    },

    async problems() {
      const findings = ledger
        .all("Deployment")
        .filter(({ metadata }) => levelOf(metadata.namespace))
        .flatMap((one) => codesOf(one).map((code) => ({ ...one.metadata, code })));
      const series = findings.map(({ namespace, code }) => `{namespace="${namespace}",code="${code}"}`);
      const sampleOf = (labels) =>
        `pratique_preflight_findings${labels} ${series.filter((one) => one === labels).length}`;
      const query = { labelSelector: "preflight.pratique.dev/code" };
      const { items: events } = await kube.client.transport.json({ path: "/api/v1/events", query });
      const eventOn = ({ namespace, name }, code) => `an Event on ${namespace}/${name} for ${code}`;
      return [
        ...unmatched(
          (await metrics()).match(/^pratique_preflight_findings\{.*/gm) ?? [],
          [...new Set(series)].map(sampleOf),
        ),
        ...unmatched(
          events.map(({ involvedObject, metadata }) => eventOn(involvedObject, metadata.labels[query.labelSelector])),
          findings.map((one) => eventOn(one, one.code)),
        ),
      ];
    },
  };
}
