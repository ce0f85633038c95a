import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { resourceOf } from "../../../dist/api/resources.js";
import { matchesGlob, nameList } from "../../../dist/api/name-list.js";
import { portList } from "../../../dist/api/port-list.js";
import { serviceAt, serviceName } from "../../../dist/api/readiness.js";
import { atOnce } from "../../../dist/api/event-loop.js";
import { redacting } from "../../../dist/api/redact.js";
import { formatSelector, selector, selects } from "../../../dist/api/selector.js";
import { fold, stateFrom } from "../../../dist/api/health.js";
import { quote, shellWord } from "../../../dist/api/text.js";
import { boolean, duration } from "../../../dist/api/values.js";

const redact = (message, secrets) => atOnce(redacting([message], secrets))[0];

const SEEDED = { seed: 1, numRuns: 2000 };

test.for([
  ...["true", "TRUE", "t", "1", "Yes", " yes\n"].map((text) => [text, true]),
  ...["false", "False", "F", "0", "NO"].map((text) => [text, false]),
  ...["", "on", "2", "truely"].map((text) => [text, undefined]),
])("the boolean %j is %s", ([text, value]) => expect(boolean(text).value).toBe(value));

test.for([
  ["90s", 90_000],
  ["10M", 600_000],
  ["1h 30m", 5_400_000],
  ["7d", 604_800_000],
  ["0s", 0],
  ["10", undefined],
  ["-1m", undefined],
  ["1.5h", undefined],
])("the duration %j is %s ms", ([text, value]) => expect(duration(text).value).toBe(value));

describe("a list of names", () => {
  test("takes spaces, newlines, commas and a trailing comma, in any letter case", () => {
    expect(nameList(" A,b\n team-*\t!team-X ,").value).toEqual({
      names: new Set(["a", "b"]),
      globs: ["team-*"],
      exceptions: ["team-x"],
    });
  });

  test.for([
    ["team-.*", 'looks like a regular expression; write "team-*"'],
    ["^team-.+$", 'write "team-*"'],
    ["(a|b)", "write names, or globs"],
    ["team_a", "is not a name"],
    ["!", "is not a name"],
    ["a".repeat(64), "is not a name"],
    ["a ".repeat(1001), "more than 1000 items"],
  ])("refuses case %#", ([text, why]) => expect(nameList(text).problems).toEqual([expect.stringContaining(why)]));

  test.for([
    ["bar", "foobarbaz", false],
    ["bar*", "foobar", false],
    ["*bar*", "foobarbaz", true],
    ["a*a", "a", false],
    ["team-*", "team-", true],
    ["*", "x", true],
  ])("matches %s against the whole of %s: %s", ([glob, name, matches]) =>
    expect(matchesGlob(glob, name)).toBe(matches),
  );

  test("matches as the same regular expression would", () => {
    const text = (letters) => fc.string({ unit: fc.constantFrom(...letters), maxLength: 8 });
    fc.assert(
      fc.property(
        text("ab*"),
        text("ab"),
        (glob, name) => matchesGlob(glob, name) === new RegExp(`^${glob.replaceAll("*", ".*")}$`).test(name),
      ),
      SEEDED,
    );
  });
});

describe("a selector", () => {
  const labels = { env: "prod", "example.com/tier": "web", empty: "" };
  test.for([
    ["env=prod", true],
    ["env == prod,", true],
    ["env=Prod", false],
    ["env!=prod", false],
    ["other!=prod", true],
    ["example.com/tier IN (web, api)\nenv", true],
    ["env notin (prod dev)", false],
    ["!legacy, env", true],
    ["empty=", true],
    ["constructor", false],
  ])("%j selects the example: %s", ([text, matches]) => {
    const { value } = selector(text);
    expect(selects(value, labels)).toBe(matches);
    expect(selector(formatSelector(value).replace("in ()", "=")).value).toEqual(value);
  });

  test.for([
    ["", "would match everything"],
    ["env in prod", 'has "prod" where "(" should be'],
    ["env in (prod", "ends where a label value should be"],
    ["env: prod", 'has "env:" where a label key should be'],
    ["env=prod*", 'has "prod*" where a label value should be'],
  ])("%j is refused", ([text, why]) => expect(selector(text).problems).toEqual([expect.stringContaining(why)]));
});

