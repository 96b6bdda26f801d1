//! Looks at the workspace before and after each command, and remembers what it saw for the session.

use std::collections::HashSet;
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;

use super::Policy;
use super::autorun::{AutorunFiles, Held, changeable};
use super::job::RawPath;
use super::survey::{Findings, Survey};
use crate::access::Workspace;
use crate::git::Repository;
use crate::git::index::Index;

/// Each round holds what the one before uncovered.
const MAX_ROUNDS: usize = 4;

pub struct Inspector {
    survey: Survey,
    repositories: Vec<Repository>,
    /// The git folders that this session's commands made. They get no mounts, so that commands can remove them.
    made_here: HashSet<PathBuf>,
    /// Submodules that the survey does not find, as in `node_modules`.
    unsurveyed: Vec<PathBuf>,
    watch: Option<Watch>,
}

/// What the commands that are running could change.
struct Watch {
    writable: Vec<RawPath>,
    /// Mounts keep all of those commands from these, so a change there is the user's.
    mounted: Vec<RawPath>,
    files: AutorunFiles,
    index_changed: Option<(i64, i64)>,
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
        let (repositories, made_here, unsurveyed) = Default::default();
        Self { survey: Survey::load(policy), repositories, made_here, unsurveyed, watch: None }
    }

    pub fn survey(&mut self, workspace: &Workspace) -> Findings {
        let mut findings = self.survey.take(workspace);
        findings.repositories.extend(self.unsurveyed.iter().filter_map(|folder| Repository::at(folder)));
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

    /// Notes the autorun files before a command that can write. `is_alone` says that no other such runs.
    pub fn begin(
        &mut self,
        workspace: &Workspace,
        writable: &[RawPath],
        mut mounted: Vec<RawPath>,
        is_alone: bool,
    ) {
        if let Some(earlier) = self.watch.as_ref().filter(|_| !is_alone) {
            mounted.retain(|path| earlier.mounted.contains(path));
        }
        let (files, index_changed) = (AutorunFiles::default(), None);
        self.watch = Some(Watch { writable: writable.into(), mounted, files, index_changed });
        self.accept_all(workspace);
    }

    /// Takes the files as they are now for approved.
    pub fn accept_all(&mut self, workspace: &Workspace) {
        let (now, index_changed) = (self.read(workspace), self.index_changed(workspace));
        if let Some(watch) = &mut self.watch {
            watch.files = now;
            watch.index_changed = index_changed;
        }
    }

    fn read(&self, workspace: &Workspace) -> AutorunFiles {
        let Some(watch) = &self.watch else { return AutorunFiles::default() };
        AutorunFiles::read(
            &changeable(&workspace.autorun_paths(&self.repositories), &watch.writable),
            &watch.mounted,
        )
    }

    fn index_changed(&self, workspace: &Workspace) -> Option<(i64, i64)> {
        let own = self.repositories.iter().find(|repository| repository.worktree == workspace.root())?;
        own.own.join("index").metadata().ok().map(|index| (index.ctime(), index.ctime_nsec()))
    }

    /// Looks for repositories that commands have made, or have named in the index, where git will enter them.
    pub fn find_new_repositories(&mut self, workspace: &Workspace) {
        let known: HashSet<_> = self.repositories.iter().map(|repository| repository.own.clone()).collect();
        if self.watch.as_ref().is_some_and(|watch| watch.index_changed != self.index_changed(workspace)) {
            let index = Repository::at(workspace.root()).map(|own| own.read_index()).unwrap_or_default();
            self.unsurveyed =
                Index::parse(&index).submodules().map(|path| workspace.root().join(path)).collect();
        }
        let found = self.survey(workspace).repositories.into_iter().map(|repository| repository.own);
        self.made_here.extend(found.filter(|folder| !known.contains(folder)));
    }

    /// Holds the autorun files that have appeared. Those that have changed are put back too if `restores`.
    /// Otherwise the change may as well be the user's.
    pub fn inspect(&mut self, workspace: &Workspace, restores: bool) -> Inspection {
        let mut inspection = Inspection::default();
        for round in 1..=MAX_ROUNDS {
            let mut now = self.read(workspace);
            let Some(watch) = &mut self.watch else { break };
            let differences = watch.files.differences(&now, round < MAX_ROUNDS);
            if differences.is_empty() {
                break;
            }
            for (path, is_new) in differences {
                match (is_new || restores).then(|| watch.files.restore(&path).ok()).flatten() {
                    Some(held) => inspection.held.push(held),
                    None => {
                        watch.files.adopt(&mut now, &path);
                        inspection.changed.push(path);
                    }
                }
            }
            self.survey(workspace);
        }
        inspection
    }
}
