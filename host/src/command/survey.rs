//! Finds the protected files and the repositories in a workspace, at any depth, before each command.
//!
//! A folder is listed again only when its change time differs, which no program can set back. The listings are
//! kept in a file, so that a new process need not list every folder again.

use std::collections::HashMap;
use std::ffi::{OsStr, OsString};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::Policy;
use crate::access::rules::DeniedPaths;
use crate::access::{Protection, Workspace, has_env_file_name, starts_autorun_name};
use crate::git::{Repository, index};
use crate::system::{self, time};

/// These hold other people's packages, with sample keys that their code needs.
const PACKAGE_FOLDERS: [&str; 2] = ["node_modules", "site-packages"];
/// A deeper folder is hidden whole.
const MAX_DEPTH: usize = 200;
/// How many folders beside the workspace are looked into.
const MAX_NEIGHBOURS: usize = 200;
/// How deep the rest of an enclosing repository is searched.
const AROUND_DEPTH: usize = 8;
/// Fewer folders are listed about as fast as their listings are loaded.
const MIN_SAVED_FOLDERS: usize = 50;
/// Some file systems keep only even seconds. On the others, the clock of change times lags by up to one tick.
const COARSE_TICK_MS: i64 = 2000;
const TICK_MS: i64 = 20;

/// An inode and its change time, in seconds and nanoseconds.
type Stamp = (u64, i64, i64);

#[derive(Default)]
pub struct Findings {
    pub protected: Vec<(PathBuf, Protection)>,
    pub repositories: Vec<Repository>,
    /// Entries such as `.vscode`.
    pub autorun_entries: Vec<PathBuf>,
}

#[derive(Default, Serialize, Deserialize)]
struct Listing {
    stamp: Option<Stamp>,
    /// Sorted by name.
    folders: Vec<(OsString, Listing)>,
    protected: Vec<(OsString, Protection)>,
    autorun_entries: Vec<OsString>,
    has_git: bool,
    is_git_folder: bool,
    /// What it holds is not known, though a command could change its mode and look.
    is_unlisted: bool,
}

#[derive(Default, Serialize, Deserialize)]
struct Listings {
    /// The settings by which entries were sorted out.
    settings: String,
    workspace: Listing,
    /// The folders above the workspace, the nearest first. Only that one has its folders listed.
    above: Vec<Listing>,
    /// The rest of the repository that the workspace is a part of.
    around: Listing,
    /// By git folder: the stamp of its index, and the submodules that it names in package folders.
    submodules: HashMap<OsString, (Option<Stamp>, Vec<OsString>)>,
}

pub struct Survey {
    listings: Listings,
    denied: DeniedPaths,
    file: PathBuf,
}

struct Walk<'a> {
    workspace: &'a Workspace,
    denied: &'a DeniedPaths,
    now: i64,
    has_changed: AtomicBool,
}

impl Survey {
    pub fn load(policy: &Policy) -> Self {
        let settings =
            format!("{} {:?} {:?}", env!("CARGO_PKG_VERSION"), policy.patterns, policy.denied.globs);
        let file = policy.folder.join("survey");
        let saved = system::read_checked::<Listings>(&file, b"").filter(|saved| saved.settings == settings);
        let denied = policy.denied.clone();
        Self { listings: saved.unwrap_or(Listings { settings, ..Listings::default() }), denied, file }
    }

    /// The workspace's protected env files. Of a folder that holds the user's home, only the top is searched.
    pub fn env_files(&mut self, workspace: &Workspace) -> Vec<PathBuf> {
        let walk = Walk::new(workspace, &self.denied);
        let (root, mut findings) = (workspace.root(), Findings::default());
        let is_project =
            workspace.check().is_ok() && !std::env::home_dir().is_some_and(|home| home.starts_with(root));
        let (listing, levels) =
            if is_project { (&mut self.listings.workspace, MAX_DEPTH) } else { (&mut Listing::default(), 1) };
        walk.refresh(listing, root, levels);
        listing.gather(root, &mut findings);
        // Looking must not create the home.
        let has_home = || workspace.own_folders().first().is_some_and(|home| home.is_dir());
        if is_project && walk.has_changed.load(Relaxed) && listing.count() >= MIN_SAVED_FOLDERS && has_home()
        {
            self.file.parent().map(system::private_folder);
            self.save();
        }
        let protected = findings.protected.into_iter().filter(|(_, kind)| *kind != Protection::ReadOnly);
        protected.map(|(path, _)| path).filter(|path| has_env_file_name(path) && path.is_file()).collect()
    }

