import { expect, onTestFinished } from "vitest";
import { allOf, named, settled } from "../support/apps.js";
import { ok } from "../support/kube.js";
import { manifest, service } from "../support/objects.js";
import { consumer } from "../support/restarts.js";
import { startClient } from "./support/client.js";
import { BUSYBOX, IMAGE, test } from "./support/fixtures.js";

const probing = (port) => ({ readinessProbe: { tcpSocket: { port }, periodSeconds: 1 } });

/** The first version serves the volume, on which its very first pod writes the name of that pod. */
const httpd = (port) => ({
  command: [
    "sh",
    "-c",
    `[ -e /data/index.html ] || { hostname >/data/index.html; chmod 666 /data/index.html; }; exec httpd -f -p ${port} -h /data`,
  ],
  ...probing(port),
});

/** The second fails to start unless the migration has run. */
const node = (port) => ({
  image: IMAGE,
  command: [
    "node",
    "-e",
    `const text = fs.readFileSync("/data/index.html", "utf8").trim() + " " + fs.readFileSync("/data/schema");
     http.createServer((_, response) => response.end(text)).listen(${port})`,
  ],
  ...probing(port),
});

function application(ns) {
  const storage = { accessModes: ["ReadWriteOnce"], storageClassName: "" };
  const volume = {
    ...storage,
    capacity: { storage: "1Mi" },
    hostPath: { path: `/run/${ns}`, type: "DirectoryOrCreate" },
  };
  const claim = { ...storage, volumeName: ns, resources: { requests: { storage: "1Mi" } } };
  return [
    manifest("v1", "PersistentVolume", undefined, ns, {}, { spec: volume }),
    manifest("v1", "PersistentVolumeClaim", ns, "precious", {}, { spec: claim }),
    consumer(
      ns,
      "web",
      {},
      {
        ...{ replicas: 1, image: BUSYBOX, ...httpd(8080), ports: [{ containerPort: 8080 }] },
        volumeMounts: [{ name: "data", mountPath: "/data" }],
        // Both servers are process 1, and ignore SIGTERM. So they serve this long after they have left the Service.
        pod: {
          terminationGracePeriodSeconds: 3,
          volumes: [{ name: "data", persistentVolumeClaim: { claimName: "precious" } }],
        },
      },
    ),
    service(ns, "web", {}, { selector: { app: "web" }, ports: [{ name: "http", port: 80, targetPort: 8080 }] }),
  ];
}

test("a running application is imported, changes its port and migrates, with its data and no failed request", async ({
  kube,
  ns,
}) => {
  const [volume, ...objects] = application(ns);
  await kube.apply([volume, ...objects]);
  onTestFinished(() => kube.delete(volume));
  const answers = await startClient(kube, await kube.get(objects.at(-1)));
  const pods = async () => (await allOf(kube, "pods", ns)).filter(({ metadata }) => metadata.labels?.app === "web");
  await expect.poll(answers).not.toEqual([]);
  const [{ metadata: first }] = await pods();

  const exported = await ok(kube.kubectl(["get", "deployments,services", "-n", ns, "-o", "yaml"]));
  const imported = await ok(kube.pratique(["import", "--adopt", "-f", "-"], exported.stdout));
  await ok(kube.kubectl(["apply", "-f", "-"], imported.stdout));
  const web = named("App", ns, "web");
  await settled(kube, web, "ready");
  expect((await pods()).map(({ metadata }) => metadata.uid)).toEqual([first.uid]);

  async function change(spec) {
    await ok(kube.kubectl(["patch", "app/web", "-n", ns, "--type=merge", "-p", JSON.stringify({ spec })]));
    await settled(kube, web, "ready");
    await expect.poll(pods).toHaveLength(1);
  }
  // The old pod has no name for its port, and so the Service has to switch. The next change can go by name.
  await change({ ...httpd(9090), ports: ["http=80:9090"], service: null });
  const migrate = {
    name: "migrate",
    command: ["sh", "-c", "echo migrated >>/data/schema"],
    securityContext: { runAsUser: 0 },
    mounts: [{ path: "/data", name: "data" }],
  };
  await change({ ...node(7070), ports: ["http=80:7070"], beforeRollout: [migrate] });

  const last = `${first.name} migrated`;
  await expect.poll(async () => (await answers()).at(-1)).toBe(last);
  const all = await answers();
  console.log(`${all.length} requests`);
  expect(new Set(all)).toEqual(new Set([first.name, last]));
});
