import fc from "fast-check";
import { setTimeout as sleep } from "node:timers/promises";
import { allOf } from "../../../test/support/apps.js";
import { namespace, secret } from "../../../test/support/objects.js";
import { replication, textsOf } from "../../../test/support/replications.js";
import { consumer, fromKey, RESTARTING } from "../../../test/support/restarts.js";
import { differs, inEach, settle } from "../compare.js";
import { isBad, PLAYED, variablesIn } from "../kubelet.js";
import { insist, oneIn, stepsOf } from "../ledger.js";

const VAULT = "vault";
const STAGES = { dev: "stage-dev", prod: "stage-prod" };
const FIRST = "good-0";

/** Each is a Secret, its Replication, and a workload in each stage. Its last password is `ending`, which leads to `phase`. */
const LANES = [
  { name: "completes", rollout: {}, ending: "good-last", phase: "Complete" },
  { name: "halts", rollout: { onFailure: "Halt" }, ending: "bad-last", phase: "Halted" },
  { name: "reverts", rollout: { onFailure: "Revert" }, ending: "bad-last", phase: "Reverted" },
  { name: "waits", rollout: { manual: ["prod"] }, ending: "good-last", phase: "AwaitingApproval" },
];

/** A lane changes about every 12 s, so that some revisions complete, some time out, and some are overtaken. */
const STEP = { lane: fc.constantFrom(...LANES), changes: oneIn(3), isGood: fc.boolean() };
const [SHORT, LONG] = ["15s", "3m"];

const userOf = ({ name }, ns) =>
  consumer(ns, name, RESTARTING, { replicas: 1, env: [fromKey("Secret", name, "password")], pod: PLAYED });

/** What each stage holds when a rollout of `latest` has come to rest. */
function passwordsAt({ phase, stage }, latest, lastGood) {
  if (phase === "Reverted") return { dev: lastGood, prod: lastGood };
  const hasReachedProd = phase === "Complete" || (phase === "Halted" && stage === "prod");
  return { dev: latest, prod: hasReachedProd ? latest : lastGood };
}

/** Good and bad passwords are released to dev and then to prod. A pod that starts with a bad one is never ready. */
export function rollouts(ledger, { kube }) {
  const written = new Map(LANES.map((lane) => [lane, []]));
  /** The last password that is known to have completed, once the troubles are over. */
  const proven = new Map();
  /** What prod was last seen to hold. Under troubles, which good revisions complete is a matter of timing. */
  const inProd = new Map();
  const escaped = new Set();

  const ownerOf = ({ name, rollout }, timeout) =>
    replication(VAULT, name, secret(VAULT, name), {
      to: { namespaces: ["stage-*"] },
      rollout: { by: "env", order: Object.keys(STAGES), wait: "1s", timeout, ...rollout },
    });
  const progressOf = async (lane) => (await kube.get(ownerOf(lane))).status?.rollout ?? {};

  async function change(lane, password) {
    written.get(lane).push(password);
    await ledger.put(secret(VAULT, lane.name, {}, { password }));
  }

  async function approveIfAsked(lane) {
    const { phase, revision } = await progressOf(lane);
    if (phase === "AwaitingApproval") await kube.annotate(ownerOf(lane), { approve: revision });
  }

  async function lookAtProd() {
    for (const { metadata, data } of await allOf(kube, "secrets", STAGES.prod)) {
      const password = atob(data.password);
      inProd.set(metadata.name, password);
      if (isBad(password)) escaped.add(`prod has held the password ${password} of ${metadata.name}`);
    }
  }

  const expectedOf = (lane, progress) =>
    passwordsAt(progress, written.get(lane).at(-1), proven.get(lane) ?? inProd.get(lane.name));

  /** `phase` is the one that it must be in, where that can be known. */
  async function problemsOf(lane, phase) {
    await lookAtProd();
    const [progress, latest] = [await progressOf(lane), written.get(lane).at(-1)];
    const failure = lane.rollout.onFailure === "Revert" ? "Reverted" : "Halted";
    const success = lane.rollout.manual ? ["Complete", "AwaitingApproval"] : ["Complete"];
    // A good revision too can time out, while the API server or the leader is away.
    const phases = phase ? [phase] : [failure, ...(isBad(latest) ? [] : success)];
    if (!phases.includes(progress.phase))
      return [`${lane.name}, with ${latest}, is not ${phases.join(" or ")}: ${JSON.stringify(progress)}`];
    return inEach(Object.entries(expectedOf(lane, progress)), async ([stage, password]) => {
      const what = `${lane.name} in ${stage}`;
      const held = (await textsOf(kube, secret(STAGES[stage], lane.name)))?.password;
      const pods = await variablesIn(kube, userOf(lane, STAGES[stage]));
      return [
        ...(written.get(lane).includes(held) ? differs(what, held, password) : [`${what} has ${held}, never written`]),
        ...(phase && !isBad(password) ? differs(`the pods of ${what}`, pods, [{ PASSWORD: password }]) : []),
      ];
    });
  }

  async function conclude(lane) {
    await ledger.put(ownerOf(lane, LONG));
    await change(lane, "good-at-rest");
    const problems = await settle(() => approveIfAsked(lane).then(() => problemsOf(lane, "Complete")));
    if (problems.length > 0) return problems;
    proven.set(lane, "good-at-rest");
    if (isBad(lane.ending)) await ledger.put(ownerOf(lane, SHORT));
    await change(lane, lane.ending);
    return settle(() => problemsOf(lane, lane.phase));
  }

  return {
    async setUp() {
      await ledger.put(namespace(VAULT, { "allow-replicate-to": "stage-*" }));
      for (const [env, ns] of Object.entries(STAGES)) await ledger.put(namespace(ns, {}, { env }));
      for (const lane of LANES) {
        await change(lane, FIRST);
        await ledger.put(ownerOf(lane, SHORT));
        for (const ns of Object.values(STAGES)) await ledger.put(userOf(lane, ns));
      }
      // A workload that is not available when a stage begins would hold up nothing.
      const unready = await settle(() =>
        inEach(ledger.all("Deployment"), async (one) =>
          differs(`the available pods of ${one.metadata.name}`, (await kube.get(one)).status.availableReplicas, 1),
        ),
      );
      if (unready.length > 0) throw new Error(unready.join("\n"));
    },

    async write(run) {
      async function watchProd() {
        while (Date.now() < run.deadline) await insist(lookAtProd).then(() => sleep(250));
      }
      const watching = watchProd();
      for await (const { lane, changes, isGood, serial } of stepsOf(STEP, run, 1000)) {
        if (changes) await change(lane, `${isGood ? "good" : "bad"}-${serial}`);
        else await insist(() => approveIfAsked(lane));
      }
      await watching;
    },

    async replicas() {
      await lookAtProd();
      return inEach(LANES, async (lane) =>
        Object.entries(expectedOf(lane, await progressOf(lane))).map(([stage, password = ""]) => ({
          cluster: "local",
          ...secret(STAGES[stage], lane.name, {}, { password }),
        })),
      );
    },

    problems: async () => [
      ...(await inEach(LANES, (lane) => problemsOf(lane, proven.has(lane) ? lane.phase : undefined))),
      ...escaped,
    ],

    conclude: () => inEach(LANES, conclude),
  };
}
