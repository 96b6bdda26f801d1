//! Reads git's own files. It never runs git, whose config can name programs to run.

mod config;
pub mod ignore;
pub mod index;
mod outside;
mod repository;
mod worktrees;

use std::io::Read;
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;

pub use config::{Setting, is_harmless_change, parse_config};
pub use outside::outside_folders;
pub use repository::Repository;
pub use worktrees::in_each_worktree;

/// The most that is read of a file other than the index.
pub const MAX_FILE_BYTES: u64 = 1 << 20;

/// The start of a regular file.
pub fn read_start(path: &Path) -> Option<Vec<u8>> {
    read_at_most(path, MAX_FILE_BYTES)
}

/// Gives `None` for all but a regular file. A command may have left a FIFO in its place.
pub fn read_at_most(path: &Path, most: u64) -> Option<Vec<u8>> {
    read_regular(path, most, 0)
}

fn read_regular(path: &Path, most: u64, more_flags: i32) -> Option<Vec<u8>> {
    let flags = libc::O_NONBLOCK | libc::O_NOCTTY | more_flags;
    let file = std::fs::File::options().read(true).custom_flags(flags).open(path).ok()?;
    if !file.metadata().ok()?.is_file() {
        return None;
    }
    let mut bytes = Vec::new();
    file.take(most).read_to_end(&mut bytes).ok()?;
    Some(bytes)
}
