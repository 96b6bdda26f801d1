//! Records the file changes of a turn, shows them, takes them back and applies them again.
//!
//! An *episode* is a model's turn, or one `call` or `batch`. Its changes make a *change set*. A tool's change is
//! written to a *journal* before it is made. A command's changes are found by comparing *snapshots*.
//!
//! `undo` and `redo` both *reverse* a change set: they compare every path with the record, keep whatever they
//! will replace, record their own steps, and only then touch a file. Those steps become the set's changes, so
//! reversing it again restores exactly what was there.

mod apply;
mod contents;
mod diff;
mod disk;
mod git;
mod holdings;
mod journal;
mod opened;
mod path_history;
mod plan;
mod report;
mod snapshot;
mod watch;

use std::collections::HashSet;
use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use self::contents::Contents;
pub use self::diff::unified_diff;
pub use self::holdings::{Holder, Holding, Holdings};
pub use self::journal::CallJournal;
use self::opened::OpenedFolders;
use self::path_history::is_same;
use self::plan::Plan;
pub use self::report::Reversed;
use self::report::{describe, named};
pub use self::watch::Watch;
use crate::access::Workspace;
use crate::plugin::Progress;
use crate::secrets::Vault;
use crate::store::{ChangeSet, PathState, SetState, Stage, Store, StoreError};
use crate::system::{FileError, time};

/// Shared by whoever adds a content that nothing refers to yet, and held alone to remove contents.
const LOCK: &str = "undo";

/// Why nothing, or not everything, was reversed.
#[derive(Debug, thiserror::Error)]
pub enum UndoError {
    #[error(transparent)]
    Store(#[from] StoreError),
    #[error(transparent)]
    File(#[from] FileError),
    #[error("there is nothing to {}", .0.verb())]
    Nothing(Direction),
    #[error(
        "nothing was {}, because these were changed by someone else or cannot be written: {}. `{verb} --keep-changed` leaves them and does the rest. \
         `{verb} --force` replaces them, and `{}` then brings them back",
        .0.result().as_str(), named(.1), .0.opposite().verb(), verb = .0.verb()
    )]
    Changed(Direction, Vec<String>),
    #[error(
        "nothing was {}, because the vault's copy of `{path}` is missing or damaged; \
         `{} --keep-changed` leaves that file and does the rest",
        direction.result().as_str(), direction.verb()
    )]
    Lost { direction: Direction, path: String },
    #[error("the last `{verb}` was interrupted; run `{verb}` again to finish it", verb = .0.verb())]
    Interrupted(Direction),
    #[error("there is nothing to redo, as files were changed after the undo of {}; `redo --older` applies that turn all the same", time::rfc3339(*.0))]
    Superseded(i64),
    #[error("stopped at `{path}`: {cause}; fix that and run the same command again to finish")]
    Stopped { path: String, cause: io::Error },
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Direction {
    Undo,
    Redo,
}

impl Direction {
    pub fn verb(self) -> &'static str {
        if self == Self::Undo { "undo" } else { "redo" }
    }

    fn opposite(self) -> Self {
        if self == Self::Undo { Self::Redo } else { Self::Undo }
    }

    fn result(self) -> SetState {
        if self == Self::Undo { SetState::Undone } else { SetState::Redone }
    }

    /// The direction that reverses this set next.
    fn of(set: &ChangeSet) -> Self {
        if set.state == SetState::Undone { Self::Redo } else { Self::Undo }
    }
}

/// How to undo or redo.
#[derive(Debug, Clone, Copy, Default)]
pub struct Reversal {
    /// Only this session's turns, and not all of the workspace's.
    pub session: Option<i64>,
    pub dry_run: bool,
    /// Leave the paths that someone else has changed, and do the rest.
    pub keep_changed: bool,
    /// Replace them.
    pub force: bool,
    /// Redo a turn although others have changed files since it was undone.
    pub older: bool,
}

/// The recorded file changes of one workspace.
#[derive(Clone)]
pub struct ChangeHistory {
    pub store: Arc<Store>,
    pub workspace: Arc<Workspace>,
    /// Holds the contents of files, and the snapshots.
    pub vault: Vault,
    /// `gc.max_mb`
    pub cap_bytes: u64,
    pub progress: Progress,
}

impl ChangeHistory {
    fn contents(&self) -> Contents {
        Contents::new(self.vault.undo_folder())
    }

