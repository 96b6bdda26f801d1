//! What an approval shows: the diff, the exact command or the arguments, then what it can do.

use std::io::{ErrorKind, Read};
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;

use super::screen::{BOLD, DIM, PLAIN, Stream, YELLOW, paint, paint_diff};
use crate::access::{Claim, Workspace};
use crate::dispatch::Question;
use crate::undo::unified_diff;

/// A larger file is not read for a diff.
const MAX_COMPARED_BYTES: u64 = 2 << 20;

/// The lines above the question, ready for stderr.
pub fn preview(question: &Question, workspace: &Workspace) -> String {
    let paint = |style, text: &str| paint(Stream::Err, style, text) + "\n";
    let mut text = paint(BOLD, &format!("\n{}", flat(&question.title)));
    if let Some(diff) = question.diff.clone().or_else(|| file_diff(question, workspace)) {
        text += &paint_diff(Stream::Err, &diff);
    } else if !question.arguments.is_null() && (question.tool != "shell" || question.commands.is_empty()) {
        text += &paint(PLAIN, &format!("{:#}", question.arguments));
    }
    // Prefix each line of a command, so that it cannot be mistaken for a line that cofferdam printed.
    for line in &question.commands {
        text += &paint(BOLD, &format!("$ {}", line.replace('\n', "\n> ")));
    }
    text += &paint(PLAIN, &flat(&question.effect));
    for warning in &question.warnings {
        text += &paint(YELLOW, &format!("warning: {}", flat(warning)));
    }
    if let Some(always) = &question.always {
        text += &paint(DIM, &format!("Always allows: {}", flat(always)));
    }
    text
}

fn flat(text: &str) -> String {
    text.replace('\n', "\\n")
}

/// The change that `write` or `edit` would make. No plugin can take those names.
fn file_diff(question: &Question, workspace: &Workspace) -> Option<String> {
    let [Claim::Write(path)] = question.claims.as_slice() else { return None };
    let text_of = |value: &serde_json::Value| Some(value.as_str()?.replace("\r\n", "\n"));
    let argument = |name: &str| text_of(&question.arguments[name]);
    let current = current_text(&workspace.root().join(path));
    let hunks = match (question.tool.as_str(), current) {
        ("write", Some(current)) => unified_diff(&current, &argument("content")?),
        ("write", None) => {
            let hunks = unified_diff("", &argument("content")?);
            format!("This replaces a file that is too large to compare, or is not text.\n{hunks}")
        }
        ("edit", current) => {
            let listed = question.arguments["edits"].as_array().into_iter().flatten();
            let edits = [&question.arguments].into_iter().chain(listed);
            let edits: Vec<_> =
                edits.filter_map(|edit| text_of(&edit["old"]).zip(text_of(&edit["new"]))).collect();
            // Without `all`, the tool refuses a text that matches twice.
            let apply = |text: String, (old, new): &(String, String)| {
                (!old.is_empty() && text.contains(old)).then(|| text.replace(old, new))
            };
            match current.and_then(|current| Some((edits.iter().try_fold(current.clone(), apply)?, current)))
            {
                Some((edited, current)) => unified_diff(&current, &edited),
                None => edits
                    .iter()
                    .map(|(old, new)| unified_diff(&format!("{old}\n"), &format!("{new}\n")))
                    .collect(),
            }
        }
        _ => return None,
    };
    Some(format!("{}\n{hunks}", flat(path)))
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
