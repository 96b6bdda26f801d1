// Whole files and streams, as UTF-8 text.

import { errno, fd_close, fd_read, lookupflags, path_open, rights } from "@assemblyscript/wasi-shim/assembly/bindings/wasi_snapshot_preview1";

const STANDARD_INPUT = 0;
const WORKSPACE = 3;
// Where WASI finds a buffer's address and size, and leaves its result.
const words = memory.data(12, 4);

function readAll(descriptor: u32): string {
  let bytes = new Uint8Array(1 << 16);
  let used = 0;
  while (true) {
    if (used == bytes.length) {
      const larger = new Uint8Array(used * 2);
      larger.set(bytes);
      bytes = larger;
    }
    store<usize>(words, bytes.dataStart + used);
    store<usize>(words + 4, bytes.length - used);
    if (fd_read(descriptor, words, 1, words + 8) != errno.SUCCESS) throw new Error("a read failed");
    if (load<i32>(words + 8) == 0) return String.UTF8.decodeUnsafe(bytes.dataStart, used);
    used += load<i32>(words + 8);
  }
}

export function readInput(): string {
  return readAll(STANDARD_INPUT);
}

/** Gives `null` for a file that cannot be opened. */
export function readFile(path: string): string | null {
  const name = String.UTF8.encode(path);
  const follow = lookupflags.SYMLINK_FOLLOW;
  if (path_open(WORKSPACE, follow, changetype<usize>(name), name.byteLength, 0, rights.FD_READ, 0, 0, words + 8) != errno.SUCCESS) return null;
  const descriptor = load<u32>(words + 8);
  const text = readAll(descriptor);
  fd_close(descriptor);
  return text;
}
