import { InvalidArgumentError, Option, type Command } from "commander";
import { whyNotReplicable } from "../features/replication/resources.ts";
import { BUILT_IN_KINDS } from "../api/kinds.ts";
import { BUILT_IN, CONFIG_MAPS, partsOf, resourceNamed, resourceOf } from "../api/resources.ts";
import { quote } from "../api/text.ts";
import { boolean, isDnsLabel, isDnsName, listOf, oneOf, refuse, type Parser } from "../api/values.ts";
import { DEFAULTS, ENFORCEMENTS, type Settings } from "../api/settings.ts";
import { KNOWN_RESOURCES } from "./features.ts";

/** An option whose value is checked at start-up. */
export function option<T>(flags: string, description: string, parse: Parser<T>): Option {
  return new Option(flags, description).argParser((text) => {
    const { value, problems } = parse(text);
    if (problems) throw new InvalidArgumentError(problems.join("; "));
    return value;
  });
}

export const variableFor = (flag: string): string => `PRATIQUE${flag.slice(1).toUpperCase().replaceAll("-", "_")}`;

/** Lets `--some-flag` be given as `PRATIQUE_SOME_FLAG`. */
export const withVariable = (it: Option): Option => it.env(variableFor(`--${it.name()}`));

/** A flag that also takes `true` or `false`, since a variable that is merely present should not count as true. */
export const toggle = (flag: string, description: string): Option =>
  option(`${flag} [BOOLEAN]`, description, boolean).preset("true").default(false);

export const anyText: Parser<string> = (value) => (value === "" ? refuse("it is empty") : { value });

export const label: Parser<string> = (value) =>
  isDnsLabel(value) ? { value } : refuse(`${quote(value)} is not a name of up to 63 small letters, digits and "-"`);

export const wholeNumber =
  (min: number, max: number): Parser<number> =>
  (text) =>
    /^\d+$/.test(text) && Number(text) >= min && Number(text) <= max
      ? { value: Number(text) }
      : refuse(`write a number from ${min} to ${max}`);

const SHORT_NAMES: Record<string, string> = {
  cm: CONFIG_MAPS,
  svc: "services",
  sa: "serviceaccounts",
  pvc: "persistentvolumeclaims",
  ns: "namespaces",
  po: "pods",
  deploy: "deployments.apps",
  sts: "statefulsets.apps",
  ds: "daemonsets.apps",
  cj: "cronjobs.batch",
  ing: "ingresses.networking.k8s.io",
  netpol: "networkpolicies.networking.k8s.io",
};

/** The kinds that have no group. Any other word without one is a typo. */
export const CORE_KINDS = [
  ...[...BUILT_IN.keys()].filter((resource) => partsOf(resource).group === ""),
  ...["podtemplates", "endpoints"],
];

/** A kind in full. Built-in kinds may be given as kubectl takes them: `secret`, `cm`, `deployments`. */
export const kindName: Parser<string> = (text) => {
  const word = text.toLowerCase();
  const known = [...KNOWN_RESOURCES, ...BUILT_IN_KINDS.map((one) => [resourceOf(one), one] as const)].find(
    ([resource, served]) => {
      const [kind, { resource: plural, group }] = [served.kind.toLowerCase(), partsOf(resource)];
      return [kind, plural, resourceNamed(kind, group)].includes(word);
    },
  );
  const value = known?.[0] ?? (Object.hasOwn(SHORT_NAMES, word) ? SHORT_NAMES[word] : undefined) ?? word;
  if (isDnsName(value) && (value.includes(".") || CORE_KINDS.includes(value))) return { value };
  return refuse(`${quote(text)} is not a kind; write PLURAL.GROUP, such as "networkpolicies.networking.k8s.io"`);
};

/** An operand of the form `KIND/NAME`. */
export function objectNamed(text: string, example: string): { resource: string; name: string } {
  const [type = "", name = "", ...rest] = text.split("/");
  if (name === "" || rest.length > 0)
    throw new Error(`${quote(text)} does not name an object; write KIND/NAME, such as ${example}`);
  const { value: resource, problems } = kindName(type);
  if (problems) throw new Error(problems.join("; "));
  return { resource, name };
}

const replicableKind: Parser<string> = (text) => {
  const parsed = kindName(text);
  const why = parsed.value && whyNotReplicable(parsed.value);
  return why ? refuse(`${quote(text)} cannot be replicated: ${why}`) : parsed;
};

