//! A sorted walk of a tree that leaves out what git ignores, and follows no link.

use std::ffi::OsString;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use cap_fs_ext::DirExt;
use cap_std::fs::{Dir, FileType};
use globset::{GlobBuilder, GlobMatcher};
use rustix::buffer::spare_capacity;

use super::skipped::{Reason, Skipped};
use super::{Fault, Files, sorted_entries};
use crate::access::Use;
use crate::git::ignore::Ignores;

/// Each level holds an open folder.
pub(super) const MAX_DEPTH: usize = 128;
const MAX_OPEN_WALKS: usize = 8;
/// Compiling a pattern cannot be interrupted.
const MAX_PATTERN_BYTES: usize = 1024;
const MAX_LOADED_BYTES: u64 = 8 << 20;

pub struct Walk {
    start: PathBuf,
    /// The glob, and whether it is matched against the file name alone.
    glob: Option<(GlobMatcher, bool)>,
    levels: Vec<Level>,
    pub skipped: Skipped,
    _counted: Arc<()>,
}

struct Level {
    folder: Dir,
    path: PathBuf,
    ignores: Ignores,
    entries: std::vec::IntoIter<(OsString, FileType)>,
}

impl Level {
    fn enter(&self, name: &OsString, path: PathBuf) -> io::Result<Self> {
        let folder = self.folder.open_dir_nofollow(name)?;
        let entries = sorted_entries(&folder)?;
        let has = |wanted: &str| entries.iter().any(|(name, _)| name == wanted);
        let ignores = self.ignores.enter(&path, has(".git"), has(".gitignore"));
        Ok(Self { folder, path, ignores, entries: entries.into_iter() })
    }
}

impl Files {
    pub fn walk(&self, start: &Path, glob: Option<&str>) -> Result<Walk, Fault> {
        if glob.is_some_and(|glob| glob.len() > MAX_PATTERN_BYTES) {
            return Err(io::Error::other(format!("a glob has {MAX_PATTERN_BYTES} bytes at most")).into());
        }
        if Arc::strong_count(&self.walks) > MAX_OPEN_WALKS {
            return Err(
                io::Error::other(format!("a call may have {MAX_OPEN_WALKS} walks open at once")).into()
            );
        }
        let compile = |glob: &str| {
            let built = GlobBuilder::new(glob.trim_start_matches("./")).literal_separator(true).build();
            built.map(|built| (built.compile_matcher(), !glob.contains('/'))).map_err(io::Error::other)
        };
        let glob = glob.filter(|glob| !glob.is_empty()).map(compile).transpose()?;
        self.publish_closed();
        let found = self.stat(start)?;
        let level = if found.is_dir() {
            let folder = self.folder(start)?;
            let (ignores, entries) =
                (Ignores::starting_at(start, self.root()), sorted_entries(&folder)?.into_iter());
            Level { folder, path: start.into(), ignores, entries }
        } else {
            let (folder, name) = self.parent(start)?;
            let entries = vec![(name.to_owned(), found.file_type())].into_iter();
            Level { folder, path: super::split(start).0.into(), ignores: Ignores::default(), entries }
        };
        self.touch("walk", start);
        Ok(Walk {
            start: start.into(),
            glob,
            levels: vec![level],
            skipped: Skipped::default(),
            _counted: self.walks.clone(),
        })
    }
}

impl Walk {
    /// The next entry's real path and type.
    pub fn next(&mut self, files: &Files) -> Option<(PathBuf, FileType)> {
        while !files.stop.is_due() {
            let level = self.levels.last_mut()?;
            let Some((name, kind)) = level.entries.next() else {
                self.levels.pop();
                continue;
            };
            let path = level.path.join(&name);
            let wanted = self.glob.as_ref().is_none_or(|(glob, name_only)| {
                if kind.is_dir() {
                    false
                } else if *name_only {
                    glob.is_match(&name)
                } else {
                    [&self.start, files.root()]
                        .iter()
                        .any(|base| path.strip_prefix(base).is_ok_and(|rest| glob.is_match(rest)))
                }
            });
            if name == ".git" || !(wanted || kind.is_dir()) {
                continue;
            }
            if !files.capability.allows(&path, Use::Read) {
                self.skipped.add(Reason::Protected, path, kind.is_dir());
                continue;
            }
            if level.ignores.leave_out(&path, kind.is_dir()) {
                let reason =
                    if wanted && self.glob.is_some() { Reason::IgnoredMatch } else { Reason::Ignored };
                self.skipped.add(reason, path, kind.is_dir());
                continue;
            }
            if kind.is_dir() {
                match level.enter(&name, path.clone()) {
                    Ok(_) if self.levels.len() >= MAX_DEPTH => {
                        self.skipped.add(Reason::TooDeep, path.clone(), true)
                    }
                    Ok(inner) => self.levels.push(inner),
                    Err(_) => self.skipped.add(Reason::Unreadable, path.clone(), true),
                }
            }
            if wanted {
                return Some((path, kind));
            }
        }
        None
    }

    /// The bytes of the file that `next` has just given.
    pub fn load(&self, files: &Files, path: &Path) -> Option<Vec<u8>> {
        let (file, found) = files.open_in(&self.levels.last()?.folder, path.file_name()?, path).ok()?;
        let length = usize::try_from(found.len()).ok().filter(|_| found.len() <= MAX_LOADED_BYTES)?;
        // The standard library would zero the buffer first, or read once more to find the end.
        let mut content = Vec::with_capacity(length);
        while content.len() < length && rustix::io::read(&file, spare_capacity(&mut content)).ok()? > 0 {}
        files.note_secrets(&content);
        Some(content)
    }
}
