const FIRST_RETRY_MS = 100;
const LAST_RETRY_MS = 30_000;

/** Doubles with each failure in a row, up to a limit. */
export const backoffMs = (failures: number): number => Math.min(FIRST_RETRY_MS * 2 ** failures, LAST_RETRY_MS);

/** Up to a quarter longer, so that what failed together does not try again together. */
export const jitter = (ms: number): number => ms * (1 + Math.random() / 4);
