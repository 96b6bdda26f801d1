// The private store and commands, for a tool that has claimed them.

import { run as runCommand } from "cofferdam:plugin/process@0.1.3";
import * as store from "cofferdam:plugin/state@0.1.3";

/** The plugin's private store, with texts as values. */
export const state = {
  /** @param {string} key */
  get(key) {
    const value = store.get(key);
    return value && new TextDecoder().decode(value);
  },
  /** @type {(key: string, text: string) => void} */
  set: (key, text) => store.set(key, new TextEncoder().encode(text)),
  /** @param {string} key */
  delete: (key) => store.delete(key),
  keys: () => store.keys(),
};

/**
 * Runs a command line. Gives the first 4 MiB of its output, and its exit code unless it timed out.
 * @param {string} line
 * @param {number} [timeoutSeconds]
 */
export function run(line, timeoutSeconds) {
  const { output, exitCode } = runCommand(line, timeoutSeconds);
  return { output: output.head(4 << 20), exitCode };
}
