//! The `read`, `write`, `edit` and `list` tools.

mod charset;
mod edit;
mod list;
mod nearest;
mod page;
mod read;
mod replace;
mod text;
mod write;

cofferdam_sdk::tools!(read::Read, write::Write, edit::Edit, list::List);

/// The most that one `workspace::read` returns.
const LARGEST_READ: u32 = 16 << 20;

/// How the host's mask for a secret begins.
const MARKER: &str = "[REDACTED:";

/// `text` with the real value for each marker that stands for a secret of this file.
fn unmasked(path: &str, text: String) -> cofferdam_sdk::Result<String> {
    if text.contains(MARKER) { Ok(cofferdam_sdk::workspace::unmask(path, &text)?) } else { Ok(text) }
}
