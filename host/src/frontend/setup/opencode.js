// Written by `cofferdam setup opencode`. It shortens the output of shell commands.
import { execFile } from "node:child_process";
import process from "node:process";

const { program, variables } = { program: "cofferdam", variables: {} };

/** Gives the shorter output, or nothing: if cofferdam fails, the output stays. */
function shorten(event, cwd) {
  return new Promise((resolve) => {
    const options = { cwd, env: { ...process.env, ...variables }, timeout: 30000 };
    const child = execFile(program, ["hook", "opencode"], options, (error, answer) =>
      resolve(error || !answer ? undefined : JSON.parse(answer).output),
    );
    child.stdin.on("error", () => {}).end(JSON.stringify(event));
  });
}

export const Cofferdam = async ({ directory }) => ({
  "tool.execute.after": async (call, result) => {
    if (call.tool === "bash") {
      const event = { tool_input: call.args, output: result.output, metadata: result.metadata };
      result.output = (await shorten(event, directory)) ?? result.output;
    }
  },
});
