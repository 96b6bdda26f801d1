//! Looks at the workspace before and after each command, and remembers what it saw for the session.

use std::collections::{HashMap, HashSet};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use super::Policy;
use super::autorun::{AutorunFiles, Held, changeable};
use super::job::{RawPath, is_within};
use super::survey::{Findings, Survey};
use crate::access::Workspace;
use crate::git::Repository;

/// Putting back a link or a git config can reveal more autorun files, so an inspection repeats up to this often.
const MAX_ROUNDS: usize = 4;
/// A folder's birth is stamped by a clock that lags by up to one tick of the kernel.
const CLOCK_LAG: Duration = Duration::from_millis(10);

pub struct Inspector {
    survey: Survey,
    repositories: Vec<Repository>,
    /// The git folders that this session's commands made. They get no mounts, so that commands can remove them.
    made_here: HashSet<PathBuf>,
    /// The autorun files of projects in subfolders, and when each folder was made.
    nested: Vec<(PathBuf, Option<SystemTime>)>,
    /// The folders of those projects.
    project_folders: Vec<PathBuf>,
    watch: Option<Watch>,
}

/// What the commands that are running could change.
struct Watch {
    writable: Vec<RawPath>,
    /// Paths that mounts protect from every running command, so a change there is the user's.
    mounted: Vec<RawPath>,
    files: AutorunFiles,
    started: SystemTime,
    /// Where each project folder and git folder was last seen, by its device and inode.
    folders: HashMap<(u64, u64), PathBuf>,
}

/// What was found after a command.
#[derive(Default)]
pub struct Inspection {
    pub held: Vec<Held>,
    /// Autorun files that have changed and stay so.
    pub changed: Vec<PathBuf>,
}

impl Inspector {
    pub fn new(policy: &Policy) -> Self {
        Self {
            survey: Survey::load(policy),
            repositories: Vec::new(),
            made_here: HashSet::new(),
            nested: Vec::new(),
            project_folders: Vec::new(),
            watch: None,
        }
    }

    pub fn env_files(&mut self, workspace: &Workspace) -> Vec<PathBuf> {
        self.survey.env_files(workspace)
    }

    /// Surveys the workspace without changing which repositories and autorun files are watched.
    pub fn peek(&mut self, workspace: &Workspace) -> Findings {
        self.survey.take(workspace)
    }

    pub fn survey(&mut self, workspace: &Workspace) -> Findings {
        let mut findings = self.survey.take(workspace);
        let born = |entry: &Path| entry.parent()?.metadata().and_then(|folder| folder.created()).ok();
        let paths = |entry: &PathBuf| {
            let born = born(entry);
            workspace.autorun_paths_at(entry).into_iter().map(move |path| (path, born))
        };
        self.nested = findings.autorun_entries.iter().flat_map(paths).collect();
        self.project_folders =
            findings.autorun_entries.iter().filter_map(|entry| Some(entry.parent()?.into())).collect();
        let inner: Vec<_> = findings.repositories.iter().flat_map(Repository::inner_folders).collect();
        findings.repositories.extend(inner.iter().map(|folder| Repository::bare(folder)));
        let mut seen = HashSet::new();
        findings.repositories.retain(|repository| seen.insert(repository.own.clone()));
        self.repositories = findings.repositories.clone();
        findings
    }

    /// The repositories that were there before this session's commands.
    pub fn users_repositories(&self) -> Vec<Repository> {
        self.repositories
            .iter()
            .filter(|repository| !self.made_here.contains(&repository.own))
            .cloned()
            .collect()
    }

    /// Notes the autorun files before a command that can write. `is_alone` says that no other command
    /// that can write is running.
    pub fn begin(
        &mut self,
        workspace: &Workspace,
        writable: &[RawPath],
        mounted: Vec<RawPath>,
        is_alone: bool,
    ) {
        let Some(earlier) = self.watch.as_mut().filter(|_| !is_alone) else {
            let (files, started) = (AutorunFiles::default(), SystemTime::now());
            self.watch =
                Some(Watch { writable: writable.into(), mounted, files, started, folders: HashMap::new() });
            return self.accept(workspace, |_| true);
        };
        // The earlier state stands, or a background command's file would pass for one that was always there.
        let before = std::mem::take(&mut earlier.mounted);
        earlier.mounted.extend(before.iter().filter(|path| is_within(path, &mounted)).cloned());
        earlier.mounted.extend(mounted.into_iter().filter(|path| is_within(path, &before)));
        earlier.mounted.sort();
        earlier.mounted.dedup();
        self.accept(workspace, |path| is_within(path, &before));
    }

    /// Treats the current content of the `chosen` files as approved.
    pub fn accept(&mut self, workspace: &Workspace, chosen: impl Fn(&Path) -> bool) {
        self.follow_moves();
        let mut now = self.read(workspace);
        if let Some(watch) = &mut self.watch {
            watch.files.adopt(&mut now, chosen);
        }
    }

    /// A project or a repository that is moved as a whole keeps its autorun files. A single file that is moved or
    /// copied into another folder is new there.
    fn follow_moves(&mut self) {
        let Some(watch) = &mut self.watch else { return };
        let git_folders =
            self.repositories.iter().flat_map(|repository| [&repository.own, &repository.worktree]);
        for folder in self.project_folders.iter().chain(git_folders) {
            if let Ok(found) = folder.symlink_metadata()
                && let Some(old) = watch.folders.insert((found.dev(), found.ino()), folder.clone())
                && old != *folder
            {
                watch.files.follow_move(&old, folder);
            }
        }
    }

    fn read(&self, workspace: &Workspace) -> AutorunFiles {
        let Some(watch) = &self.watch else { return AutorunFiles::default() };
        let mut paths = workspace.autorun_paths(&self.repositories);
        // No editor or agent is open on a folder that the command made, as by a clone or a generator.
        let in_old_folders =
            self.nested.iter().filter(|(_, born)| born.is_none_or(|born| born + CLOCK_LAG < watch.started));
        paths.extend(in_old_folders.map(|(path, _)| path.clone()));
        AutorunFiles::read(&changeable(&paths, &watch.writable), &watch.mounted)
    }

    pub fn find_new_repositories(&mut self, workspace: &Workspace) {
        let known: HashSet<_> = self.repositories.iter().map(|repository| repository.own.clone()).collect();
        let found = self.survey(workspace).repositories.into_iter().map(|repository| repository.own);
        self.made_here.extend(found.filter(|folder| !known.contains(folder)));
    }

    /// Holds the autorun files that have appeared. Those that have changed are put back too if `restores`.
    /// Otherwise the change may as well be the user's.
    pub fn inspect(&mut self, workspace: &Workspace, restores: bool) -> Inspection {
        let mut inspection = Inspection::default();
        for round in 1..=MAX_ROUNDS {
            self.follow_moves();
            let mut now = self.read(workspace);
            let Some(watch) = &mut self.watch else { break };
            let differences = watch.files.differences(&now, round < MAX_ROUNDS);
            if differences.is_empty() {
                break;
            }
            for (path, is_new) in differences {
                let held = if is_new || restores { watch.files.restore(&path).ok() } else { None };
                match held {
                    Some(held) => inspection.held.push(held),
                    None => {
                        watch.files.adopt(&mut now, |other| other == path);
                        inspection.changed.push(path);
                    }
                }
            }
            self.survey(workspace);
        }
        inspection
    }
}
