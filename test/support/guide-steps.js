// What a guide asks its reader to do. docs/internals/testing.md has the conventions.

const BLOCK = /^(<!-- not run: .+ -->\n\n)?```(\w*)\n([^]*?)^```$/dgm;
const FILE_NAME = /^# ([\w./-]+\.\w+)\n/;
const COMMAND = /^\$ ((?:.*\\\n)*.*)\n((?:(?!\$ ).*\n)*)/dgm;

/** The flags with which a guide has its reader start the sandbox, if it does. */
export const sandboxFlagsIn = (text) => /`npm start(?: -- ([^`]+))?`/.exec(text)?.[1]?.split(/\s+/) ?? [];

/** Files to save, scripts to run, and commands with the output that is `shown` for them, which is `at` that range of the text. */
export function stepsIn(text) {
  return [...text.matchAll(BLOCK)].flatMap(({ 1: isExcepted, 2: language, 3: code, indices }) => {
    if (isExcepted) return [];
    if (language === "sh") return [{ script: code }];
    if (language === "console")
      return [...code.matchAll(COMMAND)].map(({ 1: command, 2: output, indices: within }) => {
        const shown = output.replace(/\n+$/, "\n").replace(/^\n$/, "");
        const start = indices[3][0] + within[2][0];
        return { command, shown, at: [start, start + shown.length] };
      });
    const file = FILE_NAME.exec(code)?.[1];
    return file ? [{ file, content: code }] : [];
  });
}

const VARYING = [
  [/\b\d{4}-\d\d-\d\d[T ][\d:.]+Z?/g, "TIME"],
  [/(?<=\s\s)(\d+[dhms])+(?=\s\s|$)/gm, "AGE"],
  [/\b10\.(96|244)\.\d+\.\d+\b/g, "ADDRESS"],
  [/(?<![0-9a-f])[0-9a-f]{8,}\b/g, "HASH"],
  [/(?<=\S) +$/gm, ""],
  [/(?<=\S) +/g, " "],
];

const steady = (text) => VARYING.reduce((rest, [pattern, name]) => rest.replace(pattern, name), text).trim();

/** Whether a command printed what is shown, whatever its ages, addresses and hashes. "…" stands for any part of a line. */
export function isAsShown(printed, shown) {
  const parts = steady(shown).split("…");
  const pattern = parts.map((part) => part.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&")).join(".*");
  return new RegExp(`^${pattern}$`).test(steady(printed));
}
