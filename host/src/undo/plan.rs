//! Decides which paths of an episode can safely be restored, and then restores them.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::fs::File;
use std::io;
use std::path::Path;

use super::disk::{self, NameInFolder};
use super::{UndoError, Undone};
use crate::access::Workspace;
use crate::store::{Episode, FileChange, PathState};
use crate::system;

/// The changes of each path, oldest first. A folder sorts before what it holds.
pub fn by_path(episode: &Episode) -> BTreeMap<&Path, Vec<&FileChange>> {
    let mut paths = BTreeMap::<_, Vec<_>>::new();
    for change in &episode.changes {
        paths.entry(change.path.as_path()).or_default().push(change);
    }
    paths
}

fn is_folder(state: &PathState) -> bool {
    matches!(state, PathState::Folder { .. })
}

/// A folder's mode does not count: a new one gets it from the umask.
fn same(a: &PathState, b: &PathState) -> bool {
    a == b || is_folder(a) && is_folder(b)
}

/// Whether a path's current state results from the episode's changes or from a killed `undo`. If not,
/// something else has changed the path.
fn explained(history: &[&FileChange], current: &PathState, ran_commands: bool) -> bool {
    let (Some(first), Some(last)) = (history.first(), history.last()) else { return false };
    // A change is recorded first, so it may never have been made.
    let left_by =
        |change: &FileChange, state: &PathState| same(state, &change.after) || same(state, &change.before);
    // Swapping a folder for a file takes two steps.
    let half_swapped = *current == PathState::Absent
        && last.after != PathState::Absent
        && is_folder(&first.before) != is_folder(&last.after);
    // If the turn ran no command, only the user can have changed the path between two recorded changes.
    let unbroken = ran_commands || history.windows(2).all(|pair| left_by(pair[0], &pair[1].before));
    same(current, &first.before) || unbroken && (left_by(last, current) || half_swapped)
}

struct Step<'a> {
    current: PathState,
    wanted: &'a PathState,
}

/// What undoing an episode would do. Building a plan changes no file.
#[derive(Default)]
pub struct Plan<'a> {
    steps: BTreeMap<&'a Path, Step<'a>>,
    /// Paths that changed since the episode.
    pub changed: BTreeSet<&'a Path>,
    /// Files whose old content is not whole in the vault.
    pub lost: BTreeSet<&'a Path>,
    /// Paths that the episode created but that must stay; see `spare_if_needed`.
    spared: BTreeSet<&'a Path>,
}

impl<'a> Plan<'a> {
    /// `contents` is the folder of old contents.
    pub fn new(episode: &'a Episode, contents: &Path) -> Result<Self, UndoError> {
        let ran_commands = episode.irreversible.iter().any(|call| call.episode == episode.id);
        let mut plan = Self::default();
        let mut unrestored = HashSet::new();
        for (path, history) in by_path(episode) {
            let first: &'a FileChange = history[0];
            plan.add(path, &first.before, contents, |current| explained(&history, current, ran_commands))
                .map_err(system::file_error("check", path))?;
            if let PathState::File { digest, .. } = &first.before
                && (plan.changed.contains(path) || plan.lost.contains(path))
            {
                unrestored.insert(digest.as_str());
            }
        }
        let deepest_first: Vec<&'a Path> = plan.steps.keys().rev().copied().collect();
        for path in deepest_first {
            plan.spare_if_needed(path, &unrestored).map_err(system::file_error("check", path))?;
        }
        Ok(plan)
    }

    fn add(
        &mut self,
        path: &'a Path,
        wanted: &'a PathState,
        contents: &Path,
        explained: impl FnOnce(&PathState) -> bool,
    ) -> io::Result<()> {
        let Some(current) = disk::state(path)?.filter(explained) else {
            self.changed.insert(path);
            return Ok(());
        };
        if current == *wanted {
            return Ok(());
        }
        let parent = path.parent().and_then(|parent| self.steps.get(parent));
        if !parent.is_some_and(|step| is_folder(step.wanted)) && NameInFolder::find(path)?.is_none() {
            self.changed.insert(path);
        } else if !is_whole(wanted, contents) {
            self.lost.insert(path);
        } else {
            self.steps.insert(path, Step { current, wanted });
        }
        Ok(())
    }

