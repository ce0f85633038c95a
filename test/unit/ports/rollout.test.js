import { expect, test } from "vitest";
import { DEFAULTS } from "../../../dist/api/settings.js";
import { found, overlay } from "../../../dist/api/view.js";
import { mutateService } from "../../../dist/features/ports/service.js";
import { manifest, portsOf, service, workload } from "../../support/objects.js";

const refTo = (resource, { metadata: { name } }) => ({ resource, namespace: "shop", name });
const words = (text) => text.split(" ").filter(Boolean);

/** A revision is written as its containers' ports, `http=8080 9090`, or as `{ ports, list, labels, gated }`. */
function templateOf(revision) {
  const { ports = revision, labels, gated } = revision;
  const declared = words(ports).map((word) => word.split("=").reverse());
  const containers = [{ ports: declared.map(([port, name]) => ({ name, containerPort: Number(port) })) }];
  const readinessGates = gated && [{ conditionType: "example.com/registered" }];
  return { metadata: { labels: { app: "web", ...labels } }, spec: { containers, readinessGates } };
}

function podOf(revisions, letter, i) {
  const hash = letter.toLowerCase();
  const { metadata, spec } = templateOf(revisions[hash]);
  const labels = { ...metadata.labels, "pod-template-hash": hash };
  const ownerReferences = [{ kind: "ReplicaSet", name: `web-${hash}`, controller: true }];
  const conditions =
    letter === hash ? [] : [{ type: spec.readinessGates ? "ContainersReady" : "Ready", status: "True" }];
  const more = { uid: String((i * 7919) % 1009), labels, ownerReferences };
  return manifest("v1", "Pod", "shop", `web-${1000 + i}`, {}, { metadata: more, spec, status: { conditions } });
}

/**
 * Takes a Service through steps such as `b:AAb`: the template is revision b, with two ready pods of a, and one of b that
 * is not ready. It gives the Service after each, and how often pods were listed from the API server.
 */
async function follow({ selector, spec, marks, updated, ...revisions }, steps) {
  const seen = { services: [], lists: 0 };
  let stored;
  for (const step of ["a:A", ...steps]) {
    const [current, letters] = step.split(":");
    const { list } = revisions[current];
    const web = workload("shop", "web", list ? { "open-ports": list } : {});
    const pods = [...letters].map((letter, i) => podOf(revisions, letter, i));
    const updatedReplicas = [...letters.toLowerCase()].filter((hash) => updated || hash === current).length;
    web.spec = { selector: selector ?? web.spec.selector, template: templateOf(revisions[current]) };
    web.status = { observedGeneration: 1, replicas: pods.length, updatedReplicas };
    const objects = [
      { ref: refTo("deployments.apps", web), object: web },
      ...pods.map((object) => ({ ref: refTo("pods", object), object })),
    ];
    const view = overlay(objects, { list: async ({ live }) => ((seen.lists += Number(live ?? 0)), found([])) });
    const object = stored ?? service("shop", "web", { "ports-from": "deployment/web", ...marks }, spec);
    const pass = (write) => mutateService(DEFAULTS, { ref: refTo("services", object), view, ...write });
    stored = await pass({ object, old: stored });
    expect(await pass({ object: stored, old: stored }), `a second pass at ${step}`).toEqual(stored);
    const others = Object.entries(stored.spec.selector).filter(([key]) => key !== "app");
    seen.services.push(
      [...portsOf(stored), ...others.map(([, value]) => `@${value}`)].join(" ").replaceAll("/TCP", ""),
    );
  }
  return { services: seen.services.slice(1), lists: seen.lists };
}

const to = (port, name, more) => ({ ports: name ? `${name}=${port}` : `${port}`, list: `web=80:${port}`, ...more });
const UNNAMED = { a: to(8080), b: to(9090) };
const APP = { key: "app", operator: "In", values: ["web"] };
const VERSIONS = { a: { ports: "web=80", labels: { v: "v1" } }, b: { ports: "web=80", labels: { v: "v2" } } };

