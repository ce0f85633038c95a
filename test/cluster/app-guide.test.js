import { writeFile } from "node:fs/promises";
import { join } from "node:path";
import { expect } from "vitest";
import { named, podOf, runOf, statusComesTo } from "../support/apps.js";
import { blocksIn } from "../support/docs.js";
import { test } from "../support/fixtures.js";
import { replayOn } from "../support/guides.js";
import { ok } from "../support/kube.js";
import { scratchFolder } from "../support/scratch.js";

test("the guide goes from an image to a database and a migration", async ({ kube, ns }) => {
  const [manifests, sessions] = ["yaml", "console"].map((language) => blocksIn("docs/guides/deploy-an-app.md", language));
  const file = join(scratchFolder({}), "shop.yaml");
  for (const [i, session] of sessions.entries()) {
    await writeFile(file, manifests[i]);
    await replayOn(kube, session.replaceAll("$ kubectl", `$ kubectl -n ${ns}`).replace("shop.yaml", `'${file}'`));
  }

  await ok(kube.kubectl(["apply", "-n", ns, "-f", "-"], manifests[2]));
  const migration = await runOf(kube, ns, "migrate");
  await statusComesTo(kube, named("App", ns, "shop"), {
    state: "updating",
    message: expect.stringContaining("spec.beforeRollout[0]: waiting for job/shop-migrate-"),
  });
  await migration.end();
  await expect
    .poll(async () => podOf(await kube.get(named("Deployment", ns, "shop"))).containers[0].image)
    .toBe(migration.image);
});
