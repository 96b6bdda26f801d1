//! Wires cofferdam into another agent: the changes to that agent's files, and the hook that they name.

mod agent;
mod edits;
pub mod hook;
mod rollout;

use std::fs;
use std::io;
use std::path::{Path, PathBuf};

pub use agent::{Agent, Scope};

use crate::system::{self, FileError, Text};

/// Agents keep history in their config files, but never this much.
const MAX_BYTES: u64 = 64 << 20;

/// Why an agent's files could not be changed.
#[derive(Debug, thiserror::Error)]
pub enum SetupError {
    #[error(transparent)]
    File(#[from] FileError),
    #[error("cannot change `{}`: {cause}; correct the file and run setup again", path.display())]
    Malformed { path: PathBuf, cause: String },
    #[error("`{}` changed after the difference was shown: run setup again", .0.display())]
    Changed(PathBuf),
    #[error("cannot find {0}")]
    Missing(&'static str),
}

/// One file before and after; `None` where it does not exist.
pub struct Change {
    pub path: PathBuf,
    before: Option<Text>,
    after: Option<String>,
}

/// What would change to add cofferdam to `agent`, or to `remove` it. Writes nothing.
pub fn plan(agent: Agent, scope: Scope<'_>, remove: bool) -> Result<Vec<Change>, SetupError> {
    let wiring = agent.wiring(scope)?;
    let mut changes = Vec::new();
    for (path, part) in agent.files(scope)? {
        let before = read(&path)?;
        let old = before.as_ref().map_or("", |text| &text.content);
        let edited = if remove { edits::remove(old, part, &wiring) } else { edits::add(old, part, &wiring) };
        let new = edited.map_err(|cause| SetupError::Malformed { path: path.clone(), cause })?;
        if new != old {
            // A symlink usually leads into the user's dotfiles, so it stays even when the file becomes empty.
            let can_remove = matches!(new.split_whitespace().collect::<String>().as_str(), "" | "{}")
                && !path.is_symlink();
            changes.push(Change { path, before, after: (!can_remove).then_some(new) });
        }
    }
    Ok(changes)
}

/// Makes the changes, unless one of the files is no longer as it was shown.
pub fn apply(changes: &[Change]) -> Result<(), SetupError> {
    for change in changes {
        if read(&change.path)? != change.before {
            return Err(SetupError::Changed(change.path.clone()));
        }
    }
    for Change { path, before, after } in changes {
        match after {
            Some(text) => {
                let target = fs::canonicalize(path).unwrap_or_else(|_| path.clone());
                system::write_atomically(
                    &target,
                    &before.as_ref().unwrap_or(&Text::empty()).encode_file(text),
                )?;
            }
            None => fs::remove_file(path).map_err(system::file_error("remove", path))?,
        }
    }
    Ok(())
}

impl Change {
    /// A unified diff with little context, as the lines around it may hold other servers' keys.
    pub fn diff(&self) -> String {
        let path = self.path.to_string_lossy();
        let name = |text: Option<&str>| if text.is_some() { path.to_string() } else { "/dev/null".into() };
        let (before, after) = (self.before.as_ref().map(|text| text.content.as_str()), self.after.as_deref());
        let lines = similar::TextDiff::from_lines(before.unwrap_or(""), after.unwrap_or(""));
        lines.unified_diff().context_radius(1).header(&name(before), &name(after)).to_string()
    }
}

fn read(path: &Path) -> Result<Option<Text>, FileError> {
    if path.exists() && !path.is_file() {
        return Err(system::file_error("read", path)(io::Error::other("it must be a regular file")));
    }
    system::read_optional(path, MAX_BYTES)
}
