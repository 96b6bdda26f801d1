//! A sorted walk of a tree that honours `.gitignore` and follows no link.

use std::ffi::OsString;
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use cap_fs_ext::DirExt;
use cap_std::fs::{Dir, FileType};
use globset::{GlobBuilder, GlobMatcher};
use ignore::gitignore::{Gitignore, GitignoreBuilder};
use rustix::buffer::spare_capacity;

use super::{Fault, Files, open_regular, sorted_entries};
use crate::access::Use;

/// Each level holds an open folder.
const MAX_DEPTH: usize = 128;
const MAX_OPEN_WALKS: usize = 8;
/// Compiling patterns cannot be interrupted.
const MAX_PATTERN_BYTES: usize = 1024;
const MAX_IGNORE_BYTES: u64 = 128 << 10;
const MAX_LOADED_BYTES: u64 = 8 << 20;

pub struct Walk {
    start: PathBuf,
    /// With whether it applies to the name alone.
    glob: Option<(GlobMatcher, bool)>,
    /// The rules of the folders above the start, outermost first.
    outer_rules: Vec<Gitignore>,
    levels: Vec<Level>,
    _counted: Arc<()>,
}

struct Level {
    folder: Dir,
    path: PathBuf,
    rules: Option<Gitignore>,
    entries: std::vec::IntoIter<(OsString, FileType)>,
}

impl Level {
    fn open(folder: Dir, path: PathBuf) -> io::Result<Self> {
        let entries = sorted_entries(&folder)?;
        let has_rules = entries.iter().any(|(name, _)| name == ".gitignore");
        let rules = has_rules.then(|| rules(&folder, &path, ".gitignore")).flatten();
        Ok(Self { folder, path, rules, entries: entries.into_iter() })
    }
}

fn rules(folder: &Dir, path: &Path, name: &str) -> Option<Gitignore> {
    let mut bytes = Vec::new();
    open_regular(folder, name.as_ref()).ok()?.0.take(MAX_IGNORE_BYTES).read_to_end(&mut bytes).ok()?;
    let mut builder = GitignoreBuilder::new(path);
    for line in String::from_utf8_lossy(&bytes)
        .trim_start_matches('\u{feff}')
        .lines()
        .filter(|line| line.len() <= MAX_PATTERN_BYTES)
    {
        // Git skips a pattern that it cannot read, too.
        let _ = builder.add_line(None, line);
    }
    builder.build().ok()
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
        let mut walk = Walk {
            start: start.into(),
            glob,
            outer_rules: Vec::new(),
            levels: Vec::new(),
            _counted: self.walks.clone(),
        };
        let found = self.stat(start)?;
        if found.is_dir() {
            let above = start.ancestors().skip(1).take_while(|folder| folder.starts_with(self.root()));
            walk.outer_rules
                .extend(above.filter_map(|path| rules(&self.folder(path).ok()?, path, ".gitignore")));
            if start.starts_with(self.root()) {
                walk.outer_rules.extend(rules(&self.folder(self.root())?, self.root(), ".git/info/exclude"));
            }
            walk.outer_rules.reverse();
            walk.levels.push(Level::open(self.folder(start)?, start.into())?);
        } else {
            let (folder, name) = self.parent(start)?;
            let entries = vec![(name.to_owned(), found.file_type())].into_iter();
            walk.levels.push(Level { folder, path: super::split(start).0.into(), rules: None, entries });
        }
        self.touch("walk", start);
        Ok(walk)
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
            if name == ".git" || self.is_ignored(&path, kind.is_dir()) {
                continue;
            }
            let wanted = self.glob.as_ref().is_none_or(|(glob, name_only)| match name_only {
                _ if kind.is_dir() => false,
                true => glob.is_match(&name),
                false => [&self.start, files.root()]
                    .iter()
                    .any(|base| path.strip_prefix(base).is_ok_and(|rest| glob.is_match(rest))),
            });
            if !(wanted || kind.is_dir()) || !files.capability.allows(&path, Use::Read) {
                continue;
            }
            if kind.is_dir() && self.levels.len() < MAX_DEPTH {
                let folder = self.levels.last()?.folder.open_dir_nofollow(&name);
                self.levels.extend(folder.and_then(|folder| Level::open(folder, path.clone())));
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
        Some(content)
    }

    fn is_ignored(&self, path: &Path, is_folder: bool) -> bool {
        let inner = self.levels.iter().filter_map(|level| level.rules.as_ref());
        let mut verdicts =
            self.outer_rules.iter().chain(inner).rev().map(|rules| rules.matched(path, is_folder));
        verdicts.find(|verdict| !verdict.is_none()).is_some_and(|verdict| verdict.is_ignore())
    }
}
