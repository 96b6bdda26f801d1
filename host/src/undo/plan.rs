//! Decides which paths of a change set can safely be put back. Making a plan changes no file.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::io;
use std::path::{Path, PathBuf};

use super::contents::Contents;
use super::disk::{self, Current, NameInFolder};
use super::opened::OpenedFolders;
use super::path_history::{PathHistory, by_path, is_same};
use super::{UndoError, git};
use crate::store::{FileChange, PathState};
use crate::system;

pub struct Step {
    pub current: Current,
    pub wanted: PathState,
    /// It replaces what someone else put there, at the user's wish.
    pub is_forced: bool,
}

#[derive(Default)]
pub struct Plan {
    pub steps: BTreeMap<PathBuf, Step>,
    /// Paths that someone else changed, and that stay as they are.
    pub changed: BTreeSet<PathBuf>,
    /// Files whose old content is not whole in the vault.
    pub lost: BTreeSet<PathBuf>,
    /// Paths that the set created but that must stay; see `spare_if_needed`.
    pub spared: BTreeSet<PathBuf>,
    /// New files for what the user saved during the turn and the turn then replaced.
    pub copies: Vec<PathBuf>,
}

impl Plan {
    /// With `force`, a path that someone else changed is put back too.
    pub fn new(
        changes: &[FileChange],
        workspace: &Path,
        contents: &Contents,
        opened: &OpenedFolders,
        force: bool,
    ) -> Result<Self, UndoError> {
        let histories = by_path(changes);
        let is_new =
            |path: &Path| histories.get(path).is_some_and(|history| *history.original() == PathState::Absent);
        let mut plan = Self::default();
        let mut unrestored = HashSet::new();
        for (&path, history) in &histories {
            let git_folder = git::git_folder(path, workspace);
            // A later commit may need any object, so one goes only with its whole repository.
            if is_new(path) && git::is_object(path, workspace) && !git_folder.is_some_and(is_new) {
                continue;
            }
            let mut current = match disk::current(path) {
                Err(cause) if cause.kind() == io::ErrorKind::PermissionDenied => None,
                current => current.map_err(system::file_error("check", path))?,
            };
            if let (Some(Current { state: PathState::Folder { mode, .. }, .. }), Some(real)) =
                (&mut current, opened.0.get(path))
            {
                *mode = *real;
            }
            plan.add(path, history, current, contents, force).map_err(system::file_error("check", path))?;
            if git_folder.is_none() {
                plan.add_copies(path, history, contents).map_err(system::file_error("check", path))?;
            }
            if history.ends_removed() && (plan.changed.contains(path) || plan.lost.contains(path)) {
                unrestored.extend(history.original().digest());
            }
        }
        plan.spare(&unrestored)?;
        if plan.leave_changed_repositories(workspace) {
            plan.spare(&unrestored)?;
        }
        Ok(plan)
    }

    fn add(
        &mut self,
        path: &Path,
        history: &PathHistory,
        current: Option<Current>,
        contents: &Contents,
        force: bool,
    ) -> io::Result<()> {
        let wanted = history.original();
        let is_explained =
            |current: &Current| history.saves().next().is_none() && history.explains(&current.state);
        let Some(current) = current.filter(|current| force || is_explained(current)) else {
            self.changed.insert(path.into());
            return Ok(());
        };
        if is_already(&current.state, wanted) {
            return Ok(());
        }
        if !self.will_have_folder(path)? {
            self.changed.insert(path.into());
        } else if wanted
            .digest()
            .is_some_and(|digest| current.state.digest() != Some(digest) && !contents.is_whole(digest))
        {
            self.lost.insert(path.into());
        } else {
            self.steps.insert(
                path.into(),
                Step { is_forced: !is_explained(&current), current, wanted: wanted.clone() },
            );
        }
        Ok(())
    }

    fn will_have_folder(&self, path: &Path) -> io::Result<bool> {
        let parent = path.parent().and_then(|parent| self.steps.get(parent));
        Ok(parent.is_some_and(|step| step.wanted.is_folder())
            || NameInFolder::find(path)?.is_some_and(|place| place.is_writable()))
    }

