import { afterEach, beforeEach, expect, test, vi } from "vitest";
import { base64, certificateFor, clientFor, connectionFor, REF } from "../../support/loopback.js";
import { startApiServer, startProxy } from "../../support/loopback.js";

function setEnv(variables) {
  for (const [name, value] of Object.entries(variables)) vi.stubEnv(name, value);
}

beforeEach(() => setEnv({ HTTPS_PROXY: "", https_proxy: "", NO_PROXY: "", no_proxy: "" }));
afterEach(() => vi.unstubAllEnvs());

/** A server on loopback under a name that does not resolve, so that only the test's proxy can reach it. */
async function behindProxy(certifiedAs = "api.invalid") {
  const { port, requests } = await startApiServer({ pair: await certificateFor(certifiedAs) });
  return { requests, to: `api.invalid:${port}`, server: `https://api.invalid:${port}` };
}

test.for([
  ["HTTPS_PROXY", "http", (url) => url],
  ["https_proxy", "http", (url) => url.replace("http://", "")],
  ["HTTPS_PROXY", "socks5", (url) => url],
])("%s names a proxy (%s), which resolves the name and keeps one tunnel", async ([variable, scheme, spell]) => {
  const [{ server, to, requests }, proxy] = [await behindProxy(), await startProxy(scheme)];
  setEnv({ [variable]: spell(proxy.url) });
  const client = await clientFor({ server }, { token: "abc" });
  await client.get(REF);
  await client.get(REF);
  expect(proxy.tunnels).toEqual([{ to }]);
  expect(requests.map(({ headers }) => headers.authorization)).toEqual(["Bearer abc", "Bearer abc"]);
});

test("proxy-url wins over both variables, and its password goes to the proxy alone", async () => {
  const [{ server, to, requests }, proxy, other] = [await behindProxy(), await startProxy(), await startProxy()];
  setEnv({ HTTPS_PROXY: other.url, NO_PROXY: "*" });
  await (await clientFor({ server, "proxy-url": proxy.url.replace("//", "//me:p%40ss@") })).get(REF);
  expect([proxy.tunnels, other.tunnels]).toEqual([[{ to, authorization: `Basic ${base64("me:p@ss")}` }], []]);
  expect(requests[0].headers).not.toHaveProperty("proxy-authorization");
});

test.for(["http", "socks5"])("the server's certificate is still checked through a proxy (%s)", async (scheme) => {
  const [{ server, requests }, { url }] = [await behindProxy("other.invalid"), await startProxy(scheme)];
  const get = async (cluster) => (await clientFor({ server, "proxy-url": url, ...cluster })).get(REF);
  const renamed = { "tls-server-name": "other.invalid" };
  await expect(get({})).rejects.toThrow("does not match certificate's altnames");
  await expect(get({ ...renamed, "certificate-authority-data": null })).rejects.toThrow("unable to verify");
  expect(requests).toEqual([]);
  expect(await get(renamed)).toEqual({});
});

test.for([
  ["127.0.0.2", "127.0.0.2"],
  ["[::1]", "::1"],
])("a server at %s is checked against its own address, and not the proxy's", async ([host, address]) => {
  const proxy = await startProxy();
  async function get(certifiedAs) {
    const { port } = await startApiServer({ pair: await certificateFor(certifiedAs) });
    return (await clientFor({ server: `https://${host}:${port}`, "proxy-url": proxy.url })).get(REF);
  }
  expect(await get(address)).toEqual({});
  expect(proxy.tunnels[0].to.replace(/:\d+$/, "")).toBe(host);
  await expect(get("127.0.0.1")).rejects.toThrow("does not match certificate's altnames");
});

test("a proxy's refusal fails the request", async () => {
  const { url } = await startProxy("http", { refusal: "HTTP/1.1 407 Proxy Authentication Required\r\n\r\n" });
  const client = await clientFor({ server: (await behindProxy()).server, "proxy-url": url });
  await expect(client.get(REF)).rejects.toMatchObject({ code: 0, message: expect.stringContaining("407") });
});

test("a server on loopback is reached without HTTPS_PROXY", async () => {
  const [{ server }, proxy] = [await startApiServer(), await startProxy()];
  setEnv({ HTTPS_PROXY: proxy.url });
  expect([await (await clientFor({ server })).get(REF), proxy.tunnels]).toEqual([{}, []]);
});

// These send nothing.
test.for([
  ["*", "api.corp.invalid", "covers"],
  ["other, CORP.invalid ", "api.corp.invalid", "covers"],
  ["corp.invalid", "corp.invalid", "covers"],
  ["corp.invalid", "notcorp.invalid", "misses"],
  [".corp.invalid", "api.corp.invalid", "covers"],
  [".corp.invalid", "corp.invalid", "misses"],
  ["*.corp.invalid", "api.corp.invalid", "covers"],
  ["corp.invalid:443", "corp.invalid", "covers"],
  ["corp.invalid:443", "corp.invalid:6443", "misses"],
  ["192.0.2.1", "192.0.2.1:6443", "covers"],
  ["2.1", "192.0.2.1", "misses"],
  ["192.0.2.0/25", "192.0.2.127", "covers"],
  ["192.0.2.0/25", "192.0.2.128", "misses"],
  ["192.0.2.0/24", "corp.invalid", "misses"],
  ["192.0.2.0/99,,", "192.0.2.0", "misses"],
  ["2001:db8::/32", "[2001:db8::1]", "covers"],
  ["2001:db8::1", "[2001:db8::1]", "covers"],
  ["[2001:db8::1]:6443", "[2001:db8::1]", "misses"],
])("NO_PROXY=%s, for %s: %s", async ([NO_PROXY, host, expected]) => {
  setEnv({ HTTPS_PROXY: "http://127.0.0.1:1", NO_PROXY });
  expect((await connectionFor({ server: `https://${host}` })).proxy ? "misses" : "covers").toBe(expected);
});
