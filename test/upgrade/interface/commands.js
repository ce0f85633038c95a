import { listOf, ok } from "../../support/kube.js";
import { configMap } from "../../support/objects.js";

/** The entries under a heading of the help, each as `[term, description]`. */
function entriesUnder(heading, help) {
  const [, section = ""] = new RegExp(`^${heading}:\\n((?: .*\\n)*)`, "m").exec(help) ?? [];
  const entries = section.split(/^ {2}(?=\S)/m).filter(Boolean);
  return entries.map((entry) => entry.trim().split(/\s{2,}/)).map(([term, ...lines]) => [term, lines.join(" ")]);
}

function flagsIn(help, version) {
  const flags = entriesUnder("Options", help).map(([term, description]) => {
    const [, short, long, value] = /^(?:(-\w), )?(--[\w-]+)(?: (.+))?$/.exec(term);
    return [
      long,
      {
        short,
        // The placeholder's name is only wording.
        takes: value?.replace(/^([<[]).*?(\.\.\.)?([>\]])$/, "$1VALUE$2$3") ?? "nothing",
        variable: /\benv: (\w+)/.exec(description)?.[1],
        // A default of several words is prose.
        default: /\(default: "?([^\s"]+?)"?(?:\)|, (?:env|preset):)/.exec(description)?.[1].replace(version, "VERSION"),
      },
    ];
  });
  return Object.fromEntries(flags);
}

/** Every command with its operands and flags, as `--help` gives them. */
export async function commandsOf({ pratique }) {
  const [help, version] = await Promise.all(
    ["--help", "--version"].map(async (flag) => (await ok(pratique([flag]))).stdout),
  );
  const listed = entriesUnder("Commands", help).map(([term]) => term.split(" ")[0]);
  // The help leaves out the wrapper, which Jobs run.
  const names = [...listed.filter((name) => name !== "help"), "wrapper"];
  const commands = names.map(async (name) => {
    const { stdout } = await ok(pratique([name, "--help"]));
    const requiredOperands = stdout.split("\n")[0].match(/<.*?>/g)?.length ?? 0;
    return [`pratique ${name}`, { requiredOperands, flags: flagsIn(stdout, version.trim()) }];
  });
  return { pratique: { flags: flagsIn(help, version.trim()) }, ...Object.fromEntries(await Promise.all(commands)) };
}

const checking = (marks) => [["check", "-f", "-"], { input: listOf(configMap("default", "settings", marks)) }];

const EXIT_CASES = {
  "an unknown command": [["nonsense"]],
  "an unknown flag": [["manifests", "--nonsense"]],
  "a bad value": [["manifests", "--features", "nonsense"]],
  "check, of what is accepted": checking({ stamp: "true" }),
  "check, of what is refused": checking({ stamp: "perhaps" }),
  "check, of a missing file": [["check", "-f", "absent.yaml"]],
  "serve, with an unknown variable": [["serve"], { variables: { PRATIQUE_NONSENSE: "1" } }],
  "status, with a missing kubeconfig": [["status", "--kubeconfig", "absent.kubeconfig"]],
};

export async function exitCodesOf({ pratique }) {
  const codes = Object.entries(EXIT_CASES).map(async ([name, call]) => [name, (await pratique(...call)).code]);
  return Object.fromEntries(await Promise.all(codes));
}
