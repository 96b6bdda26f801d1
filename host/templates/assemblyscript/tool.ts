// A tool that counts the words in files.

import { readFile } from "./wasi";

function countWords(text: string): i32 {
  let words = 0;
  for (let at = 0; at < text.length; at++) {
    if (text.charCodeAt(at) > 32 && (at == 0 || text.charCodeAt(at - 1) <= 32)) words++;
  }
  return words;
}

for (let index = 1; index < process.argv.length; index++) {
  const path = process.argv[index];
  const text = readFile(path);
  if (text === null) {
    process.stderr.write(`cannot open ${path}\n`);
    process.exit(1);
  } else {
    console.log(`${path} has ${countWords(text)} words`);
  }
}
