import { cpSync } from "node:fs";
import { join } from "node:path";
import { beforeAll, describe, expect, test } from "vitest";
import { parseAllDocuments } from "yaml";
import { monitoringIn } from "../../../dist/install/monitoring.js";
import { findPrograms } from "../../../dist/sandbox/programs.js";
import { proseOf, ROOT, textOf } from "../../support/docs.js";
import { ok, PRATIQUE, run } from "../../support/kube.js";
import { declaredMetrics } from "../../support/metrics.js";
import { scratchFolder } from "../../support/scratch.js";
import { CASES, NAMESPACE } from "./alert-cases.js";

const [, { spec: ruleFile }, { data }] = monitoringIn(NAMESPACE);
const ALERTS = ruleFile.groups.flatMap(({ rules }) => rules);
const PANELS = JSON.parse(data["pratique.json"]).panels.filter(({ type }) => type !== "row");
const QUERIES = PANELS.flatMap(({ title, targets }) => targets.map((target) => ({ title, ...target })));

let programs;
beforeAll(async () => {
  programs = await findPrograms(["promtool", "helm"], { say: console.log });
}, 300_000);

/** JSON is YAML too. */
function promtool(args, files) {
  const texts = Object.entries(files).map(([name, content]) => [name, JSON.stringify(content)]);
  return run(programs.promtool, args, { cwd: scratchFolder(Object.fromEntries(texts)) });
}

