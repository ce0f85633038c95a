const { SCALE = "1" } = process.env;
if (!["1", "0.1"].includes(SCALE)) throw new Error(`SCALE is ${JSON.stringify(SCALE)}; give 1 or 0.1`);

/** `SCALE=0.1` leaves out every size above a tenth of the one that a goal is stated for. */
export const IS_FULL_SCALE = SCALE === "1";

/** The sizes at which to measure, smallest first. */
export const sizesFor = (stated, sizes = [stated / 10, stated]) =>
  sizes.filter((size) => IS_FULL_SCALE || size <= stated / 10);

export const counted = (n, things) => `${n.toLocaleString("en-US")} ${things}`;
