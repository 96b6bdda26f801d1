//! Decides which paths a snapshot leaves out as ignored. The rules are read only when a path is in doubt.

use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use crate::git::ignore::{MAX_IGNORE_BYTES, Patterns, is_tracked};
use crate::git::index::{MAX_INDEX_BYTES, tracked};
use crate::undo::contents::read_file;
use crate::undo::disk::NameInFolder;

/// One ignore file, and those that it overrides.
pub struct Rules<'a> {
    pub outer: Option<&'a Rules<'a>>,
    /// The folder that its patterns start from.
    pub folder: &'a Path,
    pub file: PathBuf,
    pub compiled: OnceLock<Patterns>,
}

impl Rules<'_> {
    pub fn ignore(&self, path: &Path, is_folder: bool) -> bool {
        let patterns =
            self.compiled.get_or_init(|| Patterns::parse(&read(&self.file, MAX_IGNORE_BYTES as usize)));
        let own = patterns.ignore(self.folder, path, is_folder, false);
        own.unwrap_or_else(|| self.outer.is_some_and(|outer| outer.ignore(path, is_folder)))
    }
}

/// The files that git tracks in the workspace. No rule makes git ignore one of them.
pub struct Tracked<'a> {
    pub workspace: &'a Path,
    pub git_folder: PathBuf,
    pub paths: OnceLock<Vec<Vec<u8>>>,
}

impl Tracked<'_> {
    /// Whether git tracks this path, or one below it.
    pub fn includes(&self, path: &Path) -> bool {
        let paths =
            self.paths.get_or_init(|| tracked(|name| read(&self.git_folder.join(name), MAX_INDEX_BYTES)));
        is_tracked(paths, path.strip_prefix(self.workspace).unwrap_or(path).as_os_str().as_bytes())
    }
}

/// Empty when the file cannot be read, so that nothing is left out by mistake.
fn read(path: &Path, most: usize) -> Vec<u8> {
    let file = NameInFolder::find(path).ok().flatten().and_then(|place| place.open().ok());
    file.and_then(|file| read_file(&file, most)).unwrap_or_default()
}
