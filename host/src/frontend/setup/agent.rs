//! The agents that setup knows: where each keeps its files, and how it is to start cofferdam.

use std::env;
use std::path::{Path, PathBuf};

use super::SetupError;
use super::edits::{GEMINI_HOOK, Part, USUAL_HOOK, Wiring};

/// Another coding agent.
#[derive(Debug, Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub enum Agent {
    /// Claude Code
    Claude,
    /// OpenAI's Codex
    Codex,
    /// Cursor
    Cursor,
    /// opencode
    Opencode,
    /// Gemini CLI
    Gemini,
}

/// Whose files change.
#[derive(Debug, Clone, Copy)]
pub enum Scope<'a> {
    User,
    /// Those of the workspace at this path, which may be shared with other machines.
    Project(&'a Path),
}

impl Agent {
    /// As on the command line.
    pub fn name(self) -> &'static str {
        match self {
            Self::Claude => "claude",
            Self::Codex => "codex",
            Self::Cursor => "cursor",
            Self::Opencode => "opencode",
            Self::Gemini => "gemini",
        }
    }

    /// What the user has to do, or to know, once the files are written.
    pub fn next_step(self) -> &'static str {
        match self {
            Self::Claude => {
                "Restart Claude Code; /mcp and /hooks then list cofferdam. Its hook cannot shorten a command that \
                 fails, or what the conversation carries along; `cofferdam wrap claude` does both."
            }
            Self::Codex => {
                "Restart Codex and trust the new hook in /hooks: until then Codex skips it. Most of its models, the \
                 default too, run commands from a script, where no hook can shorten them; `cofferdam wrap codex` can."
            }
            Self::Opencode => {
                "Restart opencode. Its plugin shortens each command's output, but not what the conversation carries \
                 along; `cofferdam proxy` does."
            }
            Self::Gemini => {
                "Restart Gemini CLI. Its hook can replace an output only as a blocked call, so a shortened one shows \
                 as an error. It cannot shorten what the conversation carries along."
            }
            Self::Cursor => "Restart Cursor. Its hooks cannot replace shell output, so none was added.",
        }
    }

    pub(super) fn files(self, scope: Scope<'_>) -> Result<Vec<(PathBuf, Part)>, SetupError> {
        let base = match scope {
            Scope::User => env::home_dir().ok_or(SetupError::Missing("your home folder: set HOME"))?,
            Scope::Project(root) => root.to_owned(),
        };
        let for_user = matches!(scope, Scope::User);
        let moved = |variable: &str| folder(variable).filter(|_| for_user);
        Ok(match self {
            Self::Claude => {
                let moved = moved("CLAUDE_CONFIG_DIR");
                let servers =
                    moved.as_ref().unwrap_or(&base).join(if for_user { ".claude.json" } else { ".mcp.json" });
                let settings = moved.unwrap_or_else(|| base.join(".claude")).join("settings.json");
                vec![(servers, Part::JsonServer), (settings, Part::Hook)]
            }
            Self::Codex => {
                let folder = moved("CODEX_HOME").unwrap_or_else(|| base.join(".codex"));
                vec![(folder.join("config.toml"), Part::TomlServer), (folder.join("hooks.json"), Part::Hook)]
            }
            Self::Cursor => vec![(base.join(".cursor/mcp.json"), Part::JsonServer)],
            Self::Opencode => {
                let own = moved("XDG_CONFIG_HOME").unwrap_or_else(|| base.join(".config")).join("opencode");
                let (folder, plugins) =
                    if for_user { (own.clone(), own) } else { (base.clone(), base.join(".opencode")) };
                let config = Some(folder.join("opencode.jsonc"))
                    .filter(|file| file.exists())
                    .unwrap_or(folder.join("opencode.json"));
                vec![
                    (config, Part::OpencodeServer),
                    (plugins.join("plugins/cofferdam.js"), Part::OpencodePlugin),
                ]
            }
            Self::Gemini => vec![(
                moved("GEMINI_CLI_HOME").unwrap_or(base).join(".gemini/settings.json"),
                Part::ServerAndHook,
            )],
        })
    }

    pub(super) fn wiring(self, scope: Scope<'_>) -> Result<Wiring, SetupError> {
        // Cursor does not start a server in the project's folder.
        let args = if self == Self::Cursor { vec!["-C", "${workspaceFolder}", "mcp"] } else { vec!["mcp"] };
        let hook = if self == Self::Gemini { GEMINI_HOOK } else { USUAL_HOOK };
        let mut wiring =
            Wiring { agent: self.name(), hook, program: "cofferdam".into(), args, env: Vec::new() };
        if matches!(scope, Scope::User) {
            // An agent that a desktop starts has neither the shell's PATH nor its variables.
            wiring.program = program().ok_or(SetupError::Missing("this program's path, as UTF-8 text"))?;
            let set = |name: &'static str| Some((name, folder(name)?.to_str()?.to_owned()));
            wiring.env = ["COFFERDAM_HOME", "COFFERDAM_CACHE"].into_iter().filter_map(set).collect();
        }
        Ok(wiring)
    }
}

fn folder(variable: &str) -> Option<PathBuf> {
    std::path::absolute(env::var_os(variable)?).ok()
}

/// This program's path. A link to it on `PATH` is preferred, because such a link survives an upgrade.
fn program() -> Option<String> {
    let real = env::current_exe().and_then(|path| path.canonicalize()).ok()?;
    let path = env::var_os("PATH").unwrap_or_default();
    let listed = env::split_paths(&path)
        .map(|folder| folder.join("cofferdam"))
        .find(|path| path.is_absolute() && path.canonicalize().is_ok_and(|path| path == real));
    listed.unwrap_or(real).into_os_string().into_string().ok()
}
