import { describe, expect } from "vitest";
import { ok } from "../support/kube.js";
import { HEALTHY, LONG, test, WORKER } from "./site.js";

const NOT_READY = { ready: "False", state: "not ready", phase: "Ready" };
const MANIFEST = "/etc/kubernetes/manifests/kube-apiserver.yaml";
const SOON = { timeout: 180_000, interval: 1000 };

describe("the condition Ready", LONG, () => {
  test("goes false while the API server is stopped", async ({ site }) => {
    await expect.poll(site.health, SOON).toEqual(HEALTHY);
    const host = await site.endpoint();
    await ok(host.run("mv", MANIFEST, "/root"));
    try {
      await expect.poll(site.health, SOON).toEqual(NOT_READY);
      console.log((await site.status()).message);
    } finally {
      await ok(host.run("mv", "/root/kube-apiserver.yaml", MANIFEST));
    }
    await expect.poll(site.health, SOON).toEqual(HEALTHY);
  });

  test("goes false while a kubelet is stopped, and the message names its Node", async ({ site }) => {
    await ok(WORKER.run("systemctl", "stop", "kubelet"));
    try {
      await expect.poll(site.health, SOON).toEqual(NOT_READY);
      expect((await site.status()).message).toContain(WORKER.address);
    } finally {
      await ok(WORKER.run("systemctl", "start", "kubelet"));
    }
    await expect.poll(site.health, SOON).toEqual(HEALTHY);
  });
});