    /// Writes each save as `NAME.saved-N`, in the nearest folder that there will be.
    fn add_copies(&mut self, path: &Path, history: &PathHistory, contents: &Contents) -> io::Result<()> {
        for save in
            history.saves().filter(|save| save.digest().is_some_and(|digest| contents.is_whole(digest)))
        {
            let mut beside = path.to_owned();
            let loses_folder = |steps: &BTreeMap<PathBuf, Step>, path: &Path| {
                path.parent()
                    .and_then(|parent| steps.get(parent))
                    .is_some_and(|step| !step.wanted.is_folder())
            };
            while (loses_folder(&self.steps, &beside) || !self.will_have_folder(&beside)?) && beside.pop() {}
            for number in 1.. {
                let mut name = path.file_name().unwrap_or_default().to_owned();
                name.push(format!(".saved-{number}"));
                let copy = beside.with_file_name(name);
                match disk::current(&copy)? {
                    _ if self.steps.contains_key(&copy) => continue,
                    Some(current) if current.state == PathState::Absent => {
                        self.steps
                            .insert(copy.clone(), Step { current, wanted: save.clone(), is_forced: false });
                    }
                    Some(current) if is_same(&current.state, save) => {}
                    _ => continue,
                }
                self.copies.push(copy);
                break;
            }
        }
        Ok(())
    }

    fn spare(&mut self, unrestored: &HashSet<&str>) -> Result<(), UndoError> {
        let deepest_first: Vec<PathBuf> = self.steps.keys().rev().cloned().collect();
        for path in deepest_first {
            self.spare_if_needed(&path, unrestored).map_err(system::file_error("check", &path))?;
        }
        Ok(())
    }

    /// Drops a step that would remove a folder with other things in it, or the last copy of a
    /// moved file that cannot go back.
    fn spare_if_needed(&mut self, path: &Path, unrestored: &HashSet<&str>) -> io::Result<()> {
        let Step { current, wanted, .. } = &self.steps[path];
        let is_needed = match &current.state {
            PathState::File { digest, .. } => {
                unrestored.contains(digest.as_str()) && *digest != system::sha256(b"")
            }
            PathState::Folder { .. } if !wanted.is_folder() => {
                let goes = |name| {
                    self.steps.get(&path.join(name)).is_some_and(|step| step.wanted == PathState::Absent)
                };
                !NameInFolder::require(path)?
                    .children()?
                    .iter()
                    .all(|name| disk::is_leftover(name) || goes(name))
            }
            _ => false,
        };
        if is_needed {
            let left = if *wanted == PathState::Absent { &mut self.spared } else { &mut self.changed };
            left.insert(path.into());
            self.steps.remove(path);
        }
        Ok(())
    }

    /// Git's files make sense only together. Where someone else has changed one, all of them stay, and only
    /// lost objects come back. Gives whether there was such a repository.
    fn leave_changed_repositories(&mut self, workspace: &Path) -> bool {
        let folder_of = |path: &PathBuf| git::git_folder(path, workspace).map(Path::to_owned);
        let in_use = self.spared.iter().filter(|path| folder_of(path).as_ref() == Some(path));
        let folders: BTreeSet<PathBuf> = self.changed.iter().chain(in_use).filter_map(folder_of).collect();
        self.steps.retain(|path, step| {
            let brings_back = step.current.state == PathState::Absent
                && (git::is_object(path, workspace) || step.wanted.is_folder());
            brings_back || !folder_of(path).is_some_and(|folder| folders.contains(&folder))
        });
        let found_any = !folders.is_empty();
        self.changed.extend(folders);
        found_any
    }
}

/// Unlike [`is_same`], this counts a folder's mode, and an owner that was recorded.
fn is_already(current: &PathState, wanted: &PathState) -> bool {
    match (current, wanted) {
        (PathState::File { owner, .. }, PathState::File { owner: wanted_owner, .. }) => {
            is_same(current, wanted) && (wanted_owner.is_none() || owner == wanted_owner)
        }
        (PathState::Folder { mode, .. }, PathState::Folder { mode: wanted_mode, owner: None }) => {
            mode == wanted_mode
        }
        _ => current == wanted,
    }
}