    /// Takes back the latest turn that changed files, or applies the one that was last taken back.
    pub fn reverse(&self, direction: Direction, how: Reversal) -> Result<Reversed, UndoError> {
        let _locks = self.lock()?;
        let set = self.next_set(direction, how)?;
        let changes = self.store.changes(set.key, Stage::Current)?;
        let mut opened = OpenedFolders::on_the_way_to(&changes, self.workspace.root());
        let plan = Plan::new(&changes, self.workspace.root(), &self.contents(), &opened, how.force)?;
        if !how.keep_changed && !how.force && !plan.changed.is_empty() {
            return Err(UndoError::Changed(direction, self.shown(&plan.changed)));
        }
        if let Some(path) = plan.lost.first().filter(|_| !how.keep_changed) {
            return Err(UndoError::Lost { direction, path: self.workspace.show(path) });
        }
        let mut report = self.report(&set, &plan, how)?;
        if !how.dry_run {
            report.parted =
                self.shown(&self.apply(&set, &changes, &plan, &mut opened, direction.result())?);
        }
        Ok(report)
    }

    /// Takes over the sessions and the changes of the workspace that was at `old`. Gives the number of sessions.
    pub fn attach(&self, old: &Path) -> Result<usize, UndoError> {
        let (home, key) = (self.store.home(), old.to_string_lossy());
        let _locks = [home.lock(&Workspace::lock_key_of(&key))?, home.lock_shared(LOCK)?];
        let count = self.store.move_workspace(old, self.workspace.root())?;
        // The old snapshot would keep contents in the vault after their session is deleted. There may be none.
        let _ = std::fs::remove_file(self.vault.snapshot_path(&key));
        Ok(count)
    }

    /// Locks the workspace and the stored contents, and records the changes of a command whose host was killed.
    fn lock(&self) -> Result<[File; 2], UndoError> {
        let workspace = self.store.home().lock(&self.workspace.lock_key())?;
        self.recover()?;
        Ok([workspace, self.store.home().lock_shared(LOCK)?])
    }

    fn next_set(&self, direction: Direction, how: Reversal) -> Result<ChangeSet, UndoError> {
        let mut sets = self.store.change_sets(Some(self.workspace.key()))?;
        sets.retain(|set| how.session.is_none_or(|session| set.session_key == session));
        if let Some(latest) =
            sets.first().filter(|latest| latest.is_interrupted && Direction::of(latest) != direction)
        {
            return Err(UndoError::Interrupted(Direction::of(latest)));
        }
        let index = sets
            .iter()
            .position(|set| Direction::of(set) == direction)
            .ok_or(UndoError::Nothing(direction))?;
        let is_later_work =
            |other: &ChangeSet| other.made > sets[index].sequence && other.state != SetState::Undone;
        if direction == Direction::Redo && !how.older && sets.iter().any(is_later_work) {
            return Err(UndoError::Superseded(sets[index].time));
        }
        Ok(sets.swap_remove(index))
    }

    fn report(&self, set: &ChangeSet, plan: &Plan, how: Reversal) -> Result<Reversed, UndoError> {
        let root = self.workspace.root();
        // A git folder counts as removed only when all of it goes.
        let is_removed = |path: &PathBuf| {
            let step = plan.steps.get(git::git_folder(path, root).unwrap_or(path));
            step.is_some_and(|step| step.wanted == PathState::Absent)
        };
        let paths = || plan.steps.keys().filter(|path| !plan.copies.contains(path));
        let is_undo = Direction::of(set) == Direction::Undo;
        let (mut irreversible, mut seen) = (Vec::new(), HashSet::new());
        if is_undo {
            irreversible = self.store.irreversible_calls(set, how.session)?.iter().map(describe).collect();
            irreversible.retain(|call| seen.insert(call.clone()));
        }
        let spared = plan.spared.iter().filter(|path| git::git_folder(path, root).is_none());
        Ok(Reversed {
            session: set.session.clone(),
            title: set.title.clone(),
            turn: set.turn,
            dry_run: how.dry_run,
            restored: self.shown(paths().filter(|path| !is_removed(path))),
            removed: self.shown(paths().filter(|path| is_removed(path))),
            kept: self.shown(plan.changed.iter().chain(&plan.lost).chain(spared)),
            forced: self.shown(plan.steps.iter().filter(|(_, step)| step.is_forced).map(|(path, _)| path)),
            copies: self.shown(&plan.copies),
            parted: Vec::new(),
            irreversible,
            uncovered: self.store.uncovered(set.key)?,
            ran_commands: is_undo && self.store.ran_commands(set)?,
        })
    }

    /// Paths as users write them, with one name for all that is in a git folder.
    fn shown<'a>(&self, paths: impl IntoIterator<Item = &'a PathBuf>) -> Vec<String> {
        let (root, mut seen) = (self.workspace.root(), HashSet::new());
        let paths = paths.into_iter().map(|path| git::git_folder(path, root).unwrap_or(path));
        paths.filter(|path| seen.insert(*path)).map(|path| self.workspace.show(path)).collect()
    }
}
