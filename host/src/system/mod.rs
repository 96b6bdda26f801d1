//! Thin wrappers around the operating system that every other module uses: files, paths, child processes,
//! HTTP and time. It also formats counts and sizes for messages.

mod amounts;
mod atomic_file;
mod attributes;
mod checked_file;
pub mod child;
mod files;
mod home;
pub mod json;
mod notices;
mod paths;
mod pattern;
mod text;
pub mod time;
pub mod wait;
pub mod web;
pub mod yaml;

use std::sync::{Mutex, MutexGuard, PoisonError};

pub use amounts::{Size, clip_lines, last_bytes, quantity, size};
pub use atomic_file::{AtomicFile, write_atomically};
pub use attributes::{copy_attributes, set_owner};
pub use checked_file::{read_checked, write_checked};
pub use files::{FileError, file_error, hash_file, is_on_network, private_folder, remove_tree, sha256};
pub use home::Home;
pub use notices::{NoticeSink, Notices};
pub use paths::{expand_home, real_path, resolve, resolve_parent, resolve_with_links};
pub use pattern::{Pattern, PatternError};
pub use text::{Text, is_line_break, read_optional, read_own_file, read_text, read_text_file};

/// Runs `work` on Tokio's blocking thread pool, so that it does not stall the async runtime.
pub async fn blocking<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> T {
    tokio::task::spawn_blocking(work)
        .await
        .unwrap_or_else(|error| std::panic::resume_unwind(error.into_panic()))
}

/// Locks a value that a panic does not leave half-changed.
pub fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
