const RFC_3339 = /^\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(\.\d{1,9})?(Z|[+-]\d\d:\d\d)$/;

/** An RFC 3339 time in milliseconds, or `undefined` for anything else. */
export function timeOf(text: string | undefined): number | undefined {
  const time = text !== undefined && RFC_3339.test(text) ? Date.parse(text) : NaN;
  return Number.isNaN(time) ? undefined : time;
}

let last = { time: NaN, text: "" };

/** Formatting a time is slow, and under load many writes share a millisecond. */
export function timeText(time: number): string {
  if (time !== last.time) last = { time, text: new Date(time).toISOString() };
  return last.text;
}
