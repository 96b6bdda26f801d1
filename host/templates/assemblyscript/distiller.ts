// A distiller that lists what was asked in a chat, and how it ended.

import { readInput } from "./wasi";

const json = readInput();
let at = 0;

// Reads the rest of a JSON string. The host escapes only quotes, backslashes and control characters.
function readString(): string {
  const parts: string[] = [];
  for (let next = json.charAt(at++); next != '"' && next != ""; next = json.charAt(at++)) {
    if (next == "\\") {
      next = json.charAt(at++);
      if (next == "u") at += 4;
      if (next != '"' && next != "\\") next = next == "n" || next == "r" ? "\n" : " ";
    }
    parts.push(next);
  }
  return parts.join("");
}

let key = "";
let title = "";
let role = "";
let requests = "";
let summary = "The chat ended without an answer.";
while ((at = json.indexOf('"', at) + 1) > 0) {
  const text = readString().trim().split("\n")[0];
  if (json.charAt(at) == ":") key = text;
  else if (key == "name") title = text;
  else if (key == "role") role = text;
  else if (key == "text" && text != "" && role == "user") requests += `- ${text}\n`;
  else if (key == "text" && text != "") summary = text;
}
console.log(`# ${title}\n\n${summary}\n\n## Requests\n\n${requests}`);
