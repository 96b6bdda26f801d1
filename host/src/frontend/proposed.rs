//! The change that a call of `write` or `edit` would make, for showing it. No plugin can take those names.

use std::io::{ErrorKind, Read};
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;

use serde_json::Value;

use crate::access::Workspace;
use crate::undo::unified_diff;

/// A larger file is not read for a diff.
const MAX_COMPARED_BYTES: u64 = 2 << 20;

pub struct Proposed {
    /// As the call names it.
    pub path: String,
    /// The old and the new text: of the whole file, or of each edit if they cannot be applied here.
    pub parts: Vec<(String, String)>,
    /// It replaces a file that is too large to compare, or is not text.
    pub is_blind: bool,
}

impl Proposed {
    /// Only for a call whose claim on the file has been checked.
    pub fn of(tool: &str, arguments: &Value, workspace: &Workspace) -> Option<Self> {
        let path = arguments["path"].as_str().filter(|_| matches!(tool, "write" | "edit"))?;
        let text_of = |value: &Value| Some(value.as_str()?.replace("\r\n", "\n"));
        let current = current_text(&workspace.root().join(path));
        let is_blind = tool == "write" && current.is_none();
        let parts = if tool == "write" {
            vec![(current.unwrap_or_default(), text_of(&arguments["content"])?)]
        } else {
            let edits = [arguments].into_iter().chain(arguments["edits"].as_array().into_iter().flatten());
            let edits: Vec<_> =
                edits.filter_map(|edit| text_of(&edit["old"]).zip(text_of(&edit["new"]))).collect();
            // Without `all`, the tool refuses a text that matches twice.
            let apply = |text: String, (old, new): &(String, String)| {
                (!old.is_empty() && text.contains(old)).then(|| text.replace(old, new))
            };
            match current.and_then(|current| Some((current.clone(), edits.iter().try_fold(current, apply)?)))
            {
                Some(whole) => vec![whole],
                None => edits.into_iter().map(|(old, new)| (old + "\n", new + "\n")).collect(),
            }
        };
        Some(Self { path: path.into(), parts, is_blind })
    }

    pub fn hunks(&self) -> String {
        let warning = if self.is_blind {
            "This replaces a file that is too large to compare, or is not text.\n"
        } else {
            ""
        };
        self.parts.iter().fold(warning.into(), |all, (old, new)| all + &unified_diff(old, new))
    }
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
