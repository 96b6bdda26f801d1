//! Keeps commands from planting *autorun files*: files that other programs run by themselves, such as git's hooks.
//! It covers those that no read-only mount can: files that do not exist yet, files in repositories that a command
//! made, and every one on a system without namespaces.
//!
//! What a command put there is *held*: it gets the ending `.held`, under which nothing runs it, until a person
//! approves it.

use std::collections::BTreeMap;
use std::fs::{self, File, Permissions};
use std::io::{self, Write};
use std::os::unix::fs::{MetadataExt, PermissionsExt, symlink};
use std::path::{Path, PathBuf};

use super::job::{RawPath, is_within};
use crate::git::{self, is_harmless_change};
use crate::system::resolve_with_links;

const HELD: &str = "held";

/// A file that a command wrote, and that waits for a person.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Held {
    pub path: PathBuf,
    pub kept_as: PathBuf,
}

impl Held {
    /// Whether an earlier version is held too.
    pub(super) fn is_repeated(&self) -> bool {
        self.kept_as != self.path.with_added_extension(HELD)
    }

    /// Puts the command's version in place.
    pub fn accept(&self) -> io::Result<()> {
        fs::rename(&self.kept_as, &self.path)
    }
}

#[derive(Clone, PartialEq, Eq)]
enum Content {
    File { bytes: Option<Vec<u8>>, mode: u32 },
    Link(PathBuf),
}

/// The autorun files at one moment.
#[derive(Default)]
pub struct AutorunFiles(BTreeMap<PathBuf, Content>);

/// The real form of each path and the links on the way to it, as far as a command could change them.
pub fn changeable(paths: &[PathBuf], writable: &[RawPath]) -> Vec<PathBuf> {
    let with_links = |path: &PathBuf| {
        let base = writable.iter().find(|root| path.starts_with(root)).map_or(Path::new("/"), |root| root);
        let (real, mut links) = resolve_with_links(base, path.strip_prefix(base).ok()?).ok()?;
        links.push(real);
        Some(links)
    };
    let is_inside = |path: &PathBuf| path.parent().is_some_and(|parent| is_within(parent, writable));
    paths.iter().filter_map(with_links).flatten().filter(is_inside).collect()
}

impl AutorunFiles {
    /// Reads what is at and below `paths`, which come from [`changeable`], but for what is in `skipped`.
    pub fn read(paths: &[PathBuf], skipped: &[RawPath]) -> Self {
        let (mut files, mut pending) = (BTreeMap::new(), paths.to_vec());
        while let Some(path) = pending.pop() {
            let is_inert =
                path.extension().is_some_and(|end| end == "sample" || end == HELD) && !paths.contains(&path);
            if is_inert || is_within(&path, skipped) {
                continue;
            }
            let Ok(found) = path.symlink_metadata() else { continue };
            if found.is_dir() {
                pending.extend(path.read_dir().into_iter().flatten().flatten().map(|entry| entry.path()));
            } else if let Ok(target) = path.read_link() {
                files.insert(path, Content::Link(target));
            } else {
                let bytes = git::read_start(&path).filter(|_| found.len() <= git::MAX_FILE_BYTES);
                files.insert(path, Content::File { bytes, mode: found.mode() });
            }
        }
        Self(files)
    }

    /// The paths whose content in `now` can run something new, and whether each path is new.
    ///
    /// With `redirects_first`, if any link or git config differs, only those are given. They can point git at an
    /// ordinary folder, whose files must not be held as hooks.
    pub fn differences(&self, now: &Self, redirects_first: bool) -> Vec<(PathBuf, bool)> {
        let differs = |(path, content): &(&PathBuf, &Content)| {
            self.0.get(*path) != Some(content) && !is_harmless(path, self.0.get(*path), content)
        };
        let redirects = |(path, content): &(&PathBuf, &Content)| {
            redirects_first && (matches!(content, Content::Link(_)) || redirects_git(path))
        };
        let (first, rest): (Vec<_>, Vec<_>) = now.0.iter().filter(differs).partition(redirects);
        let chosen = if first.is_empty() { rest } else { first };
        chosen.into_iter().map(|(path, _)| (path.clone(), !self.0.contains_key(path))).collect()
    }

    /// Expects the files of a folder that was moved from `old` under `new`. Links and `commondir` are left out,
    /// as they may lead somewhere else from there.
    pub fn follow_move(&mut self, old: &Path, new: &Path) {
        let mut moved = Vec::new();
        for (path, content) in &self.0 {
            if let Ok(inside) = path.strip_prefix(old)
                && matches!(content, Content::File { bytes: Some(_), .. })
                && !path.ends_with("commondir")
            {
                moved.push((new.join(inside), content.clone()));
            }
        }
        for (path, content) in moved {
            self.0.entry(path).or_insert(content);
        }
    }

