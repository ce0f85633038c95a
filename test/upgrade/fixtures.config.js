import { defineConfig } from "vitest/config";

// The helpers that play the kubelet need vitest around them.
export default defineConfig({ test: { include: ["test/upgrade/write-fixtures.js"], testTimeout: 600_000 } });
