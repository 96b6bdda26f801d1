//! Writing plugins: `plugin new`, `plugin build` and `plugin test`.

mod bindings;
mod build;
mod cases;
mod error;
mod new;
mod reuse;
mod scripted;
mod sources;
mod toolchain;
mod trial;
mod wrap;

pub use build::{Build, Built};
pub use cases::test;
pub use new::{Language, create};
pub use sources::Stamps;

/// The limit for `cases.toml`, `plugin.toml` and the language's own project file.
const MAX_PROJECT_FILE_BYTES: u64 = 4 << 20;
