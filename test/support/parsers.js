import fc from "fast-check";
import { Budget } from "../../dist/features/apps/budget.js";
import { expand, secretKeyIn } from "../../dist/features/apps/pod/expressions.js";
import { jobStateOf } from "../../dist/features/clusters/job-state.js";
import { expressionsIn } from "../../dist/features/replication/shape/expressions.js";
import { keyList, metadataList } from "../../dist/features/replication/shape/lists.js";
import { APPROVE } from "../../dist/features/replication/rollout/stages.js";
import { RESTART_ON_CHANGE } from "../../dist/features/restarts/list.js";
import { ONLY_PORTS } from "../../dist/features/ports/only-ports.js";
import { parseJsonOrNothing } from "../../dist/api/json.js";
import { matchesGlob, nameList } from "../../dist/api/name-list.js";
import { portList } from "../../dist/api/port-list.js";
import { serviceName } from "../../dist/api/readiness.js";
import { selector } from "../../dist/api/selector.js";
import { openingsOf } from "../../dist/api/service-ports.js";
import { duration } from "../../dist/api/values.js";
import { base64 } from "./objects.js";

function expressions(text) {
  const services = new Map([["a", { defined: true, address: "a.example", data: { a: "$" }, secrets: ["a"] }]]);
  const context = { budget: new Budget(Infinity) };
  const request = { spec: { services: { a: {} } }, context, services, waits: [], refuse() {} };
  return secretKeyIn(request, text) ?? expand(request, text, []);
}

function stageOutput(output) {
  const terminated = { exitCode: 1, startedAt: "2026-01-01T00:00:00Z" };
  const evidence = {
    job: { metadata: {}, status: { conditions: [{ type: "Failed", status: "True" }] } },
    pods: [{ status: { phase: "Failed", containerStatuses: [{ name: "stage", state: { terminated } }] } }],
    result: { began: base64("now"), output: base64(output) },
  };
  return jobStateOf({ credentials: {}, secrets: {} }, { settings: { timeout: "5m" } }, evidence, 0);
}

const failing = (more) => stageOutput(JSON.stringify({ outcome: "failed", message: "it broke", ...more }));

/** Everything of the project's own that reads a text which users write. */
export const PARSERS = {
  targets: nameList,
  globs: (text) => matchesGlob(text.slice(0, 63), text),
  keys: keyList,
  "metadata keys": metadataList,
  "overrides' expressions"(text) {
    try {
      return expressionsIn(text);
    } catch (error) {
      return error.message;
    }
  },
  selectors: selector,
  ports: (text) => openingsOf(portList(text).value ?? [], []),
  "chosen ports": ONLY_PORTS.parse,
  services: serviceName,
  durations: duration,
  "restart lists": RESTART_ON_CHANGE.parse,
  approvals: APPROVE.parse,
  json: parseJsonOrNothing,
  expressions,
  "stage output": stageOutput,
  "a stage's message": (message) => failing({ message }),
  "a stage's secret": (secret) => failing({ secrets: { secret } }),
  "a stage's address": (address) => failing({ nodes: [{ name: "a", address }] }),
};

const WORDS = [
  "in",
  "auto",
  "secret/",
  "1-1000",
  "65535",
  "udp",
  "@{",
  "services.a.",
  "9007199254740993",
  "key=",
  "-----BEGIN A",
];
const piece = fc
  .array(fc.constantFrom(...'a1*!=,():/-. \n\r\\"[]{}@_', ...WORDS), { maxLength: 3 })
  .map((parts) => parts.join(""));

/** Seeded makers of text of any size. Each repeats its middle, which is what makes a careless pattern slow. */
export const hostileTexts = (count) =>
  fc.sample(fc.tuple(piece, piece.filter(Boolean), piece), { seed: 1, numRuns: count }).map(
    ([head, middle, tail]) =>
      (size) =>
        head + middle.repeat(size / middle.length) + tail,
  );

/** All of an object's annotations fit in a little more than this, and so does a stage's output. */
export const LONG = 250 * 1024;
