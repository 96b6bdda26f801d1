// Tools: typed arguments, their claims and a function.

import { read, write } from "cofferdam:plugin/workspace@0.1.3";
import { PluginError, reporting } from "./error.js";
import { object } from "./schema.js";

export { get as setting } from "cofferdam:plugin/settings@0.1.3";
export * as arg from "./schema.js";
export { run, state } from "./services.js";
export { PluginError };

/** @import { Field, Values } from "./schema.js" */
/** @typedef {{ tag: string, val?: unknown }} Claim */

/**
 * @template {Record<string, Field<unknown>>} Fields
 * @typedef {object} Tool
 * @property {string} name What the model calls.
 * @property {string} description
 * @property {Fields} args
 * @property {boolean} [readOnly] The tool never changes anything. The host enforces this.
 * @property {boolean} [verbatim] The model must see the text exactly, so it is never shortened.
 * @property {(args: Values<Fields>) => Claim[]} claims Everything that a call will touch.
 * @property {(args: Values<Fields>) => string | Promise<string>} call
 */

const PAGE_BYTES = 1 << 20;

/** @type {(tag: string) => (target: string) => Claim} */
const claimOn = (tag) => (val) => ({ tag, val });

/** The things that a call can claim, documented in wit/types.wit. */
export const claim = {
  read: claimOn("read"),
  write: claimOn("write"),
  readTree: claimOn("read-tree"),
  writeTree: claimOn("write-tree"),
  netRead: claimOn("net-read"),
  netWrite: claimOn("net-write"),
  stateRead: () => ({ tag: "state-read" }),
  stateWrite: () => ({ tag: "state-write" }),
  exclusive: () => ({ tag: "exclusive" }),
  /** @param {string} line */
  run: (line, { readOnly = false, network = false, unconfined = false } = {}) => ({
    tag: "run",
    val: { line, readOnly, network, unconfined },
  }),
};

/**
 * Reads a claimed file as UTF-8, or gives `undefined` when it does not exist.
 * @param {string} path
 */
export function readText(path) {
  const decoder = new TextDecoder();
  let text = "";
  try {
    for (let offset = 0; ; offset += PAGE_BYTES) {
      const page = read(path, BigInt(offset), PAGE_BYTES);
      const more = page.length === PAGE_BYTES;
      text += decoder.decode(page, { stream: more });
      if (!more) return text;
    }
  } catch (error) {
    if (/** @type {{ payload?: { tag: string } }} */ (error).payload?.tag === "not-found") return undefined;
    throw error;
  }
}

/**
 * Replaces or creates a claimed file in one atomic step.
 * @type {(path: string, text: string) => void}
 */
export const writeText = (path, text) => write(path, new TextEncoder().encode(text));

/**
 * Gives `claims` and `call` the types of `args`.
 * @type {<Fields extends Record<string, Field<unknown>>>(tool: Tool<Fields>) => Tool<Fields>}
 */
export const defineTool = (tool) => tool;

/**
 * Exports tools. Export the result as `tool`.
 * @param {Tool<any>[]} tools
 */
export function exportTools(...tools) {
  /** @param {string} name */
  function find(name) {
    const found = tools.find((tool) => tool.name === name);
    if (!found) throw new PluginError(`this plugin has no tool \`${name}\``);
    return found;
  }

  return {
    describe: () =>
      tools.map(({ name, description, args, readOnly = false }) => ({
        name,
        description,
        schema: JSON.stringify(object(args).schema),
        readOnly,
      })),
    /** @type {(name: string, args: string) => Promise<Claim[]>} */
    claims: (name, args) => reporting(() => find(name).claims(JSON.parse(args))),
    /** @type {(name: string, args: string) => Promise<object>} */
    call: (name, args) =>
      reporting(async () => {
        const tool = find(name);
        const val = await tool.call(JSON.parse(args));
        return { body: { tag: "text", val }, isError: false, verbatim: tool.verbatim ?? false };
      }),
  };
}
