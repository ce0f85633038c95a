import { expect, onTestFinished } from "vitest";
import { app, containing, IMAGE, named, podOf, profile, refusalOf, settled, statusComesTo } from "../support/apps.js";
import { may, tenantWith, test } from "../support/fixtures.js";

/** A profile for the test's namespace alone. */
async function profileFor(kube, ns, name, spec) {
  const namespaceSelector = { matchLabels: { "kubernetes.io/metadata.name": ns } };
  const stored = await kube.create(profile(`${ns}-${name}`, { namespaceSelector, ...spec }));
  onTestFinished(() => kube.delete(stored).catch(() => {}));
  return stored;
}

const patching = (kind, path, value) => [{ kind, patch: [{ op: "add", path, value }] }];
const podIn = async (kube, ns) => podOf(await kube.get(named("Deployment", ns, "web")));

test("profiles reach running Apps in order of name, and one that breaks an App leaves it as it was", async ({
  kube,
  ns,
}) => {
  const web = await kube.create(app(ns, "web", { ports: [80], pod: { nodeSelector: { a: "own" } } }));
  await settled(kube, web, "ready");
  const last = await profileFor(kube, ns, "b", { defaults: { nodeSelector: { a: "b", b: "b" } } });
  const patches = [
    ...patching("Deployment", "/spec/template/spec/hostname", "patched"),
    ...patching("Ingress", "/spec/x", 1),
  ];
  await profileFor(kube, ns, "a", { defaults: { nodeSelector: { b: "a", c: "a" } }, patches });
  await statusComesTo(kube, web, { state: "ready", profiles: [`${ns}-a`, `${ns}-b`] });
  const pod = await podIn(kube, ns);
  expect(pod).toMatchObject({ hostname: "patched", nodeSelector: { a: "own", b: "b", c: "a" } });

  await kube.merge(last, { spec: { defaults: { sidecars: [{ name: "proxy", image: IMAGE, ports: [80] }] } } });
  const conflict = `[appprofile/${ns}-b].spec.defaults.sidecars[0].ports[0]: "80/tcp" is taken by spec.ports[0]`;
  await statusComesTo(kube, web, { state: "error", errors: [containing(conflict)] });
  expect(await podIn(kube, ns)).toEqual(pod);
  await kube.delete(last);
  await statusComesTo(kube, web, { state: "ready", profiles: [`${ns}-a`] });
  expect((await podIn(kube, ns)).nodeSelector).toEqual({ a: "own", b: "a", c: "a" });
});

test("a profile's mistakes are refused by its own fields, or by those when an App meets them", async ({ kube, ns }) => {
  const refusal = await refusalOf(kube.create(profile(ns, { defaults: { resouces: {} } })));
  expect(refusal).toEqual({ "spec.defaults.resouces": containing('did you mean "resources"') });
  await profileFor(kube, ns, "a", { defaults: { pod: { toleration: [] } } });
  expect(Object.keys(await refusalOf(kube.create(app(ns, "web", { pod: { hostname: "a" } }))))).toEqual([
    `[appprofile/${ns}-a].spec.defaults.pod.toleration`,
  ]);
});

test("nobody gains rights by writing a profile, or by labelling an App for one", async ({ kube, ns }) => {
  const author = await tenantWith(kube, undefined, [may("pratique.dev", "appprofiles")], `${ns}-author`);
  await expect(author.create(profile(ns, {}), { dryRun: true })).rejects.toThrow('"patch" on deployments.apps');

  await profileFor(kube, ns, "a", {
    selector: { matchLabels: { trusted: "yes" } },
    defaults: { pod: { hostNetwork: true } },
  });
  const web = await kube.create(app(ns, "web", { scale: { min: 0 } }));
  await settled(kube, web);
  const tenant = await tenantWith(kube, ns, [may("pratique.dev", "apps")]);
  await tenant.merge(web, { metadata: { labels: { team: "a" } } });
  await expect(tenant.merge(web, { metadata: { labels: { trusted: "yes" } } })).rejects.toThrow(
    '"patch" on deployments.apps',
  );
});
