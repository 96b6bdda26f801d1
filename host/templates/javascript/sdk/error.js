// Tells a failure, which is reported in words, from a crash.

import { describeError } from "./stack.js";

/** A failure to report in words. Other errors are shown with their stack. */
export class PluginError extends Error {}

/**
 * Runs a plugin's function. The bindings turn a thrown string into the contract's error.
 * @template T
 * @param {() => T | Promise<T>} work
 * @returns {Promise<T>}
 */
export async function reporting(work) {
  try {
    return await work();
  } catch (error) {
    if (!(error instanceof Error)) throw String(error);
    if ("payload" in error) {
      const payload = /** @type {string | { val: string }} */ (error.payload);
      throw typeof payload === "string" ? payload : payload.val;
    }
    if (error instanceof PluginError || error.message.startsWith("NetworkError")) throw error.message;
    throw describeError(error);
  }
}
