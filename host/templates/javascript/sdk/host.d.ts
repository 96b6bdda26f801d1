// The host's interfaces, documented in wit/. A function that fails throws an error with a `payload`.

declare module "cofferdam:plugin/settings@0.1.3" {
  export function get(key: string): string | undefined;
}

declare module "cofferdam:plugin/model@0.1.3" {
  export function complete(instructions: string, prompt: string, maxTokens: number): string;
}

declare module "cofferdam:plugin/workspace@0.1.3" {
  export type Kind = "file" | "folder" | "other";
  export interface Walk {
    next(): { path: string; kind: Kind }[];
    nextFiles(): { path: string; content?: Uint8Array }[];
    notes(all: boolean): string[];
  }
  export function read(path: string, offset: bigint, length: number): Uint8Array;
  export function write(path: string, content: Uint8Array): void;
  export function unmask(path: string, text: string): string;
  export function stat(path: string): { kind: Kind; size: bigint };
  export function remove(path: string): void;
  export function rename(source: string, target: string): void;
  export function openWalk(path: string, glob: string | undefined): Walk;
}

declare module "cofferdam:plugin/media@0.1.3" {
  export function attachImage(content: Uint8Array): void;
  export function attachPdf(content: Uint8Array, firstPage: number, mostPages: number | undefined): void;
}

declare module "cofferdam:plugin/process@0.1.3" {
  export interface Spool {
    size(): bigint;
    head(limit: number): string;
  }
  export function run(line: string, timeoutSeconds: number | undefined): { output: Spool; exitCode?: number };
  export interface Status {
    id: number;
    line: string;
    running: boolean;
    exitCode?: number;
    summary: string;
  }
  export interface Update {
    status: Status;
    output: Spool;
  }
  export function start(line: string): Update;
  export function check(id: number, waitSeconds: number, input: string | undefined, stop: boolean): Update;
  export function started(): Status[];
}

declare module "cofferdam:plugin/state@0.1.3" {
  export function get(key: string): Uint8Array | undefined;
  export function set(key: string, value: Uint8Array): void;
  export function keys(): string[];
  function remove(key: string): void;
  export { remove as delete };
}

declare module "cofferdam:plugin/memory@0.1.3" {
  export interface Hit {
    session: string;
    turn: number;
    time: string;
    title: string;
    snippet: string;
  }
  export function search(query: string, session: string | undefined, limit: number | undefined): Hit[];
  export function searchSince(
    query: string,
    session: string | undefined,
    limit: number | undefined,
    since: string | undefined,
  ): Hit[];
  export function turns(session: string): Hit[];
  export function readTurn(session: string, turn: number): string;
  export function readOutput(
    handle: string,
    lines: { first: number; last: number } | undefined,
    pattern: string | undefined,
    offset: number,
  ): string;
  export function requestClose(): void;
}

declare module "cofferdam:plugin/log@0.1.3" {
  export function write(text: string): void;
}