    /// Without the file, the next process only has more to list.
    fn save(&self) {
        let _ = system::write_checked(&self.file, b"", &self.listings, false);
    }

    pub fn take(&mut self, workspace: &Workspace) -> Findings {
        let walk = Walk::new(workspace, &self.denied);
        let (root, mut findings) = (workspace.root(), Findings::default());
        walk.refresh(&mut self.listings.workspace, root, MAX_DEPTH);
        self.listings.workspace.gather(root, &mut findings);
        if let Some(outer) = root.parent().and_then(Repository::enclosing) {
            // A repository of dotfiles holds the whole home.
            if !std::env::home_dir().is_some_and(|home| home.starts_with(&outer.worktree)) {
                walk.refresh(&mut self.listings.around, &outer.worktree, AROUND_DEPTH);
                self.listings.around.gather_secrets(&outer.worktree, &mut findings);
            }
            findings.repositories.push(outer);
        }
        walk.add_submodules(&mut self.listings.submodules, &mut findings.repositories);
        let has_changed = walk.has_changed.load(Relaxed);

        // Programs look for an env file in the folders above, and other projects lie beside this one.
        self.listings.above.resize_with(root.ancestors().count() - 1, Listing::default);
        for (index, (listing, folder)) in
            self.listings.above.iter_mut().zip(root.ancestors().skip(1)).enumerate()
        {
            // A folder that all users share, such as `/tmp`, can be crowded and always changes.
            if folder.metadata().is_ok_and(|found| found.mode() & 0o1000 == 0) {
                walk.refresh(listing, folder, usize::from(index == 0));
                listing.gather_secrets(folder, &mut findings);
            }
        }
        findings.protected.sort_by(|a, b| a.0.cmp(&b.0));
        findings.protected.dedup();
        if has_changed {
            self.save();
        }
        findings
    }
}

impl<'a> Walk<'a> {
    fn new(workspace: &'a Workspace, denied: &'a DeniedPaths) -> Self {
        Self { workspace, denied, now: time::now(), has_changed: AtomicBool::new(false) }
    }

    /// The stamp of a path, if a later change is sure to give another.
    fn stamp(&self, path: &Path) -> Option<Stamp> {
        let found = path.symlink_metadata().ok()?;
        let tick = if found.ctime_nsec() == 0 { COARSE_TICK_MS } else { TICK_MS };
        let is_settled = found.ctime() * 1000 + found.ctime_nsec() / 1_000_000 + tick < self.now;
        is_settled.then(|| (found.ino(), found.ctime(), found.ctime_nsec()))
    }

    /// Adds the repositories in package folders that an index names, since `git status` enters those.
    fn add_submodules(
        &self,
        known: &mut HashMap<OsString, (Option<Stamp>, Vec<OsString>)>,
        repositories: &mut Vec<Repository>,
    ) {
        let (mut old, mut next) = (std::mem::take(known), 0);
        while let Some(repository) = repositories.get(next).cloned() {
            next += 1;
            let (key, index) = (repository.own.as_os_str(), repository.own.join("index"));
            if known.contains_key(key) || !index.exists() {
                continue;
            }
            let stamp = self.stamp(&index);
            let unchanged = old.remove(key).filter(|(old, _)| stamp.is_some() && *old == stamp);
            let paths = unchanged.map_or_else(|| self.packaged_submodules(&repository), |(_, paths)| paths);
            repositories
                .extend(paths.iter().filter_map(|path| Repository::at(&repository.worktree.join(path))));
            known.insert(key.into(), (stamp, paths));
        }
    }

    fn packaged_submodules(&self, repository: &Repository) -> Vec<OsString> {
        self.has_changed.store(true, Relaxed);
        let mut paths = index::submodules(&repository.read_index()).unwrap_or_else(|| {
            // A split index, which may name any of them.
            let walk =
                ignore::WalkBuilder::new(self.workspace.root()).standard_filters(false).build().flatten();
            let marks = walk.filter(|entry| entry.file_name() == ".git");
            marks.filter_map(|entry| Some(entry.path().parent()?.into())).collect()
        });
        paths.retain(|path| {
            Path::new(path).iter().any(|name| PACKAGE_FOLDERS.map(OsStr::new).contains(&name))
        });
        paths
    }

