// Usage: MODULE FOLDER RUNS ARG... Runs a module under Node's WASI, and prints the median seconds of a run.
import { readFileSync } from "node:fs";
import { WASI } from "node:wasi";

const [file, folder, runs, ...args] = process.argv.slice(2);
const compiled = await WebAssembly.compile(readFileSync(file));
const times = [];
for (let run = 0; run < Number(runs); run++) {
  const start = performance.now();
  const wasi = new WASI({ version: "preview1", args: ["program", ...args], preopens: { "/": folder } });
  wasi.start(await WebAssembly.instantiate(compiled, wasi.getImportObject()));
  times.push((performance.now() - start) / 1000);
}
console.log(times.sort((a, b) => a - b)[times.length >> 1]);
