// A transformer that cuts the DEBUG lines from a log.

import { exportTransformer } from "./sdk/transformer.js";

/** @param {string} line */
const isDebug = (line) => line.includes(" DEBUG ");

export const transformer = exportTransformer({
  rank: (sample) => (sample.filter(isDebug).length * 2 > sample.length ? 250 : 0),
  plan: (lines) => lines.flatMap((line, index) => (isDebug(line) ? [] : [index])),
});
