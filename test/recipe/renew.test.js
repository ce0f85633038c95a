import { X509Certificate } from "node:crypto";
import { once } from "node:events";
import { connect } from "node:tls";
import { describe, expect } from "vitest";
import { ok } from "../support/kube.js";
import { secret } from "../support/objects.js";
import { expectReady } from "./expectations.js";
import { HEALTHY, LONG, SITE, test } from "./site.js";

const DAY = 86_400_000;
const SOON = { timeout: 240_000, interval: 2000 };

/** When each certificate of the control nodes expires, as kubeadm sees it. */
async function expiriesOn(hosts) {
  const lists = hosts.map(async (host) => {
    const { stdout } = await ok(
      host.run("kubeadm", "certs", "check-expiration", "--kubeconfig=/none", "--output=json"),
    );
    const { certificates } = JSON.parse(stdout.slice(stdout.indexOf("{")));
    return certificates.filter(({ missing }) => !missing).map(({ expirationDate }) => Date.parse(expirationDate));
  });
  return (await Promise.all(lists)).flat();
}

/** When the certificate that the API server shows expires. */
async function servedExpiry({ address }) {
  const socket = connect({ host: address, port: 6443, rejectUnauthorized: false });
  await once(socket, "secureConnect");
  const { validTo } = socket.getPeerX509Certificate();
  socket.destroy();
  return Date.parse(validTo);
}

async function kubeconfigExpiry(kube) {
  const { data } = await kube.get(secret(SITE.metadata.namespace, "site-kubeconfig"));
  const [, certificate] = /client-certificate-data"?: ?"?([\w+/=]+)/.exec(atob(data.kubeconfig));
  return Date.parse(new X509Certificate(atob(certificate)).validTo);
}

const pidsOn = async (host) => (await ok(host.run("/etc/pratique/bin/control-plane-pids"))).stdout.trim().split("\n");

/** A new `renewBefore` that is longer than any certificate's life renews at once. */
async function expectRenewal(kube, site) {
  const controls = await site.controls();
  const pids = await Promise.all(controls.map(pidsOn));
  const aYearOn = Date.now() + 365 * DAY;
  const days = Math.max(400, parseInt((await site.spec()).maintenance?.renewBefore ?? "0") + 1);
  const status = await site.change({ maintenance: { renewBefore: `${days}d` } });

  const expiries = await expiriesOn(controls);
  expect(expiries.length).toBeGreaterThanOrEqual(30);
  expect(Math.min(...expiries)).toBeGreaterThan(aYearOn);
  expect(Date.parse(status.certificatesExpireAt)).toBe(Math.min(...expiries));
  expect(await kubeconfigExpiry(kube)).toBeGreaterThan(aYearOn);
  for (const [i, host] of controls.entries()) {
    expect(await servedExpiry(host)).toBeGreaterThan(aYearOn);
    expect((await pidsOn(host)).filter((pid) => !pids[i].includes(pid))).toHaveLength(4);
  }
  await site.inside(async (edge) => expectReady(edge, ...(await site.nodeNames())));
  await expect.poll(site.health, SOON).toEqual(HEALTHY);
}

/** Gives a control node certificates that last a few seconds. With `$1`, its kubelet gets one too. */
const SHORTEN = `
cat >/root/short.yaml <<END
apiVersion: kubeadm.k8s.io/v1beta4
kind: ClusterConfiguration
kubernetesVersion: $(kubeadm version -o short)
certificateValidityPeriod: 5s
END
kubeadm certs renew all --config=/root/short.yaml
if [ -n "$1" ]; then
  kubeadm kubeconfig user --config=/root/short.yaml --org=system:nodes --client-name="system:node:$1" --validity-period=1s |
    sed -n 's/.*client-.*-data: //p' | while read -r part; do echo "$part" | base64 -d; done >/root/short.pem
  ln -sf /root/short.pem /var/lib/kubelet/pki/kubelet-client-current.pem
  sleep 2
  systemctl restart kubelet
fi
/etc/pratique/bin/stop-control-plane
`;

describe("certificates", LONG, () => {
  test("are renewed on each control node, and used", async ({ kube, site }) => {
    const { certificatesExpireAt } = await site.status();
    expect(Date.parse(certificatesExpireAt)).toBe(Math.min(...(await expiriesOn(await site.controls()))));
    await expectRenewal(kube, site);
  });

  test("are renewed after they have expired everywhere, a kubelet's too", async ({ kube, site }) => {
    const controls = await site.controls();
    await Promise.all(controls.map((host, i) => ok(host.run("sh", "-ec", SHORTEN, "sh", i === 1 ? host.address : ""))));
    await expect.poll(async () => Math.max(...(await expiriesOn(controls))) < Date.now(), SOON).toBe(true);
    await expect.poll(site.health, SOON).toMatchObject({ ready: "False" });
    await expectRenewal(kube, site);
  });
});
