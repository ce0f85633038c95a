import fc from "fast-check";
import { once } from "node:events";
import https from "node:https";
import { pino } from "pino";
import { Registry } from "prom-client";
import request from "supertest";
import { expect, onTestFinished, test } from "vitest";
import { MAX_BODY_BYTES } from "../../../dist/admission/body.js";
import { admissionApp, admissionServer } from "../../../dist/admission/server.js";
import { makeAuthority, makeLeaf } from "../../../dist/install/certificates.js";
import { suiteOf } from "../../../dist/framework/suite.js";
import { configMap, secret } from "../../support/objects.js";
import { reviewerOf, reviewOf } from "../../support/reviews.js";

const validity = { notBefore: new Date(Date.now() - 60_000), notAfter: new Date(Date.now() + 3_600_000) };
const authority = await makeAuthority("test", validity);
const leaf = await makeLeaf(authority, ["127.0.0.1"], validity);
const STAMPED = reviewOf(configMap("ns", "x", { stamp: "true" }));

async function serve(options = {}) {
  const logged = [];
  const log = pino({}, { write: (line) => logged.push(JSON.parse(line)) });
  const server = admissionServer(
    admissionApp({ ...reviewerOf(), log, registry: new Registry(), isReady: () => true, ...options }),
    leaf,
  );
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => server.close().closeAllConnections());
  const url = `https://127.0.0.1:${server.address().port}`;
  const agent = new https.Agent({ keepAlive: true, ca: authority.cert });
  const get = (path) => request(url).get(path).agent(agent);
  const head = (path) => request(url).head(path).agent(agent);
  const post = (path, body, type = "application/json") =>
    request(url)
      .post(path)
      .agent(agent)
      .type(type)
      .send(typeof body === "string" ? body : JSON.stringify(body));
  const open = () =>
    https
      .request(`${url}/mutate`, {
        method: "POST",
        ca: authority.cert,
        agent: false,
        headers: { "content-type": "application/json", connection: "keep-alive" },
      })
      .on("error", () => {});
  return { get, head, post, open, logged };
}

test("a review is answered with its uid, logged with it, and counted", async () => {
  const { get, post, logged } = await serve();
  const { body } = await post("/mutate?timeout=10s", STAMPED, "application/json; charset=utf-8").expect(200);
  expect(body).toMatchObject({
    apiVersion: "admission.k8s.io/v1",
    kind: "AdmissionReview",
    response: { uid: STAMPED.request.uid, allowed: true, patchType: "JSONPatch" },
  });
  expect(logged).toEqual([
    expect.objectContaining({ uid: STAMPED.request.uid, msg: "patched", kind: "configmaps", name: "x" }),
  ]);
  expect((await get("/metrics").expect(200)).text).toContain(
    'pratique_admission_duration_seconds_count{phase="mutate",outcome="patched"} 1',
  );
});

test("a denial is HTTP 200, and a deletion or a kind that is not Pratique's is allowed", async () => {
  const { post } = await serve();
  const bad = reviewOf(configMap("ns", "x", { stamp: "maybe" }));
  expect((await post("/validate", bad).expect(200)).body.response).toMatchObject({
    allowed: false,
    status: { code: 422, reason: "Invalid" },
  });
  for (const change of [
    { operation: "DELETE", object: null },
    { resource: { group: "example.com", resource: "others" } },
  ]) {
    expect((await post("/validate", { ...bad, request: { ...bad.request, ...change } })).body.response).toEqual({
      uid: bad.request.uid,
      allowed: true,
    });
  }
});

test("the probes answer, and other routes and methods do not", async () => {
  let ready = false;
  const { get, head, post } = await serve({ isReady: () => ready });
  await get("/healthz").expect(200);
  await get("/readyz").expect(503);
  ready = true;
  await get("/readyz").expect(200);
  await get("/mutate").expect(405).expect("allow", "POST");
  await get("/%zz").expect(404);
  await get("/Healthz/?verbose").expect(200, "ok\n");
  await head("/metrics")
    .expect(200)
    .expect("content-type", /version=0\.0\.4/);
  await post("/healthz", "{}").expect(404);
});

const changed = (change) => ({ ...STAMPED, request: { ...STAMPED.request, ...change } });

test.for([
  ["is not JSON", 400, "not valid JSON", '{"password": hunter2}'],
  ["is empty", 400, "not valid JSON", ""],
  ["is not an object", 400, "not an admission.k8s.io/v1 AdmissionReview", "[]"],
  ["is a v1beta1 review", 400, "apiVersion", { ...STAMPED, apiVersion: "admission.k8s.io/v1beta1" }],
  ["has no uid", 400, "request.uid", changed({ uid: undefined })],
  ["has no object", 400, "has no request.object", changed({ object: null })],
  [
    "has an annotation that is no string",
    400,
    "request.object.metadata.annotations",
    reviewOf(configMap("ns", "x", { stamp: true })),
  ],
  ["is nested too deep", 400, "nested more than 200 levels", "[".repeat(MAX_BODY_BYTES)],
  ["has too many values", 400, "more than 500000 values", `[${"0,".repeat(500_000)}0]`],
  ["is over 7 MiB", 413, "over the limit of 7 MiB", " ".repeat(MAX_BODY_BYTES + 1)],
  ["has the wrong content type", 415, "must be application/json", STAMPED, "text/plain"],
])("a body that %s gets %i, and the server lives", async ([, status, why, body, type]) => {
  const { post, logged } = await serve();
  expect((await post("/mutate", body, type).expect(status)).body.message).toContain(why);
  expect(JSON.stringify(logged)).not.toContain("hunter2");
  await post("/mutate", STAMPED).expect(200);
});