test.for([
  [
    "a named port moves",
    { a: to(8080, "http"), b: to(9090, "http") },
    { "b:AA": "web=80:http", "b:AB": "web=80:http", "b:BB": "web=80:9090" },
  ],
  [
    "a named port moves to the number of another",
    { a: to(8080, "http", { ports: "http=8080 admin=9090" }), b: to(9090, "http") },
    { "b:AB": "web=80:http" },
  ],
  [
    "a target's name changes, and its number does not",
    { a: { ports: "x=8080", list: "web=80:x" }, b: { ports: "y=8080", list: "web=80:y" } },
    { "b:AB": "web=80:8080", "b:BB": "web=80:y" },
  ],
  [
    "an unnamed port moves",
    UNNAMED,
    {
      "b:AAb": "web=80:8080 @a",
      "b:AAB": "web=80:8080 @a",
      "b:ABb": "web=80:9090 @b",
      "b:AAAB": "web=80:9090 @b",
      "b:BB": "web=80:9090",
    },
  ],
  [
    "a port moves and gets its first name",
    { a: to(8080), b: to(9090, "http") },
    { "b:AAB": "web=80:8080 @a", "b:AB": "web=80:9090 @b" },
  ],
  ["a move is undone early", UNNAMED, { "b:AAB": "web=80:8080 @a", "a:AAB": "web=80:8080 @a", "a:AA": "web=80:8080" }],
  [
    "a move is undone late",
    UNNAMED,
    { "b:ABB": "web=80:9090 @b", "a:ABB": "web=80:9090 @b", "a:AAB": "web=80:8080 @a" },
  ],
  [
    "a third revision overtakes a move",
    { ...UNNAMED, c: to(9090) },
    { "b:ABB": "web=80:9090 @b", "c:AAABC": "web=80:9090 @b", "c:AAABCC": "web=80:9090 @c", "c:BC": "web=80:9090" },
  ],
  [
    "new pods wait for a load balancer",
    { a: to(8080), b: to(9090, "", { gated: true }) },
    { "b:Ab": "web=80:8080 @a", "b:AB": "web=80:9090 @b" },
  ],
  [
    "other ports change beside a move",
    { a: to(8080, "", { list: "web=80:8080 x=1" }), b: to(9090, "", { list: "web=80:9090 y=2" }) },
    { "b:AAB": "y=2:2 web=80:8080 @a" },
  ],
  [
    "a port moves in hundreds of pods",
    UNNAMED,
    {
      [`b:${"A".repeat(300)}${"B".repeat(100)}`]: "web=80:8080 @a",
      [`b:${"A".repeat(100)}${"B".repeat(250)}${"b".repeat(50)}`]: "web=80:9090 @b",
    },
  ],
  [
    "a port moves behind its author's selector",
    { ...UNNAMED, spec: { selector: { app: "web" } } },
    { "b:AAB": "web=80:8080", "b:AB": "web=80:9090" },
  ],
  ["a port moves behind a headless Service", { ...UNNAMED, spec: { clusterIP: "None" } }, { "b:AAB": "web=80:9090" }],
  [
    "a target that no container declares moves",
    { a: to(8080, "", { ports: "" }), b: to(9090, "", { ports: "" }) },
    { "b:AA": "web=80:9090" },
  ],
  [
    "a named auto port is renumbered",
    { a: "http=8080", b: "http=9090" },
    { "b:AB": "8080-tcp=8080:http http=9090:http", "b:BB": "http=9090:9090" },
  ],
  [
    "an unnamed auto port is renumbered",
    { a: "8080", b: "9090" },
    { "b:AB": "8080-tcp=8080:8080 9090-tcp=9090:9090", "b:BB": "9090-tcp=9090:9090" },
  ],
  ["an auto port is dropped", { a: "x=1 y=2", b: "x=1" }, { "b:AB": "x=1:1 y=2:y", "b:BB": "x=1:1" }],
  ["an auto port is added", { a: "x=1", b: "x=1 y=2" }, { "b:AB": "x=1:1 y=2:y", "b:BB": "x=1:1 y=2:2" }],
  ["an auto port is dropped and left out", { a: "x=1 y=2", b: { ports: "x=1", list: "!y" } }, { "b:AB": "x=1:1" }],
  [
    "a listed port is dropped",
    { a: { ports: "x=1 y=2", list: "1 2" }, b: { ports: "x=1", list: "1" } },
    { "b:AB": "x=1:1" },
  ],
  ["a name moves to a port that is left out", { a: "x=1", b: { ports: "x=2", list: "!2" } }, { "b:AB": "x=1:1" }],
  ["a name comes from a port that was left out", { a: { ports: "x=1", list: "!1" }, b: "x=2" }, { "b:AB": "x=2:2" }],
  [
    "a port that only-ports names is renumbered",
    { a: "x=1 y=2", b: "x=3", marks: { "only-ports": "x" } },
    { "b:AB": "1-tcp=1:x x=3:x" },
  ],
  [
    "a label changes",
    { ...VERSIONS, selector: { matchExpressions: [APP] } },
    { "b:AB": "web=80:80", "b:BB": "web=80:80 @v2" },
  ],
  [
    "a label that keeps other pods out changes",
    { ...VERSIONS, selector: { matchExpressions: [APP, { key: "v", operator: "NotIn", values: ["canary"] }] } },
    { "b:AAB": "web=80:80 @v1 @a", "b:AB": "web=80:80 @v2", "b:BB": "web=80:80 @v2" },
  ],
  ["pods look old, and the workload has no rollout", { a: "x=1 y=2", b: "x=1", updated: true }, { "b:AB": "x=1:1" }],
])("a Service reaches the pods that serve when %s", async ([, revisions, steps]) =>
  expect((await follow(revisions, Object.keys(steps))).services).toEqual(Object.values(steps)),
);

test.for([
  ["with ports", { a: "http=8080 9090", b: "http=8080 9090" }],
  ["with no port", { a: "", b: "" }],
  ["with a port of the author's", { a: "8080", b: "8080", spec: { ports: [{ port: 8080, targetPort: 1 }] } }],
  ["with a selector of the author's", { ...VERSIONS, spec: { selector: { app: "web", v: "v1" } } }],
])("no pod is listed at rest or in an ordinary rollout, %s", async ([, revisions]) =>
  expect((await follow(revisions, ["b:AA", "b:AB", "b:BB"])).lists).toBe(0),
);
