// Transformers: rank an output, then plan its shorter form.

import { describeError } from "./stack.js";

export { get as setting } from "cofferdam:plugin/settings@0.1.3";

/**
 * @typedef {object} Origin
 * @property {string} tool
 * @property {string} [command]
 * @property {number} [exitCode]
 * @property {number[]} criticalLines The indexes of the lines that the host marks as critical. Empty in `rank`.
 */
/**
 * @typedef {object} HostOrigin
 * @property {() => string} tool
 * @property {() => string | undefined} command
 * @property {() => number | undefined} exitCode
 * @property {() => Uint32Array} criticalLines
 */
/** @typedef {{ tag: "keep", val: { first: number, last: number } } | { tag: "say", val: string }} Piece */

/**
 * In order: the index of each line to keep, and words to add, which need the `rewrite` grant.
 * @typedef {Iterable<number | string>} Plan
 */

/**
 * @typedef {object} Transformer
 * @property {(sample: string[], origin: Origin) => number} rank
 *   0 declines, the highest rank plans first, and 255 ends the search.
 * @property {(lines: string[], origin: Origin, budget: number) => Plan | undefined} plan
 *   Plans a text of at most `budget` bytes, or declines with `undefined`.
 */

/**
 * Exports a transformer. Export the result as `transformer`.
 * @param {Transformer} transformer
 */
export function exportTransformer(transformer) {
  return {
    /** @type {(sample: string, origin: HostOrigin) => number} */
    rank: (sample, origin) =>
      printingErrors(() => Math.max(0, Math.min(255, transformer.rank(linesOf(sample), originOf(origin))))),
    /** @type {(text: string, origin: HostOrigin, budget: number) => Piece[] | undefined} */
    plan: (text, origin, budget) => {
      const criticalLines = Array.from(origin.criticalLines(), (number) => number - 1);
      return printingErrors(() => {
        const plan = transformer.plan(linesOf(text), { ...originOf(origin), criticalLines }, budget);
        return plan && piecesOf(plan);
      });
    },
  };
}

/**
 * A transformer has no error to return, so it prints its failure and crashes.
 * @template T
 * @param {() => T} work
 */
function printingErrors(work) {
  try {
    return work();
  } catch (error) {
    console.error(error instanceof Error ? describeError(error) : error);
    // The engine prints what is thrown, with its line breaks escaped.
    throw "stopped by the error above";
  }
}

/** @param {string} text */
function linesOf(text) {
  const lines = text.split("\n");
  if (lines.at(-1) === "") lines.pop();
  return lines.map((line) => (line.endsWith("\r") ? line.slice(0, -1) : line));
}

/**
 * @param {HostOrigin} origin
 * @returns {Origin}
 */
function originOf(origin) {
  return { tool: origin.tool(), command: origin.command(), exitCode: origin.exitCode(), criticalLines: [] };
}

/** @param {Plan} plan */
function piecesOf(plan) {
  /** @type {Piece[]} */
  const pieces = [];
  for (const step of plan) {
    const previous = pieces.at(-1);
    if (typeof step === "string") pieces.push({ tag: "say", val: step });
    else if (previous?.tag === "keep" && previous.val.last === step) previous.val.last = step + 1;
    else pieces.push({ tag: "keep", val: { first: step + 1, last: step + 1 } });
  }
  return pieces;
}