const word: Parser<string> = (text) => ({ value: text.toLowerCase() });

const someOf =
  <T>(parse: Parser<T>): Parser<T[]> =>
  (text) => {
    const parsed = listOf(parse)(text);
    if (parsed.problems) return parsed;
    return parsed.value.length > 0 ? { value: [...new Set(parsed.value)] } : refuse("the list is empty");
  };

const domain: Parser<string> = (text) => {
  const value = text.toLowerCase().replace(/\.$/, "");
  return isDnsName(value) ? { value } : refuse(`${quote(text)} is not a domain`);
};

/** It must leave room for the suffix of the namespace for Jobs. */
const ownNamespace: Parser<string> = (text) =>
  text.length > 58 ? refuse("it is longer than 58 characters") : label(text);

const exactNamespace: Parser<string> = (text) => {
  if (isDnsLabel(text)) return { value: text };
  const what = /[*?!]/.test(text) ? "a pattern" : 'not a name of up to 63 small letters, digits and "-"';
  return refuse(`${quote(text)} is ${what}; write each namespace's name in full, such as "legacy,vendor-a"`);
};

export type SuiteOptions = Settings & { features?: string[] };
export type Setting = keyof SuiteOptions;

const SETTINGS: Record<Setting, [operand: string, description: string, parse: Parser<unknown>]> = {
  features: ["LIST", "the features to switch on (default: all)", someOf(word)],
  namespace: ["NAME", "the namespace that Pratique is installed in", ownNamespace],
  replicateKinds: ["LIST", "the kinds that can be replicated, as PLURAL[.GROUP]", someOf(replicableKind)],
  excludeNamespaces: ["LIST", "the namespaces that the webhook and the controller keep out of", listOf(exactNamespace)],
  enforcement: ["MODE", "deny, or warn to refuse a write only for lack of rights", oneOf(...ENFORCEMENTS)],
  excludeKeys: ["LIST", "more label and annotation keys that are not copied; * matches anything", listOf(anyText)],
  waitForFinalizers: [
    "LIST",
    "copied finalizers that may keep a namespace terminating; * matches anything",
    listOf(anyText),
  ],
  clusterName: ["NAME", "what other clusters call this one", label],
  clusterDomain: ["DOMAIN", "the cluster's DNS domain", domain],
  pullNamespaces: ["LIST", "the hub's namespaces to pull from", listOf(label)],
  wrapperImage: ["IMAGE", "Pratique's image, for Jobs (default: its Deployment's)", anyText],
};
export const ALL_SETTINGS = Object.keys(SETTINGS) as Setting[];

export const parserOf = (setting: Setting): Parser<unknown> => SETTINGS[setting][2];

export const flagOf = (setting: string): string =>
  `--${setting.replace(/[A-Z]/g, (capital) => `-${capital.toLowerCase()}`)}`;

/** The flags that give these settings to `serve`. */
export const flagsFor = (options: SuiteOptions): string[] =>
  ALL_SETTINGS.flatMap((setting) => {
    const value = [options[setting] ?? []].flat().join(",");
    return value === "" ? [] : [`${flagOf(setting)}=${value}`];
  });

/** Adds the flags and variables for these settings. Where `--namespace` is kubectl's, Pratique's own has a longer name. */
export function addSettings(command: Command, settings: Setting[]): Command {
  const isTaken = command.options.some(({ long }) => long === "--namespace");
  const namespaceFlag = isTaken ? "--pratique-namespace" : "-n, --namespace";
  for (const setting of settings) {
    const flag = setting === "namespace" ? namespaceFlag : flagOf(setting);
    const [operand, description, parse] = SETTINGS[setting];
    const it = option(`${flag} <${operand}>`, description, parse).env(variableFor(flagOf(setting)));
    const standard = setting === "features" ? undefined : DEFAULTS[setting];
    command.addOption(standard?.length ? it.default(standard, [standard].flat().join(",")) : it);
  }
  return command;
}

/** The settings of a command whose `--namespace` is kubectl's. */
export type ClientOptions = Partial<SuiteOptions> & { pratiqueNamespace: string };

export const settingsOf = (options: ClientOptions): SuiteOptions => ({
  ...DEFAULTS,
  ...options,
  namespace: options.pratiqueNamespace,
});
