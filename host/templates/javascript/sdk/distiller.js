// Distillers: turn a closing chat into a digest.

import { reporting } from "./error.js";

export { complete } from "cofferdam:plugin/model@0.1.3";
export { get as setting } from "cofferdam:plugin/settings@0.1.3";
export { PluginError } from "./error.js";

/** @typedef {{ role: "user" | "assistant", text: string }} Message */
/** @typedef {{ title: string, summary: string, body: string }} Draft */

/**
 * @typedef {object} Chat
 * @property {string} name
 * @property {Message[]} transcript Oldest first, without tool calls.
 * @property {string} reason Why it closes: `user`, `idle` or `agent`.
 * @property {boolean} remember When false, only the draft's summary is used.
 */

/**
 * Exports a distiller. Export the result as `distiller`.
 * @param {(chat: Chat) => Draft | Promise<Draft>} distill
 */
export function exportDistiller(distill) {
  return {
    /** @param {{ [Key in keyof Chat]: () => Chat[Key] }} chat */
    distill: (chat) =>
      reporting(() =>
        distill({
          name: chat.name(),
          transcript: chat.transcript(),
          reason: chat.reason(),
          remember: chat.remember(),
        }),
      ),
  };
}
