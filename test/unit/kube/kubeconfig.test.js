import { execFileSync } from "node:child_process";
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

test("an auth-provider's token is used", async () => {
  const token = `e30.${Buffer.from(JSON.stringify({ exp: 2 ** 32 })).toString("base64url")}.x`;
  const text = config({ "auth-provider": { name: "oidc", config: { "id-token": token } } });
  expect(await authorization(await fromKubeconfig([{ text, dir: "/" }], { trusted: true }))).toBe(`Bearer ${token}`);
});

test("client-node is loaded for an auth-provider, and not for a plugin or a proxy", () => {
  const loads = (text) => {
    const script = `
      import { createRequire } from "node:module";
      import { fromKubeconfig } from "${new URL("../../../dist/kube/kubeconfig.js", import.meta.url)}";
      await fromKubeconfig([{ text: process.argv[1], dir: "/" }], { trusted: true });
      // The cache lists only CommonJS, so one of client-node's dependencies stands for it.
      console.log(Object.keys(createRequire(import.meta.url).cache).some((path) => path.includes("node-fetch")));`;
    return JSON.parse(execFileSync(process.execPath, ["--input-type=module", "-e", script, text]));
  };
  expect(loads(config({ "auth-provider": { name: "oidc" } }))).toBe(true);
  expect(loads(config({ exec: { command: "unused" } }, { "proxy-url": "http://127.0.0.1:1" }))).toBe(false);
});

test.for([
  ['uses "exec"', config({ exec: { command: "s3cret" } })],
  ['uses "auth-provider"', config({ "auth-provider": { name: "s3cret" } })],
  ['uses "tokenFile"', config({ tokenFile: "s3cret" })],
  ['uses "client-certificate"', config({ "client-certificate": "s3cret" })],
  ['uses "client-key"', config({ "client-key": "s3cret" })],
  ['uses "certificate-authority"', config({}, { "certificate-authority": "s3cret" })],
  ["not a pair in PEM", config({ "client-certificate-data": btoa("s3cret"), "client-key-data": btoa("s3cret") })],
  ["not an http, https or socks5 URL", config({}, { "proxy-url": "ftp://me:s3cret@127.0.0.1:1" })],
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
