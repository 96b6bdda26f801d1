//! Line tools shared by the bundled transformers.

mod command;
mod draft;
mod folders;
mod stats;
mod words;

pub use command::{is_code, is_diff, prints_source, programs};
pub use draft::{Draft, critical_within, fits, preview, said};
pub use folders::by_folder;
pub use stats::{groups, odd_lines, outliers};
pub use words::{clip, indent, is_path, is_trouble, number, shape, split, squeeze, starts_with_any};
