const numbersOf = (version: string): number[] => /^v(\d+)\.(\d+)\.(\d+)/.exec(version)?.slice(1).map(Number) ?? [];

export function compareVersions(a: string, b: string): number {
  const other = numbersOf(b);
  const differences = numbersOf(a).map((number, i) => number - (other[i] ?? 0));
  return differences.find((difference) => difference !== 0) ?? 0;
}

/** The version in an image's tag, unless the site has given it a tag of its own. */
export const versionOfImage = (image: string): string | undefined =>
  /:(v\d+\.\d+\.\d+(?:-(?:alpha|beta|rc)\.\d+)?)(?:@|$)/.exec(image)?.[1];
