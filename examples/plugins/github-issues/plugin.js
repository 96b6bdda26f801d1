// Lists a GitHub repository's issues. The token never enters the plugin: the host adds it.

import { PluginError, arg, claim, defineTool, exportTools, setting } from "./sdk/tool.js";

/**
 * @typedef {object} Issue
 * @property {number} number
 * @property {string} title
 * @property {string} state
 * @property {{ name: string }[]} labels
 * @property {object} [pull_request]
 */

const PAGE_SIZE = 50;

/** @param {string} repo */
function issuesUrl(repo) {
  if (!/^[\w-]+\/(?!\.+$)[\w.-]+$/.test(repo)) {
    throw new PluginError(`\`${repo}\` is not a repository; write it as OWNER/NAME`);
  }
  const api = setting("api_url") ?? "";
  return new URL(`${api.replace(/\/$/, "")}/repos/${repo}/issues`);
}

/** @param {Issue} issue */
function describe({ number, state, title, labels }) {
  return [`#${number} (${state}) ${title}`, ...labels.map(({ name }) => `[${name}]`)].join(" ");
}

const githubIssues = defineTool({
  name: "github_issues",
  description: "Lists the issues of a GitHub repository, newest first.",
  args: {
    repo: arg.string("The repository, as OWNER/NAME."),
    state: arg.optional(arg.choice("Default: open.", ["open", "closed", "all"])),
    label: arg.optional(arg.string("Only issues with this label.")),
    page: arg.optional(arg.integer("Counted from 1.", { minimum: 1 })),
  },
  readOnly: true,
  claims: ({ repo }) => [claim.netRead(issuesUrl(repo).host)],
  async call({ repo, state = "open", label, page = 1 }) {
    const url = issuesUrl(repo);
    url.search = `state=${state}&per_page=${PAGE_SIZE}&page=${page}`;
    if (label) url.searchParams.set("labels", label);

    const headers = { accept: "application/vnd.github+json", "user-agent": "cofferdam-github-issues" };
    const response = await fetch(url.href, { headers });
    if (!response.ok) {
      const reason = (await response.text()).slice(0, 300);
      throw new PluginError(`GitHub answered ${response.status} for ${repo}: ${reason}`);
    }

    /** @type {Issue[]} */
    const found = await response.json();
    // This endpoint lists pull requests too.
    const lines = found.filter((issue) => !issue.pull_request).map(describe);
    if (found.length === PAGE_SIZE) lines.push(`Ask for page ${page + 1} to see more.`);
    return lines.join("\n") || `${repo} has no such issues.`;
  },
});

export const tool = exportTools(githubIssues);