describe("alerts", () => {
  test("promtool accepts the rules, and their templates", async () => {
    const { output } = await ok(promtool(["check", "rules", "--lint-fatal", "rules"], { rules: ruleFile }));
    expect(output).toContain(`SUCCESS: ${ALERTS.length} rules found`);
  });

  test("the released ones keep their names", () => {
    const released = `Down ReviewsFail ReviewsSlow CertificateExpires NoLeader WatchStale ReconcileErrors
      SourceOutOfSync RolloutHalted LargePendingDeletion`;
    const names = released.split(/\s+/).map((name) => `Pratique${name}`);
    expect(ALERTS.map(({ alert }) => alert)).toEqual(expect.arrayContaining(names));
  });

  test.for(ALERTS)("$alert fires when it should, and only then", async ({ alert, labels, annotations }) => {
    const cases = CASES[alert];
    expect(new Set(cases.map(({ fires }) => Boolean(fires)))).toEqual(new Set([true, false]));
    const tests = cases.map(({ when, series, at, fires, description = annotations.description }) => ({
      name: when,
      interval: "1m",
      input_series: Object.entries(series).map(([series, values]) => ({ series, values })),
      alert_rule_test: [at].flat().map((minute) => ({
        eval_time: `${minute}m`,
        alertname: alert,
        exp_alerts: fires
          ? [{ exp_labels: { ...labels, ...fires }, exp_annotations: { ...annotations, description } }]
          : [],
      })),
    }));
    const files = { rules: ruleFile, tests: { rule_files: ["rules"], evaluation_interval: "1m", tests } };
    expect((await ok(promtool(["test", "rules", "tests"], files))).output).toContain("SUCCESS");
  });

  test("each links to its own section of the runbook, which has no other", () => {
    const headings = [...proseOf("docs/reference/alerts.md").matchAll(/^## (.*)/gm)].map(([, heading]) => heading);
    expect(ALERTS.map(({ alert, annotations }) => [alert, annotations.runbook_url])).toEqual(
      headings.map((heading) => [heading, `docs/reference/alerts.md#${heading.toLowerCase()}`]),
    );
  });
});

test("promtool parses every query of the dashboard", async () => {
  const rules = QUERIES.map(({ expr }, i) => ({
    record: `query:${i}`,
    expr: expr.replace(/\$__(rate_interval|range)/g, "5m"),
  }));
  const { output } = await ok(promtool(["check", "rules", "rules"], { rules: { groups: [{ name: "all", rules }] } }));
  expect(output).toContain(`SUCCESS: ${QUERIES.length} rules found`);
});

describe("metrics", () => {
  const TARGET_LABELS = ["job", "namespace", "pod"];
  /** Each series' labels as Prometheus stores them, by its name. */
  const stored = new Map();

  beforeAll(async () => {
    for (const { name, type, labelNames } of await declaredMetrics()) {
      const own = labelNames.map((label) => (TARGET_LABELS.includes(label) ? `exported_${label}` : label));
      const series = type === "histogram" ? { _bucket: ["le"], _count: [], _sum: [] } : { "": [] };
      for (const [suffix, more] of Object.entries(series))
        stored.set(name + suffix, [...TARGET_LABELS, ...own, ...more]);
    }
  });

  const SELECTOR = /(\w+)\{(.*?)\}(?:\[.*?\])?/g;
  const GROUPING = /by \((.*?)\)/g;
  const captured = (text, pattern) => [...text.matchAll(pattern)].map(([, first]) => first);

  test.for([
    ...ALERTS.map(({ alert, expr, annotations }) => [
      alert,
      expr,
      NAMESPACE,
      captured(annotations.description, /\$labels\.(\w+)/g),
    ]),
    ...QUERIES.map(({ title, expr, legendFormat = "" }) => [
      title,
      expr,
      "$namespace",
      captured(legendFormat, /\{\{(\w+)/g),
    ]),
  ])("%s uses only metrics and labels that this installation exports", ([, expr, namespace, shown]) => {
    const grouped = captured(expr, GROUPING).flatMap((list) => list.split(", "));
    expect(grouped).toEqual(expect.arrayContaining(shown));
    for (const [, name, matchers] of expr.matchAll(SELECTOR)) {
      expect([...stored.keys()]).toContain(name);
      expect(stored.get(name)).toEqual(expect.arrayContaining([...captured(matchers, /(\w+)[=!]/g), ...grouped]));
      expect(matchers).toContain(`job="pratique",namespace="${namespace}"`);
    }
    // A metric with no matchers would escape the loop above.
    const words =
      expr
        .replace(SELECTOR, "")
        .replace(GROUPING, "")
        .match(/\b[a-z]\w*\b(?! *\()/g) ?? [];
    expect(words.filter((word) => !["or", "unless"].includes(word))).toEqual([]);
  });
});

describe("installing", () => {
  const RUNBOOK = "https://git.example/pratique-system/-/blob/main/docs/reference/alerts.md?a=$&b=1";
  const objectsIn = ({ stdout }) => parseAllDocuments(stdout, { version: "1.1" }).flatMap((one) => one.toJS() ?? []);
  const byKind = (objects) => Object.fromEntries(objects.map((object) => [object.kind, object]));
  const manifests = (...args) => run(process.execPath, [PRATIQUE, "manifests", "--monitoring", ...args], { env: {} });

  /** The one template, with no default values, as after `helm upgrade --reuse-values` from a chart that lacked them. */
  function template(namespace, values) {
    const chart = scratchFolder({ "values.yaml": JSON.stringify(values) });
    for (const path of ["Chart.yaml", "files", "templates/monitoring.yaml"])
      cpSync(join(ROOT, "chart", path), join(chart, path), { recursive: true });
    return run(programs.helm, ["template", "any", chart, "-n", namespace], { env: { HOME: chart } });
  }

  test.for([["pratique-system"], ["123"], ["true", RUNBOOK]])(
    "in %s, the chart gives what the command does",
    async ([namespace, runbookURL]) => {
      const rendered = objectsIn(await ok(template(namespace, { monitoring: true, runbookURL })));
      expect(byKind(rendered)).toEqual(byKind(monitoringIn(namespace, runbookURL)));
    },
  );

  test("the chart adds monitoringLabels and commonLabels as strings, and keeps its own", async () => {
    const commonLabels = { release: "other", shard: 1 };
    const monitoringLabels = { release: "prometheus", "app.kubernetes.io/name": "other" };
    const rendered = objectsIn(await ok(template("x", { monitoring: true, monitoringLabels, commonLabels })));
    const expected = expect.objectContaining({
      release: "prometheus",
      shard: "1",
      "app.kubernetes.io/name": "pratique",
    });
    expect(rendered.map(({ metadata }) => metadata.labels)).toEqual([expected, expected, expected]);
  });

  test("--runbook-url is the base of each link", async () => {
    const { PrometheusRule } = byKind(objectsIn(await ok(manifests("-n", "tools", "--runbook-url", RUNBOOK))));
    expect(PrometheusRule.spec.groups[0].rules[0]).toMatchObject({
      labels: { namespace: "tools" },
      annotations: { runbook_url: `${RUNBOOK}#pratiquedown` },
    });
  });

  test.for(["git.example/alerts.md", "https://git.example/alerts.md#top", 'https://git.example/"{{'])(
    "both refuse %s as the runbook's address",
    async (runbookURL) => {
      const results = await Promise.all([
        manifests("--runbook-url", runbookURL),
        template("x", { monitoring: true, runbookURL }),
      ]);
      for (const { stderr } of results) expect(stderr).toContain("write the address of docs/reference/alerts.md");
    },
  );

  test("the package and the image have the files that the command reads", () => {
    expect(JSON.parse(textOf("package.json")).files).toContain("chart/files");
    expect(textOf(".dockerignore")).toMatch(/^!chart\/files$/m);
    expect(
      textOf("Dockerfile")
        .split(/^FROM /m)
        .at(-1),
    ).toMatch(/^COPY chart\/files chart\/files$/m);
  });
});
