import type { Path } from "../../../framework/finding.ts";
import type { Container } from "../schema/pod.ts";

export type Variable = NonNullable<Container["env"]>[number];

interface Given {
  variable: Variable;
  path: Path;
}

/** The names in `$(NAME)`. `$$` stands for a dollar sign. */
const namesIn = (value = ""): string[] => [...value.matchAll(/\$\$|\$\(([^()]+)\)/g)].flatMap(([, name]) => name ?? []);

/**
 * The variables of several lists, of which a later one overrides an earlier by name. `$(NAME)` resolves only to a
 * variable that comes earlier, so what came before one in those lists is moved before it again if it is used there.
 */
export function mergedVariables(lists: { env?: Variable[]; path: Path }[]): Given[] {
  const all = lists.flatMap(({ env = [], path }) =>
    env.map((variable, i) => ({ variable, path: [...path, "env", i] })),
  );
  const winners = new Map(all.map((given, position) => [given.variable.name, { ...given, position }]));
  if (winners.size === all.length) return all;
  const firstAt = new Map(all.map(({ variable }, position) => [variable.name, position] as const).reverse());
  const [seen, ordered] = [new Set<string>(), new Array<Given>()];
  function place(name: string): void {
    const winner = winners.get(name);
    if (!winner || seen.has(name)) return;
    seen.add(name);
    for (const used of namesIn(winner.variable.value))
      if ((firstAt.get(used) ?? Infinity) < winner.position) place(used);
    ordered.push(winner);
  }
  for (const name of winners.keys()) place(name);
  return ordered;
}
