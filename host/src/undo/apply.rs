//! Takes the steps of a plan. They are recorded first, with all that they replace, so that they can be
//! finished after a kill and reversed afterwards.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::io;
use std::path::{Path, PathBuf};

use super::contents::{MAX_SINGLE_SYNCS, sync_file_system};
use super::disk::{self, Identity, NameInFolder};
use super::opened::OpenedFolders;
use super::plan::{Plan, Step};
use super::{ChangeHistory, UndoError, git};
use crate::store::{ChangeSet, FileChange, PathState, SetState, Stage};

impl ChangeHistory {
    /// `touched` are the paths of the set. Gives the files that no longer share their content with all of their
    /// other names.
    pub(super) fn apply(
        &self,
        set: &ChangeSet,
        touched: &[FileChange],
        plan: &Plan,
        opened: &mut OpenedFolders,
        result: SetState,
    ) -> Result<Vec<PathBuf>, UndoError> {
        let kept_bytes = self.keep_replaced(plan)?;

        // The steps of an attempt that was killed say what was there before that attempt.
        let earlier = self.store.changes(set.key, Stage::Planned)?.into_iter();
        let mut recorded: BTreeMap<PathBuf, FileChange> =
            earlier.map(|change| (change.path.clone(), change)).collect();
        for (path, Step { current, wanted, is_forced }) in &plan.steps {
            if *is_forced || !recorded.contains_key(path) {
                recorded.insert(
                    path.clone(),
                    FileChange { path: path.clone(), before: current.state.clone(), after: wanted.clone() },
                );
            }
        }
        recorded.retain(|path, _| !plan.changed.contains(path));
        let is_left = |path: &&Path| {
            let git_folder = git::git_folder(path, self.workspace.root());
            !recorded.contains_key(*path)
                && (plan.changed.contains(git_folder.unwrap_or(path))
                    || plan.lost.contains(*path)
                    || plan.spared.contains(*path))
        };
        let left: Vec<&Path> = touched.iter().map(|change| &*change.path).filter(is_left).collect();
        for (path, &mode) in &opened.0 {
            let state = PathState::Folder { mode, owner: None };
            recorded.entry(path.clone()).or_insert_with(|| FileChange {
                path: path.clone(),
                before: state.clone(),
                after: state,
            });
        }
        let recorded: Vec<_> = recorded.into_values().collect();
        self.store.plan_reversal(set, &recorded, kept_bytes)?;

        for folder in touched.iter().filter_map(|change| change.path.parent()).collect::<BTreeSet<_>>() {
            // A folder that cannot be cleaned shows below, if a step needs it.
            let _ = disk::clear_leftovers(folder);
        }
        let sync_each = plan.steps.len() <= MAX_SINGLE_SYNCS && !set.is_interrupted;
        let parted = self.take_steps(plan, sync_each)?;
        opened.0.clear();
        for FileChange { path, after, .. } in recorded.iter().rev() {
            if let PathState::Folder { mode, owner } = *after {
                self.at(path, |place| place.set_attributes(mode, owner))?;
            }
        }
        if !sync_each {
            let root = self.workspace.root();
            sync_file_system(root).map_err(|cause| self.stopped(root, cause))?;
        }
        self.store.finish_reversal(set.key, result, &left)?;
        Ok(parted)
    }

    /// Puts every file that the plan replaces in the vault. Gives the room that they take.
    fn keep_replaced(&self, plan: &Plan) -> Result<u64, UndoError> {
        let (contents, mut all) = (self.contents(), Vec::new());
        let vault_failed = |cause| self.stopped(&self.vault.undo_folder(), cause);
        contents.prepare().map_err(vault_failed)?;
        for (path, Step { current, .. }) in &plan.steps {
            let Some(digest) = current.state.digest() else { continue };
            let kept = self.at(path, |place| {
                let file = place.open_as_owner()?;
                contents.keep(&file, file.metadata()?.len())
            })?;
            if kept.digest != digest {
                return Err(self.stopped(path, io::Error::other("it has just changed")));
            }
            all.push(kept);
        }
        contents.sync(&all).map_err(vault_failed)
    }

    /// Removals from the inside out, then the rest from the outside in.
    fn take_steps(&self, plan: &Plan, sync_each: bool) -> Result<Vec<PathBuf>, UndoError> {
        let contents = self.contents();
        let change =
            |path: &Path, expected: Option<Identity>, work: &dyn Fn(&NameInFolder) -> io::Result<()>| {
                self.at(path, |place| {
                    if place.identity()? != expected {
                        return Err(io::Error::other("it has just changed"));
                    }
                    work(place)?;
                    if sync_each { place.sync_folder() } else { Ok(()) }
                })
            };
        let is_in_the_way = |Step { current, wanted, .. }: &Step| {
            current.state != PathState::Absent
                && (*wanted == PathState::Absent || current.state.is_folder() != wanted.is_folder())
        };
        for (path, step) in plan.steps.iter().rev().filter(|(_, step)| is_in_the_way(step)) {
            change(path, step.current.file.map(|(identity, _)| identity), &|place| {
                place.remove(&step.current.state)
            })?;
        }
        // For each file with several names: the first one that was put back, and how many others there are left.
        let mut linked: HashMap<(Identity, Option<&str>), (&Path, u64)> = HashMap::new();
        for (path, step @ Step { current, wanted, .. }) in &plan.steps {
            let file = current.file.filter(|_| !is_in_the_way(step));
            let expected = file.map(|(identity, _)| identity);
            match wanted {
                PathState::Absent => {}
                PathState::Folder { .. } if current.state.is_folder() => {}
                PathState::File { mode, owner, .. } if current.state.digest() == wanted.digest() => {
                    change(path, expected, &|place| place.set_attributes(*mode, *owner))?;
                }
                _ => {
                    let shared = file.filter(|(_, names)| *names > 1 && wanted.digest().is_some());
                    let first = shared.map(|(identity, names)| {
                        linked.entry((identity, wanted.digest())).or_insert((path, names))
                    });
                    match first.as_deref().filter(|(first, _)| first != path) {
                        Some((first, _)) => {
                            change(path, expected, &|place| place.link_to(&NameInFolder::require(first)?))?
                        }
                        None => change(path, expected, &|place| place.put(wanted, &contents, sync_each))?,
                    }
                    if let Some((_, left)) = first {
                        *left = left.saturating_sub(1);
                    }
                }
            }
        }
        Ok(linked.into_values().filter(|(_, left)| *left > 0).map(|(path, _)| path.into()).collect())
    }

    fn at<T>(&self, path: &Path, work: impl FnOnce(&NameInFolder) -> io::Result<T>) -> Result<T, UndoError> {
        NameInFolder::require(path).and_then(|place| work(&place)).map_err(|cause| self.stopped(path, cause))
    }

    fn stopped(&self, path: &Path, cause: io::Error) -> UndoError {
        UndoError::Stopped { path: self.workspace.show(path), cause }
    }
}
