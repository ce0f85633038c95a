export const VERSION = /^v\d{1,3}\.\d{1,3}\.\d{1,3}([-+][\w.+-]{1,40})?$/;

const numbersIn = (version: string): number[] => (version.match(/\d+/g) ?? []).slice(0, 3).map(Number);

/** Negative if it is older than the other. Where that has no patch number, every patch is equal to it. */
export function compareVersions(version: string, other: string): number {
  const numbers = numbersIn(version);
  return numbersIn(other).reduce((order, number, i) => order || (numbers[i] ?? 0) - number, 0);
}

/** The minor version after this one, such as "v1.35". */
export function nextMinor(version: string): string {
  const [major = 0, minor = 0] = numbersIn(version);
  return `v${major}.${minor + 1}`;
}
