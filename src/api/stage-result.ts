/** The folder that a stage shares with its wrapper. */
export const STAGE_DIR = "/pratique";

export const MAX_OUTPUT_BYTES = 256 * 1024;

/** The wrapper listens here once it is ready for the stage to start. */
export const WRAPPER_PORT = 61999;

/** What the wrapper writes into a run's Secret, in base64 like all of a Secret's data. */
export interface StageResult {
  /** Written before the stage may start, so that its absence proves that the stage never ran. */
  began?: string;
  /** The stage's `output.json`. */
  output?: string;
  /** `oversized` or `unreadable`, in place of the output. */
  problem?: string;
}
