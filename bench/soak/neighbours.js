import { setTimeout as sleep } from "node:timers/promises";
import { at, configMap, manifest, namespace, secret } from "../../test/support/objects.js";
import { sizesFor } from "../busy/sizes.js";
import { inParallel, range } from "../rig.js";
import { apply, insist } from "./ledger.js";

// What else goes on in a large cluster: one source with many targets, and writes that are none of Pratique's business.

const [PLATFORM, UNRELATED] = ["platform", "unrelated"];
export const WIDE = "wide-*";
export const WIDE_TARGETS = range(sizesFor(1000).at(-1)).map((i) => `wide-${i}`);

const EDIT_EVERY_MS = 20_000;
const CHURN_EVERY_MS = 50;
/** Of each kind. */
const UNRELATED_OBJECTS = 50;

/** A prime stride reaches every target before it repeats one. */
const targetFor = (n) => WIDE_TARGETS[(n * 37) % WIDE_TARGETS.length];

export async function setUpNeighbours(kube) {
  await kube.create(namespace(PLATFORM, { "allow-replicate-to": WIDE }));
  await inParallel([UNRELATED, ...WIDE_TARGETS], (name) => kube.create(namespace(name)));
}

/** Edits the source now and then until the deadline, and deletes a replica between edits. Gives its last version. */
export async function editWideSource(kube, deadline) {
  const pause = () => sleep(Math.max(0, Math.min(EDIT_EVERY_MS / 2, deadline - Date.now())));
  const marks = { "replicate-to": WIDE, "replicate-to-clusters": "local" };
  let [source, edits] = [undefined, 0];
  while (Date.now() < deadline) {
    source = secret(PLATFORM, "registry", marks, { n: String(edits++) });
    if (!(await insist(() => apply(kube, source)))) throw new Error("the source of the large fan-out was refused");
    await pause();
    await insist(() => kube.delete(at(source, targetFor(edits))));
    await pause();
  }
  return { source, edits };
}

/** Writes namespaces, ConfigMaps, Secrets and pods until the deadline. Gives the ConfigMaps and Secrets as last stored. */
export async function churn(kube, deadline) {
  const stored = new Map();
  const keep = async (object) => stored.set(`${object.kind}/${object.metadata.name}`, await apply(kube, object));
  const noted = (n) => ({ metadata: { annotations: { "example.com/note": String(n) } } });
  const spec = { containers: [{ name: "app", image: "registry.example/app:1" }] };
  const changes = [
    (n) => kube.merge(namespace(n % 2 ? UNRELATED : targetFor(n)), noted(n)),
    (n, name) => keep(configMap(UNRELATED, name, {}, { text: `${n} `.repeat(2000) })),
    (n, name) => keep(secret(UNRELATED, name, {}, { token: String(n) })),
    (n, name) => {
      const pod = manifest("v1", "Pod", UNRELATED, name, {}, { ...noted(n), spec });
      return n % 3 ? apply(kube, pod) : kube.delete(pod);
    },
  ];
  let writes = 0;
  for (let n = 0; Date.now() < deadline; n++) {
    for (const change of changes) {
      if (await insist(() => change(n, `unrelated-${n % UNRELATED_OBJECTS}`))) writes++;
      await sleep(CHURN_EVERY_MS);
    }
  }
  return { objects: [...stored.values()], writes };
}
