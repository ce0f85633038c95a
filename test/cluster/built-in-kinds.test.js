import { expect } from "vitest";
import { BUILT_IN_KINDS, builtInKindOf, groupVersionOf } from "../../dist/api/kinds.js";
import { invalidNames } from "../../dist/cli/checks/names.js";
import { typosInBuiltInType } from "../../dist/cli/checks/unknown-kinds.js";
import { test } from "../support/fixtures.js";
import { manifest } from "../support/objects.js";

/** The kinds that the API server serves in Kubernetes' own groups, in each of their versions. */
async function servedBy({ client: { transport } }) {
  const { groups } = await transport.json({ path: "/apis" });
  const own = groups.filter(({ name }) => BUILT_IN_KINDS.some(({ group }) => group === name));
  const versions = ["v1", ...own.flatMap((group) => group.versions.map(({ groupVersion }) => groupVersion))];
  const lists = versions.map(async (apiVersion) => {
    const { resources } = await transport.json({
      path: `${groupVersionOf(apiVersion).group ? "/apis" : "/api"}/${apiVersion}`,
    });
    return resources.filter(({ name }) => !name.includes("/")).map((resource) => ({ ...resource, apiVersion }));
  });
  return (await Promise.all(lists)).flat();
}

test("each kind that the API server serves is known, with its scope", async ({ kube }) => {
  const served = await servedBy(kube);
  expect(served.flatMap(typosInBuiltInType)).toEqual([]);
  expect(served.filter((one) => builtInKindOf(one)?.namespaced !== one.namespaced)).toEqual([]);
});

const NAMES = ["a.b", "1a", "Ab", "a:b", "a%b", "a-", ...[52, 53, 63, 64, 253, 254].map((n) => "a".repeat(n))];

/** Their names must also agree with their specs or be an address, or are looked at only after a valid signature. */
const UNTRIED = ["APIService", "CustomResourceDefinition", "IPAddress", "CertificateSigningRequest"];

/** With less, the API server does not get as far as the name. */
const bodiesIn = (namespace) => ({
  Event: { involvedObject: { namespace } },
  Job: { spec: { template: { spec: { restartPolicy: "Never", containers: [{ name: "a", image: "a" }] } } } },
});

test("a name is called invalid just where the API server refuses it", async ({ kube, ns }) => {
  const kinds = (await servedBy(kube)).filter(
    (one) =>
      one.verbs.includes("patch") && one.apiVersion === builtInKindOf(one).apiVersion && !UNTRIED.includes(one.kind),
  );
  const disagreements = [];
  for (const { apiVersion, kind, namespaced } of kinds) {
    const tries = NAMES.map(async (name) => {
      const object = manifest(apiVersion, kind, namespaced && ns, name, {}, bodiesIn(ns)[kind]);
      const answer = await kube.create(object, { dryRun: true }).then(
        () => "",
        ({ message }) => message,
      );
      const isRefused = /metadata\.name: |spec\.template\.labels: .* 63 /.test(answer);
      if (isRefused !== invalidNames(object).length > 0) disagreements.push(`${kind} ${name}: ${answer}`);
    });
    await Promise.all(tries);
  }
  expect(disagreements).toEqual([]);
});
