// A tool that counts the words in a file.

import { PluginError, arg, claim, defineTool, exportTools, readText } from "./sdk/tool.js";

const countWords = defineTool({
  name: "count_words",
  description: "Counts the words in a text file.",
  args: { path: arg.string("The file, relative to the workspace.") },
  readOnly: true,
  claims: ({ path }) => [claim.read(path)],
  call({ path }) {
    const text = readText(path);
    if (text === undefined) throw new PluginError(`${path} does not exist; check the path`);
    return `${path} has ${text.match(/\S+/g)?.length ?? 0} words`;
  },
});

export const tool = exportTools(countWords);
