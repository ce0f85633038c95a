import { once } from "node:events";
import { readdirSync, readFileSync, statSync } from "node:fs";
import { request } from "node:https";
import { join } from "node:path";
import { json } from "node:stream/consumers";
import { beforeAll, expect, onTestFinished, test, vi } from "vitest";
import { startControlPlane } from "../../../dist/sandbox/control-plane.js";
import { findPrograms } from "../../../dist/sandbox/programs.js";
import { scratchFolder } from "../../support/scratch.js";
import { built, startParent, survivors } from "./parent.js";

vi.setConfig({ testTimeout: 180_000 });
const PATIENT = { timeout: 30_000 };
const NAMESPACES = "/api/v1/namespaces";

let programs;
beforeAll(async () => {
  programs = await findPrograms(["etcd", "kube-apiserver", "kube-controller-manager"]);
}, 900_000);

async function call({ server, ca, token }, path, body) {
  const headers = token ? { authorization: `Bearer ${token}` } : {};
  const sent = request(server + path, { ca, headers, method: body ? "POST" : "GET", agent: false });
  const [response] = await once(sent.end(JSON.stringify(body)), "response");
  return { code: response.statusCode, body: await json(response) };
}

async function start(options) {
  const plane = await startControlPlane({ programs, ...options });
  onTestFinished(() => plane.stop());
  return plane;
}

test("a control plane serves its admin alone, keeps its data over a restart, and leaves no process", async () => {
  const dir = join(scratchFolder(), "plane");
  const plane = await start({ dir });
  const review = await call(plane, "/apis/authentication.k8s.io/v1/selfsubjectreviews", {});
  expect(review.body.status.userInfo).toMatchObject({
    username: "admin",
    groups: expect.arrayContaining(["system:masters"]),
  });
  expect((await call({ ...plane, token: undefined }, NAMESPACES)).code).toBe(403);
  expect((await call(plane, `${NAMESPACES}/default/serviceaccounts/default`)).code).toBe(200);
  expect((await call(plane, `${NAMESPACES}/kube-system/serviceaccounts/service-account-controller`)).code).toBe(200);
  const names = ["", ...readdirSync(dir, { recursive: true })];
  expect(names.filter((name) => statSync(join(dir, name)).mode & 0o077)).toEqual([]);
  await expect(start({ dir })).rejects.toThrow("already running");

  await call(plane, NAMESPACES, { metadata: { name: "kept" } });
  const pids = plane.children.map(({ pid }) => pid);
  await plane.restartApiServer();
  expect((await call(plane, `${NAMESPACES}/kept`)).code).toBe(200);
  expect(plane.children).toHaveLength(3);

  pids.push(...plane.children.map(({ pid }) => pid));
  await plane.stop();
  await expect.poll(() => survivors(pids), PATIENT).toEqual([]);
  await expect(plane.restartApiServer()).rejects.toThrow("stopped");
});

test("a control plane dies with its parent, and the next in its folder starts afresh", async () => {
  const dir = scratchFolder({ "notes.txt": "mine" });
  const script = `
    import { startControlPlane } from ${built("control-plane")};
    console.log(JSON.stringify(await startControlPlane(JSON.parse(process.argv[1]))));`;
  const { parent, printed } = await startParent(script, JSON.stringify({ dir, programs, controllerManager: false }));
  expect((await call(printed, NAMESPACES, { metadata: { name: "old" } })).code).toBe(201);
  expect(printed.children).toHaveLength(2);
  parent.kill("SIGKILL");
  await expect.poll(() => survivors(printed.children.map(({ pid }) => pid)), PATIENT).toEqual([]);

  const plane = await start({ dir, controllerManager: false });
  expect((await call(plane, `${NAMESPACES}/old`)).code).toBe(404);
  expect(readFileSync(join(dir, "notes.txt"), "utf8")).toBe("mine");
});

test("a server that cannot start fails the start with its own words", async () => {
  const starting = start({ dir: scratchFolder(), apiServerFlags: ["--no-such-flag"] });
  await expect(starting).rejects.toThrow(/kube-apiserver exited with code 1[^]*unknown flag: --no-such-flag/);
});
