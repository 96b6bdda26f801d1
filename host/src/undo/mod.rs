//! Takes back the file changes that tools made in a turn.
//!
//! An *episode* is the group of calls that one `undo` takes back: a model's turn, or one `call` or `batch`.
//! Each change is written to a journal before it is made. `undo` compares every path with the journal before
//! it touches any, and deletes the episode's record last. If it is killed, running it again finishes the
//! work.

mod diff;
mod disk;
mod journal;
mod plan;

use std::collections::{BTreeSet, HashSet};
use std::fmt;
use std::io;

use serde::Serialize;

pub use self::diff::unified_diff;
pub use self::journal::CallJournal;
use self::plan::Plan;

use crate::access::Workspace;
use crate::secrets::Vault;
use crate::store::{CallRecord, Store, StoreError};
use crate::system::{self, FileError};

/// How many paths or calls of one kind a message names.
const MAX_NAMED: usize = 20;
const CALL_CHARS: usize = 120;

/// Why nothing, or not everything, was taken back.
#[derive(Debug, thiserror::Error)]
pub enum UndoError {
    #[error(transparent)]
    Store(#[from] StoreError),
    #[error(transparent)]
    File(#[from] FileError),
    #[error("there is nothing to undo: no file change by a tool is on record (those of commands never are)")]
    Nothing,
    #[error(
        "nothing was undone, because these changed since a tool wrote them: {}; \
         `undo --keep-changed` leaves them and takes back the rest",
        named(.0)
    )]
    Changed(Vec<String>),
    #[error(
        "nothing was undone, because the vault's copy of `{0}` is missing or damaged; \
         `undo --keep-changed` leaves that file and takes back the rest"
    )]
    Lost(String),
    #[error("undo stopped at `{path}`: {cause}; fix that and run it again to finish")]
    Stopped { path: String, cause: io::Error },
}

/// What `undo` did. Paths are as users write them.
#[derive(Debug, Default, Serialize)]
pub struct Undone {
    pub restored: Vec<String>,
    pub removed: Vec<String>,
    /// Left as they are, because they hold something that the turn did not put there.
    pub kept: Vec<String>,
    /// The calls, from that turn on, whose effects `undo` cannot take back.
    pub irreversible: Vec<String>,
}

impl fmt::Display for Undone {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let groups = [
            ("Restored", &self.restored),
            ("Removed", &self.removed),
            ("Kept", &self.kept),
            ("Cannot take back", &self.irreversible),
        ];
        let mut lines = Vec::new();
        if self.restored.is_empty() && self.removed.is_empty() && self.kept.is_empty() {
            lines.push("The files were already as before that turn".to_owned());
        }
        for (label, items) in groups.into_iter().filter(|(_, items)| !items.is_empty()) {
            lines.push(format!("{label} {}", named(items)));
        }
        f.write_str(&lines.join("\n"))
    }
}

fn named(items: &[String]) -> String {
    let mut names: Vec<_> = items.iter().take(MAX_NAMED).map(|item| format!("`{item}`")).collect();
    if items.len() > MAX_NAMED {
        names.push(format!("and {} more", items.len() - MAX_NAMED));
    }
    names.join(", ")
}

/// The recorded file changes of one workspace.
pub struct ChangeHistory<'a> {
    pub store: &'a Store,
    pub workspace: &'a Workspace,
    /// Holds the old contents of the files.
    pub vault: &'a Vault,
}

impl ChangeHistory<'_> {
    /// Takes back the latest turn that changed files. If one of them has changed since, nothing is
    /// taken back, unless `keep_changed` says to leave those files and take back the rest.
    pub fn undo(&self, keep_changed: bool) -> Result<Undone, UndoError> {
        let Self { store, workspace, vault } = *self;
        let _lock = store.lock(&workspace.lock_key())?;
        let episode = store.latest_episode(workspace.key())?.ok_or(UndoError::Nothing)?;
        let contents = vault.undo_folder();
        let folders: BTreeSet<_> = episode.changes.iter().filter_map(|change| change.path.parent()).collect();
        for folder in folders {
            disk::clear_leftovers(folder).map_err(system::file_error("clean", folder))?;
        }
        let plan = Plan::new(&episode, &contents)?;
        if !keep_changed {
            if !plan.changed.is_empty() {
                return Err(UndoError::Changed(
                    plan.changed.iter().map(|path| workspace.show(path)).collect(),
                ));
            }
            if let Some(path) = plan.lost.first() {
                return Err(UndoError::Lost(workspace.show(path)));
            }
        }
        let mut undone = plan.apply(workspace, &contents)?;
        let mut seen = HashSet::new();
        undone.irreversible =
            episode.irreversible.iter().map(describe).filter(|call| seen.insert(call.clone())).collect();
        store.forget_episode(workspace.key(), episode.id)?;
        Ok(undone)
    }
}

/// A call in a few words: its tool, then its command or else its arguments.
fn describe(call: &CallRecord) -> String {
    let arguments: serde_json::Value = serde_json::from_str(&call.arguments).unwrap_or_default();
    let detail = arguments["command"].as_str().unwrap_or(call.arguments.as_str());
    let detail = detail.split_whitespace().collect::<Vec<_>>().join(" ");
    match detail.char_indices().nth(CALL_CHARS) {
        Some((end, _)) => format!("{}: {}…", call.tool, &detail[..end]),
        None => format!("{}: {detail}", call.tool),
    }
}
