import { existsSync, fstatSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { isatty } from "node:tty";
import { beforeEach, expect, test, vi } from "vitest";
import { authority, base64, certificateFor, clientFor, REF, startApiServer } from "../../support/loopback.js";
import { scratchFolder } from "../../support/scratch.js";

vi.mock("node:tty", async (original) => ({ ...(await original()), isatty: vi.fn() }));
beforeEach(() => void isatty.mockReturnValue(false));

const V1 = "client.authentication.k8s.io/v1";

/** Notes each run, and prints the next of its outputs. The last one is repeated. */
const PLUGIN = `#!/usr/bin/env node
const fs = require("node:fs");
const { KUBERNETES_EXEC_INFO, OUTPUTS, EXIT } = process.env;
const run = { info: JSON.parse(KUBERNETES_EXEC_INFO), args: process.argv.slice(2), stdin: fs.fstatSync(0).ino };
fs.appendFileSync(__dirname + "/runs", JSON.stringify(run) + "\\n");
const outputs = JSON.parse(OUTPUTS);
const status = outputs[fs.readFileSync(__dirname + "/runs", "utf8").split("\\n").length - 2] ?? outputs.at(-1);
console.log(typeof status === "string" ? status : JSON.stringify({ status }));
process.exitCode = Number(EXIT);
`;

async function withPlugin(outputs, { exec, user, cluster, answer, exit = 0 } = {}) {
  const dir = scratchFolder({ "plugin.cjs": PLUGIN }, 0o755);
  const { server, requests } = await startApiServer({ answer });
  const env = Object.entries({ OUTPUTS: JSON.stringify(outputs), EXIT: exit }).map(([name, value]) => ({
    name,
    value,
  }));
  const plugin = { apiVersion: V1, command: "./plugin.cjs", env, ...exec };
  const log = join(dir, "runs");
  return {
    server,
    requests,
    client: await clientFor({ server, ...cluster }, { exec: plugin, ...user }, dir),
    tokens: () => requests.map(({ headers }) => headers.authorization?.replace("Bearer ", "")),
    runs: () => (existsSync(log) ? readFileSync(log, "utf8").trim().split("\n").map(JSON.parse) : []),
  };
}

const asCredential = ({ cert, key }) => ({ clientCertificateData: cert, clientKeyData: key });

test("a plugin beside the kubeconfig runs once for many requests, with its arguments and KUBERNETES_EXEC_INFO", async () => {
  const { client, tokens, runs } = await withPlugin([{ token: "a" }], { exec: { args: ["get token"] } });
  await Promise.all([client.get(REF), client.get(REF)]);
  await client.get(REF);
  expect(tokens()).toEqual(["a", "a", "a"]);
  const info = { apiVersion: V1, kind: "ExecCredential", spec: { interactive: false } };
  expect(runs()).toEqual([{ info, args: ["get token"], stdin: expect.any(Number) }]);
});

test("with provideClusterInfo, it is told of the cluster", async () => {
  const cluster = { extensions: [{ name: "client.authentication.k8s.io/exec", extension: { audience: "x" } }] };
  const { client, server, runs } = await withPlugin([{ token: "a" }], { exec: { provideClusterInfo: true }, cluster });
  await client.get(REF);
  const told = { server, "certificate-authority-data": base64(authority.cert), config: { audience: "x" } };
  expect(runs()[0].info.spec.cluster).toEqual(told);
});

test.for([
  ["IfAvailable", true, true],
  ["Always", true, true],
  ["Never", true, false],
  ["IfAvailable", false, false],
])("interactiveMode %s, with a terminal %s: gets standard input %s", async ([interactiveMode, isTerminal, gets]) => {
  isatty.mockReturnValue(isTerminal);
  const { client, runs } = await withPlugin([{ token: "a" }], { exec: { interactiveMode } });
  await client.get(REF);
  const [{ info, stdin }] = runs();
  expect([info.spec.interactive, stdin === fstatSync(0).ino]).toEqual([gets, gets]);
});

test("one that needs a terminal is not run without one", async () => {
  const { client, runs } = await withPlugin([{ token: "a" }], { exec: { interactiveMode: "Always" } });
  await expect(client.get(REF)).rejects.toThrow("needs a terminal");
  expect(runs()).toEqual([]);
});

test("it is run again once its credential has expired", async () => {
  const until = (token, ms) => ({ token, expirationTimestamp: new Date(Date.now() + ms).toISOString() });
  const { client, tokens } = await withPlugin([until("a", -1), until("b", 3_600_000), { token: "c" }]);
  for (let i = 0; i < 3; i++) await client.get(REF);
  expect(tokens()).toEqual(["a", "b", "b"]);
});

test("requests that get a 401 are sent again after one more run", async () => {
  const answer = ({ headers }) => [headers.authorization === "Bearer revoked" ? 401 : 200];
  const { client, tokens, runs } = await withPlugin([{ token: "revoked" }, { token: "new" }], { answer });
  await Promise.all([client.get(REF), client.write({ do: "create", ref: REF, object: {} })]);
  expect([tokens().sort(), runs().length]).toEqual([["new", "new", "revoked", "revoked"], 2]);
});

test("a second 401 is the answer", async () => {
  const { client, tokens } = await withPlugin([{ token: "a" }, { token: "b" }], { answer: () => [401] });
  await expect(client.get(REF)).rejects.toMatchObject({ code: 401 });
  expect(tokens()).toEqual(["a", "b"]);
});

test("its client certificate is presented, and a new one is not hidden by an open connection", async () => {
  const pairs = [await certificateFor("first.invalid"), await certificateFor("second.invalid")];
  const { client, requests } = await withPlugin(pairs.map(asCredential), { answer: (_, i) => [i === 0 ? 401 : 200] });
  await client.get(REF);
  expect(requests.map(({ certificate }) => certificate)).toEqual(pairs.map(({ cert }) => cert));
});

test("the kubeconfig's own token wins, and the plugin is not run", async () => {
  const { client, tokens, runs } = await withPlugin([{ token: "minted" }], { user: { token: "own" } });
  await client.get(REF);
  expect([tokens(), runs()]).toEqual([["own"], []]);
});

test.for([
  ["exits with an error", { token: "s3cret" }, { exit: 1 }],
  ["is not installed", { token: "s3cret" }, { exec: { command: "./absent" } }],
  ["prints what is not JSON", "s3cret", {}],
  ["gives no credential", {}, {}],
  ["gives a key that is not PEM", asCredential({ cert: authority.cert, key: "s3cret" }), {}],
])("one that %s fails the request, and its output is not quoted", async ([, output, options]) => {
  const { client, requests } = await withPlugin([output], options);
  const message = "the kubeconfig's credential plugin failed; run it by hand to see why";
  await expect(client.get(REF)).rejects.toMatchObject({ message });
  expect(requests).toEqual([]);
});

test("a failure is not remembered", async () => {
  const { client, tokens } = await withPlugin(["not JSON", { token: "a" }]);
  await expect(client.get(REF)).rejects.toThrow("plugin failed");
  await client.get(REF);
  expect(tokens()).toEqual(["a"]);
});
