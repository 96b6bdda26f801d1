//! What every other module needs from the operating system: files, paths, child processes, HTTP,
//! time, and counts and sizes as people read them.

mod amounts;
pub mod child;
mod files;
mod home;
mod paths;
mod pattern;
mod text;
pub mod time;
pub mod web;
pub mod yaml;

pub use amounts::{Size, clip_lines, quantity, size};
pub use files::{FileError, file_error, private_folder, sha256, write_atomically};
pub use home::Home;
pub use paths::{real_path, resolve, resolve_parent};
pub use pattern::{Pattern, PatternError};
pub use text::{Text, read_optional, read_own_file, read_text, read_text_file};

/// Runs work that blocks on a thread meant for that, so that the async runtime keeps going.
pub async fn blocking<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> T {
    tokio::task::spawn_blocking(work)
        .await
        .unwrap_or_else(|error| std::panic::resume_unwind(error.into_panic()))
}
