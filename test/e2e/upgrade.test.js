import { join, relative } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { beforeAll, expect, inject } from "vitest";
import { stringify } from "yaml";
import { blocksIn, ROOT } from "../support/docs.js";
import { grantedNamespace } from "../support/fixtures.js";
import { ok } from "../support/kube.js";
import { scratchFolder } from "../support/scratch.js";
import { builtRelease, CURRENT } from "../upgrade/support/versions.js";
import { bareTest as test, IMAGE } from "./support/fixtures.js";
import { leaderOf, manifests, metricOf, NAMESPACE, podsOf, replacementOf } from "./support/installation.js";
import { uninstall, untilReady } from "./support/installation.js";
import { expectNoWriteToFail } from "./support/stream.js";

const { releasedImage, helm3 } = inject("target");

let released;
const current = { ...CURRENT, image: IMAGE };
beforeAll(async () => {
  if (!releasedImage || !helm3) throw new Error("set E2E_RELEASED_IMAGE and E2E_HELM_3; see docs/internals/testing.md");
  released = { ...(await builtRelease()), image: releasedImage };
});

const printedBy = async (version, ...flags) =>
  (await ok(version.pratique(["manifests", "--image", version.image, ...flags]))).stdout;

async function applyCrds(kube, version) {
  const crds = await printedBy(version, "--crds");
  await ok(kube.kubectl(["apply", "--server-side", "--force-conflicts", "-f", "-"], crds));
  await ok(kube.kubectl(["wait", "--for=condition=Established", "-f", "-"], crds));
}

/** The manual's first step of a rollback, which takes away what `kubectl apply` would leave. */
const removeController = (kube) =>
  ok(
    kube.kubectl(
      blocksIn("docs/guides/upgrade.md", "sh")
        .join("")
        .match(/^kubectl (.* delete .*=controller)/m)[1]
        .split(" "),
    ),
  );

function byApply(apply) {
  const install = (kube, version) => applyCrds(kube, version).then(() => ok(apply(kube, version)));
  return {
    install: (kube) => install(kube, released),
    upgrade: (kube) => install(kube, current),
    rollBack: (kube) => removeController(kube).then(() => ok(apply(kube, released))),
  };
}

function overlayOf({ root, image }) {
  const patch = stringify([{ op: "replace", path: "/spec/template/spec/containers/0/image", value: image }]);
  const resources = [relative(scratchFolder(), join(root, "manifests"))];
  return scratchFolder({
    "kustomization.yaml": stringify({ resources, patches: [{ target: { kind: "Deployment" }, patch }] }),
  });
}

/** The CRDs and namespaces may be there already, from another way of installing. */
function byHelm(program, adopting, upgrading) {
  const helm = (kube, ...args) => ok(kube.helm([...args, "-n", NAMESPACE], program));
  const chart = (root, image) => ["pratique", join(root, "chart"), "--set", `image=${image}`, "--wait"];
  return {
    install: (kube) =>
      helm(kube, "install", ...chart(released.root, released.image), "--create-namespace", ...adopting),
    upgrade: (kube) => helm(kube, "upgrade", ...chart(ROOT, IMAGE), ...upgrading),
    rollBack: (kube) => helm(kube, "rollback", "pratique", "1", "--wait"),
    remove: (kube) => helm(kube, "uninstall", "pratique"),
  };
}

const WAYS = {
  kubectl: () => byApply(async (kube, version) => kube.kubectl(["apply", "-f", "-"], await printedBy(version))),
  kustomize: () => byApply((kube, version) => kube.kubectl(["apply", "-k", overlayOf(version)])),
  "Helm 3": () => byHelm(helm3, ["--take-ownership"], ["--reuse-values"]),
  "Helm 4": () => byHelm(undefined, ["--take-ownership", "--force-conflicts"], []),
};

/** Runs `change`, and gives the pods that said they led, in order, each with any that said so at the same time. */
async function leadersDuring(kube, change) {
  // A pod that has just gone never answers.
  const leads = async (pod) => (await metricOf(kube, pod, "pratique_controller_leader", 1000).catch(() => 0)) === 1;
  const leadersAmong = async (pods) =>
    (await Promise.all(pods.map(async (pod) => ((await leads(pod)) ? pod : [])))).flat();
  const seen = new Set();
  let isOver = false;
  async function watch() {
    for (; !isOver; await sleep(500)) {
      const running = (await podsOf(kube)).filter(({ status }) => status.podIP);
      // The Lease may pass on between the reads of two pods, so both are asked again.
      const leaders = await leadersAmong(await leadersAmong(running));
      if (leaders.length > 0) seen.add(leaders.map(({ metadata }) => metadata.name).join(" and "));
    }
  }
  await Promise.all([watch(), change().finally(() => (isOver = true))]);
  return [...seen];
}

test.for(Object.keys(WAYS))(
  "from the release by %s, the upgrade and the rollback fail no write, and never have two leaders",
  async (name, { cluster }) => {
    const way = WAYS[name]();
    const printed = await manifests(cluster);
    await uninstall(cluster, printed);
    // Helm would find those that the release lacks to be someone else's.
    await ok(
      cluster.kubectl(["delete", "crd", "replications.pratique.dev", "appprofiles.pratique.dev", "--ignore-not-found"]),
    );
    await way.install(cluster);
    await untilReady(cluster);
    const ns = await grantedNamespace(cluster);

    async function move(step, image, leader) {
      const untilReplaced = await replacementOf(cluster);
      await step(cluster);
      await untilReplaced();
      const images = (await podsOf(cluster)).map(({ spec }) => spec.containers[0].image);
      expect(new Set(images)).toEqual(new Set([image]));
      expect(await leaderOf(cluster)).toMatch(leader);
    }
    const leaders = await leadersDuring(cluster, () =>
      expectNoWriteToFail(cluster, ns, async () => {
        await move(way.upgrade, IMAGE, /^pratique-controller-/);
        await move(way.rollBack, releasedImage, /^pratique-(?!controller)/);
      }),
    );
    expect(leaders.filter((one) => one.includes(" and "))).toEqual([]);
    expect(new Set(leaders.map((one) => one.startsWith("pratique-controller-")))).toEqual(new Set([false, true]));

    await ok(cluster.kubectl(["delete", "namespace", ns, "--wait=false"]));
    await way.remove?.(cluster);
    await uninstall(cluster, printed);
  },
);

test("from the release with a variable that only the old Deployment has, the upgrade stops with its name until the controller has it too", async ({
  cluster,
}) => {
  const way = WAYS.kubectl();
  const setOn = (name) =>
    ok(cluster.kubectl(["-n", NAMESPACE, "set", "env", `deployment/${name}`, "PRATIQUE_TRUST_KUBECONFIGS=true"]));
  const printed = await manifests(cluster);
  await uninstall(cluster, printed);
  await way.install(cluster);
  await setOn("pratique");
  await untilReady(cluster);
  const leader = await leaderOf(cluster);

  await way.upgrade(cluster);
  await expect
    .poll(async () => JSON.stringify((await podsOf(cluster)).map(({ status }) => status.containerStatuses)))
    .toContain("deployment/pratique-controller does not have this pod's PRATIQUE_TRUST_KUBECONFIGS");
  expect(await leaderOf(cluster)).toBe(leader);
  await setOn("pratique-controller");
  await untilReady(cluster);
  await expect.poll(() => leaderOf(cluster)).toMatch(/^pratique-controller-/);
  await uninstall(cluster, printed);
});
