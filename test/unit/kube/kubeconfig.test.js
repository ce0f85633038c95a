import { join } from "node:path";
import { expect, test } from "vitest";
import { fromKubeconfig, fromKubeconfigFiles } from "../../../dist/kube/kubeconfig.js";
import { scratchFolder } from "../../support/scratch.js";

const config = (user = {}, cluster = {}) =>
  JSON.stringify({
    "current-context": "x",
    contexts: [{ name: "x", context: { cluster: "c", user: "u", namespace: "team" } }],
    clusters: [{ name: "c", cluster: { server: "https://127.0.0.1:1", ...cluster } }],
    users: [{ name: "u", user }],
  });

const authorization = async (connection) => new Headers((await connection.credentials()).headers).get("authorization");

test("a token file is read, from beside the kubeconfig", async () => {
  const connection = await fromKubeconfigFiles([
    join(scratchFolder({ config: config({ tokenFile: "token" }), token: "abc\n" }), "config"),
  ]);
  expect([await authorization(connection), connection.namespace]).toEqual(["Bearer abc", "team"]);
});

test("of several files, the first to define a name wins", async () => {
  const dir = scratchFolder({ a: "users: [{name: u, user: {token: first}}]", b: config({ token: "second" }) });
  expect(await authorization(await fromKubeconfigFiles([join(dir, "a"), join(dir, "b")]))).toBe("Bearer first");
});

test("a trusted kubeconfig's credential plugin is run", async () => {
  const exec = { command: process.execPath, args: ["-e", 'console.log(JSON.stringify({status: {token: "minted"}}))'] };
  expect(await authorization(await fromKubeconfig([{ text: config({ exec }), dir: "/" }], { trusted: true }))).toBe(
    "Bearer minted",
  );
});

test("the server's certificate is still checked through a proxy", async () => {
  const text = config(
    {},
    { "proxy-url": "http://127.0.0.1:1", "certificate-authority-data": Buffer.from("pem").toString("base64") },
  );
  const { proxy } = await fromKubeconfig([{ text, dir: "/" }], { trusted: false });
  expect([String(proxy.options.ca), proxy.options.rejectUnauthorized ?? true]).toEqual(["pem", true]);
});

test.for([
  ['uses "exec"', config({ exec: { command: "s3cret" } })],
  ['uses "auth-provider"', config({ "auth-provider": { name: "s3cret" } })],
  ['uses "tokenFile"', config({ tokenFile: "s3cret" })],
  ['uses "client-key"', config({ "client-key": "s3cret" })],
  ['uses "certificate-authority"', config({}, { "certificate-authority": "s3cret" })],
  ["plain http", config({}, { server: "http://s3cret.example" })],
  ['cluster is malformed at "server"', config({}, { server: "s3cret" })],
  ['user is malformed at "token"', config({ token: ["s3cret"] })],
  ["not valid YAML", "token: s3cret: ["],
  ["no current-context", ""],
])("a registration's kubeconfig is refused, with no value quoted: %s", async ([why, text]) => {
  const { message } = await fromKubeconfig([{ text, dir: "/" }], { trusted: false }).catch((error) => error);
  expect(message).toContain(why);
  expect(message).not.toContain("s3cret");
});
