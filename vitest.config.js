import { defineConfig } from "vitest/config";
import { BaseSequencer } from "vitest/node";

// The control planes and kubectl are Go programs that live briefly, so memory is traded for the collector's CPU.
process.env.GOGC ??= "400";

// To load `dist/` once in each worker, and without Vite, spares about a second for each file.
const SHARED = { isolate: false, server: { deps: { external: [/\/dist\//] } } };
const WITH_MODULE_MOCKS = ["test/unit/kube/credential-plugin.test.js"];

// By name, the slow tests of upgrades and guides would come last, and leave the other worker idle. The others here run commands that
// list the whole shared cluster, which takes longer the more that other tests have left in it.
const FIRST = /\/test\/(upgrade\/|guides\/|cluster\/(plan|preflight-commands))/;

class Sequencer extends BaseSequencer {
  async sort(files) {
    const isFirst = ({ moduleId }) => FIRST.test(moduleId);
    return (await super.sort(files)).toSorted((a, b) => isFirst(b) - isFirst(a));
  }
}

export default defineConfig({
  test: {
    maxWorkers: 2,
    sequence: { sequencer: Sequencer },
    projects: [
      {
        test: {
          name: "unit",
          ...SHARED,
          include: ["test/unit/**/*.test.js"],
          exclude: WITH_MODULE_MOCKS,
          testTimeout: 60_000,
        },
      },
      { test: { name: "isolated", include: WITH_MODULE_MOCKS, testTimeout: 60_000 } },
      {
        test: {
          name: "cluster",
          ...SHARED,
          include: ["test/cluster/**/*.test.js"],
          globalSetup: "test/support/shared-sandbox.js",
          testTimeout: 120_000,
          hookTimeout: 180_000,
          expect: { poll: { timeout: 45_000, interval: 100 } },
        },
      },
      { test: { name: "guides", ...SHARED, include: ["test/guides/**/*.test.js"], maxConcurrency: 2 } },
      {
        test: {
          name: "upgrade",
          include: ["test/upgrade/**/*.test.js"],
          testTimeout: 120_000,
          // The first run installs and builds the release.
          hookTimeout: 600_000,
          expect: { poll: { timeout: 45_000, interval: 100 } },
        },
      },
      // The API server's deadline is in real time, so these run when no other test does.
      {
        test: {
          name: "burst",
          include: ["test/burst/**/*.test.js"],
          sequence: { groupOrder: 1 },
          testTimeout: 180_000,
        },
      },
    ],
  },
});