    /// Holds what is at `path`, and puts back what was there.
    pub fn restore(&self, path: &Path) -> io::Result<Held> {
        let held = set_aside(path)?;
        match self.0.get(path) {
            Some(Content::Link(target)) => symlink(target, path)?,
            Some(Content::File { bytes: Some(bytes), mode }) => {
                let mut file = File::create_new(path)?;
                file.write_all(bytes)?;
                file.set_permissions(Permissions::from_mode(*mode))?;
            }
            _ => {}
        }
        Ok(held)
    }

    /// Takes what `now` has at the `chosen` paths as the state to compare with.
    pub fn adopt(&mut self, now: &mut Self, chosen: impl Fn(&Path) -> bool) {
        self.0.extend(now.0.extract_if(.., |path, _| chosen(path)));
    }
}

/// Whether a path is the config of a git folder.
pub fn is_git_config(path: &Path) -> bool {
    (path.ends_with("config") || path.ends_with("config.worktree")) && path.with_file_name("HEAD").exists()
}

fn redirects_git(path: &Path) -> bool {
    is_git_config(path) || path.ends_with("commondir")
}

fn is_harmless(path: &Path, before: Option<&Content>, after: &Content) -> bool {
    let Content::File { bytes: Some(after), .. } = after else { return false };
    if path.ends_with("commondir") {
        // What `git worktree add` writes.
        return after == b"../..\n"
            && path.ancestors().nth(2).is_some_and(|folder| folder.ends_with("worktrees"));
    }
    is_git_config(path)
        && match before {
            None => is_harmless_change(b"", after),
            Some(Content::File { bytes: Some(before), .. }) => is_harmless_change(before, after),
            Some(_) => false,
        }
}

fn free_name(path: &Path) -> PathBuf {
    let numbered = (2..).map(|number| path.with_added_extension(format!("{number}.{HELD}")));
    let mut names = std::iter::once(path.with_added_extension(HELD)).chain(numbered);
    names.find(|name| name.symlink_metadata().is_err()).unwrap_or_default()
}

fn set_aside(path: &Path) -> io::Result<Held> {
    let held = Held { path: path.into(), kept_as: free_name(path) };
    // A background command may have put a link in the place of a folder since the path was resolved.
    let folder = path.parent().filter(|folder| folder.canonicalize().is_ok_and(|real| real == *folder));
    let folder = folder.ok_or(io::ErrorKind::NotFound)?;
    if fs::rename(path, &held.kept_as).is_err() {
        fs::set_permissions(folder, Permissions::from_mode(folder.metadata()?.mode() | 0o700))?;
        fs::rename(path, &held.kept_as)?;
    }
    Ok(held)
}

/// Holds what has appeared at paths that did not exist. The reaper does this when the host has died.
pub fn set_aside_new(absent: &[RawPath], writable: &[RawPath]) {
    for path in absent {
        let with_links = changeable(&[path.to_path_buf()], writable);
        if let Some(first) = with_links.first().filter(|first| first.symlink_metadata().is_ok()) {
            let _ = set_aside(first);
        }
    }
}

/// Applies a command's change to its copy of git's config, if that is harmless. Otherwise the copy is held.
pub fn apply_draft(path: &Path, before: &[u8], after: &[u8]) -> io::Result<Option<Held>> {
    let write_new = |name: &Path| {
        let mut file = File::create_new(name)?;
        let written = path
            .metadata()
            .and_then(|real| file.set_permissions(real.permissions()))
            .and_then(|()| file.write_all(after));
        if written.is_err() {
            // A lock file that stayed would keep git from ever changing its config.
            let _ = fs::remove_file(name);
        }
        written
    };
    // Git takes the same lock, so no change of the user's is lost.
    let lock = path.with_added_extension("lock");
    if is_harmless_change(before, after) && write_new(&lock).is_ok() {
        if git::read_start(path).is_some_and(|now| now == before) {
            return fs::rename(&lock, path).map(|()| None).inspect_err(|_| _ = fs::remove_file(&lock));
        }
        fs::remove_file(lock)?;
    }
    let kept_as = free_name(path);
    write_new(&kept_as).map(|()| Some(Held { path: path.into(), kept_as }))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_draft_that_cannot_be_applied_leaves_no_lock_file() {
        let folder = tempfile::tempdir().unwrap();
        assert!(apply_draft(&folder.path().join("config"), b"", b"").is_err());
        assert_eq!(folder.path().read_dir().unwrap().count(), 0);
    }
}