    /// Drops a step that would remove a folder with other things in it, or the last copy of a
    /// moved file that cannot go back.
    fn spare_if_needed(&mut self, path: &'a Path, unrestored: &HashSet<&str>) -> io::Result<()> {
        let Some(step) = self.steps.get(path) else { return Ok(()) };
        let is_new = *step.wanted == PathState::Absent;
        let needed = match &step.current {
            PathState::File { digest, .. } => unrestored.contains(digest.as_str()),
            PathState::Folder { .. } if !is_folder(step.wanted) => {
                let names = place(path)?.children()?;
                names.iter().any(|name| !self.steps.contains_key(path.join(name).as_path()))
            }
            _ => false,
        };
        if needed {
            let left = if is_new { &mut self.spared } else { &mut self.changed };
            left.insert(path);
            self.steps.remove(path);
        }
        Ok(())
    }

    /// Takes every step: removals from the inside out, then the rest from the outside in.
    pub fn apply(&self, workspace: &Workspace, contents: &Path) -> Result<Undone, UndoError> {
        let at = |path: &Path, work: &dyn Fn(&NameInFolder<'_>) -> io::Result<()>| {
            let done = place(path).and_then(|place| work(&place));
            done.map_err(|cause| UndoError::Stopped { path: workspace.show(path), cause })
        };
        for (&path, Step { current, wanted }) in self.steps.iter().rev() {
            let in_the_way = **wanted == PathState::Absent || is_folder(current) != is_folder(wanted);
            if in_the_way && *current != PathState::Absent {
                at(path, &|place| place.remove(current))?;
            }
        }
        let mut undone = Undone::default();
        for (&path, Step { current, wanted }) in &self.steps {
            if **wanted == PathState::Absent {
                undone.removed.push(workspace.show(path));
                continue;
            }
            if !same(current, wanted) {
                at(path, &|place| place.put(wanted, contents))?;
            }
            undone.restored.push(workspace.show(path));
        }
        for (&path, step) in self.steps.iter().rev() {
            if let PathState::Folder { mode } = step.wanted {
                at(path, &|place| place.set_mode(*mode))?;
            }
        }
        let kept = self.changed.iter().chain(&self.lost).chain(&self.spared);
        undone.kept = kept.map(|path| workspace.show(path)).collect();
        Ok(undone)
    }
}

fn place(path: &Path) -> io::Result<NameInFolder<'_>> {
    NameInFolder::find(path)?.ok_or_else(|| io::Error::other("its folder is gone, or is now a link"))
}

fn is_whole(state: &PathState, contents: &Path) -> bool {
    let PathState::File { digest, .. } = state else { return true };
    let found =
        File::open(contents.join(digest)).and_then(|file| disk::copy_and_hash(&file, &mut io::sink()));
    found.is_ok_and(|found| found == *digest)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn file(digest: &str) -> PathState {
        PathState::File { digest: digest.into(), mode: 0o644 }
    }

    fn change(before: PathState, after: PathState) -> FileChange {
        FileChange { path: "/w/a".into(), before, after }
    }

    #[test]
    fn a_change_that_was_recorded_but_never_made_is_explained() {
        let history = [&change(file("1"), file("2")), &change(file("2"), file("3"))];
        for digest in ["1", "2", "3"] {
            assert!(explained(&history, &file(digest), false), "{digest}");
        }
        assert!(!explained(&history, &file("4"), false));
        assert!(!explained(&history, &PathState::Absent, false));
    }

    #[test]
    fn an_edit_between_two_changes_is_the_users_unless_the_turn_ran_a_command() {
        let history = [&change(file("1"), file("2")), &change(file("other"), file("3"))];
        assert!(!explained(&history, &file("3"), false));
        assert!(explained(&history, &file("3"), true));
    }

    #[test]
    fn a_swap_that_was_killed_halfway_is_explained() {
        let history = [&change(file("1"), PathState::Folder { mode: 0o755 })];
        assert!(explained(&history, &PathState::Absent, false));
    }
}
