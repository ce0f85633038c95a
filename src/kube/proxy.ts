import type { Agent, AgentOptions } from "node:http";
import { BlockList, isIP } from "node:net";
import { hostOf, isLoopback } from "./connection.ts";

const familyOf = (address: string): "ipv4" | "ipv6" => (isIP(address) === 6 ? "ipv6" : "ipv4");

/** Whether an entry of NO_PROXY covers a server, as Go's net/http reads it. A malformed one covers nothing. */
function covers(entry: string, server: URL): boolean {
  const host = hostOf(server);
  const [, name = entry, port, bits] =
    /^\[(.+)\]:(\d+)$/.exec(entry) ?? /^([^:/]+|.+(?=\/))(?::(\d+)|\/(\d+))$/.exec(entry) ?? [];
  if (port && port !== (server.port || "443")) return false;
  if (!isIP(name)) return !isIP(host) && (host === name || host.endsWith(name.replace(/^(\*?\.)?/, ".")));
  const [range, width] = [new BlockList(), isIP(name) === 6 ? 128 : 32];
  if (Number(bits ?? width) <= width) range.addSubnet(name, Number(bits ?? width), familyOf(name));
  return range.check(host, familyOf(host));
}

/** HTTP_PROXY has no say, since plain http is allowed only on loopback. */
export function proxyFromEnvironment(server: URL): string | undefined {
  const { env } = process;
  const proxy = env.HTTPS_PROXY || env.https_proxy;
  const entries = (env.NO_PROXY || env.no_proxy || "").split(",").map((entry) => entry.trim().toLowerCase());
  if (!proxy || isLoopback(server) || entries.some((entry) => entry === "*" || (entry && covers(entry, server))))
    return;
  return proxy.includes("://") ? proxy : `http://${proxy}`;
}

export async function agentsThrough(proxy: string, server: URL): Promise<(options: AgentOptions) => Agent> {
  if (!/^(https?|socks(4a?|5h?)?):/i.test(proxy) || !URL.canParse(proxy))
    throw new Error("proxy-url or HTTPS_PROXY is not an http, https or socks5 URL");
  if (/^socks/i.test(proxy)) {
    const { SocksProxyAgent } = await import("socks-proxy-agent");
    // Go leaves names for the proxy to resolve. This agent's `timeout` would end a quiet watch.
    return (options) => new SocksProxyAgent(proxy.replace(/^socks5:/i, "socks5h:"), { ...options, timeout: undefined });
  }
  const { HttpProxyAgent, HttpsProxyAgent } = await import("hpagent");
  // An IPv6 address needs its brackets in CONNECT and none to be dialled, and hpagent has both the other way round.
  const route = { proxy, host: server.hostname, proxyRequestOptions: { hostname: hostOf(new URL(proxy)) } as object };
  return (options) => new (server.protocol === "http:" ? HttpProxyAgent : HttpsProxyAgent)({ ...options, ...route });
}