test("two objects of 3 MiB are taken", async () => {
  const { post } = await serve();
  const large = (letter) => configMap("ns", "x", { stamp: "true" }, { key: letter.repeat(3 * 1024 * 1024) });
  expect((await post("/mutate", reviewOf(large("a"), large("b"))).expect(200)).body.response.allowed).toBe(true);
});

test("a body of no stated length is refused once it passes the limit", async () => {
  const endless = (await serve()).open();
  endless.write(Buffer.alloc(MAX_BODY_BYTES + 1, " "));
  expect((await once(endless, "response"))[0].statusCode).toBe(413);
});

test("too many large bodies at once are shed, small ones go on, and the room comes back", async () => {
  const { open, post } = await serve();
  const large = Array.from({ length: 5 }, open);
  for (const one of large) one.write(Buffer.alloc(MAX_BODY_BYTES - 1, " "));
  const [shed] = await Promise.race(large.map((one) => once(one, "response")));
  expect([shed.statusCode, shed.headers["retry-after"]]).toEqual([429, "1"]);
  await post("/mutate", STAMPED).expect(200);
  for (const one of large) one.destroy();
  await expect
    .poll(async () => (await post("/mutate", JSON.stringify(STAMPED).padEnd(MAX_BODY_BYTES))).status, {
      timeout: 20_000,
    })
    .toBe(200);
});

test("a fault in a feature denies that write with a plain message, and is logged without the object", async () => {
  const buggy = {
    name: "buggy",
    for: [{ resource: "secrets" }],
    mutate: ({ object }) => JSON.parse(Buffer.from(object.data.password, "base64")),
  };
  const { post, logged } = await serve(reviewerOf([], suiteOf([buggy])));
  const { response } = (await post("/mutate", reviewOf(secret("ns", "x"))).expect(200)).body;
  expect(response).toMatchObject({
    allowed: false,
    status: {
      code: 500,
      message: expect.stringMatching(/^Pratique's buggy feature failed on this object.*uid 705ab4f5/),
    },
  });
  expect(logged[0]).toMatchObject({
    level: 50,
    uid: response.uid,
    error: "SyntaxError",
    stack: expect.arrayContaining([expect.stringContaining("http.test.js")]),
  });
  expect(JSON.stringify([logged, response])).not.toContain("hunter2");
});

test("warnings stay inside the API server's budget, and say how many are left out", async () => {
  const { post } = await serve();
  const marks = Object.fromEntries(Array.from({ length: 200 }, (_, i) => [`unknown-${i}`, ""]));
  const stored = configMap("ns", "x", marks);
  const { warnings } = (await post("/validate", reviewOf(stored, stored))).body.response;
  expect(warnings.join("").length).toBeLessThan(4096);
  expect(warnings.at(-1)).toBe(`and ${201 - warnings.length} more warnings`);
});

test("no damage to a review makes the server fail", async () => {
  const { post } = await serve();
  const marks = { stamp: "true", "replicate-to": "a", "ports-from": "deployment/x", "open-ports": "auto", needs: "x" };
  const spec = {
    ports: [{ port: 1 }],
    selector: { matchLabels: {} },
    template: { spec: { containers: [{ ports: [{ containerPort: 1 }] }] } },
  };
  const paths = (value, path = []) => [
    path,
    ...(typeof value === "object" && value
      ? Object.keys(value).flatMap((key) => paths(value[key], [...path, key]))
      : []),
  ];
  const reviews = [
    ["v1", "Secret"],
    ["v1", "Service"],
    ["apps/v1", "Deployment"],
  ].map(([apiVersion, kind]) => {
    const object = { ...configMap("ns", "x", marks), apiVersion, kind, spec };
    Object.assign(object.metadata, {
      finalizers: ["a"],
      ownerReferences: [{ name: "x" }],
      managedFields: [{ manager: "pratique", operation: "Update" }],
    });
    return reviewOf(object, object);
  });
  const damage = fc
    .constantFrom(...reviews)
    .chain((review) =>
      fc.tuple(
        fc.constant(review),
        fc.constantFrom(...paths(review).slice(1)),
        fc.constantFrom(null, 1, "", "x", [], [null], {}, undefined),
        fc.constantFrom("/mutate", "/validate"),
      ),
    );
  await fc.assert(
    fc.asyncProperty(damage, async ([review, path, value, route]) => {
      const copy = JSON.parse(JSON.stringify(review));
      path.slice(0, -1).reduce((parent, key) => parent[key], copy)[path.at(-1)] = value;
      const { status, body } = await post(route, copy);
      expect([200, 400]).toContain(status);
      expect(body.response?.status?.code).not.toBe(500);
    }),
    { seed: 1, numRuns: 500 },
  );
});
