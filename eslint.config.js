import js from "@eslint/js";
import { defineConfig } from "eslint/config";
import globals from "globals";
import { readdirSync } from "node:fs";
import ts from "typescript-eslint";

/** What each folder of src/ may import. Imports run one way, down this list. */
const LAYERS = {
  cli: ["features", "sandbox", "install", "admission", "controller", "kube", "apply", "framework", "api"],
  sandbox: ["install", "kube", "apply", "framework", "api"],
  install: ["kube", "apply", "framework", "api"],
  admission: ["apply", "framework", "api"],
  controller: ["kube", "apply", "framework", "api"],
  kube: ["framework", "api"],
  apply: ["framework", "api"],
  framework: ["api"],
  api: [],
};

const folders = (path) =>
  readdirSync(new URL(path, import.meta.url), { withFileTypes: true })
    .filter((entry) => entry.isDirectory())
    .map((entry) => entry.name);

function mayImport(folder, allowed, others) {
  const barred = others.filter((name) => !allowed.includes(name));
  const message = `src/${folder} may import only from: ${allowed.join(", ")}.`;
  const patterns = barred.map((name) => ({ regex: `^(\\.\\./)+${name}/`, message }));
  const onDemand = barred.map((name) => ({
    selector: `ImportExpression[source.value=/^(\\.\\.\\x2f)+${name}\\x2f/]`,
    message,
  }));
  const rules = { "no-restricted-imports": ["error", { patterns }], "no-restricted-syntax": ["error", ...onDemand] };
  return { files: [`src/${folder}/**`], rules };
}

const layers = [...Object.keys(LAYERS), "features"];
const features = folders("src/features");

export default defineConfig(
  { ignores: ["dist/", "**/node_modules/", ".sandbox/", ".bench/"] },
  js.configs.recommended,
  { languageOptions: { globals: globals.node }, rules: { eqeqeq: "error" } },
  {
    files: ["src/**/*.ts", "recipes/**/*.ts"],
    extends: [ts.configs.strictTypeChecked],
    languageOptions: { parserOptions: { projectService: true, tsconfigRootDir: import.meta.dirname } },
    rules: {
      "@typescript-eslint/explicit-function-return-type": ["error", { allowExpressions: true }],
      "@typescript-eslint/no-confusing-void-expression": ["error", { ignoreArrowShorthand: true }],
      "@typescript-eslint/no-unused-vars": ["error", { ignoreRestSiblings: true }],
      "@typescript-eslint/restrict-template-expressions": ["error", { allowNumber: true }],
    },
  },
  {
    // Two copies of a class would fail `instanceof`, and the programs that tests start run from dist/.
    files: ["test/**", "bench/**", "scripts/**"],
    rules: {
      "no-restricted-imports": ["error", { patterns: [{ regex: "^(\\.\\./)+src/", message: "Import from dist/." }] }],
    },
  },
  {
    files: ["test/**"],
    rules: {
      "no-restricted-syntax": [
        "error",
        {
          selector:
            "CallExpression:matches([callee.name=eventually], [callee.property.name=waitFor]) MemberExpression[property.name=/^(rejects|resolves)$/]",
          message: "Vitest charges a failed try of this to a concurrent test that ends meanwhile. Use untilRefused",
        },
      ],
    },
  },
  Object.entries(LAYERS).map(([layer, allowed]) => mayImport(layer, [layer, ...allowed], layers)),
  features.map((name) => mayImport(`features/${name}`, [name, "apply", "framework", "api"], [...layers, ...features])),
);
