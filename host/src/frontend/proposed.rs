//! The change that a call of `write` or `edit` would make, for showing it. No plugin can take those names.

use std::io::{ErrorKind, Read};
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;

use serde_json::Value;

use crate::access::Workspace;
use crate::undo::unified_diff;

/// A larger file is not read for a diff.
const MAX_COMPARED_BYTES: u64 = 2 << 20;
/// Edits that would make a larger text are shown one by one. Each edit can multiply the size.
const MAX_EDITED_BYTES: usize = 8 << 20;

pub struct Proposed {
    /// As the call names it.
    pub path: String,
    /// The old and the new text: of the whole file, or of each edit if they cannot be applied here.
    pub parts: Vec<(String, String)>,
    /// It replaces a file that is too large to compare, or is not text.
    cannot_compare: bool,
}

impl Proposed {
    /// Only for a call whose claim on the file has been checked.
    pub fn of(tool: &str, arguments: &Value, workspace: &Workspace) -> Option<Self> {
        let path = arguments["path"].as_str().filter(|_| matches!(tool, "write" | "edit"))?;
        let text_of = |value: &Value| Some(value.as_str()?.replace("\r\n", "\n"));
        let current = current_text(&workspace.root().join(path));
        let cannot_compare = tool == "write" && current.is_none();
        let parts = if tool == "write" {
            vec![(current.unwrap_or_default(), text_of(&arguments["content"])?)]
        } else {
            let edits = [arguments].into_iter().chain(arguments["edits"].as_array().into_iter().flatten());
            let edits: Vec<_> =
                edits.filter_map(|edit| text_of(&edit["old"]).zip(text_of(&edit["new"]))).collect();
            match current.and_then(|old| apply_edits(&old, &edits).map(|new| (old, new))) {
                Some(whole) => vec![whole],
                None => edits.into_iter().map(|(old, new)| (old + "\n", new + "\n")).collect(),
            }
        };
        Some(Self { path: path.into(), parts, cannot_compare })
    }

    pub fn hunks(&self) -> String {
        let warning = if self.cannot_compare {
            "This replaces a file that is too large to compare, or is not text.\n"
        } else {
            ""
        };
        self.parts.iter().fold(warning.into(), |all, (old, new)| all + &unified_diff(old, new))
    }
}

/// `None` if an edit does not match, or the text would grow too large.
///
/// Every match is replaced. Without `all`, the tool refuses a text that matches twice, so the result is the same.
fn apply_edits(text: &str, edits: &[(String, String)]) -> Option<String> {
    let mut text = text.to_owned();
    for (old, new) in edits {
        let count = if old.is_empty() { 0 } else { text.matches(old.as_str()).count() };
        let kept_bytes = text.len() - count * old.len();
        if count == 0 || count.saturating_mul(new.len()).saturating_add(kept_bytes) > MAX_EDITED_BYTES {
            return None;
        }
        text = text.replace(old.as_str(), new);
    }
    Some(text)
}

/// The file as the tools see it, without a byte order mark or CRLF. A missing file is empty.
fn current_text(path: &Path) -> Option<String> {
    let opened =
        std::fs::File::options().read(true).custom_flags(libc::O_NONBLOCK | libc::O_NOFOLLOW).open(path);
    let file = match opened {
        Err(error) if error.kind() == ErrorKind::NotFound => return Some(String::new()),
        other => other.ok()?,
    };
    file.metadata().ok().filter(|found| found.is_file() && found.len() <= MAX_COMPARED_BYTES)?;
    let mut bytes = Vec::new();
    file.take(MAX_COMPARED_BYTES).read_to_end(&mut bytes).ok()?;
    let text = String::from_utf8_lossy(&bytes);
    (!bytes.contains(&0)).then(|| text.trim_start_matches('\u{feff}').replace("\r\n", "\n"))
}

#[cfg(test)]
mod tests {
    use super::apply_edits;

    #[test]
    fn edits_that_keep_doubling_the_text_are_not_applied() {
        let edits = vec![("a".to_owned(), "aa".to_owned()); 64];
        assert_eq!(apply_edits("a b", &edits[..2]).as_deref(), Some("aaaa b"));
        assert_eq!(apply_edits("b", &edits), None);
        assert_eq!(apply_edits(&"a".repeat(1 << 20), &edits), None);
    }
}
