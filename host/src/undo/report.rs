//! What `undo` and `redo` tell the user.

use std::fmt;

use serde::Serialize;

use crate::secrets::Redacted;
use crate::store::CallRecord;

/// How many paths or calls of one kind a message names.
const MAX_NAMED: usize = 20;
const CALL_CHARS: usize = 120;

/// What was done, or with `dry_run` would be. Paths are as users write them, and a git folder stands for all
/// that it holds.
#[derive(Debug, Default, Serialize)]
pub struct Reversed {
    pub session: String,
    pub title: Redacted,
    /// 0 for a `call` or a `batch`.
    pub turn: u32,
    pub dry_run: bool,
    pub restored: Vec<String>,
    pub removed: Vec<String>,
    /// Left as they are, because they hold something that the turn did not put there.
    pub kept: Vec<String>,
    /// Replaced by `--force`. The opposite command brings them back.
    pub forced: Vec<String>,
    /// New files with what the user saved during the turn.
    pub copies: Vec<String>,
    /// Files whose other hard links keep the content that was replaced.
    pub parted: Vec<String>,
    /// The calls, from that turn on, whose effects cannot be taken back.
    pub irreversible: Vec<String>,
    /// What the turn's commands changed that is not covered.
    pub uncovered: Vec<String>,
    pub ran_commands: bool,
}

impl fmt::Display for Reversed {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let groups = [
            ("Restored", "Would restore", &self.restored),
            ("Removed", "Would remove", &self.removed),
            ("Kept", "Would keep", &self.kept),
            (
                "Replaced later changes, which the opposite command brings back, in",
                "Would replace later changes in",
                &self.forced,
            ),
            (
                "What was saved during the turn is in",
                "Would write what was saved during the turn to",
                &self.copies,
            ),
            ("Other hard links keep the replaced content of", "", &self.parted),
            ("Cannot take back", "Cannot take back", &self.irreversible),
        ];
        let mut lines = Vec::new();
        if self.restored.is_empty() && self.removed.is_empty() && self.kept.is_empty() {
            lines.push(
                "That turn has no file to put back; the next `undo` takes the turn before it".to_owned(),
            );
        }
        for (done, planned, items) in groups.into_iter().filter(|(.., items)| !items.is_empty()) {
            lines.push(format!("{} {}", if self.dry_run { planned } else { done }, named(items)));
        }
        lines.extend(self.uncovered.iter().map(|text| format!("Not covered: {}", text.replace('\n', "\\n"))));
        if self.ran_commands {
            lines.push("Not covered: what commands did to ignored files, or outside the workspace".into());
        }
        f.write_str(&lines.join("\n"))
    }
}

pub fn named(items: &[String]) -> String {
    let mut names: Vec<_> =
        items.iter().take(MAX_NAMED).map(|item| format!("`{}`", item.replace('\n', "\\n"))).collect();
    if items.len() > MAX_NAMED {
        names.push(format!("and {} more", items.len() - MAX_NAMED));
    }
    names.join(", ")
}

/// A call in a few words: its tool, then its command or else its arguments.
pub fn describe(call: &CallRecord) -> String {
    let arguments: serde_json::Value = serde_json::from_str(&call.arguments).unwrap_or_default();
    let detail = arguments["command"].as_str().unwrap_or(call.arguments.as_str());
    let detail = detail.split_whitespace().collect::<Vec<_>>().join(" ");
    match detail.char_indices().nth(CALL_CHARS) {
        Some((end, _)) => format!("{}: {}…", call.tool, &detail[..end]),
        None => format!("{}: {detail}", call.tool),
    }
}
