import { describe, expect } from "vitest";
import { tenantOf } from "../support/cluster-tenants.js";
import {
  control,
  eventually,
  kubeCluster,
  madeFor,
  metal,
  recipeWith,
  saying,
  statusOf,
  until,
  untilGone,
} from "../support/clusters.js";
import { namespacesUnder, test } from "../support/fixtures.js";
import { nextRun, pass, SUCCESS } from "../support/played-kubelet.js";

const NO_ACCESS = { outcome: "failed", permanent: true, message: "permission denied" };
const TAKEN = "belongs to a cluster in another namespace";

/** Tenants in two namespaces, each with a cluster that lists the same host. */
async function rivals(kube, ns) {
  await kube.create(recipeWith(ns, ["configure", "kubernetes", "reset", "cleanup"]));
  const spaces = await namespacesUnder(kube, ns, "a", "b");
  return Promise.all(
    spaces.map(async (space) => {
      const tenant = await tenantOf(kube, space, ns);
      const listing = (...hosts) => kubeCluster(space, space, { recipe: ns, pools: [control(1), metal(...hosts)] });
      const cluster = listing(`${ns}.example`);
      return { cluster, tenant, listing, apply: (object = cluster) => kube.apply(object, tenant) };
    }),
  );
}

const stagesOf = async (kube, cluster) =>
  (await madeFor(kube, "jobs.batch", cluster)).map(({ metadata }) => metadata.name.split("-").at(-2));

async function failToReach(kube, { cluster, apply }) {
  await apply();
  await (await nextRun(kube, cluster)).end(NO_ACCESS);
  await until(kube, cluster, { phase: "Failed" });
}

async function build(kube, { cluster, apply }) {
  await apply();
  await pass(kube, cluster, ["configure", "kubernetes"]);
  await until(kube, cluster, { state: "ready" });
}

describe.concurrent("hosts", () => {
  test("a cluster that could not reach a host forgets it, and an edit does not reset it", async ({ kube, ns }) => {
    const [other, owner] = await rivals(kube, ns);
    await failToReach(kube, other);
    await build(kube, owner);
    const status = await until(kube, other.cluster, { message: saying(TAKEN), nodes: [{ name: "control-1" }] });
    expect(JSON.stringify(status)).not.toContain(owner.cluster.metadata.name);
    await other.apply(other.listing());
    const runs = await pass(kube, other.cluster, ["configure", "kubernetes"]);
    expect(JSON.stringify(runs.map(({ input }) => input))).not.toContain(`${ns}.example`);
    expect((await kube.tryApply(other.cluster, other.tenant)).stderr).toContain(TAKEN);
  });

  test("a writer who may not use the recipe is told so, and not whether a host is taken", async ({ kube, ns }) => {
    const [other, owner] = await rivals(kube, ns);
    await build(kube, owner);
    const stranger = await tenantOf(kube, other.cluster.metadata.namespace, "another", `${ns}-stranger`);
    const { stderr } = await kube.tryApply(other.cluster, stranger);
    expect(stderr).toContain('"use" on clusterrecipes');
    expect(stderr).not.toContain(TAKEN);
    expect((await kube.tryApply(other.cluster, other.tenant)).stderr).toContain(TAKEN);
  });

  test("a kept cluster that only named a host neither holds it nor resets it later", async ({ kube, ns }) => {
    const [other, owner] = await rivals(kube, ns);
    await failToReach(kube, other);
    await kube.merge(other.cluster, { spec: { onDelete: "Keep" } });
    await kube.delete(other.cluster);
    await untilGone(kube, other.cluster);
    await build(kube, owner);
    await other.apply(other.listing());
    await kube.delete(other.cluster);
    await untilGone(kube, other.cluster);
    await until(kube, owner.cluster, { state: "ready" });
  });

  test("a reset that is running holds no host, but is waited for, and no cleanup follows it", async ({ kube, ns }) => {
    const [other, owner] = await rivals(kube, ns);
    await failToReach(kube, other);
    await kube.delete(other.cluster);
    await (await nextRun(kube, other.cluster)).end({ outcome: "failed" });
    await until(kube, other.cluster, { attempt: 2, nodes: [{ state: "exists" }, { state: "drained" }] });
    const reset = await nextRun(kube, other.cluster);
    await reset.start();
    await owner.apply();
    await pass(kube, owner.cluster, ["configure"]);
    await until(kube, owner.cluster, { stage: "kubernetes", message: saying("waiting for another cluster") });
    expect(await stagesOf(kube, owner.cluster)).toEqual(["configure"]);
    await reset.end(SUCCESS);
    await untilGone(kube, other.cluster);
    await pass(kube, owner.cluster, ["kubernetes"]);
  });

  test("of two clusters that configure a host at once, one joins it", async ({ kube, ns }) => {
    const both = await rivals(kube, ns);
    const clusters = both.map(({ cluster }) => cluster);
    await Promise.all(both.map(({ apply }) => apply()));
    const runs = await Promise.all(clusters.map((cluster) => nextRun(kube, cluster)));
    await Promise.all(runs.map((run) => run.start()));
    await Promise.all(runs.map((run) => run.end(SUCCESS)));
    const loser = await eventually(async () => {
      const statuses = await Promise.all(clusters.map((cluster) => statusOf(kube, cluster)));
      const losers = clusters.filter(
        (_, i) => statuses[i].stage === "infrastructure" && statuses[i].message.includes(TAKEN),
      );
      expect(losers).toHaveLength(1);
      return losers[0];
    });
    const winner = clusters.find((cluster) => cluster !== loser);
    await pass(kube, winner, ["kubernetes"]);
    await until(kube, winner, { state: "ready" });
    expect(await stagesOf(kube, loser)).toEqual(["configure"]);

    await kube.delete(winner);
    await pass(kube, winner, ["reset", "cleanup"]);
    await pass(kube, loser, ["configure", "kubernetes"]);
  });

  test("in one namespace, listing a host is enough", async ({ kube, ns }) => {
    const [{ cluster, tenant, apply }] = await rivals(kube, ns);
    await apply();
    const second = { ...cluster, metadata: { ...cluster.metadata, name: "second" } };
    expect((await kube.tryApply(second, tenant)).stderr).toContain(`belongs to cluster "${ns}-a"`);
  });
});
