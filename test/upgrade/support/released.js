import { readFileSync } from "node:fs";
import { join } from "node:path";
import { makeApps } from "./apps.js";
import { restore } from "./backup.js";
import { applyCrds, applyManifests, manifestsOf, registerEdge, startServer } from "./installation.js";
import { makeKubeClusters } from "./kube-clusters.js";
import { makeReplicas } from "./replicas.js";
import { makeServices } from "./services.js";
import { atRest, untilIdle } from "./settled.js";
import { hasHistory } from "./versions.js";

export const FIXTURES = join(import.meta.dirname, "../fixtures");

export const fixture = (name) => JSON.parse(readFileSync(join(FIXTURES, `${name}.json`), "utf8"));

/** Where the released state comes from: `UPGRADE_FROM`, else all that this checkout has. */
export async function startingPoints() {
  const { UPGRADE_FROM: asked } = process.env;
  if (!asked) return (await hasHistory()) ? ["release", "fixtures"] : ["fixtures"];
  if (asked !== "release" && asked !== "fixtures")
    throw new Error(`UPGRADE_FROM is "${asked}"; write "release" or "fixtures"`);
  return [asked];
}

/** Installs and runs the release, and makes one of everything. `extras` are created before its first start. */
export async function runRelease(clusters, release, extras = []) {
  const manifests = await manifestsOf(release);
  await applyCrds(clusters, manifests);
  await applyManifests(clusters, manifests);
  for (const object of extras) await clusters.hub.create(object);
  await registerEdge(clusters);
  const server = await startServer(clusters, release, manifests);
  await Promise.all([makeReplicas, makeServices, makeApps, makeKubeClusters].map((make) => make(clusters)));
  await atRest(clusters);
  await untilIdle(server);
  return server;
}

/** Leaves the clusters as `runRelease` did when the fixtures were written, but with no server. */
export async function restoreRelease(clusters) {
  const manifests = fixture("manifests");
  await applyCrds(clusters, manifests);
  for (const namespace of manifests.hub.filter(({ kind }) => kind === "Namespace"))
    await clusters.hub.create(namespace);
  await Promise.all(Object.entries(fixture("objects")).map(([name, backup]) => restore(clusters[name], backup)));
  await applyManifests(clusters, manifests);
  await registerEdge(clusters);
}
