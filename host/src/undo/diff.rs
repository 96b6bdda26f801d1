//! Shows how the files of the latest turn differ from before it.

use std::path::Path;
use std::time::Duration;

use serde::Serialize;

use super::contents::read_file;
use super::disk::{self, NameInFolder};
use super::path_history::by_path;
use super::{ChangeHistory, Direction, Reversal, UndoError, git, is_same};
use crate::secrets::Redactor;
use crate::store::{PathState, Stage};
use crate::system;

/// A larger file is only named.
const MAX_SHOWN_BYTES: usize = 8 << 20;
/// After this the diff is still right, but may not be the shortest.
const SEARCH_TIME: Duration = Duration::from_secs(1);

/// The hunks of a unified diff, without the file names.
pub fn unified_diff(old: &str, new: &str) -> String {
    let diff = similar::TextDiff::configure().timeout(SEARCH_TIME).diff_lines(old, new);
    diff.unified_diff().to_string()
}

#[derive(Debug, Default, Serialize)]
pub struct Diff {
    pub files: Vec<String>,
    /// A unified diff, with a line in words for each change that has no text.
    pub diff: String,
    pub uncovered: Vec<String>,
}

impl ChangeHistory {
    /// A redacted diff from before the turn that `undo` would take back, to now. It is empty when there is no
    /// such turn.
    pub fn diff(&self, session: Option<i64>, redactor: &Redactor) -> Result<Diff, UndoError> {
        let _locks = self.lock()?;
        let set = match self.next_set(Direction::Undo, Reversal { session, ..Reversal::default() }) {
            Err(UndoError::Nothing(_)) => return Ok(Diff::default()),
            set => set?,
        };
        let mut shown = Diff { uncovered: self.store.uncovered(set.key)?, ..Diff::default() };
        for (path, history) in by_path(&self.store.changes(set.key, Stage::Current)?) {
            let git_folder = git::git_folder(path, self.workspace.root());
            let name = redactor.redact(&self.workspace.show(git_folder.unwrap_or(path))).replace('\n', "\\n");
            if shown.files.last() == Some(&name) {
                continue;
            }
            let (before, current) =
                (history.original(), disk::current(path).map_err(system::file_error("read", path))?);
            let Some(current) = current.map(|current| current.state) else { continue };
            if is_same(before, &current) && kind(before) == kind(&current) {
                continue;
            }
            shown.diff += &match git_folder {
                Some(_) => format!("Changed `{name}`: git's branches, index or history\n"),
                None => self.describe_change(path, &name, before, &current, redactor),
            };
            shown.files.push(name);
        }
        Ok(shown)
    }

    fn describe_change(
        &self,
        path: &Path,
        name: &str,
        before: &PathState,
        current: &PathState,
        redactor: &Redactor,
    ) -> String {
        let old = text(before, |digest| self.contents().read(digest, MAX_SHOWN_BYTES));
        let new =
            text(current, |_| read_file(&NameInFolder::find(path).ok()??.open().ok()?, MAX_SHOWN_BYTES));
        // Whole files are redacted, because a hunk may hold only a part of a key.
        let texts = old.zip(new).filter(|_| !self.workspace.protects(path, false));
        let hunks = texts
            .map(|(old, new)| unified_diff(&redactor.redact(&old), &redactor.redact(&new)))
            .unwrap_or_default();
        let side = |state: &PathState, prefix: &str| match state {
            PathState::Absent => "/dev/null".to_owned(),
            _ => format!("{prefix}/{name}"),
        };
        let words = match (kind(before), kind(current)) {
            (was, is) if was == is => format!("Changed `{name}`: its content, which is not shown\n"),
            (was, is) => {
                redactor.redact(&format!("Changed `{name}`: it was {was}, and is {is}\n")).into_string()
            }
        };
        if hunks.is_empty() {
            return words;
        }
        let has_new_mode =
            before.digest().is_some() && current.digest().is_some() && kind(before) != kind(current);
        format!(
            "{}--- {}\n+++ {}\n{hunks}",
            if has_new_mode { &words } else { "" },
            side(before, "a"),
            side(current, "b")
        )
    }
}

/// The text of a state that is text or absent.
fn text(state: &PathState, read: impl FnOnce(&str) -> Option<Vec<u8>>) -> Option<String> {
    if *state == PathState::Absent {
        return Some(String::new());
    }
    let text = system::read_text(&read(state.digest()?)?[..], MAX_SHOWN_BYTES as u64).ok()?.content;
    (!text.contains('\0')).then_some(text)
}

fn kind(state: &PathState) -> String {
    match state {
        PathState::Absent => "absent".into(),
        PathState::File { mode, .. } => format!("a file with mode {mode:o}"),
        PathState::Folder { mode, .. } => format!("a folder with mode {mode:o}"),
        PathState::Link { target } => {
            format!("a link to `{}`", String::from_utf8_lossy(target).escape_debug())
        }
    }
}
