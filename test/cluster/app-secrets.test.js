import { expect } from "vitest";
import { app, containing, named, podOf, refusalOf, settled, statusComesTo } from "../support/apps.js";
import { test } from "../support/fixtures.js";
import { ok } from "../support/kube.js";
import { secret } from "../support/objects.js";
import { templatesOf } from "../support/restarts.js";

const SPEC = {
  secrets: { db: { keys: ["password", "salt"], length: 40 } },
  env: [{ name: "P", value: "@{secrets.db.password}" }],
};
const generated = (ns) => named("Secret", ns, "web-db");
const deployment = (ns) => named("Deployment", ns, "web");

test("a Secret is generated once, and outlasts its entry and its App", async ({ kube, ns }) => {
  const web = app(ns, "web", SPEC);
  const stored = await settled(kube, await kube.create(web), "ready");
  const first = await kube.get(generated(ns));
  const values = Object.values(first.data).map((text) => atob(text));
  expect(values).toEqual(Array(2).fill(expect.stringMatching(/^[A-Za-z0-9]{40}$/)));
  expect(values[0]).not.toBe(values[1]);
  expect(podOf(await kube.get(deployment(ns))).containers[0].env).toEqual([
    { name: "P", valueFrom: { secretKeyRef: { name: "web-db", key: "password" } } },
  ]);
  expect(await templatesOf(kube, deployment(ns))).toBe(1);
  expect(JSON.stringify(stored)).not.toContain(values[0]);

  expect(await refusalOf(kube.merge(web, { spec: { secrets: { db: { keys: ["password", "more"] } } } }))).toEqual({
    "spec.secrets.db.keys[1]": containing("is never changed"),
  });
  await kube.merge(web, { spec: { secrets: null, env: null } });
  await settled(kube, web);
  await kube.delete(web);
  await settled(kube, await kube.create(web));
  expect(await kube.get(generated(ns))).toEqual(first);
});

test("an App that is restored before its Secret waits for it, until someone asks for new values", async ({
  kube,
  ns,
}) => {
  const web = app(ns, "web", SPEC);
  const { annotations } = (await settled(kube, await kube.create(web), "ready")).metadata;
  await kube.delete(web);
  await kube.delete(generated(ns));
  await kube.create({ ...web, metadata: { ...web.metadata, annotations } });
  await statusComesTo(kube, web, { state: "pending", message: containing("secret/web-db was generated before") });
  expect(await kube.get(generated(ns))).toBeUndefined();

  const [, command] = /run: kubectl (.*-)/.exec(
    (await kube.get(web)).status.message.split("; ").find((one) => one.includes("annotate")),
  );
  await ok(kube.kubectl(command.split(" ")));
  await settled(kube, web, "ready");
  expect(Object.keys((await kube.get(generated(ns))).data)).toEqual(["password", "salt"]);
});

test("a Secret that was there first is used as it is, unless it is another App's", async ({ kube, ns }) => {
  const given = await kube.create(secret(ns, "web-db", {}, { password: "a", salt: "b" }));
  await settled(kube, await kube.create(app(ns, "web", SPEC)), "ready");
  expect(await kube.get(given)).toEqual(given);

  const keys = { keys: ["k"] };
  await settled(kube, await kube.create(app(ns, "a", { image: undefined, secrets: { "b-c": keys } })));
  expect(await refusalOf(kube.create(app(ns, "a-b", { secrets: { c: keys } })))).toEqual({
    "spec.secrets.c": containing('belongs to App "a"'),
  });
});
