//! Shows how the files of the latest turn differ from before it.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;
use std::time::Duration;

use super::disk::{self, NameInFolder};
use super::plan::by_path;
use super::{ChangeHistory, UndoError};
use crate::secrets::Redactor;
use crate::store::PathState;
use crate::system;

/// A larger file is only named.
const MAX_SHOWN_BYTES: u64 = 2 << 20;
/// After this the diff is still right, but may not be the shortest.
const SEARCH_TIME: Duration = Duration::from_secs(1);

/// The hunks of a unified diff, without the file names.
pub fn unified_diff(old: &str, new: &str) -> String {
    let diff = similar::TextDiff::configure().timeout(SEARCH_TIME).diff_lines(old, new);
    diff.unified_diff().to_string()
}

impl ChangeHistory<'_> {
    /// A redacted unified diff from before the turn that `undo` would take back, to now. It is empty
    /// when there is no such turn.
    pub fn diff(&self, redactor: &Redactor) -> Result<String, UndoError> {
        let Some(episode) = self.store.latest_episode(self.workspace.key())? else {
            return Ok(String::new());
        };
        let contents = self.vault.undo_folder();
        let mut shown = String::new();
        for (path, history) in by_path(&episode) {
            let before = &history[0].before;
            let current = disk::state(path).map_err(system::file_error("read", path))?;
            let Some(current) = current.filter(|current| current != before) else { continue };
            let name = redactor.redact(&self.workspace.show(path));
            let texts =
                texts(path, before, &current, &contents).map_err(system::file_error("compare", path))?;
            // Whole files are redacted, because a hunk may hold only a part of a key.
            let hunks = texts
                .filter(|_| !self.workspace.protects(path, false))
                .map(|(old, new)| unified_diff(&redactor.redact(&old), &redactor.redact(&new)));
            let side = |state: &PathState, prefix: &str| match state {
                PathState::Absent => "/dev/null".to_owned(),
                _ => format!("{prefix}/{name}"),
            };
            shown += &match hunks.filter(|hunks| !hunks.is_empty()) {
                Some(hunks) => format!("--- {}\n+++ {}\n{hunks}", side(before, "a"), side(&current, "b")),
                None => format!("Changed `{name}`: it was {}, and is {}\n", kind(before), kind(&current)),
            };
        }
        Ok(shown)
    }
}

/// The old and the new text, when both are text or absent.
fn texts(
    path: &Path,
    before: &PathState,
    current: &PathState,
    contents: &Path,
) -> io::Result<Option<(String, String)>> {
    let old = match before {
        PathState::Absent => Some(String::new()),
        PathState::File { digest, .. } => text(File::open(contents.join(digest))?)?,
        _ => None,
    };
    let new = match (current, NameInFolder::find(path)?) {
        (PathState::Absent, _) => Some(String::new()),
        (PathState::File { .. }, Some(place)) => text(place.open()?)?,
        _ => None,
    };
    Ok(old.zip(new))
}

fn text(file: File) -> io::Result<Option<String>> {
    let mut bytes = Vec::new();
    let count = file.take(MAX_SHOWN_BYTES + 1).read_to_end(&mut bytes)?;
    let is_text = count as u64 <= MAX_SHOWN_BYTES && !bytes.contains(&0);
    Ok(is_text.then(|| String::from_utf8_lossy(&bytes).into_owned()))
}

fn kind(state: &PathState) -> String {
    match state {
        PathState::Absent => "absent".into(),
        PathState::File { mode, .. } => format!("a file with mode {mode:o}"),
        PathState::Folder { .. } => "a folder".into(),
        PathState::Link { .. } => "a link".into(),
    }
}