test.for(Object.entries({ nameList, selector, portList, serviceName, duration }))(
  "%s gives a value or printable problems for any text",
  ([, parse]) => {
    const pieces = fc.constantFrom(..."a1*!=,():/-. \n\u001b\u202e\ud800", "in", "auto", "65535", "udp", "__proto__");
    fc.assert(
      fc.property(fc.array(pieces, { maxLength: 12 }), (parts) => {
        const { value, problems } = parse(parts.join(""));
        expect(value === undefined).toBe(problems?.length > 0);
        expect(problems?.join("") ?? "").not.toMatch(/[\p{Cc}\p{Bidi_Control}]/u);
      }),
      SEEDED,
    );
  },
);

test.for([
  [{ ready: true, upToDate: true, defined: true }, "ready", "failing"],
  [{ ready: false, upToDate: true, defined: true }, "not ready", "failing"],
  [{ ready: false, upToDate: false, defined: true }, "updating", "error"],
  [{ ready: false, upToDate: false, defined: false }, "pending", "error"],
])("%j is %s, or with errors %s", ([facts, calm, troubled]) => {
  expect(stateFrom({ ...facts, errors: [] })).toBe(calm);
  expect(stateFrom({ ...facts, errors: ["x"] })).toBe(troubled);
});

test("conditions fold to the worst state, with the worst message first and none twice", () => {
  const conditions = [
    ["ready", "c"],
    ["error", "a\n"],
    ["pending", "b"],
    ["ready", "c"],
  ].map(([state, message]) => ({ state, message }));
  expect(fold(conditions)).toEqual({ state: "error", message: "a\\u000a; b; c" });
  expect(fold([])).toBeUndefined();
});

test.for([
  ["db.shared.svc.cluster.local", "cluster.local", { name: "db", namespace: "shared" }],
  ["DB-0.db.shared.svc.corp.example.", "corp.example", { name: "db", namespace: "shared" }],
  ["db.shared.svc.cluster.local", "corp.example", undefined],
  ["shared.svc.cluster.local", "cluster.local", undefined],
])("%s in the domain %s is the Service %j", ([host, domain, service]) =>
  expect(serviceAt(host, domain)).toEqual(service),
);

test.for([
  ["v1", "ConfigMap", "configmaps"],
  ["v1", "Endpoints", "endpoints"],
  ["networking.k8s.io/v1", "NetworkPolicy", "networkpolicies.networking.k8s.io"],
  ["networking.k8s.io/v1", "Ingress", "ingresses.networking.k8s.io"],
  ["gateway.networking.k8s.io/v1", "Gateway", "gateways.gateway.networking.k8s.io"],
])("%s %s is the kind %s", ([apiVersion, kind, name]) => expect(resourceOf({ apiVersion, kind })).toBe(name));

test("users' text stays text in messages and in suggested commands", () => {
  expect(quote('a"\u001b[31m\u009b\u202e')).toBe('"a\\"\\u001b[31m\\u009b\\u202e"');
  expect(quote("x".repeat(10_000))).toHaveLength(82);
  expect(shellWord("it's $(x)")).toBe("'it'\\''s $(x)'");
});

test.for([
  ["weak: hunter2!", "weak: [hidden]!"],
  ["weak: aHVudGVyMg==", "weak: [hidden]"],
  ['bad auth "c2VjcmV0LXRva2Vu" in config', "bad auth [hidden] in config"],
  ["it is 1, and on", "it is 1, and on"],
])("%j is shown as %j", ([message, shown]) => {
  expect(redact(message, ["hunter2", '{"auths":{"auth":"c2VjcmV0LXRva2Vu"}}', "1", "on"])).toBe(shown);
});
