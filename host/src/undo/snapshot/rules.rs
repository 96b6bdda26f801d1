//! Decides which paths a snapshot leaves out as ignored. The rules are read only when a path is in doubt.

use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use ignore::gitignore::{Gitignore, GitignoreBuilder};

use crate::git::index::{MAX_INDEX_BYTES, tracked};
use crate::undo::contents::read_file;
use crate::undo::disk::NameInFolder;

const MAX_RULES_BYTES: usize = 1 << 20;

/// One ignore file, and those that it overrides.
pub struct Rules<'a> {
    pub outer: Option<&'a Rules<'a>>,
    /// The folder that its patterns start from.
    pub folder: &'a Path,
    pub file: PathBuf,
    pub compiled: OnceLock<Gitignore>,
}

impl Rules<'_> {
    pub fn ignore(&self, path: &Path, is_folder: bool) -> bool {
        match self.compiled.get_or_init(|| self.compile()).matched(path, is_folder) {
            ignore::Match::None => self.outer.is_some_and(|outer| outer.ignore(path, is_folder)),
            found => found.is_ignore(),
        }
    }

    fn compile(&self) -> Gitignore {
        let (bytes, mut builder) = (read(&self.file, MAX_RULES_BYTES), GitignoreBuilder::new(self.folder));
        for line in String::from_utf8_lossy(&bytes).trim_start_matches('\u{feff}').lines() {
            // Git skips a pattern that it cannot read, too.
            let _ = builder.add_line(None, line);
        }
        builder.build().unwrap_or_else(|_| Gitignore::empty())
    }
}

/// The files that git tracks in the workspace. No rule makes git ignore one of them.
pub struct Tracked<'a> {
    pub workspace: &'a Path,
    pub index: PathBuf,
    pub paths: OnceLock<Vec<Vec<u8>>>,
}

impl Tracked<'_> {
    /// Whether git tracks this path, or one below it.
    pub fn includes(&self, path: &Path) -> bool {
        let paths = self.paths.get_or_init(|| tracked(&read(&self.index, MAX_INDEX_BYTES)));
        let name = path.strip_prefix(self.workspace).unwrap_or(path).as_os_str().as_bytes();
        let below = [name, b"/"].concat();
        paths.binary_search_by(|tracked| tracked[..].cmp(name)).is_ok()
            || paths
                .get(paths.partition_point(|tracked| *tracked < below))
                .is_some_and(|tracked| tracked.starts_with(&below))
    }
}

/// Empty when the file cannot be read, so that nothing is left out by mistake.
fn read(path: &Path, most: usize) -> Vec<u8> {
    let file = NameInFolder::find(path).ok().flatten().and_then(|place| place.open().ok());
    file.and_then(|file| read_file(&file, most)).unwrap_or_default()
}
