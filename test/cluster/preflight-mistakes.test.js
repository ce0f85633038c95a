import { beforeAll, test } from "vitest";
import { LAST_APPLIED, withAnnotations } from "../../dist/api/object.js";
import { MISTAKES } from "../mistakes/catalogue.js";
import { perform, prepare, withTaints } from "../mistakes/steps.js";
import { findingsIn, LABEL } from "../support/preflight.js";
import { openSandbox } from "../support/sandbox.js";

// test/mistakes shows on real pods that each of these fails, and that its twin works.

let sandbox;
beforeAll(async () => {
  sandbox = await openSandbox({ features: ["preflight"] });
  return sandbox.stop;
});

/** As much of kubectl as the set-up needs, straight through the API, which is many times quicker. */
async function setUp([verb, kind, name, , namespace], input) {
  const { kube } = sandbox;
  const apiVersion = ["Deployment", "StatefulSet"].includes(kind) ? "apps/v1" : "v1";
  if (verb === "get") {
    const object = await kube.get({ apiVersion, kind, metadata: { name, namespace } });
    return { code: object ? 0 : 1, stdout: JSON.stringify(object) };
  }
  const object = JSON.parse(input);
  // A later apply removes only the fields that this annotation has.
  await kube.create(verb === "apply" ? withAnnotations(object, { [LAST_APPLIED]: input }) : object);
  return { code: 0 };
}

/** The findings that kubectl prints for the last steps, under `enforce`. */
async function findingsOf(mistake, isWrong) {
  const ns = `m${MISTAKES.indexOf(mistake)}-${isWrong ? "wrong" : "twin"}`;
  const image = "registry.example/shop:v1";
  const steps = await prepare(setUp, mistake, { ns, image, isWrong, labels: { [LABEL]: "enforce" } });
  const results = await perform(sandbox.kube.kubectl, steps);
  return results.flatMap(({ object: { kind, metadata }, stderr }) =>
    findingsIn(stderr).map((finding) => ({ kind, name: metadata.name, ...finding })),
  );
}

const isWithin = (field, outer) => field === outer || field.startsWith(`${outer}.`) || field.startsWith(`${outer}[`);

async function check(mistake, { expect }) {
  const { code, blames } = mistake;
  const [wrong, twin] = await Promise.all([true, false].map((isWrong) => findingsOf(mistake, isWrong)));
  const named = wrong.map(({ kind, name, field, code }) => ({
    code,
    kind,
    name,
    field: isWithin(field, blames.field) ? blames.field : field,
  }));
  expect({ named, twin }).toEqual({ named: code ? [{ code, ...blames }] : [], twin: [] });
}

test.concurrent.for(MISTAKES.filter(({ taints }) => !taints))("$name", check);

test.for(MISTAKES.filter(({ taints }) => taints))("$name", (mistake, context) =>
  withTaints(sandbox.kube.kubectl, mistake, () => check(mistake, context)),
);
