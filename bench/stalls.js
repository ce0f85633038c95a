import { Transport } from "../dist/kube/transport.js";
import { resourceOf, partsOf } from "../dist/api/resources.js";
import { namespace } from "../test/support/objects.js";
import { goal, secondsFor, startPratique, table, untilIdle, withRig } from "./rig.js";

/** Each has a file in `stalls/`, with the costliest inputs known that keep within the stated limits. */
const FEATURES = ["preflight", "stamps", "replication", "restarts", "ports", "status", "apps", "clusters"];

/** The longest that the event loop was held since the last call. Node samples it every 10 ms. */
const heldMs = async (pratique) =>
  Number(/^nodejs_eventloop_lag_max_seconds (\S+)$/m.exec(await pratique.fetch("/metrics"))[1]) * 1000;

/** Sends a review straight to both routes. The API server would add `managedFields`, so this fits more into 1 MiB. */
async function review({ installation: { webhook } }, object, old) {
  const credentials = async () => ({ headers: {} });
  const server = new URL(`https://127.0.0.1:${webhook.port}`);
  const transport = new Transport({ server, tls: { ca: webhook.ca }, credentials }, 30_000);
  const userInfo = { username: "admin", groups: ["system:masters"] };
  const request = {
    ...{ uid: "1", operation: old ? "UPDATE" : "CREATE", resource: partsOf(resourceOf(object)), userInfo },
    ...{ namespace: object.metadata.namespace, object, oldObject: old },
  };
  const body = { apiVersion: "admission.k8s.io/v1", kind: "AdmissionReview", request };
  if (JSON.stringify(body).length > 2 ** 20) throw new Error("the review is over 1 MiB");
  try {
    for (const path of ["/mutate", "/validate"]) {
      const { response } = await transport.json({ method: "POST", path, body });
      if (!response.allowed) throw response.status;
    }
  } finally {
    transport.close();
  }
}

/** An input is a function that writes through the API server, or sends a review itself. */
async function measure(rig, pratique, input, ns) {
  await rig.create(namespace(ns));
  await heldMs(pratique);
  let answer;
  const seconds = await secondsFor(async () => {
    answer = await input({ ...rig, ns, review: (...objects) => review(rig, ...objects) }).then(
      () => "accepted",
      ({ code, message }) => (code === 403 || code === 422 ? "refused" : `FAILED: ${message.slice(0, 100)}`),
    );
  });
  await untilIdle(pratique.pid);
  return { answer, seconds, heldMs: await heldMs(pratique) };
}

/** Runs each input through admission and the controller of one process. `FEATURES=apps,ports` runs only those. */
export default async () => {
  for (const feature of process.env.FEATURES?.split(",") ?? FEATURES) {
    const { default: inputs } = await import(`./stalls/${feature}.js`);
    const results = await withRig(async (rig) => {
      const pratique = await startPratique(rig);
      const measured = {};
      for (const [i, [name, input]] of Object.entries(inputs).entries())
        measured[name] = await measure(rig, pratique, input, `input-${i}`);
      return measured;
    });
    table(results);
    const all = Object.values(results);
    goal(`${feature}: inputs with no answer`, all.filter(({ answer }) => answer.startsWith("FAILED")).length, {
      atMost: 0,
    });
    goal(`${feature}: longest hold of the event loop, ms`, Math.max(...all.map(({ heldMs }) => heldMs)), {
      atMost: 250,
    });
  }
};
