import { expect } from "vitest";
import { app, named, settled } from "../support/apps.js";
import { configMap } from "../support/objects.js";
import { BUSYBOX, test } from "./support/fixtures.js";

const serving = (port, text) => ({
  image: BUSYBOX,
  command: [
    "sh",
    "-c",
    `mkdir -p /tmp/www && echo ${text} >/tmp/www/index.html && exec httpd -f -p ${port} -h /tmp/www`,
  ],
  ports: [port],
  readinessProbe: { tcpSocket: { port }, periodSeconds: 1 },
});

const pod = { terminationGracePeriodSeconds: 0 };
// The cluster may have no storage to bind the claim to, so the pod mounts something else in its place.
const NO_STORAGE = { op: "replace", path: "/spec/template/spec/volumes/1", value: { name: "volume-0", emptyDir: {} } };

const KINDS = "apps,deployments,replicasets,pods,services,serviceaccounts,persistentvolumeclaims";

test("an App with a sidecar and a child serves, rolls with its ConfigMap, and leaves only its claim", async ({
  kube,
  ns,
}) => {
  const settings = configMap(ns, "settings", {}, { greeting: "hello" });
  const web = app(ns, "web", {
    ...serving(8080, "`cat /etc/greeting` @{services.cache.port}"),
    files: [{ path: "/etc/greeting", configMap: "settings" }],
    volumes: [{ name: "data", path: "/data", size: "1Mi" }],
    sidecars: [{ name: "metrics", ...serving(9090, "sidecar") }],
    services: { cache: { app: { ...serving(6379, "child"), pod } } },
    pod,
    patches: [{ kind: "Deployment", patch: [NO_STORAGE] }],
  });
  await kube.apply([web, settings]);
  await settled(kube, web, "ready");

  async function fetch(name, port) {
    const url = `http://${(await kube.get(named("Service", ns, name))).spec.clusterIP}:${port}/`;
    return (await kube.kubectl(["-n", ns, "exec", "deployment/web-cache", "--", "wget", "-qO-", url])).output;
  }
  await expect.poll(() => fetch("web", 8080)).toBe("hello 6379\n");
  await expect.poll(() => fetch("web", 9090)).toBe("sidecar\n");
  await kube.merge(settings, { data: { greeting: "again" } });
  await expect.poll(() => fetch("web", 8080)).toBe("again 6379\n");

  await kube.delete(web);
  await expect
    .poll(async () => (await kube.kubectl(["-n", ns, "get", KINDS, "-o", "name"])).output)
    .toBe("serviceaccount/default\npersistentvolumeclaim/web-data\n");
});
