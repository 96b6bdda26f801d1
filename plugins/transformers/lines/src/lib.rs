//! Line tools shared by the bundled transformers.

mod command;
mod draft;
mod folders;
mod noise;
mod order;
mod similar;
mod stats;
mod words;

pub use command::{is_diff, programs};
pub use draft::{Draft, FOOTER, MARKER, critical_within, fits, preview, said};
pub use folders::by_folder;
pub use noise::{is_failed_test, is_library_frame, is_pass, is_progress, is_redrawn, last_drawn};
pub use order::sorted_by;
pub use similar::in_common;
pub use stats::{groups, odd_lines, outliers, with_rare_words};
pub use words::{clip, indent, is_path, is_trouble, number, shape, split, squeeze, starts_with_any, texts};
