import { readFileSync } from "node:fs";
import { expect } from "vitest";
import { parseAllDocuments } from "yaml";
import { named } from "../../support/apps.js";
import { eventually } from "../../support/clusters.js";
import { ok } from "../../support/kube.js";
import { namespace, workload } from "../../support/objects.js";

export const APPS = parseAllDocuments(readFileSync(new URL("apps.yaml", import.meta.url), "utf8")).map((one) =>
  one.toJS(),
);

export async function makeApps({ hub }) {
  for (const name of ["shop", "shared"]) await hub.create(namespace(name));
  const adopted = workload("shop", "blog", {}, { replicas: 1 });
  Object.assign(adopted.spec.template.spec.containers[0], { name: "blog", env: [{ name: "THEME", value: "dark" }] });
  await hub.apply([adopted, ...APPS], "--server-side");
  const allReady = () =>
    eventually(async () => {
      for (const app of APPS.filter(({ kind }) => kind === "App"))
        expect((await hub.get(app)).status).toMatchObject({ state: "ready" });
    });
  await allReady();
  // Fields of other managers, which an App must go on leaving alone.
  await ok(hub.kubectl(["rollout", "restart", "-n", "shop", "deployment/worker"]));
  await hub.merge(named("Deployment", "shared", "search"), { spec: { replicas: 2 } });
}
