import { gunzipSync } from "node:zlib";
import { describe, expect } from "vitest";
import { eventually } from "../support/clusters.js";
import { may, userWith } from "../support/fixtures.js";
import { listOf, ok } from "../support/kube.js";
import { at, base64, namespace, secret } from "../support/objects.js";
import { holds, replication, says, textsOf } from "../support/replications.js";
import { hashOn, restartEvents } from "../support/restarts.js";
import {
  lastGoodOf,
  released,
  stageNamespace,
  STUCK,
  test,
  timedOut,
  untilAvailable,
  userOfDb,
} from "../support/rollouts.js";

const THREE = ["dev", "staging", "prod"];

const versionsIn = (kube, ns) =>
  Promise.all([secret(ns, "db"), userOfDb(ns)].map(async (one) => (await kube.get(one)).metadata.resourceVersion));
const annotate = (kube, ns, value, ...flags) =>
  kube.kubectl(["annotate", "--overwrite", "replication/db", "-n", ns, `pratique.dev/approve=${value}`, ...flags]);

describe.concurrent("a rollout", () => {
  test("goes stage by stage, and each approval opens one stage for someone who may edit the Replication", async ({
    kube,
    ns,
  }) => {
    const it = await released(kube, ns, { envs: THREE, rollout: { manual: ["staging", "prod"] } });
    const first = await it.until({ phase: "Complete" });
    await it.change("second");
    const { revision } = await it.until({ phase: "AwaitingApproval", stage: "staging", lastGood: first.revision });
    expect(await it.passwords()).toEqual(["second", "first", "first"]);
    await says(
      kube,
      it.owner,
      "paused",
      `to give it, run: kubectl annotate --overwrite replication/db -n ${ns} pratique.dev/approve=${revision}; 1 of 3 in sync`,
    );

    const reader = await userWith(kube, ns, `${ns}-reader`, [
      may("pratique.dev", "replications", ["get"]),
      may("", "secrets"),
    ]);
    expect((await annotate(kube, ns, revision, reader)).stderr).toContain("Forbidden");
    expect((await annotate(kube, ns, first.revision)).stderr).toContain(
      `approves nothing yet; the present revision is ${revision}`,
    );
    const editor = await userWith(kube, ns, `${ns}-editor`, [may("pratique.dev", "replications", ["get", "patch"])]);
    expect((await ok(annotate(kube, ns, revision, editor))).stderr).toBe("");
    await it.until({ phase: "AwaitingApproval", stage: "prod" });
    expect((await annotate(kube, ns, revision)).stderr).toContain(
      `each approval counts once; for stage prod, write "${revision}/prod"`,
    );
    expect(await it.passwords()).toEqual(["second", "second", "first"]);

    await ok(annotate(kube, ns, `${revision}/prod`));
    await it.until({ phase: "Complete", lastGood: revision });
    await says(kube, it.owner, "ready", "^3 of 3 in sync$");
    for (const env of THREE) expect(await restartEvents(kube, userOfDb(`${ns}-${env}`))).toHaveLength(1);
    expect((await kube.events(it.owner)).filter((one) => one.startsWith("StageStarted"))).toHaveLength(3);
  });

  test("reverts a bad change in dev, touches nothing in prod, and shows who failed to those who may see them", async ({
    kube,
    ns,
  }) => {
    const it = await released(kube, ns, { rollout: { onFailure: "Revert" } });
    const untouched = await versionsIn(kube, `${ns}-prod`);
    await kube.merge(it.source, {
      metadata: { annotations: { "pratique.dev/stamp": "true", rotated: "today" } },
      data: { password: base64("bad") },
    });
    const { revision, failed, phase } = await timedOut(it);
    expect([phase, failed]).toMatchObject([
      "Reverted",
      [{ cluster: "local", namespace: `${ns}-dev`, workload: "deployment/web" }],
    ]);
    await holds(kube, at(it.source, `${ns}-dev`), { password: "first" });
    await eventually(async () => expect(await restartEvents(kube, userOfDb(`${ns}-dev`))).toHaveLength(2));
    await untilAvailable(kube, userOfDb(`${ns}-dev`));
    await says(kube, it.owner, "error", `${revision} was reverted in stage dev: it timed out waiting for 1 workload`);
    expect(await versionsIn(kube, `${ns}-prod`)).toEqual(untouched);

    const { stdout } = await kube.pratique(["status", "-n", ns]);
    expect(stdout).toMatch(
      new RegExp(
        `stage dev +error +reverted to r.*; 1 target\n.*deployment/web in local/${ns}-dev +error .*\n.*stage prod +paused +not reached`,
      ),
    );
    await userWith(kube, ns, `${ns}-owner`, [may("pratique.dev", "replications"), may("", "secrets")]);
    const limited = await kube.pratique(["status", "-n", ns, "--kubeconfig", await kube.kubeconfigAs(`${ns}-owner`)]);
    expect(limited.stdout).toMatch(/stage dev +error .*\n.*1 workload +error +in namespaces that you cannot see/);
    expect(limited.stdout).not.toContain("deployment/web");

    await it.change("first");
    await says(kube, it.owner, "ready", "2 of 2 in sync");
  });

  test("that is halted is carried on only by an approval given since, and what it broke is no excuse for the next change", async ({
    kube,
    ns,
  }) => {
    const it = await released(kube, ns, { rollout: { manual: ["prod"] } });
    // With no surge, the workload is wholly down once a bad pod has replaced the good one.
    await kube.merge(userOfDb(`${ns}-dev`), { spec: { strategy: { type: "Recreate", rollingUpdate: null } } });
    const down = { waitingFor: [{ message: expect.stringContaining("0 of 1 pod available") }] };
    await it.change("bad-1");
    await it.approve((await it.progress()).revision);
    expect(await timedOut(it, down)).toMatchObject({ phase: "Halted", stage: "dev" });

    await it.change("bad-2");
    await eventually(async () => expect(await restartEvents(kube, userOfDb(`${ns}-dev`))).toHaveLength(2));
    const { revision } = await timedOut(it, down);
    expect(await it.passwords()).toEqual(["bad-2", "first"]);
    for (const spec of [{ rollout: null }, { as: { name: "other" } }]) {
      const patch = [
        "patch",
        "replication/db",
        "-n",
        ns,
        "--type=merge",
        "-p",
        JSON.stringify({ spec }),
        "--dry-run=server",
      ];
      expect((await kube.kubectl(patch)).stderr).toContain("goes to every target at once, though it is Halted");
    }
    await it.approve(revision);
    await it.until({ phase: "AwaitingApproval", stage: "prod" });

    await it.change("first");
    await it.until({ phase: "Complete", lastGood: expect.not.stringMatching(revision) });
    await eventually(async () => expect(await it.passwords()).toEqual(["first", "first"]));
    await eventually(async () => expect((await it.progress()).baselines).toBeUndefined());
  });

  test("fails a stage before it takes away a key that is needed there, by the source or by the spec", async ({
    kube,
    ns,
  }) => {
    const it = await released(kube, ns, { texts: { user: "app" } });
    const untouched = await versionsIn(kube, `${ns}-dev`);
    const lack = {
      phase: "Halted",
      stage: "dev",
      reason: "KeyNeeded",
      failed: [{ message: expect.stringContaining('has no key "password"') }],
    };
    await it.change(null);
    await it.until(lack);
    await it.change("first");
    await it.until({ phase: "Complete" });
    await kube.merge(it.owner, { spec: { keys: ["user"] } });
    await it.until(lack);
    expect(await versionsIn(kube, `${ns}-dev`)).toEqual(untouched);

    await kube.merge(it.owner, { spec: { keys: ["password"] } });
    await it.until({ phase: "Complete" });
    await holds(kube, at(it.source, `${ns}-prod`), { password: "first" });
    expect(await hashOn(kube, userOfDb(`${ns}-prod`))).toBeUndefined();
  });

  test("halts at a stage that has no target, and goes on once the order is corrected", async ({ kube, ns }) => {
    const it = await released(kube, ns, { rollout: { onFailure: "Revert" } });
    const patch = JSON.stringify({ spec: { rollout: { order: ["dve", "prod"] } } });
    const { stderr } = await ok(kube.kubectl(["patch", "replication/db", "-n", ns, "--type=merge", "-p", patch]));
    expect(stderr).toContain('spec.rollout.order[0]: no target has the label "env=dve" yet; a change halts here');
    await it.change("second");
    await it.until({ phase: "Halted", stage: "dve", reason: "NoTargets" });
    expect(await it.passwords()).toEqual(["first", "first"]);
    await it.set({ order: ["dev", "prod", "later"] });
    await it.until({ phase: "Complete" });
  });

  test("gives the last good content to targets that appear or move to a later stage, and revokes at once", async ({
    kube,
    ns,
  }) => {
    const it = await released(kube, ns, { rollout: { manual: ["prod"] }, spec: { onDelete: "Delete" } });
    await Promise.all([stageNamespace(kube, ns, "dev", "moving"), stageNamespace(kube, ns, "prod", "revoked")]);
    await says(kube, it.owner, "ready", "4 of 4");
    await it.change("second");
    const { revision, startTime } = await it.until({ phase: "AwaitingApproval" });
    const becomes = (suffix, password) => eventually(async () => expect(await it.passwordIn(suffix)).toBe(password));
    await becomes("moving", "second");
    await kube.merge(namespace(`${ns}-moving`), { metadata: { labels: { env: null } } });
    await becomes("moving", "first");
    expect(Date.now() - Date.parse(startTime)).toBeGreaterThan(1000);
    await Promise.all([stageNamespace(kube, ns, "dev", "new-dev"), stageNamespace(kube, ns, "prod", "new-prod")]);
    await says(kube, it.owner, "paused", "1 of 6 in sync; 5 held back by the rollout");
    expect([await it.passwordIn("new-dev"), await it.passwordIn("new-prod")]).toEqual(["first", "first"]);
    await kube.merge(it.owner, { spec: { to: { namespaces: [`${ns}-*`, `!${ns}-revoked`] } } });
    await becomes("revoked", undefined);

    await it.approve(revision);
    await says(kube, it.owner, "ready", "5 of 5 in sync");
    await becomes("new-dev", "second");
  });

  test("starts over for a newer change, and stands still while its source is gone", async ({ kube, ns }) => {
    const it = await released(kube, ns, { envs: THREE, rollout: { manual: ["prod"] } });
    await it.change("second");
    const { revision } = await it.until({ phase: "AwaitingApproval" });
    await it.change("bad");
    await it.approve(revision);
    await it.until({ stage: "dev", ...STUCK });
    expect(await it.passwords()).toEqual(["bad", "first", "first"]);

    await kube.delete(it.source);
    await says(kube, it.owner, "pending", "does not exist in this namespace; 3 orphaned");
    expect([await it.passwords(), (await it.progress()).waitingSince]).toEqual([["bad", "first", "first"], undefined]);
    await kube.create(secret(ns, "db", {}, { password: "third" }));
    await it.until({ phase: "AwaitingApproval", stage: "prod" });
    expect(await it.passwords()).toEqual(["third", "third", "first"]);
    expect(await kube.marks(at(it.source, `${ns}-prod`))).not.toHaveProperty("orphaned-at");
  });

  test("that has lost its last good content leaves later stages as they are, and halts where it would revert", async ({
    kube,
    ns,
  }) => {
    const it = await released(kube, ns, { rollout: { onFailure: "Revert" } });
    const { metadata } = await lastGoodOf(kube, it.owner);
    await kube.delete(secret(metadata.namespace, metadata.name));
    await eventually(async () => expect((await lastGoodOf(kube, it.owner)).metadata.uid).not.toBe(metadata.uid));
    await it.change("bad");
    await it.until(STUCK);
    await kube.merge(secret(metadata.namespace, metadata.name), { data: { "content.json.gz": base64("damaged") } });
    await stageNamespace(kube, ns, "prod", "new");
    expect(await timedOut(it)).toMatchObject({ phase: "Halted" });
    await says(kube, it.owner, "error", "the last good content is lost");
    expect([...(await it.passwords()), await it.passwordIn("new")]).toEqual(["bad", "first", undefined]);

    await it.change("first");
    await says(kube, it.owner, "ready", "3 of 3 in sync");
  });

  test("keeps only what is copied, gives it to nobody who may not read its source, and deletes it with the Replication", async ({
    kube,
    ns,
  }) => {
    const it = await released(kube, ns, {
      texts: { root: "never-copied" },
      spec: { keys: ["!root"], as: { name: "db" } },
    });
    const kept = await lastGoodOf(kube, it.owner);
    const text = gunzipSync(Buffer.from(kept.data["content.json.gz"], "base64")).toString();
    expect([text.includes(base64("first")), text.includes(base64("never-copied"))]).toEqual([true, false]);
    const outside = [kept.metadata, await kube.get(it.owner), await kube.events(it.owner)];
    expect(JSON.stringify(outside)).not.toMatch(new RegExp(`"first"|${base64("first")}`));

    const own = await kube.create(secret(ns, "mine"));
    const as = await userWith(kube, ns, `${ns}-editor`, [
      may("pratique.dev", "replications"),
      { ...may("", "secrets"), resourceNames: ["mine"] },
    ]);
    const { stderr } = await kube.tryApply(
      replication(ns, "db", own, { ...it.owner.spec, source: { kind: "Secret", name: "mine" } }),
      as,
    );
    expect(stderr).toContain(
      'releasing the last good content, which is that of secret/db, takes "get" on secrets "db"',
    );

    await it.set(null);
    await eventually(async () =>
      expect([await lastGoodOf(kube, it.owner), await it.progress()]).toEqual([undefined, undefined]),
    );
    await it.set(it.owner.spec.rollout);
    await it.until({ phase: "Complete" });
    await kube.delete(it.owner);
    await eventually(async () => expect(await lastGoodOf(kube, it.owner)).toBeUndefined());
  });

  test("is shown by a server dry run and a plan of its source, with hidden workloads only counted", async ({
    kube,
    ns,
  }) => {
    const it = await released(kube, ns, { rollout: { manual: ["prod"] } });
    const changed = secret(ns, "db", {}, { password: "second" });
    const notes = [
      expect.stringMatching(
        /^replication\/db: would release revision r\w{10} to dev \(1 target\), then prod \(1 target, after approval\)$/,
      ),
      `replication/db: stage dev: would restart deployment/web in ${ns}-dev`,
      `replication/db: stage prod: would restart deployment/web in ${ns}-prod`,
    ];
    const dryRun = async (...flags) =>
      (await kube.apply(changed, "--dry-run=server", "--server-side", "--force-conflicts", ...flags)).stderr.match(
        /(?<=^Warning: ).*/gm,
      );
    const plan = async (...flags) => (await ok(kube.pratique(["plan", "-f", "-", ...flags], listOf(changed)))).stdout;
    const notesIn = (text) =>
      text
        .split("Stages and restarts:\n")[1]
        .split("\n\n")[0]
        .match(/(?<=^ {2}secret\/db in \w+: ).*/gm);
    const [told, planned] = [await dryRun(), await plan()];
    expect([told, notesIn(planned)]).toEqual([notes, told]);
    expect(planned.match(/^update .*/gm)).toEqual([
      `update secret/db in ${ns}`,
      `update deployment/web in ${ns}-dev`,
      `update secret/db in ${ns}-dev`,
    ]);

    const user = `${ns}-owner`;
    const as = await userWith(kube, ns, user, [may("pratique.dev", "replications"), may("", "secrets")]);
    await userWith(kube, `${ns}-dev`, user, [may("apps", "deployments", ["list"])]);
    const limited = [...told.slice(0, 2), "replication/db: stage prod: would restart 1 workload that you cannot list"];
    expect([await dryRun(as), notesIn(await plan("--kubeconfig", await kube.kubeconfigAs(user)))]).toEqual([
      limited,
      limited,
    ]);
    expect(await textsOf(kube, it.source)).toEqual({ password: "first" });
    await it.change("second");
    expect(told[0]).toContain((await it.progress()).revision);
  });
});
