// The cluster that the parts about later days share: three control nodes and a worker, which are hosts, and HAProxy in
// front of a workload. The API endpoint is a control node. Whichever part runs first builds it.
import { expect } from "vitest";
import { BUSYBOX, test as base } from "../e2e/support/fixtures.js";
import { kubeCluster, metal, statusOf } from "../support/clusters.js";
import { ok } from "../support/kube.js";
import { configMap, manifest, service } from "../support/objects.js";
import { applied, credentials, deleted, HOSTS, inside, installRecipe, VERSION } from "./support.js";

const NAMESPACE = "default";
const NODE_PORT = 30080;
/** Three are in use, and one is spare. */
const CONTROL_HOSTS = HOSTS.slice(5, 9);
export const [WORKER, PROXY] = HOSTS.slice(9, 11);
export const WORKER_MARKS = {
  labels: { "example.com/rack": "a" },
  taints: [{ key: "example.com/dedicated", value: "web", effect: "NoSchedule" }],
};

const siteWith = (spec) => kubeCluster(NAMESPACE, "site", spec);
export const SITE = siteWith();
/** It is there from the start, and so in every snapshot. */
export const STORED = configMap("default", "stored", {}, { since: "the build" });

const addressesOf = (hosts) => hosts.map(({ address }) => address);

const specAt = (version) => ({
  recipe: "kubeadm",
  version,
  credentials: { secretName: "site-keys" },
  pools: [
    { name: "control", role: "control", hosts: addressesOf(CONTROL_HOSTS.slice(0, 3)) },
    { ...metal(WORKER.address), ...WORKER_MARKS },
  ],
  loadBalancers: [{ name: "web", roles: [{ name: "web", port: 80, targetPort: NODE_PORT, pools: ["control"] }] }],
});

function workload() {
  const labels = { app: "web" };
  const selector = { matchLabels: labels };
  const command = ["sh", "-c", "echo hello >/tmp/index.html; exec httpd -f -p 8080 -h /tmp"];
  const spec = {
    // httpd ignores SIGTERM, and so serves until its endpoint has gone everywhere.
    terminationGracePeriodSeconds: 10,
    tolerations: ["node-role.kubernetes.io/control-plane", "example.com/dedicated"].map((key) => ({
      key,
      operator: "Exists",
    })),
    topologySpreadConstraints: [
      {
        maxSkew: 1,
        topologyKey: "kubernetes.io/hostname",
        whenUnsatisfiable: "ScheduleAnyway",
        labelSelector: selector,
      },
    ],
    containers: [
      { name: "web", image: BUSYBOX, command, readinessProbe: { tcpSocket: { port: 8080 }, periodSeconds: 2 } },
    ],
  };
  const template = { metadata: { labels }, spec };
  return [
    manifest("apps/v1", "Deployment", "default", "web", {}, { spec: { replicas: 4, selector, template } }),
    manifest("policy/v1", "PodDisruptionBudget", "default", "web", {}, { spec: { maxUnavailable: 1, selector } }),
    service("default", "web", {}, { type: "NodePort", selector: labels, ports: [{ port: 8080, nodePort: NODE_PORT }] }),
  ];
}

export const untilRolledOut = (edge) => ok(edge.kubectl(["rollout", "status", "deployment/web", "--timeout=5m"]));

/** What the workload answers, through the load balancer. */
export async function callWorkload() {
  const response = await fetch(`http://${PROXY.address}`, { signal: AbortSignal.timeout(10_000) });
  return (await response.text()).trim();
}

async function build(kube, version) {
  await Promise.all([...CONTROL_HOSTS, WORKER, PROXY].map((host) => host.kill()));
  await Promise.all([PROXY.start(), ...[...CONTROL_HOSTS.slice(0, 3), WORKER].map((host) => host.start(version))]);
  await kube.apply(await credentials(NAMESPACE, "site-keys", [...CONTROL_HOSTS, WORKER]));
  await applied(kube, siteWith(specAt(version)));
  await inside(kube, SITE, async (edge) => {
    await edge.apply([STORED, ...workload()]);
    await untilRolledOut(edge);
  });
  await expect.poll(callWorkload).toBe("hello");
}

function handleOn(kube) {
  const spec = async () => (await kube.get(SITE)).spec;
  const site = {
    spec,
    status: () => statusOf(kube, SITE),
    inside: (action) => inside(kube, SITE, action),
    /** Applies the spec as it is with these fields, and waits for the workflow. */
    change: async (fields, phase) => applied(kube, siteWith({ ...(await spec()), ...fields }), phase),
    controls: async () => (await spec()).pools[0].hosts.map((one) => HOSTS.find(({ address }) => address === one)),
    nodeNames: async () => addressesOf([...(await site.controls()), WORKER]),
    /** The control node that is the API endpoint. */
    async endpoint() {
      const { endpoint } = await site.status();
      return HOSTS.find(({ address }) => address === endpoint);
    },
    /** In one edit. Gives the successor. */
    async replace(old) {
      const { pools, version } = await spec();
      const spare = CONTROL_HOSTS.find(({ address }) => !pools[0].hosts.includes(address));
      await spare.start(version);
      const hosts = pools[0].hosts.map((address) => (address === old.address ? spare.address : address));
      await site.change({ pools: pools.with(0, { ...pools[0], hosts }) });
      return spare;
    },
    /** The condition `Ready`, with the state and the phase. */
    async health() {
      const { conditions, state, phase } = await site.status();
      return { ready: conditions.find(({ type }) => type === "Ready").status, state, phase };
    },
  };
  return site;
}

export const HEALTHY = { ready: "True", state: "ready", phase: "Ready" };

/** A test whose `site` is at this version, or at any if none is given. */
export const testAt = (version) =>
  base.extend({
    site: [
      async ({ kube }, use) => {
        await installRecipe(kube);
        const found = await kube.get(SITE);
        const fits = found && (version === undefined || found.spec.version === version);
        if (found && !fits) await deleted(kube, SITE);
        if (!fits) await build(kube, version ?? VERSION);
        await use(handleOn(kube));
      },
      { scope: "file" },
    ],
  });

export const test = testAt(undefined);

/** The first test of a file may have to build the cluster. */
export const LONG = { timeout: 2_400_000 };
