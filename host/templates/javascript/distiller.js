// A distiller that lists what was asked in a chat, and how it ended.

import { exportDistiller } from "./sdk/distiller.js";

export const distiller = exportDistiller((chat) => {
  let summary = "The chat ended without an answer.";
  let body = "## Requests\n\n";
  for (const { role, text } of chat.transcript) {
    const [line] = text.trim().split(/\r?\n/);
    if (!line) continue;
    if (role === "user") body += `- ${line}\n`;
    else summary = line;
  }
  return { title: chat.name, summary, body };
});