    fn refresh(&self, listing: &mut Listing, folder: &Path, levels: usize) {
        let stamp = self.stamp(folder);
        if stamp.is_none() || stamp != listing.stamp {
            self.list(listing, folder, levels);
            listing.stamp = stamp;
            self.has_changed.store(true, Relaxed);
        }
        let inner =
            |(name, inner): &mut (OsString, Listing)| self.refresh(inner, &folder.join(name), levels - 1);
        match listing.folders.len() {
            ..16 => listing.folders.iter_mut().for_each(inner),
            _ => listing.folders.par_iter_mut().with_min_len(8).for_each(inner),
        }
    }

    fn list(&self, listing: &mut Listing, folder: &Path, levels: usize) {
        let root = self.workspace.root();
        let mut old = std::mem::take(listing).folders;
        // `.` makes this fail for a folder that may be listed but not entered, whose files cannot be examined.
        let Ok(entries) = folder.join(".").read_dir() else {
            listing.is_unlisted = folder.symlink_metadata().is_ok();
            return;
        };
        let (inside, mut git_marks) = (folder.strip_prefix(root).ok(), 0);
        for entry in entries.flatten() {
            let (name, is_folder) = (entry.file_name(), entry.file_type().is_ok_and(|kind| kind.is_dir()));
            git_marks +=
                usize::from(["HEAD", "refs", "objects", "commondir"].map(OsStr::new).contains(&&*name));
            let is_denied = !self.denied.globs.is_empty()
                && inside.is_some_and(|path| self.denied.covers(&path.join(&name)));
            let protection = if is_denied {
                Some(Protection::Hidden)
            } else {
                self.workspace.protection(folder, &name, is_folder)
            };
            listing.protected.extend(protection.map(|protection| (name.clone(), protection)));
            if starts_autorun_name(&name) {
                listing.autorun_entries.push(name.clone());
            }
            if name == ".git" {
                listing.has_git = true;
            } else if is_folder
                && protection != Some(Protection::Hidden)
                && !PACKAGE_FOLDERS.map(OsStr::new).contains(&&*name)
            {
                match (levels, inside) {
                    (0, Some(_)) => listing.protected.push((name, Protection::Hidden)),
                    (0, None) => {}
                    (_, None) if listing.folders.len() >= MAX_NEIGHBOURS || entry.path() == root => {}
                    _ => {
                        let known = old.binary_search_by(|(known, _)| known.cmp(&name));
                        let inner = known.map(|index| std::mem::take(&mut old[index].1)).unwrap_or_default();
                        listing.folders.push((name, inner));
                    }
                }
            }
        }
        listing.folders.sort_by(|a, b| a.0.cmp(&b.0));
        listing.is_git_folder = git_marks >= 3;
    }
}

impl Listing {
    fn count(&self) -> usize {
        1 + self.folders.iter().map(|(_, inner)| inner.count()).sum::<usize>()
    }

    fn gather(&self, folder: &Path, findings: &mut Findings) {
        findings
            .protected
            .extend(self.protected.iter().map(|(name, protection)| (folder.join(name), *protection)));
        findings.autorun_entries.extend(self.autorun_entries.iter().map(|name| folder.join(name)));
        if self.is_unlisted {
            findings.protected.push((folder.into(), Protection::Hidden));
        }
        if self.has_git {
            findings.repositories.extend(Repository::at(folder));
        }
        if self.is_git_folder {
            findings.repositories.push(Repository::bare(folder));
        }
        self.folders.iter().for_each(|(name, inner)| inner.gather(&folder.join(name), findings));
    }

    /// Outside the workspace everything is read-only already.
    fn gather_secrets(&self, folder: &Path, findings: &mut Findings) {
        let secret = self
            .protected
            .iter()
            .filter(|(_, kind)| matches!(kind, Protection::EnvFile | Protection::KeyFile));
        findings.protected.extend(secret.map(|(name, protection)| (folder.join(name), *protection)));
        self.folders.iter().for_each(|(name, inner)| inner.gather_secrets(&folder.join(name), findings));
    }
}
