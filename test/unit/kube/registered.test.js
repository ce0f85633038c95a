import { existsSync } from "node:fs";
import { join } from "node:path";
import { afterEach, expect, onTestFinished, test, vi } from "vitest";
import { connectTo } from "../../../dist/kube/registered.js";
import { base64, clientFor, kubeconfigWith, REF, startApiServer, startProxy } from "../../support/loopback.js";
import { scratchFolder } from "../../support/scratch.js";

afterEach(() => vi.unstubAllEnvs());

async function register(cluster, user, options) {
  const secret = { data: { kubeconfig: base64(kubeconfigWith(cluster, user)) } };
  const local = await clientFor({ server: (await startApiServer()).server });
  const client = await connectTo({ secret: { name: "edge" } }, secret, local, { trustKubeconfigs: false, ...options });
  onTestFinished(() => client.close());
  return client;
}

test("a registration's plugin runs only with --trust-kubeconfigs", async () => {
  const { server, requests } = await startApiServer();
  const ran = join(scratchFolder(), "ran");
  const exec = { command: "sh", args: ["-c", `touch "$0"; echo '{"status": {"token": "minted"}}'`, ran] };
  await expect(register({ server }, { exec })).rejects.toThrow('Secret "edge", is broken: the kubeconfig uses "exec"');
  expect(existsSync(ran)).toBe(false);
  await (await register({ server }, { exec }, { trustKubeconfigs: true })).get(REF);
  expect([existsSync(ran), requests[0].headers.authorization]).toEqual([true, "Bearer minted"]);
});

test("no file is read for a field that is out of place, or that only client-node knows", async () => {
  const { server, requests } = await startApiServer();
  const file = join(scratchFolder({ token: "s3cret" }), "token");
  await (await register({ server, tokenFile: file }, { "token-file": file })).get(REF);
  expect(requests[0].headers).not.toHaveProperty("authorization");
});

test("a field of the user does not hide the cluster's from the guard", async () => {
  const { server } = await startApiServer();
  const cluster = { server, "certificate-authority": join(scratchFolder({ ca: "" }), "ca") };
  await expect(register(cluster, { "certificate-authority": null })).rejects.toThrow('uses "certificate-authority"');
});

test("--loopback-only refuses proxy-url, and a server that HTTPS_PROXY would reach", async () => {
  const [{ server }, { url, tunnels }] = [await startApiServer(), await startProxy()];
  vi.stubEnv("HTTPS_PROXY", url);
  for (const cluster of [{ server, "proxy-url": url }, { server: "https://api.invalid" }])
    await expect(register(cluster, {}, { loopbackOnly: true })).rejects.toThrow("must be on loopback, with no proxy");
  expect(tunnels).toEqual([]);
});

test("--loopback-only reaches loopback whatever HTTPS_PROXY holds", async () => {
  const [{ server }, { url, tunnels }] = [await startApiServer(), await startProxy()];
  for (const value of [url, "ftp://not a URL"]) {
    vi.stubEnv("HTTPS_PROXY", value);
    expect(await (await register({ server }, {}, { loopbackOnly: true })).get(REF)).toEqual({});
  }
  expect(tunnels).toEqual([]);
});
