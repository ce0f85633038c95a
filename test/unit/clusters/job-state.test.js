import { readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { contractSchemas } from "../../../dist/features/clusters/contract.js";
import { jobStateOf, saidIn } from "../../../dist/features/clusters/job-state.js";
import { redactingAll } from "../../../dist/features/clusters/redact.js";
import { atOnce } from "../../../dist/api/event-loop.js";
import { base64 } from "../../support/objects.js";

const KEY = "-----BEGIN PRIVATE KEY-----\nZmlyc3QgbGluZQ\nc2Vjb25kIGxpbmU\n-----END PRIVATE KEY-----\n";
const RECORD = {
  credentials: { password: base64("hunter 2/x\n"), key: base64(KEY), env: base64("USER=me\nPIN=58213\n") },
  secrets: { earlier: base64("from-an-earlier-stage") },
};
const RUN = { settings: { timeout: "5m" } };
const SUCCESS = { outcome: "succeeded" };

const job = (type, reason) => ({
  metadata: { creationTimestamp: "1970-01-01T00:00:00Z" },
  status: { conditions: type ? [{ type, reason, status: "True" }] : [] },
});
const pod = (phase, state, more) => ({
  status: { phase, containerStatuses: [{ name: "stage", image: "a:1", state }], ...more },
});
const began = { began: base64("now") };
const carrying = (output) => ({
  ...began,
  output: base64(typeof output === "string" ? output : JSON.stringify(output)),
});

function resultOf(result, { exitCode = 0, reason, message, podReason } = {}) {
  const terminated = { exitCode, reason, message, startedAt: "2026-01-01T00:00:00Z" };
  const pods = [pod(exitCode ? "Failed" : "Succeeded", { terminated }, { reason: podReason })];
  return jobStateOf(RECORD, RUN, { job: job(exitCode ? "Failed" : "Complete"), pods, result }).result;
}

test.each([
  ["no Job and no sign of one", { pods: [], result: {} }, { is: "absent" }],
  [
    "a Job with no pod yet",
    { job: job(), pods: [], result: {} },
    { is: "waiting", canCancel: true, recheckAt: 30_000 },
  ],
  [
    "a stage about to start",
    { job: job(), pods: [pod("Pending")], result: began },
    { is: "waiting", canCancel: false },
  ],
  [
    "a failed Job whose pod is still stopping",
    { job: job("Failed"), pods: [pod("Running", { running: {} })] },
    { is: "running" },
  ],
  [
    "a deleted Job whose pod is still stopping",
    { pods: [pod("Running", { running: {} })], result: began },
    { is: "running" },
  ],
  [
    "a Job that was deleted after its stage succeeded",
    { pods: [], result: carrying(SUCCESS) },
    { is: "ended", result: expect.not.objectContaining({ failure: expect.anything() }) },
  ],
  [
    "a Job that never got a pod",
    { job: job("Failed", "DeadlineExceeded"), pods: [], result: {} },
    {
      is: "ended",
      result: { failure: "its pod did not start in time; see its Events, and the recipe's volumes", started: false },
    },
  ],
  ["a failed Job whose Secret has gone", { job: job("Failed"), pods: [] }, { is: "ended", result: { started: true } }],
])("%s", (_, evidence, state) => expect(jobStateOf(RECORD, RUN, evidence, 0)).toMatchObject(state));

test("a Job that goes on having no pod is in trouble", () => {
  expect(jobStateOf(RECORD, RUN, { job: job(), pods: [], result: {} }, 30_000).trouble).toContain("gets no pod");
});

test("why a container cannot be made is not quoted", () => {
  const waiting = { reason: "CreateContainerConfigError", message: "couldn't find key root in Secret vault" };
  const { trouble } = jobStateOf(RECORD, RUN, { job: job(), pods: [pod("Pending", { waiting })], result: began }, 0);
  expect(trouble).toContain("its container cannot be made");
  expect(trouble).not.toContain("vault");
});

test("a stuck pod that has vanished may have started after all, unless Pratique cancelled it", () => {
  const started = (run) =>
    jobStateOf(RECORD, { ...RUN, trouble: "stuck", ...run }, { pods: [], result: began }, 0).result.started;
  expect([started({}), started({ cancelled: true })]).toEqual([true, false]);
});

test.each([
  [began, {}, "it exited with code 0, and it wrote no output.json"],
  [carrying(""), {}, "its output.json is not JSON"],
  [carrying("[".repeat(5000)), {}, "its output.json is not JSON"],
  [carrying([]), {}, "its output.json breaks the contract"],
  [carrying({ outcome: "ok" }), {}, "breaks the contract at outcome"],
  [carrying({ ...SUCCESS, node: [] }), {}, "it has an unknown field"],
  [carrying({ ...SUCCESS, nodes: [{ name: "a", address: "a; b" }] }), {}, "at nodes[0].address"],
  [carrying({ ...SUCCESS, secrets: { "../a": "b" } }), {}, "at secrets:"],
  [{ ...began, problem: base64("oversized") }, {}, "its output.json is over 256 KiB"],
  [carrying(SUCCESS), { exitCode: 2 }, "it exited with code 2"],
  [carrying({ outcome: "failed", message: "no quota" }), {}, "no quota"],
  [began, { exitCode: 137, reason: "OOMKilled" }, "it ran out of memory"],
  [began, { exitCode: 143, podReason: "DeadlineExceeded" }, "it did not finish in 5m"],
  [began, { exitCode: 128, reason: "StartError" }, "its command cannot be run"],
])("a stage's failure is put into words (%#)", (result, end, words) => {
  expect(resultOf(result, end).failure).toContain(words);
});

const LEGACY = { outputs: { vpc: "v-1" }, secrets: { key: "private" } };

test.each([
  ["an unknown field", { ...SUCCESS, ...LEGACY, node: [] }, LEGACY],
  ["no outcome", LEGACY, LEGACY],
  ["a bad address", { ...SUCCESS, ...LEGACY, nodes: [{ name: "a", address: "a; b" }] }, LEGACY],
  ["bad secrets", { ...SUCCESS, ...LEGACY, secrets: { "../a": "b", pin: 1, earlier: null, key: "private" } }, LEGACY],
  ["a list for outputs", { ...SUCCESS, ...LEGACY, outputs: [] }, { secrets: LEGACY.secrets }],
  [
    "outputs nested too deeply",
    { ...SUCCESS, ...LEGACY, outputs: { a: JSON.parse("[".repeat(500) + "]".repeat(500)) } },
    { secrets: LEGACY.secrets },
  ],
])("an output with %s fails the stage, and what can be read of it is kept", (_, output, kept) => {
  const result = resultOf(carrying(output));
  expect(result).toMatchObject({ failure: expect.stringContaining("its output.json"), observed: undefined });
  expect(result.output).toEqual(kept);
});

test("what a stage says exists is believed only if it was not killed afterwards", () => {
  const result = carrying({ outcome: "failed", nodes: [] });
  expect(resultOf(result, { exitCode: 1 }).observed.nodes).toEqual([]);
  expect(resultOf(result, { exitCode: 137 }).observed).toBeUndefined();
});

test.each([
  "hunter 2/x",
  base64("hunter 2/x"),
  encodeURIComponent("hunter 2/x"),
  "c2Vjb25kIGxpbmU",
  "58213",
  "from-an-earlier-stage",
  "an-earlier-stage",
  KEY.replace("Zmly", "b3Ro").replace("c2Vj", "dGhp").replaceAll("IGxpbmU", "").replaceAll("\n", " ").trim(),
  "declared-just-now",
  "abcdef.0123456789abcdef",
  "0123456789abcdef0123456789abcdef0123456789abcdef",
])("%s reaches neither the log nor the message", (text) => {
  const output = { outcome: "failed", message: `bad ${text}`, secrets: { new: "declared-just-now" } };
  const result = resultOf(carrying(output), { exitCode: 1, message: `\u001b[31mtried\u001b[0m ${text} twice\n` });
  expect(result).toMatchObject({ failure: "bad [hidden]", log: "tried [hidden] twice" });
});

test.each([
  [{ user: "root\n" }, "root@a: chroot to /rootfs as cm9vdA==", "[hidden]@a: chroot to /rootfs as [hidden]"],
  [{ username: "admin" }, "admin is in cluster-admins", "[hidden] is in cluster-admins"],
  [{ user: "root" }, String.raw`ok\nroot a%2froot \u003eroot`, String.raw`ok\n[hidden] a%2f[hidden] \u003e[hidden]`],
  [{ user: "root", password: "root" }, "mysql -proot", "mysql -p[hidden]"],
  [{ user: "ak47x9" }, "curl -uak47x9", "curl -u[hidden]"],
  [{ retries: "1" }, "control-1 at v1.34.1", "control-1 at v1.34.1"],
])("with the credentials %j, %j is shown as %j", (files, text, shown) => {
  const credentials = Object.fromEntries(Object.entries(files).map(([key, value]) => [key, base64(value)]));
  expect(atOnce(redactingAll([text], { given: [credentials], secrets: {}, declared: [] }))).toEqual([shown]);
});

test("a node's address is shown, though known_hosts and the kubeconfig have it, and the rest of them is not", () => {
  const record = {
    current: { nodes: [{ host: "192.168.100.11" }, { host: "t" }] },
    credentials: { known_hosts: base64("192.168.100.11 ssh-ed25519 AAAAthekey\n") },
    secrets: { kubeconfig: base64("server: https://192.168.100.11:6443\ntoken: not-to-be-told\n") },
  };
  const result = carrying({ outcome: "failed", message: "node/192.168.100.11 refused (not-to-be-told)" });
  expect(atOnce(saidIn(record, { pods: [], result }, [])).message).toBe("node/192.168.100.11 refused ([hidden])");
});

test("a log that the kubelet has cut loses its first line, which may be the end of a secret", () => {
  const message = `ter 2/x\n${`${"long ".repeat(50)}\n`.repeat(10)}`;
  expect(resultOf(began, { exitCode: 1, message }).log).toMatch(/^long/);
});

test.each(Object.entries(contractSchemas()))("%s is as node scripts/contract.js writes it", (name, schema) => {
  const file = `${import.meta.dirname}/../../../recipes/contract/v1/${name}`;
  expect(JSON.parse(readFileSync(file, "utf8"))).toEqual(schema);
});
