//! Writing plugins: `plugin new`, `plugin build` and `plugin test`.

mod build;
mod cases;
mod error;
mod new;
mod toolchain;
mod trial;
mod wrap;

pub use build::build;
pub use cases::test;
pub use new::{Language, create};

/// The limit for `cases.toml`, `plugin.toml` and the language's own project file.
const MAX_PROJECT_FILE_BYTES: u64 = 4 << 20;
