import { describe, expect } from "vitest";
import { named } from "../support/apps.js";
import { eventually } from "../support/clusters.js";
import { blocksIn, blocksUnder } from "../support/docs.js";
import { test } from "../support/fixtures.js";
import { replayOn, shellOn } from "../support/guides.js";
import { ok } from "../support/kube.js";
import { secret } from "../support/objects.js";
import { holds, replication, says } from "../support/replications.js";
import { consumer, fromKey, restartEvents, templatesOf } from "../support/restarts.js";
import { untilAvailable } from "../support/rollouts.js";

const apply = (kube, yaml, ...flags) => ok(kube.kubectl(["apply", "-f", "-", ...flags], yaml));

describe.concurrent("the guides", () => {
  test("the first example of restarts prints what it shows", async ({ kube, ns }) => {
    const [yaml, session] = blocksIn("docs/reference/restarts.md", "yaml", "console");
    expect((await apply(kube, yaml, "-n", ns)).stderr).toBe("");
    await replayOn(kube, session.replace("kubectl", `kubectl -n ${ns}`));
  });

  test("a credential is rotated through dev, staging and prod", async ({ kube }) => {
    const [setUp, workload, ...steps] = blocksUnder("docs/reference/rollouts.md", "Rotating a credential");
    const stages = ["shop-dev", "shop-staging", "shop-prod"];
    const db = secret("platform", "db");
    expect((await apply(kube, setUp.code.replace("wait: 1m", "wait: 0s"))).stderr).toBe("");
    await says(kube, replication("platform", "db", db), "ready");
    for (const ns of stages) await apply(kube, workload.code, "-n", ns);
    for (const ns of stages) await untilAvailable(kube, named("Deployment", ns, "shop"));
    for (const { language, code } of steps) await (language === "sh" ? ok(shellOn(kube, code)) : replayOn(kube, code));
    for (const ns of stages) {
      await holds(kube, secret(ns, "db"), { password: "the-new-one" });
      await eventually(async () => expect(await restartEvents(kube, named("Deployment", ns, "shop"))).toHaveLength(1));
    }
  });

  test("moving over from Reloader restarts nothing", async ({ kube, ns }) => {
    const api = consumer(ns, "api", {}, { env: [fromKey("Secret", "db", "password")] });
    api.metadata.annotations = { "reloader.stakater.com/auto": "true" };
    await kube.apply([secret(ns, "db"), api]);
    const both = ["annotate", "deployment/api", "-n", ns, "pratique.dev/restart-on-change=true", "--dry-run=server"];
    expect((await kube.kubectl(both)).stderr).toContain("has another controller restart it too");
    const [listing, swap, check] = blocksUnder("docs/guides/migrate-from-reloader.md", "The steps").map(({ code }) =>
      code.replaceAll("shop", ns),
    );
    expect((await ok(shellOn(kube, listing))).stdout).toBe(`Deployment ${ns}/api reloader.stakater.com/auto="true"\n`);
    expect((await ok(shellOn(kube, swap))).stderr).toBe("");
    await replayOn(kube, check);
    expect(await templatesOf(kube, api)).toBe(1);
  });
});
