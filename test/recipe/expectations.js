// Checks of a built cluster, which is `edge` here.
import { expect } from "vitest";
import { BUSYBOX } from "../e2e/support/fixtures.js";
import { manifest, service } from "../support/objects.js";
import { printed } from "./support.js";

export const nodesOf = async (edge) => JSON.parse(await printed(edge, "get", "nodes", "--output=json")).items;

export async function expectReady(edge, ...names) {
  const readiness = async () => {
    const items = await nodesOf(edge);
    const isReady = ({ type, status }) => type === "Ready" && status === "True";
    return Object.fromEntries(items.map(({ metadata, status }) => [metadata.name, status.conditions.some(isReady)]));
  };
  await expect.poll(readiness).toEqual(Object.fromEntries(names.map((name) => [name, true])));
}

export async function etcdMembers(edge, node) {
  const pki = "/etc/kubernetes/pki/etcd";
  const tls = [`--cacert=${pki}/ca.crt`, `--cert=${pki}/peer.crt`, `--key=${pki}/peer.key`];
  const list = await printed(
    edge,
    "exec",
    "-n",
    "kube-system",
    `etcd-${node}`,
    "--",
    "etcdctl",
    ...tls,
    "member",
    "list",
  );
  return list.split("\n").map((line) => line.split(", ")[2]);
}

/** Starts a server on one node, and has a pod on another call it through a new Service. It must see the caller's own address. */
export async function expectTraffic(edge, name, from, to) {
  const pod = (suffix, nodeName, script) =>
    manifest(
      "v1",
      "Pod",
      "default",
      `${name}-${suffix}`,
      {},
      {
        metadata: { labels: { app: `${name}-${suffix}` } },
        spec: {
          nodeName,
          terminationGracePeriodSeconds: 0,
          containers: [{ name: "app", image: BUSYBOX, command: ["sh", "-c", script] }],
        },
      },
    );
  const caller = pod("caller", from, "sleep 3600");
  const front = service("default", name, {}, { selector: { app: `${name}-server` }, ports: [{ port: 8080 }] });
  await edge.apply([pod("server", to, "echo hello >/tmp/index.html; httpd -f -v -p 8080 -h /tmp"), caller, front]);
  const url = `http://${(await edge.get(front)).spec.clusterIP}:8080`;
  const call = () => printed(edge, "exec", `${name}-caller`, "--", "timeout", "5", "wget", "-qO-", url);
  await expect.poll(call, { interval: 2000 }).toBe("hello");
  const { podIP } = (await edge.get(caller)).status;
  await expect.poll(() => printed(edge, "logs", `${name}-server`)).toMatch(new RegExp(`\\b${podIP}\\b`));
}
