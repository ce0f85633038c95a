// Runs the released commit, and writes what it stores and promises to fixtures/. See docs/internals/testing.md.
import { writeFile } from "node:fs/promises";
import { homedir, hostname } from "node:os";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { secret } from "../support/objects.js";
import { interfaceOf, withoutDescriptions } from "./interface/declared.js";
import { servedInterfaceOf } from "./interface/served.js";
import { backupOf } from "./support/backup.js";
import { startControlPlanes } from "./support/control-planes.js";
import { manifestsOf, SYSTEM } from "./support/installation.js";
import { FIXTURES, runRelease } from "./support/released.js";
import { atRest } from "./support/settled.js";
import { builtRelease } from "./support/versions.js";

/** The seals and hashes in the fixtures are worth nothing without their key, so it is one that guards nothing. */
const KEY = secret(SYSTEM, "pratique-key", {}, { key: "not-a-real-key-only-for-fixtures" }, { immutable: true });

/** JSON with a line for each value at this depth, which is short and still gives a diff. */
function linesOf(value, depth) {
  if (depth === 0 || typeof value !== "object") return JSON.stringify(value);
  if (Array.isArray(value)) return `[\n${value.map((one) => linesOf(one, depth - 1)).join(",\n")}\n]`;
  return `{\n${Object.entries(value)
    .map(([key, one]) => `${JSON.stringify(key)}: ${linesOf(one, depth - 1)}`)
    .join(",\n")}\n}`;
}

test("the release writes the fixtures, with no credential and nothing of this machine in them", async () => {
  const release = await builtRelease();
  const clusters = await startControlPlanes();
  onTestFinished(clusters.stop);
  const server = await runRelease(clusters, release, [KEY]);
  const { hub, edge } = await atRest(clusters);
  const fixtures = {
    objects: { hub: backupOf(hub), edge: backupOf(edge) },
    manifests: withoutDescriptions(await manifestsOf(release)),
    interface: await interfaceOf(release),
    served: await servedInterfaceOf(release, server, clusters.hub),
  };

  const secrets = Object.values(fixtures.objects)
    .flat()
    .filter(({ kind }) => kind === "Secret");
  const text = JSON.stringify(fixtures) + secrets.flatMap(({ data = {} }) => Object.values(data).map(atob)).join("\n");
  const traces = [
    "-----BEGIN",
    "eyJhbGci",
    "127.0.0.1:",
    clusters.dir,
    release.root,
    `${homedir()}/`,
    `${hostname()}_`,
  ];
  expect(traces.filter((trace) => text.includes(trace))).toEqual([]);
  for (const [name, content] of Object.entries(fixtures))
    await writeFile(join(FIXTURES, `${name}.json`), `${linesOf(content, 2)}\n`);
});
