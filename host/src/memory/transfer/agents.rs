//! Reads the session files of Claude Code and Codex. Neither format is a published contract, so
//! unknown records are passed over and a damaged line is only a warning.

use std::path::{Path, PathBuf};

use serde_json::Value;

use super::history::{History, HistoryItem};
use super::input::{self, text};
use crate::host::Host;
use crate::memory::MemoryError;
use crate::system::{self, expand_home, real_path};
use crate::transcript::Role;

/// Prefixes of the user messages that the agents write themselves. These messages are left out.
const INJECTED: [&str; 12] = [
    "<system-reminder>",
    "<command-name>",
    "<command-message>",
    "<local-command-",
    "<task-notification>",
    "<ide_",
    "[Request interrupted by user",
    "<environment_context>",
    "<user_instructions>",
    "<turn_aborted>",
    "<skill>",
    "# AGENTS.md instructions",
];

/// Prefixes of other such messages, which are kept as notes.
const NOTES: [&str; 6] = [
    "<recommended_plugins>",
    "<subagent_notification>",
    "<user_shell_command>",
    "<bash-input>",
    "<bash-stdout>",
    "<bash-stderr>",
];

/// An agent whose sessions can be imported, and which `wrap` can start behind the proxy.
#[derive(Debug, Clone, Copy, clap::ValueEnum)]
pub enum Agent {
    Claude,
    Codex,
}

/// What the records of one file have said so far.
#[derive(Default)]
struct Log {
    title: Option<String>,
    folder: Option<String>,
    time: Option<i64>,
    entries: Vec<(Option<i64>, HistoryItem)>,
}

impl Agent {
    /// The folder in which the agent keeps its settings and its sessions.
    pub fn folder(self) -> PathBuf {
        let (variable, usual) = match self {
            Self::Claude => ("CLAUDE_CONFIG_DIR", "~/.claude"),
            Self::Codex => ("CODEX_HOME", "~/.codex"),
        };
        let moved = std::env::var_os(variable).filter(|value| !value.is_empty());
        moved.map_or_else(|| expand_home(usual), PathBuf::from)
    }

    /// The session files at or below `places`, or in the agent's own folder when none is given.
    /// Files with the same [`session_name`] are next to each other.
    pub fn files(self, places: &[PathBuf]) -> Result<Vec<PathBuf>, MemoryError> {
        let sessions = match self {
            Self::Claude => "projects",
            Self::Codex => "sessions",
        };
        let own = [self.folder().join(sessions)];
        let mut files = Vec::new();
        for place in if places.is_empty() { own.as_slice() } else { places } {
            if place.metadata().map_err(system::file_error("find sessions in", place))?.is_file() {
                files.push(place.clone());
                continue;
            }
            for entry in ignore::WalkBuilder::new(place).standard_filters(false).build() {
                let path = entry
                    .map_err(std::io::Error::other)
                    .map_err(system::file_error("list", place))?
                    .into_path();
                // `history.jsonl` is a list of all prompts.
                if session_name(&path).ends_with(".jsonl")
                    && !path.ends_with("history.jsonl")
                    && path.is_file()
                {
                    files.push(path);
                }
            }
        }
        files.sort_by_cached_key(|file| (session_name(file), file.clone()));
        files.dedup();
        Ok(files)
    }

    pub fn read(self, host: &Host, file: &Path, warnings: &mut Vec<String>) -> Result<History, MemoryError> {
        let text = input::read(file)?;
        // The agent may be writing its last line just now; the next import takes that.
        let unfinished = memchr::memchr_iter(b'\n', text.content.as_bytes()).count() + 1;
        let mut log = Log::default();
        for (number, record) in input::records(&text) {
            match record {
                Ok(record)
                    if record["type"] == "session_meta"
                        && !record["payload"]["source"]["subagent"].is_null() =>
                {
                    break;
                }
                Ok(record) => {
                    log.time = input::optional_time(&record["timestamp"]).ok().flatten();
                    match self {
                        Self::Claude => log.add_claude(&record),
                        Self::Codex => log.add_codex(&record),
                    }
                }
                Err(_) if number == unfinished => {}
                Err(cause) => {
                    warnings.push(format!("`{}`, line {number} was left out: {cause}", file.display()))
                }
            }
        }
        Ok(History {
            // Both agents put the session's id in the file's name.
            source: format!("agent {}", session_name(file)),
            workspace: workspace(host, log.folder.as_deref()),
            title: log.title,
            stays_deleted: true,
            entries: log.entries,
        })
    }
}

/// A file's name without `.zst`. Codex compresses its older files, which stay the same sessions.
pub(super) fn session_name(file: &Path) -> String {
    file.file_name().unwrap_or_default().to_string_lossy().trim_end_matches(".zst").into()
}

