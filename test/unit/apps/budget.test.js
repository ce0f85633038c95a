import { expect, test } from "vitest";
import { installationKey } from "../../../dist/api/installation-key.js";
import { found, MISSING, overlay } from "../../../dist/api/view.js";
import { lineOf } from "../../../dist/framework/finding.js";
import { app, bundle, IMAGE, reviewApp } from "../../support/apps.js";
import { refOf } from "../../support/kube.js";
import { configMap } from "../../support/objects.js";

const range = (n, item) => Array.from({ length: n }, (_, i) => item(i));
const keys = (n) => Object.fromEntries(range(n, (i) => [`k${i}`, "v"]));
const cronJobs = range(20, (i) => ({ name: `j${i}`, schedule: "@daily" }));
const variables = (n, value = "v") => range(n, (i) => ({ name: `V${i}`, value }));
const children = (n, spec) => Object.fromEntries(range(n, (i) => [`c${i}`, { app: { image: IMAGE, ...spec } }]));
const refs = (ref) => Object.fromEntries(range(20, (i) => [`s${i}`, { ref }]));
const suspending = [{ kind: "CronJob", patch: Array(50).fill({ op: "add", path: "/spec/suspend", value: true }) }];

const STORED = [
  bundle("shop", "wordy", { provides: { data: { k: "x".repeat(100_000) } } }),
  bundle("shop", "hub", { services: refs("spoke") }),
  bundle("shop", "spoke", { services: refs("missing") }),
  ...range(20, (i) => configMap("shop", `large-${i}`, {}, keys(15_000))),
];

async function findingsFor(spec, more) {
  const nothing = { get: async () => MISSING, list: async () => found([]) };
  const view = overlay(
    JSON.parse(JSON.stringify(STORED)).map((object) => ({ ref: refOf(object), object })),
    nothing,
  );
  const object = app("shop", "web", spec);
  return reviewApp({
    ref: refOf(object),
    object,
    view,
    key: installationKey(Buffer.alloc(32)),
    ...more,
  });
}

const errorsIn = async (spec) => (await findingsFor(spec)).filter(({ is }) => is === "error").map(lineOf);

const PATCHED = { cronJobs, patches: suspending };
const EXPANDED = { env: variables(5, "@{services.p.data.k}"), services: { p: { ref: "wordy" } } };

test.for([
  ["1,000 patch operations", PATCHED],
  ["20 children with 20 cron jobs each", { services: children(20, { cronJobs }) }],
  ["500 variables in 20 cron jobs", { env: variables(500), cronJobs }],
  ["expressions that give 500 KB", EXPANDED],
  ["1,000 ports", { ports: ["1-1000"] }],
])("an App with %s is within the budget", async ([, spec]) => {
  expect(await errorsIn(spec)).toEqual([]);
});

test.for([
  ["those patches in each of 20 children", { services: children(20, PATCHED) }],
  ["those patches on those variables", { ...PATCHED, env: variables(500) }],
  ["those expressions in 20 cron jobs of 3 children", { services: children(3, { ...EXPANDED, cronJobs }) }],
  ["one text that expands to 100 MB", { ...EXPANDED, env: variables(1, "@{services.p.data.k}".repeat(1000)) }],
  ["references that fan out", { services: refs("hub") }],
  ["600,000 keys to hash", { envFrom: range(20, (i) => ({ configMapRef: { name: `large-${i}` } })) }],
])("an App with %s is over it", async ([, spec]) => {
  expect(await errorsIn(spec)).toEqual([expect.stringMatching(/^spec: rendering it .* the limit of 500000 values/)]);
});

test.for([
  [{ nodeSelector: keys(20_000) }, "spec: has more than the limit of 50000 values"],
  [{ ...EXPANDED, env: variables(40, "@{services.p.data.k}") }, "spec: deployment/web would have more than the limit"],
  [
    {
      patches: [
        {
          kind: "Deployment",
          patch: [
            { op: "add", path: "/spec/x", value: [0] },
            ...Array(20).fill({ op: "copy", from: "/spec/x", path: "/spec/x/-" }),
          ],
        },
      ],
    },
    "spec.patches[0].patch[15]: copy",
  ],
  [{ ports: ["1-1000,".repeat(900)] }, "spec.ports[0]: that makes more than 1000 ports"],
])("what is too large is named: %$", async ([spec, error]) => {
  expect(await errorsIn(spec)).toEqual([expect.stringContaining(error)]);
});

test("an object that is too large still takes its rights, since a provider can shrink it", async () => {
  const findings = await findingsFor({ ...EXPANDED, env: variables(40, "@{services.p.data.k}") });
  expect(findings).toContainEqual(
    expect.objectContaining({ access: expect.objectContaining({ resource: "deployments.apps" }) }),
  );
});

test("only a large App asks for a right before it is rendered", async () => {
  const asked = [];
  const writerMay = async (access) => (asked.push(access), false);
  await findingsFor({ cronJobs, ports: ["80"] }, { writerMay });
  expect(asked).toEqual([]);
  expect(await findingsFor(PATCHED, { writerMay })).toMatchObject([{ is: "requirement", access: asked[0] }]);
});
