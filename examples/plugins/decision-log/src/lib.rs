//! Collects the sentences of a chat that record a decision or leave work open.

use std::collections::HashSet;

use cofferdam_sdk::{Chat, Distiller, Draft, Result};

const DECIDED: &[&str] =
    &["decided", "decision:", "agreed", "let's use", "we'll use", "go with", "instead of"];
const OPEN: &[&str] = &["todo", "follow up", "still need", "not yet", "next step"];

struct DecisionLog;

impl Distiller for DecisionLog {
    fn distill(chat: &Chat) -> Result<Draft> {
        let (decided, open) = (sentences_with(chat, DECIDED), sentences_with(chat, OPEN));
        let summary = match decided.last() {
            Some(latest) => format!("{} decided, {} open. Latest: {latest}", decided.len(), open.len()),
            None => format!("Nothing decided, {} open.", open.len()),
        };
        let body = format!("## Decisions\n\n{}\n## Open\n\n{}", bullets(&decided), bullets(&open));
        Ok(Draft { title: chat.name.clone(), summary, body })
    }
}

/// The distinct statements that hold one of `cues`. A question settles nothing, so it is left out.
fn sentences_with<'a>(chat: &'a Chat, cues: &[&str]) -> Vec<&'a str> {
    let mut seen = HashSet::new();
    chat.transcript
        .iter()
        // Code lies between each pair of fences.
        .flat_map(|message| message.text.split("```").step_by(2))
        .flat_map(str::lines)
        .flat_map(|line| line.split_inclusive(". "))
        .flat_map(|part| part.split_inclusive("? "))
        .map(|sentence| sentence.trim().trim_start_matches("- "))
        .filter(|sentence| {
            let lower = sentence.to_lowercase().replace('’', "'");
            !lower.ends_with('?') && cues.iter().any(|cue| lower.contains(cue)) && seen.insert(lower)
        })
        .collect()
}

fn bullets(sentences: &[&str]) -> String {
    if sentences.is_empty() {
        return "None.\n".into();
    }
    sentences.iter().map(|sentence| format!("- {sentence}\n")).collect()
}

cofferdam_sdk::distiller!(DecisionLog);