/// The workspace that cofferdam would take in the folder where the session ran.
fn workspace(host: &Host, folder: Option<&str>) -> String {
    let here = host.workspace.root();
    let folder = folder.map(Path::new).filter(|folder| folder.is_absolute());
    let Some(folder) = folder.and_then(|folder| real_path(folder).ok()) else {
        return host.workspace.key().into();
    };
    let root =
        folder.ancestors().find(|above| *above == here || above.join(".git").exists()).unwrap_or(&folder);
    if root == here { host.workspace.key().into() } else { root.to_string_lossy().into_owned() }
}

impl Log {
    fn add(&mut self, entry: HistoryItem) {
        self.entries.push((self.time, entry));
    }

    fn add_words(&mut self, role: Role, content: &Value) {
        let parts = content.as_array().map_or(std::slice::from_ref(content), Vec::as_slice);
        let injected = |part: &str| {
            role == Role::User && INJECTED.iter().any(|start| part.trim_start().starts_with(start))
        };
        let words: Vec<_> =
            parts.iter().map(text).filter(|part| !part.trim().is_empty() && !injected(part)).collect();
        let is_note = |part: &String| {
            role == Role::User && NOTES.iter().any(|start| part.trim_start().starts_with(start))
        };
        match words.as_slice() {
            [] => {}
            _ if words.iter().all(is_note) => self.add(HistoryItem::Note(words.join("\n"))),
            _ => self.add(HistoryItem::Words(role, words.join("\n"))),
        }
    }

    fn note_folder(&mut self, folder: &Value) {
        if self.folder.is_none() {
            self.folder = folder.as_str().map(str::to_owned);
        }
    }

    fn add_claude(&mut self, record: &Value) {
        self.note_folder(&record["cwd"]);
        if let Some(title) = record["customTitle"].as_str() {
            self.title = Some(title.into());
        } else if let Some(title) = record["aiTitle"].as_str() {
            self.title.get_or_insert_with(|| title.into());
        }
        let role = match record["type"].as_str() {
            Some("user") => Role::User,
            Some("assistant") => Role::Assistant,
            _ => return,
        };
        // A side chain is a subagent's work, and a compaction's summary repeats earlier lines.
        if ["isSidechain", "isMeta", "isCompactSummary"].into_iter().any(|flag| record[flag] == true) {
            return;
        }
        let content = &record["message"]["content"];
        let blocks = |kind: &'static str| {
            content.as_array().into_iter().flatten().filter(move |block| block["type"] == kind)
        };
        for block in blocks("tool_result") {
            let is_error = block["is_error"] == true;
            self.add(HistoryItem::Result {
                id: text(&block["tool_use_id"]),
                text: text(&block["content"]),
                is_error,
            });
        }
        self.add_words(role, content);
        for block in blocks("tool_use") {
            self.add(HistoryItem::Call {
                id: text(&block["id"]),
                name: text(&block["name"]),
                arguments: block["input"].to_string(),
            });
        }
    }

    fn add_codex(&mut self, record: &Value) {
        self.note_folder(&record["payload"]["cwd"]);
        // `event_msg` records repeat the items for the screen. Early versions wrote items bare.
        let item = if record["type"] == "response_item" { &record["payload"] } else { record };
        let (id, name) = (text(&item["call_id"]), text(&item["name"]));
        match (item["type"].as_str().unwrap_or_default(), item["role"].as_str()) {
            ("message", Some("user")) => self.add_words(Role::User, &item["content"]),
            ("message", Some("assistant")) => self.add_words(Role::Assistant, &item["content"]),
            ("function_call", _) => {
                self.add(HistoryItem::Call { id, name, arguments: text(&item["arguments"]) })
            }
            ("custom_tool_call", _) => {
                self.add(HistoryItem::Call {
                    id,
                    name,
                    arguments: serde_json::json!({"input": item["input"]}).to_string(),
                });
            }
            ("function_call_output" | "custom_tool_call_output", _) => {
                let output = &item["output"];
                self.add(HistoryItem::Result {
                    id,
                    text: text(output.get("content").unwrap_or(output)),
                    is_error: false,
                });
            }
            _ => {}
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn compressed_copy_has_the_name_of_its_session() {
        let folder = tempfile::tempdir().unwrap();
        for name in ["a.jsonl", "a.jsonl.old.jsonl", "a.jsonl.zst"] {
            std::fs::write(folder.path().join(name), "").unwrap();
        }
        let files = Agent::Codex.files(&[folder.path().to_owned()]).unwrap();
        let names: Vec<String> = files.iter().map(|file| session_name(file)).collect();
        assert_eq!(names, ["a.jsonl", "a.jsonl", "a.jsonl.old.jsonl"]);
    }
}
