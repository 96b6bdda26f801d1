//! Decides what of a turn is searchable, and cuts it into passages.

use std::collections::{HashMap, HashSet};

use super::key::FIRST_CALL;
use crate::critical::Critical;
use crate::secrets::{Redacted, RedactedStr, joined};
use crate::store::StoredMessage;
use crate::transcript::Block;

/// Marking the matches of a passage takes SQLite time by the square of its size.
const PASSAGE_BYTES: usize = 3000;
const ARGUMENT_BYTES: usize = 120;
const MAX_ARGUMENTS: usize = 4;
const MAX_PATHS: usize = 30;
const RESULT_HEAD_BYTES: usize = 300;
const LINE_BYTES: usize = 300;
/// Of an output with more than twice as many different critical lines, those in the middle are left out.
const CRITICAL_LINES_AT_EACH_END: usize = 25;
/// A failed command ends with its cause, in whatever words.
const LAST_LINES: usize = 3;
/// The names of `recall`. It has the second in the imported sessions of an agent that `setup` wired.
const RECALL_TOOLS: [&str; 2] = ["recall", "mcp__cofferdam__recall"];

pub struct Passage {
    pub part: usize,
    pub text: Redacted,
    /// The id of its call.
    pub call: Option<String>,
}

pub fn of_words(words: &Redacted) -> Vec<Passage> {
    let (mut passages, mut rest) = (Vec::new(), words.borrowed());
    while passages.is_empty() || !rest.is_empty() && passages.len() < FIRST_CALL {
        let most = rest.slice(0..PASSAGE_BYTES);
        let late = |end: &usize| *end > PASSAGE_BYTES / 2 && most.len() < rest.len();
        let end = most
            .rfind('\n')
            .filter(late)
            .or(most.rfind(|at: char| !at.is_alphanumeric()).filter(late))
            .unwrap_or(most.len());
        let (text, after) = rest.split_at(end);
        passages.push(Passage { part: passages.len(), text: text.into(), call: None });
        rest = after;
    }
    passages
}

/// Notes and the results of `recall` are left out: they quote other sessions, which must stay unfindable once
/// they are deleted or closed with memory off. `changed` are the files that the turn changed.
pub fn of_turn(turn: &[StoredMessage], changed: &[Redacted]) -> Vec<Passage> {
    let (mut words, mut calls, mut call_indexes) = (Vec::new(), Vec::new(), HashMap::new());
    for block in turn.iter().flat_map(|stored| &stored.message.blocks) {
        match block {
            Block::Text { text, .. } => words.push(text),
            Block::Call { id, name, arguments, .. } => {
                let place = (!RECALL_TOOLS.contains(&name.as_str())).then_some(calls.len());
                if place.is_some() {
                    calls.push((describe_call(name, arguments), Some(id.clone())));
                }
                call_indexes.insert(id, place);
            }
            Block::Result { id, text, is_error } => {
                let gist = gist(text, RESULT_HEAD_BYTES, *is_error);
                match call_indexes.remove(id) {
                    Some(Some(place)) => calls[place].0.push(&joined!["\n", gist]),
                    Some(None) => {}
                    None => calls.push((gist, None)),
                }
            }
            Block::Note { .. } | Block::Thinking { .. } | Block::Image { .. } => {}
        }
    }
    calls.extend(
        changed.chunks(MAX_PATHS).map(|paths| (joined!["changed ", Redacted::join(paths, " ")], None)),
    );
    let calls = calls.into_iter().zip(FIRST_CALL..2 * FIRST_CALL).map(|((text, call), part)| Passage {
        part,
        text,
        call,
    });
    of_words(&Redacted::join(words, "\n")).into_iter().chain(calls).collect()
}

/// The start of an output, and those of its later lines that people look for.
pub fn gist(text: &Redacted, head_bytes: usize, is_error: bool) -> Redacted {
    let Some(later) = text.get(text.floor_char_boundary(head_bytes)..).filter(|later| !later.is_empty())
    else {
        return text.clone();
    };
    let cut = text.len() - later.len();
    // The line in which the head ends is judged whole.
    let start = text[..cut].rfind('\n').map_or(0, |at| at + 1);
    let lines =
        text.borrowed().slice(start..text.len()).split_after(&['\n']).map(|line| line.part(str::trim_end));
    let lines: Vec<RedactedStr> = lines.filter(|line| !line.is_empty()).collect();
    let last = lines.len().saturating_sub(if is_error { LAST_LINES } else { 0 });
    let (critical, mut seen) = (Critical::default(), HashSet::new());
    let is_wanted = |(index, line): &(usize, &RedactedStr)| {
        *index >= last || critical.signature(line).is_some_and(|signature| seen.insert(signature))
    };
    let mut kept: Vec<_> = lines
        .iter()
        .enumerate()
        .filter(is_wanted)
        .map(|(_, line)| line.slice(0..LINE_BYTES).into())
        .collect();
    if kept.len() > 2 * CRITICAL_LINES_AT_EACH_END {
        kept.drain(CRITICAL_LINES_AT_EACH_END..kept.len() - CRITICAL_LINES_AT_EACH_END);
    }
    Redacted::join([text.head(head_bytes)].into_iter().chain(kept), "\n")
}

/// One line: a tool's name, the start of its first text arguments, and the paths further on in them.
fn describe_call(name: &Redacted, arguments: &Redacted) -> Redacted {
    let texts = arguments.json_strings().unwrap_or_else(|| vec![arguments.clone()]);
    let starts =
        Redacted::join(texts.iter().take(MAX_ARGUMENTS).map(|text| text.one_line(ARGUMENT_BYTES)), " ");
    let words = texts.iter().flat_map(|text| text.borrowed().words());
    let words = words.map(|word| word.part(|word| word.trim_matches(|end: char| !end.is_alphanumeric())));
    let mut seen = HashSet::new();
    let paths =
        words.filter(|word| is_path(word) && !starts.contains(word.as_str()) && seen.insert(word.as_str()));
    let paths: Vec<_> = paths.take(MAX_PATHS).collect();
    joined![name, " ", starts, " ", Redacted::join(paths, " ")]
}

fn is_path(word: &str) -> bool {
    let has_extension =
        word.rsplit_once('.').is_some_and(|(_, end)| end.len() <= 4 && end.starts_with(char::is_alphabetic));
    (has_extension || word.contains('/'))
        && word.len() <= LINE_BYTES
        && word.chars().all(|character| character.is_alphanumeric() || "/._-@+".contains(character))
}
