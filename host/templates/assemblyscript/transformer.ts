// A transformer that cuts the DEBUG lines from a log.

import { readInput } from "./wasi";

const lines = readInput().trimEnd().split("\n");
console.log(lines.filter((line) => !line.includes(" DEBUG ")).join("\n"));
