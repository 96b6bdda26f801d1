//! What an approval shows: the diff, the exact command or the arguments, then what it can do.

use super::screen::{BOLD, DIM, PLAIN, Stream, YELLOW, paint, paint_diff};
use crate::access::{Claim, Workspace};
use crate::dispatch::Question;
use crate::frontend::proposed::Proposed;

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

fn file_diff(question: &Question, workspace: &Workspace) -> Option<String> {
    let [Claim::Write(path)] = question.claims.as_slice() else { return None };
    Some(format!("{}\n{}", flat(path), Proposed::of(&question.tool, &question.arguments, workspace)?.hunks()))
}
